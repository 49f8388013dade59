#include "cli/slurm/report/sacct/window.h"

#include <time.h>

#include "cli/slurm/report/job.h"
#include "cli/slurm/submit/moment.h"
#include "lib/units.h"

static int64_t start_of(int64_t now_ms, bool year)
{
	struct tm now;
	localtime_r(&(time_t){ now_ms / SECOND_MS }, &now);
	struct tm start = { .tm_year = now.tm_year,
			    .tm_mon = year ? 0 : now.tm_mon,
			    .tm_mday = year ? 1 : now.tm_mday,
			    .tm_isdst = -1 };
	return mktime(&start) * SECOND_MS;
}

int parse_past_moment(const char *text, int64_t now_ms, int64_t *ret_ms, struct err *err)
{
	if (strcasecmp(text, "yesterday") == 0) {
		*ret_ms = start_of(start_of(now_ms, false) - SECOND_MS, false);
		return 0;
	}
	if (strcasestr(text, "now"))
		return parse_moment(text, now_ms, ret_ms, err);
	/* The next such moment after midnight is today's; and after New Year, a date is this year's. */
	int r = parse_moment(text, start_of(now_ms, false), ret_ms, err);
	if (r >= 0 && *ret_ms >= now_ms && start_of(*ret_ms, true) > now_ms && !strcasestr(text, "tomorrow"))
		r = parse_moment(text, start_of(now_ms, true), ret_ms, err);
	return r;
}

int window_choose(const char *since, const char *until, bool by_id, bool by_state, int64_t now_ms,
		  struct window *ret, struct err *err)
{
	*ret = (struct window){ .since_ms = by_id ? 0 : by_state ? now_ms : start_of(now_ms, false) };
	int r = since ? parse_past_moment(since, now_ms, &ret->since_ms, err) : 0;
	if (r >= 0 && until)
		r = parse_past_moment(until, now_ms, &ret->until_ms, err);
	if (r < 0)
		return err_prefix(err, r, "Invalid time specification");
	if (!until && since && by_state)
		ret->until_ms = ret->since_ms;
	/* Times are given in seconds, and the last one counts in full. */
	ret->until_ms += ret->until_ms ? SECOND_MS - 1 : 0;
	if (ret->since_ms > (ret->until_ms ? ret->until_ms : now_ms))
		return err_set(err, -EINVAL, "Start time (%s) requested is after end time (%s).",
			       format_time(ret->since_ms).s,
			       format_time(ret->until_ms ? ret->until_ms : now_ms).s);
	return 0;
}

bool window_overlaps(const struct window *window, int64_t from_ms, int64_t to_ms)
{
	return from_ms && (!window->until_ms || from_ms <= window->until_ms) &&
	       (!to_ms || to_ms >= window->since_ms);
}

bool window_has_state(const struct window *window, row_t job, uint32_t state_bits)
{
	int64_t start_ms = job_is(job, "PENDING") ? 0 : cell_number(job, JOB_START_MS);
	int64_t end_ms = cell_number(job, JOB_END_MS);
	return ((state_bits & job_state_bit("PENDING")) &&
		window_overlaps(window, cell_number(job, JOB_SUBMIT_MS), start_ms ? start_ms : end_ms)) ||
	       ((state_bits & job_state_bit("RUNNING")) && window_overlaps(window, start_ms, end_ms)) ||
	       ((state_bits & job_state_bit(job[JOB_STATE])) && window_overlaps(window, end_ms, end_ms));
}
