#include "headnode/console/retry.h"

#include <sys/param.h>

#include "lib/units.h"

#define STEADY_MS (10 * SECOND_MS)
#define YIELD_MS (10 * MINUTE_MS)
#define YIELD_MAX_MS (80 * MINUTE_MS)

/* Each failure in a row doubles the pause. */
static const struct {
	int64_t first_ms, most_ms;
} pauses[END_COUNT] = {
	[END_UNREACHABLE] = { 500, 2 * MINUTE_MS },
	[END_UNHEARD] = { 200, 2 * MINUTE_MS },
	[END_STOLEN] = { 2 * SECOND_MS, 30 * SECOND_MS },
	[END_IN_USE] = { SECOND_MS, 30 * SECOND_MS },
	/* BMCs lock a user out after a few of these. */
	[END_WRONG_LOGIN] = { 60 * MINUTE_MS, 60 * MINUTE_MS },
	[END_REFUSED] = { SECOND_MS, 10 * MINUTE_MS },
	[END_BUSY] = { 2 * SECOND_MS, 2 * MINUTE_MS },
};

static int64_t doubled(int64_t first, unsigned times, int64_t most)
{
	return MIN(first << MIN(times, 16), most);
}

int64_t console_retry_after(struct console_retry *retry, enum console_end end, int64_t lasted_ms,
			    int64_t now_ms, uint32_t random)
{
	bool opened = lasted_ms >= 0, stolen = end == END_STOLEN || (end == END_IN_USE && retry->asking);
	if (lasted_ms >= STEADY_MS)
		retry->failures = 0;
	if (lasted_ms >= YIELD_MAX_MS)
		retry->thefts = 0;
	/* Whoever took it is left in peace for a while, and for longer each time that they come back. */
	if (stolen)
		retry->yield_until_ms = now_ms + doubled(YIELD_MS, retry->thefts++, YIELD_MAX_MS);
	else if (opened)
		retry->yield_until_ms = 0;
	retry->asking = opened && end == END_UNHEARD;
	if (retry->asking && lasted_ms >= CONSOLE_SILENCE_MS && lasted_ms < 2 * CONSOLE_SILENCE_MS)
		retry->unheard++;
	else if (stolen || (opened && !console_ignores_keepalives(retry)))
		retry->unheard = 0;
	retry->way += end == END_REFUSED && !opened;

	int64_t pause_ms = doubled(pauses[end].first_ms, retry->failures, pauses[end].most_ms);
	retry->failures += end != END_CLOSED;
	/* Consoles that a switch took down together must not come back together. */
	return pause_ms - random % (pause_ms / 2 + 1);
}
