#include "lib/err.h"

static PRINTF(3, 0) void compose(struct err *err, const char *tail, const char *fmt, va_list ap)
{
	if (!err)
		return;
	int saved = errno;
	/* Composed aside, because an argument may be the old sentence itself. */
	struct err fresh;
	int n = vsnprintf(fresh.text, sizeof(fresh.text), fmt, ap);
	if (tail && n >= 0 && (size_t)n + 2 < sizeof(fresh.text))
		snprintf(fresh.text + n, sizeof(fresh.text) - n, ": %s", tail);
	*err = fresh;
	errno = saved;
}

void err_format(struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	compose(err, NULL, fmt, ap);
	va_end(ap);
}

void err_format_sys(struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	compose(err, strerror(errno), fmt, ap);
	va_end(ap);
}

void err_format_prefix(struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	compose(err, err ? err->text : NULL, fmt, ap);
	va_end(ap);
}
