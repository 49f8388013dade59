/* devices.h - what is on the PCI bus: GPUs, network adapters and controllers. */
#pragma once

#include "hwprobe/probe.h"

section_fn probe_pci, probe_nics;
