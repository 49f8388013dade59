#include "headnode/console/screen.h"

#include "lib/text.h"

#define ESC '\033'
/* Noise on the line may open a string that nothing closes. */
#define STRING_MAX 256

static bool among(char c, const char *set)
{
	return c && strchr(set, c);
}

static void hold(struct screen *screen, char c)
{
	if (screen->len < sizeof(screen->held) - 1) {
		screen->held[screen->len] = c;
		screen->held[screen->len + 1] = '\0';
	}
	screen->len++;
}

/* Moving, erasing, colours, line drawing, and the modes for the arrow keys, wrapping and the cursor. */
static bool only_draws(const char *sequence)
{
	if (sequence[1] != '[')
		return text_list_has("7,8,D,E,M,(0,(B,)0,)B", sequence + 1);
	const char *last = sequence + 2 + strspn(sequence + 2, "0123456789;:");
	return among(*last, "@ABCDEFGHJKLMPSTXZ`abdefmrsu") ||
	       text_list_has("?1h,?1l,?7h,?7l,?25h,?25l,4h,4l", sequence + 2);
}

static void end_sequence(struct screen *screen, char last, struct buf *shown, struct buf *text)
{
	if (screen->len < sizeof(screen->held) && only_draws(screen->held))
		buf_add_str(shown, screen->held);
	if (screen->state == IN_CSI && among(last, "ABEFHdf"))
		buf_add_str(text, "\n");
	else if (screen->state == IN_CSI && among(last, "CG`"))
		buf_add_str(text, " ");
	screen->state = IN_TEXT;
}

static void end_character(struct screen *screen, struct buf *shown, struct buf *text)
{
	AUTO(freep) char *printable = text_printable(screen->held, screen->len);
	buf_add_str(shown, printable);
	buf_add_str(text, printable);
	screen->state = IN_TEXT;
}

/* False if @c is no part of the sequence under way, which has then ended. */
static bool continue_sequence(struct screen *screen, char c, struct buf *shown, struct buf *text)
{
	if (screen->state == IN_CHARACTER) {
		bool belongs = (c & 0xc0) == 0x80;
		unsigned char first = screen->held[0];
		if (belongs)
			hold(screen, c);
		if (!belongs || screen->len == (first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2))
			end_character(screen, shown, text);
		return belongs;
	}
	if (screen->state == IN_STRING) {
		if (among(c, "\a\n\033") || ++screen->len > STRING_MAX)
			screen->state = IN_TEXT;
		return !among(c, "\n\033");
	}
	if (c < ' ' || c > '~') {
		screen->state = IN_TEXT;
		return false;
	}
	hold(screen, c);
	if (screen->len == 2 && among(c, "[]PX^_"))
		screen->state = c == '[' ? IN_CSI : IN_STRING;
	else if (c >= (screen->state == IN_CSI ? '@' : '0'))
		end_sequence(screen, c, shown, text);
	return true;
}

void screen_filter(struct screen *screen, struct span bytes, struct buf *shown, struct buf *text)
{
	for (const char *c = bytes.data; c < bytes.data + bytes.len; c++) {
		if (screen->state != IN_TEXT && continue_sequence(screen, *c, shown, text))
			continue;
		if (*c == ESC || (*c & 0x80)) {
			screen->state = *c == ESC ? IN_ESCAPE : IN_CHARACTER;
			screen->len = 0;
			hold(screen, *c);
			if (*c != ESC && !(*c & 0x40))
				end_character(screen, shown, text);
		} else if (*c >= ' ' && *c <= '~') {
			buf_add(shown, c, 1);
			buf_add(text, c, 1);
		} else if (among(*c, "\a\b\t\n\f\r\016\017")) {
			buf_add(shown, c, 1);
			buf_add_str(text, *c == '\t' ? " " : among(*c, "\n\f\r") ? "\n" : "");
		}
	}
}
