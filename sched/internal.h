/* internal.h - what the queue and the placement share. */
#pragma once

#include "sched/sched.h"

struct sched_node {
	struct sched_size size;
	uint32_t cpus_used;
	int64_t memory_used_mb;
	uint64_t gpus_used, gpus_barred, partitions;
	char *features, *gpu_types;
	bool up;
	bool reserved; /* during a pass, for an earlier job */
};

TAILQ_HEAD(sched_queue, sched_job);

struct sched {
	VEC(struct sched_node) nodes;
	node_numbers order; /* plainest first; empty when it must be worked out again */
	struct sched_queue queue;
	uint32_t queued[SCHED_PARTITIONS_MAX]; /* how many of its jobs may use each */
	bool changed, nodes_changed;           /* since the last pass */
};

/* Either may be NULL, for any. */
bool traits_meet_constraint(const struct sched_node *node, const char *constraint);
uint64_t traits_gpus_of_type(const struct sched_node *node, const char *type);
