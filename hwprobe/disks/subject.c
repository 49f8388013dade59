#include "hwprobe/disks/disks.h"

static json_t *empty(void)
{
	return js_pack("{s[]}", "disks");
}

static const struct section sections[] = {
	{ .name = "disks", .run = probe_disks },
	{ .name = "smart", .run = probe_smart, .live_only = true },
	{ 0 },
};

static const struct parser parsers[] = {
	{ 0 },
};

const struct subject disks_subject = { empty, sections, parsers };
