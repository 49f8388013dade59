/* internal.h - what the scheduler's files share. */
#pragma once

#include "sched/sched.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct load {
	int64_t cpus, memory_mb;
	uint64_t gpus;
};

/* What a pass keeps of a node for a job that waits. It stands until the next pass. */
struct keep {
	bool wanted; /* a job that waits could use the node */
	size_t rank; /* of the job that it is kept for, from 1; or 0 */
	int64_t from_s;
	struct load load; /* what will be in use then, that job included */
};

struct sched_node {
	struct sched_size size;
	struct load used, planned;
	struct keep keep;
	uint64_t gpus_barred, partitions;
	uint32_t place; /* in the order */
	char *features, *gpu_types;
	uint32_t kind, network_switch;
	bool up;
};

struct sched_run {
	int64_t end_s;
	struct sched_owner *owner;
	const struct sched_throttle *throttle;
	uint64_t serial;
	sched_shares held;
	LIST_ENTRY(sched_run) entry;
};

/* A running job's share of one node. */
struct holding {
	struct sched_run run;
	struct sched_share share;
};

/* One owner's jobs that differ only in when they came. Only the first need ever be looked at. Never empty. */
struct sched_line {
	TAILQ_HEAD(line_jobs, sched_job) jobs;
	TAILQ_ENTRY(sched_line) entry;
	struct sched_job *last_added; /* or the one before it once it has left; may be NULL */
	size_t count;
	enum sched_wait wait;
	bool fits_when_empty; /* known since the nodes last changed */
	size_t rank;          /* among the lines that waited in the last pass, from 1 */
};

struct sched_owner {
	struct sched_owner *parent;
	size_t place; /* in the scheduler's list, after its parent */
	uint32_t shares;
	double cpu_s;
	int64_t as_of_s, cpus, runs_s[2];
	TAILQ_HEAD(, sched_line) lines; /* oldest first */
	uint64_t partitions;            /* that its lines ask for, and perhaps more */
	size_t waiting; /* of its jobs and tasks that could run, at least; as of the last pass */
	int64_t oldest_id,
		oldest_since_s; /* its job that has waited longest, and since when it has been that */

	struct sched_amounts together, each_job;
	struct sched_standing standing;
	bool active;
	double child_shares, child_cpu_s; /* of its active children */
};

struct sched {
	int64_t now_s, passed_s;
	struct sched_policy policy;
	VEC(struct sched_node) nodes;
	node_numbers order; /* plainest first; empty when it must be worked out again */
	VEC(uint64_t) open; /* along with that, a bit for each place whose node is up and has a CPU free */
	uint64_t unwanted;  /* in a pass, the partitions that may have a node which no waiting job wants */
	int64_t cpus, free_cpus;      /* of the nodes that are up */
	VEC(struct holding) holdings; /* the last to end first; those that never do are left out */
	LIST_HEAD(, sched_run) runs;
	uint64_t last_serial, passes, enqueued;

	VEC(struct sched_owner *) owners;
	void *lines;                 /* a tree for tsearch() */
	bool changed, nodes_changed; /* since the last pass */
	size_t lines_waiting;        /* in the last pass */
	bool standings_fresh, foreseen_at_length;
	int64_t foreseen_s; /* when sched_foresee_all() last worked */
	uint64_t foreseen_pass;
};

static inline struct sched_job *line_first(const struct sched_line *line)
{
	return TAILQ_FIRST(&line->jobs);
}

static inline bool job_throttled(const struct sched_job *job)
{
	return job->throttle && job->throttle->most && job->throttle->running >= job->throttle->most;
}

static inline int64_t end_if_started(const struct sched *sched, int64_t time_limit_s)
{
	return time_limit_s < 0 ? SCHED_NEVER : sched->now_s + time_limit_s;
}

/* nodes.c */
void nodes_sort(struct sched *sched);
void give_back(struct sched *sched, const struct sched_run *run, const struct sched_share *share);
void load_add(struct load *load, const struct sched_share *share);
void load_remove(struct load *load, const struct sched_share *share);

/* owners.c */
void owner_charge(struct sched *sched, struct sched_owner *owner, int64_t cpus);

/* queue.c */
struct turn {
	int64_t priority, arrival, id;
	struct sched_line *line;
};

typedef VEC(struct turn) turns;

/* A count for each partition, so that one full of waiting jobs hides no other. Zero it to start. */
struct quota {
	uint64_t spent;
	uint16_t counts[SCHED_PARTITIONS_MAX];
};

/* False if each of the partitions has had @most already. */
bool quota_take(struct quota *quota, uint64_t partitions, size_t most);

struct turn turn_of(struct sched *sched, const struct sched_job *job);
bool turn_before(const struct turn *a, const struct turn *b);
/* The lines that a pass looks at, as a heap. */
void turns_gather(struct sched *sched, turns *heap);
void turns_push(turns *heap, struct turn turn);
struct turn turns_pop(turns *heap);

/* place.c */
/* As sched_place() now, for a job that ends at @end_s and must respect what is kept for ranks below @rank. */
int place_around(struct sched *sched, const struct sched_request *request, int64_t end_s, size_t rank,
		 sched_shares *ret_shares);
int64_t place_least_cpus(const struct sched_request *request);

/* backfill.c */
/* Keeps room for a job that must wait. False if earlier jobs want every node that it could use. */
bool keep_room(struct sched *sched, const struct sched_request *request, size_t rank);

/* traits.c. Either may be NULL, for any. */
bool traits_meet_constraint(const struct sched_node *node, const char *constraint);
uint64_t traits_gpus_of_type(const struct sched_node *node, const char *type);
