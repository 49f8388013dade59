/* disks.h - disks, what is on them, and their health. */
#pragma once

#include "hwprobe/probe.h"

section_fn probe_disks, probe_smart;
