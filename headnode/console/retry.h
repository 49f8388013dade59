/* retry.h - when and how a console is opened again. Times are on a clock that never steps. */
#pragma once

#include "lib/mem.h"

/* How a session, or the attempt at one, ended. */
enum console_end {
	END_CLOSED, /* by us */
	END_UNREACHABLE,
	END_UNHEARD, /* what we sent went unanswered, as on some BMCs once another has taken the console */
	END_STOLEN,
	END_IN_USE,
	END_WRONG_LOGIN,
	END_REFUSED, /* it may work in another way */
	END_BUSY,
	END_COUNT,
};

/* Zero it to start. */
struct console_retry {
	unsigned failures, thefts;
	unsigned way;     /* counts refusals */
	unsigned unheard; /* sessions in a row that ended so, at their first keepalive */
	bool asking;      /* the next attempt only asks whether another has it */
	int64_t yield_until_ms;
};

/* After so long with nothing from a console, a keepalive tests it. */
#define CONSOLE_SILENCE_MS 30000

/* The pause before the next attempt. @lasted_ms is -1 if it never opened. @random is any number. */
int64_t console_retry_after(struct console_retry *retry, enum console_end end, int64_t lasted_ms,
			    int64_t now_ms, uint32_t random);

/* Whether an attempt may end a session that is there, as after a crash there is one of our own. */
static inline bool console_may_take(const struct console_retry *retry, int64_t now_ms)
{
	return !retry->asking && now_ms >= retry->yield_until_ms;
}

/* Some BMCs never answer an empty keepalive, which would end every quiet session. */
static inline bool console_ignores_keepalives(const struct console_retry *retry)
{
	return retry->unheard >= 3;
}
