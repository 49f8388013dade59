/* spec.h - what sbatch or srun was asked for, and the request that it becomes. */
#pragma once

#include "cli/slurm/options.h"

enum {
	FOR_SBATCH = 1,
	FOR_SRUN = 2,
};

struct node_range {
	int64_t least, most;
};

struct gpu_request {
	char type[64]; /* empty for any */
	int64_t per_node;
};

/* 0 and NULL mean that nothing was said. The strings belong to whoever parsed them. */
struct spec {
	const char *name, *partition, *directory, *required, *excluded, *export, *constraint;
	const char *streams[3];
	struct node_range nodes;
	int64_t tasks, tasks_per_node, cpus_per_task;
	struct gpu_request gpus;
	int64_t memory_per_node_mb, memory_per_cpu_mb, time_limit_s;
	bool exclusive, held, no_requeue, quiet;

	json_t *settings; /* more keys for CONTEXT_SETTINGS; may be NULL */

	const char *wrap; /* sbatch */
	bool parsable, wait;
	int64_t job; /* srun */
	bool label;
};

extern const struct option_row spec_options[];

/* Checks the options against each other, and warns of what it adjusts. */
int spec_check(struct spec *spec, struct err *err);

/* The keys that "job.submit" and "step.start" have in common. */
NONNULL_RESULT json_t *spec_shape(const struct spec *spec);

/* The payload of those two requests. @arguments ends in NULL. */
int spec_payload(const struct spec *spec, struct span script, char **arguments, struct buf *out,
		 struct err *err);

/* Submits the job. Without a @script it is interactive. */
int spec_submit(const struct spec *spec, const struct span *script, char **arguments, int64_t *ret_job,
		struct err *err);
