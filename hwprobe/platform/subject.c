#include "hwprobe/platform/platform.h"

static json_t *empty(void)
{
	return js_pack("{s{sn sn sn sn sn} s{sn sn sn sn sn} s{sn sn} sn}", "system", "vendor", "product",
		       "serial", "uuid", "firmware", "cpu", "model", "sockets", "cores", "logical_cpus",
		       "numa_nodes", "memory", "total_bytes", "dimms", "bmc");
}

static const struct section sections[] = {
	{ .name = "system", .run = probe_system },
	{ .name = "cpu", .run = probe_cpu, .follows_links = true },
	{ .name = "memory", .run = probe_memory },
	{ .name = "dimms", .run = probe_dimms },
	{ .name = "bmc", .run = probe_bmc, .live_only = true },
	{ 0 },
};

static const struct parser parsers[] = {
	{ 0 },
};

const struct subject platform_subject = { empty, sections, parsers };
