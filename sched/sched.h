/*
 * sched.h - which waiting job starts where. A pure library: no I/O and no clock.
 *
 * Jobs start in the order of their ids. A job that must wait keeps later ones off the nodes that it could
 * use, and off no others, so nothing starves and a queue for one large node does not idle the rest.
 *
 * Invariant: a pass never grants more of a node than is free.
 */
#pragma once

#include <sys/queue.h>

#include "lib/mem.h"

#define SCHED_PARTITIONS_MAX 64
#define SCHED_GPUS_MAX 64
#define SCHED_MEMORY_ALL (-1)

struct sched_size {
	uint32_t cpus, gpus;
	int64_t memory_mb;
};

/* Nodes are numbered by the caller, from 0. */
typedef VEC(uint32_t) node_numbers;

/* A count of 0 means that the user did not say. */
struct sched_request {
	uint32_t partition; /* a bit number in the nodes' partition masks */
	uint32_t min_nodes, max_nodes;
	uint32_t tasks, tasks_per_node, cpus_per_task;
	uint32_t gpus_per_node;
	/* With neither, a job gets memory in proportion to its share of the node's CPUs. */
	int64_t memory_per_node_mb, memory_per_cpu_mb;
	bool exclusive;
	char *constraint, *gpu_type;     /* the caller's; NULL for any */
	node_numbers required, excluded; /* each in rising order */
};

/* What a job has of one node. */
struct sched_share {
	uint32_t node, tasks, cpus;
	int64_t memory_mb;
	uint64_t gpus; /* a bit for each */
};

typedef VEC(struct sched_share) sched_shares;

enum sched_wait {
	WAIT_PRIORITY,   /* behind an earlier job */
	WAIT_RESOURCES,  /* next, once enough is free */
	WAIT_NODES_DOWN, /* would fit if nodes that take no jobs now did */
	WAIT_TOO_LARGE,  /* more than the partition has */
};

/* The caller embeds one in each job, and keeps it alive while it is queued. */
struct sched_job {
	int64_t id;
	struct sched_request request;
	enum sched_wait wait;
	bool queued;
	TAILQ_ENTRY(sched_job) entry;
};

struct sched;

NONNULL_RESULT struct sched *sched_new(void);
void sched_free(struct sched *sched);
DEFINE_CLEANUP(struct sched *, sched_free)

/* Adds or changes a node. What jobs hold of it stays held. */
void sched_set_node(struct sched *sched, uint32_t node, struct sched_size size, uint64_t partitions, bool up);
/* Both are words with commas between, and may be NULL. @gpu_types has one for each GPU. */
void sched_set_traits(struct sched *sched, uint32_t node, const char *features, const char *gpu_types);
uint32_t sched_cpus_used(const struct sched *sched, uint32_t node);

void sched_enqueue(struct sched *sched, struct sched_job *job);
void sched_dequeue(struct sched *sched, struct sched_job *job); /* does nothing if it is not queued */

/* A pass claims what it grants. Call sched_claim() only for jobs that ran before a restart. */
void sched_claim(struct sched *sched, const struct sched_share *share);
void sched_release(struct sched *sched, const struct sched_share *share);

/* Features joined by '&' or ',' (and) and '|' (or), with parentheses. Case does not matter. */
bool sched_constraint_valid(const char *constraint);

/* Whether any node of the partition, up or not, is large enough for its part of the job. */
bool sched_has_node_for(struct sched *sched, const struct sched_request *request);

/* Finds room for @request now, ignoring the queue and claiming nothing. The shares are in node order. */
bool sched_place(struct sched *sched, const struct sched_request *request, sched_shares *ret_shares);

/* Calls @start for each job that it takes off the queue. @start must not call into the scheduler. */
void sched_pass(struct sched *sched,
		void (*start)(void *context, struct sched_job *job, const sched_shares *shares),
		void *context);
