/* filter.h - choosing jobs, for squeue and scancel. */
#pragma once

#include "cli/slurm/report/table.h"

/* Each is a list with commas, or NULL for any. */
struct job_filter {
	const char *ids, *users, *names, *partitions, *states, *nodes;
	bool mine;
};

/* The rows of the jobs that match, in id order. They point into @ret_all. */
typedef VEC(row_t) job_rows;

int jobs_select(const struct job_filter *filter, struct rows *ret_all, job_rows *ret_chosen, struct err *err);

static inline void job_rows_free(job_rows *rows)
{
	VEC_FREE(rows);
}

/* "PD" for "PENDING". */
NONNULL_RESULT const char *state_code(const char *state);
/* Its place in squeue's order. */
int state_rank(const char *state);
