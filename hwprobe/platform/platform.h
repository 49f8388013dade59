/* platform.h - the machine itself: its identity, processors, memory and BMC. */
#pragma once

#include "hwprobe/probe.h"

section_fn probe_system, probe_cpu, probe_memory, probe_dimms, probe_bmc;
