#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bmc-agent/jobs/place.h"
#include "bmc-agent/pam/login.h"

#define SIZE_LIMIT (4 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int read_all(int fd, struct entries *entries)
{
	off_t size = lseek(fd, 0, SEEK_END);
	if (size < 0 || size > SIZE_LIMIT)
		return -EBADMSG;
	entries->text = calloc(size + 1, 1);
	if (!entries->text)
		return -ENOMEM;
	while (entries->len < (size_t)size) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, entries->text + entries->len, size - entries->len, (off_t)entries->len));
		if (n <= 0)
			return n < 0 ? -errno : -EBADMSG;
		entries->len += n;
	}
	return 0;
}

static void split_lines(char *text, size_t len)
{
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		memset(text, 0, strlen(BYTE_ORDER_MARK));
	for (size_t i = 0; i < len; i++)
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] == '\n'))
			text[i] = '\0';
}

int entries_read(int fd, struct entries *ret)
{
	*ret = (struct entries){ 0 };
	int r = read_all(fd, ret);
	if (r == 0) {
		split_lines(ret->text, ret->len);
		const char *format = entries_find(ret, "format", NULL);
		char *end = NULL;
		if (!format || strtol(format, &end, 10) != PLACE_FORMAT || *end)
			r = -EBADMSG;
	}
	if (r < 0)
		entries_free(ret);
	return r;
}

const char *entries_find(const struct entries *entries, const char *key, const char *after)
{
	size_t key_len = strlen(key), at = after ? after + strlen(after) - entries->text : 0;
	for (; at < entries->len; at += strlen(entries->text + at) + 1) {
		const char *line = entries->text + at;
		if (strncmp(line, key, key_len) == 0 && (line[key_len] == ' ' || !line[key_len]))
			return line + key_len + (line[key_len] == ' ');
	}
	return NULL;
}

void entries_free(struct entries *entries)
{
	free(entries->text);
	*entries = (struct entries){ 0 };
}
