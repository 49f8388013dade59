/*
 * backlog.h - rows that wait to be put in Slurm's order, in which an array's tasks stand together by index.
 * The head node lists by id. A year of jobs may not fit in memory, so they are sorted a part at a time.
 */
#pragma once

#include "cli/slurm/report/job.h"

struct backlog_entry {
	int64_t job, task;
	size_t arrival;
	row_t row;
};

/* Zero it to start. */
struct backlog {
	VEC(struct rows) pages; /* that the entries point into */
	VEC(char *) numbers;
	VEC(struct backlog_entry) entries;
};

#define READS_BACKLOG JOB_ID, READS_JOB_NAMED
void backlog_add(struct backlog *backlog, row_t row);
/* A cell that lasts as long as the pages do. */
NONNULL_RESULT const char *backlog_keep(struct backlog *backlog, int64_t number);
bool backlog_is_full(const struct backlog *backlog);
/* Leaves it empty, with its pages freed. */
void backlog_print(struct backlog *backlog, const struct format *format, bool each_task);
