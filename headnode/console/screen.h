/* screen.h - makes what a console prints harmless. It may be cut into pieces anywhere. */
#pragma once

#include "lib/buf.h"

/* Zero it to start. */
struct screen {
	enum {
		IN_TEXT,
		IN_CHARACTER, /* of several bytes */
		IN_ESCAPE,
		IN_CSI,
		IN_STRING,
	} state;
	unsigned len; /* of the sequence so far, which may be more than is held */
	char held[48];
};

/*
 * @shown gets what a terminal needs to draw the screen, and nothing that would make it answer, or touch its
 * title, clipboard or keys. @text gets printable UTF-8 alone, with '\n' wherever the cursor leaves its line.
 */
void screen_filter(struct screen *screen, struct span bytes, struct buf *shown, struct buf *text);
