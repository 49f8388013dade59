/* access.h - which nodes a job may have, and when: partitions' rules, time windows and reservations. */
#pragma once

#include "sched/calendar.h"
#include "sched/limits.h"

/* Nodes are numbered by the caller, from 0. */
typedef SHORT_VEC(uint32_t) node_numbers;

struct sched_partition_rules {
	uint32_t max_nodes;             /* of one job; 0 for any number */
	struct sched_amounts each_user; /* running there */
	bool end_within_window;         /* a job starts only if its limit ends before its windows close */
	/*
	 * Its jobs go after all others and have no room kept for them. They use whatever is idle, kept room
	 * too, and are preempted when another job could start in their place.
	 */
	bool scavenger;
};

/* Until it is set, a partition has no rules. */
void sched_set_partition(struct sched *sched, uint32_t partition, const struct sched_partition_rules *rules);

#define SCHED_WINDOWS_MAX 64

/* A partition that has windows starts a job only while one is open that is among the job's @windows. */
struct sched_window {
	uint32_t partition;
	struct week_hours hours;
};

/* Replaces them all, with copies. Queue each job again afterwards. */
void sched_set_windows(struct sched *sched, const struct sched_window *windows, size_t count,
		       const zone_changes *zone);
/* When windows next let @job start in one of its partitions: now, later or SCHED_NEVER. It need not be
 * queued. */
int64_t sched_next_window_s(const struct sched *sched, const struct sched_job *job);

/*
 * Whole nodes, for the jobs that name the reservation. Those start only on its nodes and in its time, and
 * may run on past its end. No other job starts there that could still run when it begins,
 * except a scavenger's while @lends is set. Where reservations overlap, a job must be allowed by each.
 */
struct sched_reservation {
	uint32_t id; /* not 0 */
	int64_t start_s, end_s;
	node_numbers nodes; /* in rising order */
	bool lends;
	int64_t again_start_s, again_end_s; /* the period after that, of one that repeats; else 0 */
};

/* Adds or replaces it, with a copy. Jobs that name one which does not exist wait. */
void sched_set_reservation(struct sched *sched, const struct sched_reservation *reservation);
void sched_drop_reservation(struct sched *sched, uint32_t id);
/* For a job whose sched_wait_of() is WAIT_RESERVED: the id of a reservation that is in its way. */
uint32_t sched_reservation_in_way(const struct sched_job *job);
/* When the limit of the last job on the node is reached: 0 without jobs, or SCHED_NEVER. Scavengers do not
 * count. */
int64_t sched_node_busy_until_s(const struct sched *sched, uint32_t node);
