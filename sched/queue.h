/*
 * queue.h - the waiting jobs, arranged so that a pass costs the same however many there are.
 *
 * Jobs that differ only in when they came form a line, of which only the first need be looked at. Lines under
 * the same rules form a lane, which a closed window or a spent limit stops as a whole. A lane's first lines
 * have seats, in order of priority, and a pass merges the lanes' seats.
 */
#pragma once

#include "sched/place.h"

/* A job that waits for a limit or for others' reservations holds nobody back until it has waited so long. */
#define PATIENCE_S 3600
/* An owner with more jobs and tasks waiting than this is crowded. */
#define FEW_JOBS 20

/* A lane's way into one of its partitions, for one epoch. */
struct door {
	uint32_t partition;
	bool scavenger;
	enum sched_wait shut; /* WAIT_PRIORITY while it is open */
	int64_t closes_s;     /* jobs must end by then */
	meters limits;
};

/* What is known of a line's chances behind one door. */
struct prospect {
	uint64_t epoch;
	enum sched_wait hopeless;   /* why it cannot run in this epoch, or WAIT_PRIORITY */
	struct sched_amounts alone; /* what an empty cluster would grant it */
	uint64_t barring;           /* stands for the reservations that @in_way was worked out for */
	uint32_t in_way;
};

/* Never empty. */
struct sched_line {
	size_t slot;
	TAILQ_HEAD(line_jobs, sched_job) jobs;
	struct sched_job *last_added; /* or the one before it once it has left; may be NULL */
	struct lane *lane;
	uint32_t count;
	enum {
		LINE_SEATED,
		LINE_BEHIND,
		LINE_PARKED
	} where;
	struct study *study; /* NULL until it is first looked at, as most of a deep queue is not */
};

struct study {
	struct sched_amounts least;
	uint32_t tried[2]; /* the last sweeps in which it could not start, and not as a scavenger */
	uint64_t ranked_pass, next_pass; /* the last in which it waited, and was next for some node */
	size_t rank;
	bool keeps;         /* nodes or limits were kept for it when it was last looked at, */
	int64_t promised_s; /* and nodes from this time; or 0 */
	struct sched_amounts promised;
	uint32_t booked;
	struct turn last_booked;
	struct prospect prospects[]; /* one for each door */
};

/* All that a job's priority depends on, but for its owner and QOS. */
struct merits {
	int64_t id, since_s, time_limit_s, nice, cpus;
};

/* A line's first job, copied so that ranking a lane touches no other memory. */
struct seat {
	struct turn turn;
	struct merits merits;
	uint32_t waiting;
};

struct lane {
	size_t slot;
	struct payer payer;
	uint64_t partitions, windows;
	uint32_t reservation;
	bool gpus, throttled;
	int64_t array; /* one with a throttle can be stopped while others go on */

	struct sched *sched;
	void *lines; /* a tree for tsearch() */
	VEC(struct seat) seats;
	turns behind, parked; /* by niceness and arrival; the last cannot run in this epoch */
	size_t keepers;       /* lines for which something is kept */
	uint64_t epoch;
	VEC(struct door) doors;

	bool stale; /* seats have changed since the rest was worked out */
	struct census census;
	int64_t least_cpus;
	uint64_t ranked_changes;

	size_t cursor, misses, keepers_seen; /* in a pass */
};

static inline struct sched_job *line_first(const struct sched_line *line)
{
	return TAILQ_FIRST(&line->jobs);
}

static inline struct sched_line *turn_line(const struct turn *turn)
{
	return (struct sched_line *)turn->slot;
}

static inline bool job_throttled(const struct sched_job *job)
{
	return job->throttle && job->throttle->most && job->throttle->running >= job->throttle->most;
}

static inline bool lane_throttled(const struct lane *lane)
{
	return lane->throttled && lane->seats.count &&
	       job_throttled(line_first(turn_line(&lane->seats.items->turn)));
}

static inline bool job_patient(const struct sched *sched, const struct sched_job *job)
{
	return sched->now_s - job->since_s < PATIENCE_S;
}

/* priority.c */
struct merits merits_of(const struct sched_job *job);
/* By the standings as they were last worked out. */
struct sched_priority priority_from(const struct sched *sched, const struct payer *payer,
				    const struct merits *merits);
struct turn turn_of(struct sched *sched, const struct sched_job *job);
/* Notes that the job, or one of its copies, is being given room. */
void priority_served(struct sched *sched, const struct sched_job *job);

/* queue.c */
void lane_free(struct lane *lane);
/* Frees those without jobs. */
void lanes_tidy(struct sched *sched);

/* lanes.c */
void lane_add(struct sched_line *line);
void lane_remove(struct sched_line *line);
void lane_update(struct sched_line *line); /* after a change to its jobs */
void lane_park(struct sched_line *line);
/* Brings doors, seats and their order up to date. */
void lanes_refresh(struct sched *sched);
/* Moves the seat at the cursor back to where it now belongs. */
void lane_reseat(struct lane *lane);

/* doors.c */
struct door door_of(struct sched *sched, const struct lane *lane, uint32_t partition);
void doors_refresh(struct lane *lane);
void doors_free(struct lane *lane);
/* Why a job with that limit cannot go through now, or WAIT_PRIORITY. */
enum sched_wait door_bars(const struct sched *sched, const struct door *door, int64_t time_limit_s);
/* The first moment from @from_s on at which it can, or SCHED_NEVER. */
int64_t door_opens_s(const struct sched_job *job, const struct door *door, int64_t from_s);
/* For a start now, behind all jobs that have waited in this pass. */
struct view door_view(const struct lane *lane, const struct door *door, int64_t time_limit_s);

/* verdict.c */
NONNULL_RESULT struct study *study_of(struct sched_line *line);
NONNULL_RESULT struct prospect *prospect_of(struct sched_line *line, const struct door *door);
/* A reservation without which it would fit on an empty cluster now, or 0. */
uint32_t prospect_reserved(struct sched_line *line, const struct door *door);
void line_keeps(struct sched_line *line, bool keeps, int64_t promised_s);

/* backfill.c. Keeps for a line that cannot start what is its due. False if more than nodes stops it. */
bool keep_for(struct sched_line *line, size_t rank);

/* preempt.c. Books room for one more of the line's jobs, if ending scavengers makes some. */
bool preempt_for(struct sched_line *line, const struct door *door);

/* bookings.c */
/* The first job of the line that has a copy without room booked, or NULL. */
const struct sched_job *line_unbooked(const struct sched_line *line);
void booking_add(const struct sched_job *job, const struct view *view, const sched_shares *shares);
/* Drops those that the line has no jobs for. */
void bookings_trim(struct sched_line *line);
enum booking_state {
	BOOKING_WAITS,
	BOOKING_READY,
	BOOKING_VOID
};
enum booking_state booking_state(struct sched *sched, const struct sched_run *booking);
void booking_drop(struct sched *sched, struct sched_run *booking);
/* Stops counting on preempted jobs that do not go. */
void bookings_expire(struct sched *sched);
