/* platform.h - the machine itself: its identity, processors, memory and BMC. */
#pragma once

#include "hwprobe/probe.h"

section_fn probe_system, probe_cpu, probe_memory, probe_dimms, probe_edac, probe_bmc;
parser_fn parse_smbios;

/* Sets "level" and "flags" in @cpu, if the text of /proc/cpuinfo lists any features. */
void cpu_read_flags(const char *cpuinfo, json_t *cpu);

/* Sets @key to @text, or to null if that is NULL or a placeholder. */
void set_unless_placeholder(json_t *object, const char *key, const char *text);
