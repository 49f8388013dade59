/* keys.h - comparing some of an object's keys, so that a test survives new ones. */
#pragma once

#include "tests/unit/hwprobe/tree.h"

/* The values of @keys, which have spaces between them. */
static inline json_t *values_of(const json_t *object, const char *keys)
{
	json_t *values = json_array();
	AUTO(freep) char *copy = xstrdup(keys);
	for (char *rest = copy, *key; (key = strsep(&rest, " "));)
		assert_int_equal(json_array_append(values, json_object_get(object, key)), 0);
	return values;
}

#define assert_keys(object, keys, expected)                                                                  \
	do {                                                                                                 \
		AUTO_JSON *values_ = values_of(object, keys);                                                \
		assert_json(values_, expected);                                                              \
	} while (0)
