#include "headnode/console/transcript.h"

#include <sys/param.h>
#include <time.h>

#include "lib/text.h"
#include "lib/units.h"

#define TEXT_MAX (TRANSCRIPT_LINE_MAX - TRANSCRIPT_PREFIX_BYTES - 4)
/* A panic that follows a login prompt after a week must not have the prompt's time. */
#define LINE_AGE_MAX_MS (10 * SECOND_MS)

static void add_prefix(struct buf *out, int64_t time_ms, char mark)
{
	struct tm tm = { 0 };
	char text[32] = "";
	gmtime_r(&(time_t){ time_ms / SECOND_MS }, &tm);
	strftime(text, sizeof(text), "%FT%T", &tm);
	buf_printf(out, "%s.%03dZ %c ", text, (int)(time_ms % SECOND_MS), mark);
}

static void end_line(struct transcript *transcript)
{
	if (transcript->column && transcript->pending.len)
		buf_add_str(&transcript->pending, "\n");
	transcript->column = 0;
}

static void start_line(struct transcript *transcript, int64_t now_ms, char mark)
{
	if (!transcript->pending.len)
		transcript->continues = transcript->column;
	if (!transcript->column)
		transcript->line_ms = now_ms;
	add_prefix(&transcript->pending, transcript->line_ms, mark);
}

void transcript_add(struct transcript *transcript, struct span text, int64_t now_ms)
{
	if (text.len && llabs(now_ms - transcript->line_ms) > LINE_AGE_MAX_MS)
		end_line(transcript);
	for (const char *c = text.data; c < text.data + text.len; c++) {
		if (*c == '\n' || (transcript->column >= TEXT_MAX && (*c & 0xc0) != 0x80))
			end_line(transcript);
		if (*c == '\n')
			continue;
		if (!transcript->column || !transcript->pending.len)
			start_line(transcript, now_ms, '|');
		buf_add(&transcript->pending, c, 1);
		transcript->column++;
	}
}

void transcript_note(struct transcript *transcript, const char *note, int64_t now_ms)
{
	AUTO(freep) char *printable = text_printable(note, MIN(strlen(note), TEXT_MAX));
	end_line(transcript);
	start_line(transcript, now_ms, '*');
	buf_printf(&transcript->pending, "%s\n", printable);
}

size_t transcript_tail(struct span log, int64_t lines, int64_t since_ms)
{
	AUTO(buf_free) struct buf since = { 0 };
	add_prefix(&since, MAX(since_ms, 0), ' ');
	size_t start = log.len;
	for (int64_t count = 0; start && (!lines || count < lines); count++) {
		const char *before = memrchr(log.data, '\n', start - 1);
		size_t line = before ? before + 1 - log.data : 0;
		if (since_ms && start - line >= since.len &&
		    memcmp(log.data + line, since.data, since.len) < 0)
			break;
		start = line;
	}
	return start;
}
