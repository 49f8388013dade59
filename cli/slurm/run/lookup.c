/* What srun has to read from the head node's listings. */
#include <inttypes.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/run/srun.h"

int lookup_task(const char *name, int64_t *ret_job, struct err *err)
{
	AUTO(job_filter_free) struct job_filter filter = { .ids = name };
	AUTO(rows_free) struct rows all = { 0 };
	AUTO(row_list_free) row_list tasks = { 0 };
	int r = job_filter_prepare(&filter, err);
	r = r < 0 ? r : jobs_select(&filter, &all, &tasks, err);
	if (r < 0)
		return r;
	if (tasks.count != 1 || filter.names_steps || !job_is(tasks.items[0], "RUNNING"))
		return err_set(err, -ESRCH, "%.100s is not one running task of an array", name);
	*ret_job = cell_number(tasks.items[0], JOB_ID);
	return 0;
}

const char *lookup_step_state(const struct srun *srun)
{
	AUTO(rows_free) struct rows all = { 0 };
	struct err err;
	json_t *query = js_pack("{s:[I], s:b, s:[i, i, i]}", "jobs", (json_int_t)srun->job, "steps", true,
				"want", JOB_ID, JOB_STEP, JOB_STATE);
	AUTO(freep) char *step = xasprintf("%" PRId64, srun->step);
	rows_fetch("job.history", query, JOB_COLUMNS, &all, &err);
	const char *state = NULL;
	for (size_t i = 0; i < all.count; i++) {
		row_t row = rows_at(&all, i);
		if (cell_number(row, JOB_ID) == srun->job && streq(row[JOB_STEP], step))
			state = options_keep(xstrdup(row[JOB_STATE]));
	}
	return state;
}
