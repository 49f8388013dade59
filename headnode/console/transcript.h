/*
 * transcript.h - a console's log, as text. A line is the time in UTC, then '|' and what the console printed,
 * or '*' and a note of Drover's:
 *
 *   2030-01-31T09:30:00.123Z | Kernel panic - not syncing
 */
#pragma once

#include "lib/buf.h"

#define TRANSCRIPT_PREFIX_BYTES 27
#define TRANSCRIPT_LINE_MAX 1024 /* with its prefix and its end */

/* Zero it to start. */
struct transcript {
	/* What is not yet written, for the writer to take away. It starts with a prefix, and may end
	 * anywhere. */
	struct buf pending;
	bool continues; /* its first line is the rest of the last one taken */
	int64_t line_ms;
	size_t column;
};

/* @text is screen_filter()'s. Empty lines are left out. */
void transcript_add(struct transcript *transcript, struct span text, int64_t now_ms);
void transcript_note(struct transcript *transcript, const char *note, int64_t now_ms);

/* Where the last @lines lines of @log start, without those before @since_ms. Either may be 0 for no limit. */
size_t transcript_tail(struct span log, int64_t lines, int64_t since_ms);
