#include "hwprobe/devices/devices.h"

static json_t *empty(void)
{
	return js_pack("{s[] s[] s[] s[]}", "gpus", "nics", "network_controllers", "storage_controllers");
}

static const struct section sections[] = {
	{ .name = "pci", .run = probe_pci, .follows_links = true },
	{ .name = "nics", .run = probe_nics },
	{ 0 },
};

static const struct parser parsers[] = {
	{ 0 },
};

const struct subject devices_subject = { empty, sections, parsers };
