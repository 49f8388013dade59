/* window.h - the span of time that sacct looks at, and what a job's state means within it. */
#pragma once

#include "cli/slurm/report/rows.h"

struct window {
	int64_t since_ms, until_ms; /* 0 for no bound */
};

/* Like parse_moment(), but what is left open is taken as today and this year. */
int parse_past_moment(const char *text, int64_t now_ms, int64_t *ret_ms, struct err *err);

/* Fills in Slurm's defaults for @since and @until, either of which may be NULL. */
int window_choose(const char *since, const char *until, bool by_id, bool by_state, int64_t now_ms,
		  struct window *ret, struct err *err);

/* @to_ms is 0 for a span that goes on, and @from_ms for one that has not begun. */
bool window_overlaps(const struct window *window, int64_t from_ms, int64_t to_ms);

/* Whether the job was in one of the states at some time in the window. It reads these columns: */
#define READS_WINDOW JOB_STATE, JOB_SUBMIT_MS, JOB_START_MS, JOB_END_MS
bool window_has_state(const struct window *window, row_t job, uint32_t state_bits);
