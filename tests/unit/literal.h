/* literal.h - JSON written with single quotes, so that tests need no backslashes. */
#pragma once

#include "lib/json.h"
#include "tests/unit/unit.h"

static inline PRINTF(1, 0) json_t *vliteral(const char *fmt, va_list ap)
{
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	for (char *c = text; (c = strchr(c, '\''));)
		*c = '"';
	json_t *value = json_loads(text, 0, NULL);
	if (!value)
		fail_msg("not JSON: %s", text);
	return value;
}

static inline PRINTF(1, 2) json_t *literal(const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	json_t *value = vliteral(fmt, ap);
	va_end(ap);
	return value;
}

static inline void assert_json(const json_t *value, const char *expected)
{
	AUTO_JSON *wanted = literal("%s", expected);
	AUTO(buf_free) struct buf got = { 0 };
	js_dump(value, &got);
	if (!json_equal(value, wanted))
		fail_msg("got %s, not %s", buf_str(&got), expected);
}
