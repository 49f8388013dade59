/* rows.h - writes jobs and steps as rows of lib/columns.h. */
#pragma once

#include "headnode/jobs/job.h"

struct row_writer {
	struct buf rows; /* the caller's to free */
	bool wanted[JOB_COLUMNS];
	int64_t now_ms;
	struct sched *sched; /* NULL for jobs out of the history */
};

/* Only @job is needed. The others stand in for what it has. */
struct row_subject {
	const struct job *job;
	const struct job_step *step;
	const struct indexes *tasks;
	const char *nodes;
};

/* @want is a request's list of columns, or NULL for all. */
void row_writer_start(struct row_writer *writer, const json_t *want, int64_t now_ms);
void row_write(struct row_writer *writer, const struct row_subject *subject);
