/* internal.h - what the files of access/ share. */
#pragma once

#include "headnode/access/access.h"

struct period {
	int64_t start_s, end_s;
};

struct reservation {
	uint32_t number;
	char *name, *request_id, *comment;
	char *nodes;                /* a host list */
	char *partition, *features; /* from which its nodes were chosen; may be NULL */
	struct period first;
	struct audience audience;
	char *flags; /* Slurm's words, with commas between; may be NULL */

	/* Worked out from the rest. */
	node_numbers node_ids;
	struct period current; /* the one that is on, or the next */
	bool active;
};

struct access {
	VEC(struct reservation) reservations; /* by number */
	uint32_t last_reservation;
	/* By the scheduler's numbers for them, which running jobs rely on, so none is ever removed. */
	VEC(char *) licence_names;
};

static inline struct access *access_of(const struct cluster *cluster)
{
	return jobs_of(cluster)->access;
}

/* rules.c */
bool audience_has_any(const struct cluster *cluster, const struct audience *audience, const struct job *job);
/* "the group chem or the user ann"; nothing for everyone. */
void audience_describe(const struct audience *audience, struct buf *out);
void rules_configure(const struct cluster *cluster);
/* The job's bits for the scheduler. */
uint64_t rules_windows_of(const struct cluster *cluster, const struct job *job);
int rules_admit(const struct cluster *cluster, const struct job *job, struct err *err);
/* For a job that may use none of its partitions. */
NONNULL_RESULT const char *rules_bar(const struct cluster *cluster, const struct job *job);

/* licences.c */
uint32_t licence_number(struct access *access, const char *name);
void licences_configure(const struct cluster *cluster);
/* Checks the job's text, and spells it as the configuration does. */
int licences_admit(const struct config *config, struct job *job, struct err *err);
void licences_attach(struct access *access, struct job *job);

/* reservations.c */
extern const struct field reservation_fields[];
void reservation_free(struct reservation *reservation);
struct reservation *reservation_named(const struct access *access, const char *name);
bool reservation_is(const struct reservation *reservation, const char *flag);
int reservation_resolve(const struct cluster *cluster, struct reservation *reservation, struct err *err);
bool reservation_has_node(const struct reservation *reservation, uint32_t node_id);
/* The first of its periods that ends after @time_s. False if there is none. */
bool reservation_period(const struct config *config, const struct reservation *reservation, int64_t time_s,
			struct period *ret_period);
/* Tells the scheduler of its current period, and of the next. It must have one. */
void reservation_announce(struct step *step, struct reservation *reservation);
void reservation_remove(struct step *step, struct reservation *reservation);
/* For the waiting jobs that name it, after it has changed or gone. */
void reservation_requeue_jobs(struct step *step, const char *name);
int reservations_admit(const struct cluster *cluster, struct job *job, struct err *err);

/* Its id for the scheduler says whether it is for maintenance, so that a job's reason needs nothing else. */
static inline uint32_t reservation_id(const struct reservation *reservation)
{
	return reservation->number << 1 | reservation_is(reservation, "MAINT");
}

/* booking.c: finding a reservation its nodes. With @count 0, it checks those that it names. */
int booking_find_nodes(const struct step *step, struct reservation *reservation, int64_t count,
		       bool check_jobs, struct err *err);
