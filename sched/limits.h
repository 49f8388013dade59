/*
 * limits.h - how much each owner may have running.
 *
 * A job counts against its owner and each owner above that, its QOS, its partition's allowance for its user,
 * and the licences that it names. What counts is what it is granted, such as all of an exclusive node.
 * Lowering a limit ends no job.
 *
 * A job that would pass a limit waits, and has no nodes kept for it. For an hour it delays nobody. After that
 * it has the limits kept for it: later jobs under them start only if they end in time or fit beside it. So
 * has a job that nodes are kept for. What scavengers hold of a limit is taken back by preempting them.
 */
#pragma once

#include "sched/priority.h"

enum sched_resource {
	RESOURCE_JOBS,
	RESOURCE_CPUS,
	RESOURCE_MEMORY_MB,
	RESOURCE_GPUS,
	RESOURCE_NODES, /* a node counts once for each job on it */
	RESOURCE_COUNT,
};

#define SCHED_NO_LIMIT (-1)

struct sched_amounts {
	int64_t of[RESOURCE_COUNT];
};

extern const struct sched_amounts sched_no_limits;

/* @together is for all the jobs of it and of those below it, and @each_job only for its own. */
void sched_limit_owner(struct sched *sched, struct sched_owner *owner, struct sched_amounts together,
		       struct sched_amounts each_job);
struct sched_amounts sched_owner_holds(const struct sched_owner *owner);

/* A quality of service. A job's account is its owner's parent. */
struct sched_qos;

struct sched_qos_rules {
	int64_t priority; /* the highest of all gets the whole of the policy's weight */
	struct sched_amounts together, each_user, each_account, each_job;
};

/* It lives as long as @sched. It starts with no priority and no limits. */
NONNULL_RESULT struct sched_qos *sched_add_qos(struct sched *sched);
void sched_set_qos(struct sched *sched, struct sched_qos *qos, const struct sched_qos_rules *rules);

/* Licences are numbered by the caller, from 0. There are none of one that was never set. */
struct sched_licence {
	uint32_t number, count;
};

typedef SHORT_VEC(struct sched_licence) sched_licences;

void sched_set_licence(struct sched *sched, uint32_t number, uint32_t count);
uint32_t sched_licences_used(const struct sched *sched, uint32_t number);

/* What stops a job. */
struct sched_obstacle {
	enum sched_limit {
		LIMIT_NONE,
		LIMIT_OWNER_TOGETHER, /* see @owner */
		LIMIT_OWNER_EACH_JOB,
		LIMIT_QOS_TOGETHER,
		LIMIT_QOS_EACH_USER,
		LIMIT_QOS_EACH_ACCOUNT,
		LIMIT_QOS_EACH_JOB,
		LIMIT_PARTITION_EACH_USER, /* @number is the partition's */
		LIMIT_LICENCE,             /* @number is the licence's */
	} limit;
	enum sched_resource resource;
	const struct sched_owner *owner;
	uint32_t number;
	int64_t most, held, wanted; /* with @wanted over @most, no end of another job will help */
};

/* For a job whose sched_wait_of() is WAIT_LIMIT. Quick enough for every row of a listing. */
struct sched_obstacle sched_obstacle_of(const struct sched_job *job);
/* A limit that @job would pass even if nothing else ran. It need not be queued. */
struct sched_obstacle sched_lasting_obstacle(struct sched *sched, const struct sched_job *job);
