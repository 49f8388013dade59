/* record.h - what writing a job's record and reading it share. */
#pragma once

#include "headnode/jobs/job.h"

/* What a record has in another form than memory does. */
struct extras {
	int64_t gpus, task;
	char *indexes;
	bool running, lead_running;
};

extern const struct field stored_job[], stored_run[], stored_term[], stored_share[], stored_part[],
	stored_step[], stored_extra[];

void run_free(struct run *run);
