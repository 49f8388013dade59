#include "hwprobe/platform/platform.h"

static json_t *empty_system(void)
{
	json_t *board = js_pack("{sn sn sn sn}", "vendor", "product", "version", "serial");
	json_t *chassis = js_pack("{sn sn sn sn}", "vendor", "type", "serial", "asset_tag");
	return js_pack("{sn sn sn sn sn sn sn sn so so}", "vendor", "product", "serial", "uuid", "firmware",
		       "firmware_vendor", "firmware_version", "firmware_date", "board", board, "chassis",
		       chassis);
}

static json_t *empty(void)
{
	json_t *cpu = js_pack("{sn sn sn sn sn sn sn sn}", "model", "sockets", "cores", "logical_cpus",
			      "numa_nodes", "offline_cpus", "level", "flags");
	json_t *memory = js_pack("{sn sn sn sn sn}", "total_bytes", "dimms", "ecc_corrected",
				 "ecc_uncorrected", "edac");
	return js_pack("{so so so sn}", "system", empty_system(), "cpu", cpu, "memory", memory, "bmc");
}

static const struct section sections[] = {
	{ .name = "system", .run = probe_system },
	{ .name = "cpu", .run = probe_cpu, .follows_links = true },
	{ .name = "memory", .run = probe_memory },
	{ .name = "dimms", .run = probe_dimms },
	{ .name = "edac", .run = probe_edac },
	{ .name = "bmc", .run = probe_bmc, .live_only = true },
	{ 0 },
};

static const struct parser parsers[] = {
	{ "smbios", parse_smbios },
	{ 0 },
};

const struct subject platform_subject = { empty, sections, parsers };
