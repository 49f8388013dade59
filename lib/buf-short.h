/* buf-short.h - appends a few bytes at a time, for long listings, where a call costs more than the copy. */
#pragma once

#include "lib/buf.h"

#define SHORT_BYTES 32

/* Where up to @len more bytes may be written. Then call buf_end_at(). */
static inline char *buf_reserve(struct buf *buf, size_t len)
{
	if (buf->len + len >= buf->room) {
		buf_extend(buf, len);
		buf->len -= len;
	}
	return buf->data + buf->len;
}

static inline void buf_end_at(struct buf *buf, char *end)
{
	buf->len = end - buf->data;
	*end = '\0';
}

static inline void buf_add_char(struct buf *buf, char c)
{
	char *to = buf_reserve(buf, 1);
	*to = c;
	buf_end_at(buf, to + 1);
}

/* Like buf_add_str(), for any length. */
static inline void buf_add_short(struct buf *buf, const char *s)
{
	char *to = buf_reserve(buf, SHORT_BYTES);
	size_t len = 0;
	for (; s[len] && len < SHORT_BYTES; len++)
		to[len] = s[len];
	buf_end_at(buf, to + len);
	if (s[len])
		buf_add_str(buf, s + len);
}
