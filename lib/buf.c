#include "lib/buf.h"

#include <assert.h>
#include <endian.h>

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

char *buf_extend(struct buf *buf, size_t len)
{
	if (!buf->data || buf->len + len >= buf->room) {
		size_t need = buf->len + len + 1;
		buf->room = need > buf->room * 2 ? need : buf->room * 2;
		buf->data = xrealloc(buf->data, buf->room);
	}
	char *start = buf->data + buf->len;
	buf->len += len;
	buf->data[buf->len] = '\0';
	return start;
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
	char *to = buf_extend(buf, len);
	if (len)
		memcpy(to, data, len);
}

void buf_add_str(struct buf *buf, const char *s)
{
	buf_add(buf, s, strlen(s));
}

void buf_add_field(struct buf *buf, const char *s)
{
	buf_add(buf, s, strlen(s) + 1);
}

void buf_add_u32(struct buf *buf, uint32_t value)
{
	value = htobe32(value);
	buf_add(buf, &value, sizeof(value));
}

void buf_printf(struct buf *buf, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	buf_add_str(buf, text);
}

void buf_truncate(struct buf *buf, size_t len)
{
	assert(len <= buf->len);
	buf->len = len;
	if (buf->data)
		buf->data[len] = '\0';
}

void buf_consume(struct buf *buf, size_t len)
{
	assert(len <= buf->len);
	if (!len)
		return;
	memmove(buf->data, buf->data + len, buf->len - len);
	buf_truncate(buf, buf->len - len);
}

char *buf_take(struct buf *buf)
{
	char *data = buf->data ? buf->data : xstrdup("");
	*buf = (struct buf){ 0 };
	return data;
}

const char *span_next_field(struct span *rest)
{
	const char *field = rest->data;
	const char *end = rest->len ? memchr(field, '\0', rest->len) : NULL;
	if (!end)
		return NULL;
	rest->len -= end + 1 - field;
	rest->data = end + 1;
	return field;
}

uint32_t get_u32(const void *big_endian)
{
	uint32_t value;
	memcpy(&value, big_endian, sizeof(value));
	return be32toh(value);
}
