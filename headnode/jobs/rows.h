/* rows.h - writes jobs and steps as rows of lib/columns.h. Only the columns that are wanted are worked out.
 */
#pragma once

#include "headnode/jobs/job.h"

struct row_writer {
	struct buf rows;             /* the caller's to free */
	uint8_t wanted[JOB_COLUMNS]; /* in rising order */
	size_t count;
	bool packed; /* the other columns are left out, and not just empty */
	int64_t now_ms;
	struct sched *sched; /* NULL for jobs out of the history */
	bool foreseen;
};

/* Only @job is needed. The others stand in for what it has. */
struct row_subject {
	const struct job *job;
	const struct job_step *step;
	const struct indexes *tasks;
	const char *nodes;
};

/* Reads a request's "want" and "packed". Returns the header for the reply. */
NONNULL_RESULT json_t *row_writer_start(struct row_writer *writer, const json_t *asked, int64_t now_ms);
void row_write(struct row_writer *writer, const struct row_subject *subject);
/* After the job's own row. Frees the rows if they would not fit in a frame. */
int row_write_steps(struct row_writer *writer, const struct job *job, struct err *err);
