/* streams.h - srun's end of a step: input to every task, and their output and exit codes back. */
#pragma once

#include "cli/slurm/slurm.h"
#include "lib/stream.h"

struct step_streams {
	int listener;
	unsigned char key[STREAM_KEY_BYTES];
	const json_t *layout; /* [{"node", "tasks"}], from the reply to "step.start" */
	bool label;

	/* A further descriptor to wait on, or -1. */
	const int *watch_fd;
	/* Called when that is readable, or each second while it is -1. Returns true to give up on the step.
	 */
	bool (*on_watch)(void *context);
	void *context;
};

/* Returns srun's exit status, once every task has ended or been lost. */
int streams_run(const struct step_streams *step);
