#include "lib/log.h"

#include "lib/text.h"
#include "lib/units.h"

static const char *log_program = "drover";
static bool log_timestamps;

void log_start(const char *program, bool timestamps)
{
	log_program = program;
	/* The journal adds its own. */
	log_timestamps = timestamps && !getenv("JOURNAL_STREAM");
}

void log_line(const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *raw = xvasprintf(fmt, ap);
	va_end(ap);
	AUTO(freep) char *text = text_printable(raw, strlen(raw));
	int64_t now = clock_wall_ms();
	if (log_timestamps)
		fprintf(stderr, "%s.%03d %s: %s\n", format_time(now).s, (int)(now % 1000), log_program, text);
	else
		fprintf(stderr, "%s: %s\n", log_program, text);
}
