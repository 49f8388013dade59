/* buf.h - a growable run of bytes. Zero it to start. Once written to, it is always followed by a NUL. */
#pragma once

#include "lib/mem.h"

struct buf {
	char *data;
	size_t len, room;
};

/* Bytes that somebody else owns. */
struct span {
	const char *data;
	size_t len;
};

void buf_free(struct buf *buf); /* leaves it empty and usable */
void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_str(struct buf *buf, const char *s);
void buf_add_field(struct buf *buf, const char *s); /* with its NUL */
void buf_add_u32(struct buf *buf, uint32_t value);  /* big-endian */
void buf_printf(struct buf *buf, const char *fmt, ...) PRINTF(2, 3);
NONNULL_RESULT char *buf_extend(struct buf *buf, size_t len); /* the new bytes, for the caller to fill */
void buf_truncate(struct buf *buf, size_t len);
void buf_consume(struct buf *buf, size_t len);  /* drops the first @len bytes */
NONNULL_RESULT char *buf_take(struct buf *buf); /* the caller frees it */

static inline const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

static inline struct span buf_span(const struct buf *buf)
{
	return (struct span){ buf_str(buf), buf->len };
}

/* Takes the next NUL-terminated field off the front of @rest. NULL if there is no whole one. */
const char *span_next_field(struct span *rest);

uint32_t get_u32(const void *big_endian);
