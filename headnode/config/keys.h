/* keys.h - the table of configuration keys, and how each kind of value is read. */
#pragma once

#include "headnode/config/config.h"

struct key {
	const char *section, *name; /* NULL ends the table */
	int (*parse)(const char *value, void *member, struct err *err);
	size_t offset, size; /* in struct config, or in struct partition for that section */
	const char *fallback;
	bool required, needs_restart, is_text;
};

extern const struct key config_keys[];

/* A name made of letters, digits, dots, hyphens and underscores, into the char * at @member. */
int parse_word(const char *value, void *member, struct err *err);
