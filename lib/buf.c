#include "lib/buf.h"

#include <assert.h>
#include <endian.h>

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

static __attribute__((noinline)) void grow(struct buf *buf, size_t need)
{
	buf->room = need > buf->room * 2 ? need : buf->room * 2;
	buf->data = xrealloc(buf->data, buf->room);
}

char *buf_extend(struct buf *buf, size_t len)
{
	if (!buf->data || buf->len + len >= buf->room)
		grow(buf, buf->len + len + 1);
	char *start = buf->data + buf->len;
	buf->len += len;
	start[len] = '\0';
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
	/* Not straight into @buf, which an argument may point into. */
	char brief[256];
	va_list ap;
	va_start(ap, fmt);
	int len = vsnprintf(brief, sizeof(brief), fmt, ap);
	va_end(ap);
	if (len >= 0 && (size_t)len < sizeof(brief)) {
		buf_add_str(buf, brief);
		return;
	}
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
