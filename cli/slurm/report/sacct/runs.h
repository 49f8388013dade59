/*
 * runs.h - which of a job's runs sacct shows, and how. The head node lists them oldest first under one id,
 * each followed by its steps, and all in one page.
 */
#pragma once

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/sacct/backlog.h"
#include "cli/slurm/report/sacct/window.h"

struct run_choice {
	const struct job_filter *filter;
	const struct window *window;
	bool (*matches)(const void *context, row_t run);
	const void *context;
	bool every_run; /* else only a job's last that matches */
	bool cut;       /* starts, ends and elapsed times, to the window */
};

#define READS_RUNS READS_WINDOW, JOB_ELIGIBLE_MS, JOB_ELAPSED_S
/* Adds the chosen rows to @backlog. As in Slurm, a run counts as submitted when the one before it ended. */
void runs_choose(const struct run_choice *choice, struct rows *page, struct backlog *backlog);
