#include "hwprobe/disks/disks.h"

static json_t *empty(void)
{
	return js_pack("{s[]}", "disks");
}

static const struct section sections[] = {
	{ .name = "disks", .run = probe_disks },
	{ .name = "smart", .run = probe_smart, .live_only = true, .slow = true },
	{ .name = "contents", .run = probe_contents, .live_only = true, .slow = true },
	{ 0 },
};

static const struct parser parsers[] = {
	{ "atasmart", parse_atasmart },
	{ "smartctl", parse_smartctl },
	{ 0 },
};

const struct subject disks_subject = { empty, sections, parsers };
