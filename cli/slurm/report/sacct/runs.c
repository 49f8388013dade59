#include "cli/slurm/report/sacct/runs.h"

#include <sys/param.h>

#include "lib/units.h"

static const char **cells_at(struct rows *page, size_t i)
{
	return page->cells + i * page->columns;
}

static void follow(const char **run, row_t before)
{
	int64_t requeued_ms = cell_number(before, JOB_END_MS);
	if (!requeued_ms)
		return;
	run[JOB_SUBMIT_MS] = before[JOB_END_MS];
	if (*run[JOB_ELIGIBLE_MS] && cell_number(run, JOB_ELIGIBLE_MS) < requeued_ms)
		run[JOB_ELIGIBLE_MS] = before[JOB_END_MS];
}

/* False for a step that lies outside the window. */
static bool cut(const struct window *window, const char **row, struct backlog *backlog)
{
	int64_t start_ms = cell_number(row, JOB_START_MS), end_ms = cell_number(row, JOB_END_MS);
	if (!start_ms)
		return true;
	if (job_is_step(row) && !window_overlaps(window, start_ms, end_ms))
		return false;
	int64_t now_ms = clock_wall_ms(), until_ms = MIN(window->until_ms ?: now_ms, now_ms);
	start_ms = MIN(MAX(start_ms, window->since_ms), until_ms);
	end_ms = MAX(MIN(end_ms ?: until_ms, until_ms), start_ms);
	row[JOB_START_MS] = backlog_keep(backlog, start_ms);
	row[JOB_END_MS] = backlog_keep(backlog, end_ms);
	row[JOB_ELAPSED_S] = backlog_keep(backlog, end_ms / SECOND_MS - start_ms / SECOND_MS);
	return true;
}

static void add_run(const struct run_choice *choice, struct rows *page, size_t i, struct backlog *backlog)
{
	do {
		const char **row = cells_at(page, i);
		if (job_filter_names(choice->filter, row) &&
		    (!choice->cut || cut(choice->window, row, backlog)))
			backlog_add(backlog, row);
	} while (++i < page->count && job_is_step(rows_at(page, i)));
}

/* Returns where the next job starts. */
static size_t choose_of_job(const struct run_choice *choice, struct rows *page, size_t first,
			    struct backlog *backlog)
{
	VEC(size_t) chosen = { 0 };
	row_t before = NULL;
	size_t i = first;
	for (; i < page->count && streq(rows_at(page, i)[JOB_ID], rows_at(page, first)[JOB_ID]); i++) {
		const char **run = cells_at(page, i);
		if (job_is_step(run))
			continue;
		if (before)
			follow(run, before);
		before = run;
		/* One that is completing has its end already, but is still there. */
		int64_t end_ms = job_is(run, "COMPLETING") ? 0 : cell_number(run, JOB_END_MS);
		if (!window_overlaps(choice->window, cell_number(run, JOB_SUBMIT_MS), end_ms) ||
		    !choice->matches(choice->context, run))
			continue;
		chosen.count = choice->every_run ? chosen.count : 0;
		VEC_PUSH(&chosen, i);
	}
	VEC_EACH(run, &chosen)
		add_run(choice, page, *run, backlog);
	VEC_FREE(&chosen);
	return i;
}

void runs_choose(const struct run_choice *choice, struct rows *page, struct backlog *backlog)
{
	for (size_t i = 0; i < page->count;)
		i = choose_of_job(choice, page, i, backlog);
}
