#include "hwprobe/raid/raid.h"

static json_t *empty(void)
{
	return js_pack("{s[]}", "raid");
}

static const struct section sections[] = {
	{ 0 },
};

static const struct parser parsers[] = {
	{ 0 },
};

const struct subject raid_subject = { empty, sections, parsers };
