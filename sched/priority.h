/*
 * priority.h - whose turn it is.
 *
 * Owners form a tree: accounts, with users as the leaves. Each is charged the CPUs that its jobs hold, for as
 * long as they hold them, and that usage fades. A job's priority is a weighted sum of factors between 0
 * and 1.
 */
#pragma once

#include "lib/err.h"
#include "lib/mem.h"

struct sched;
struct sched_job;
struct sched_owner;

struct sched_policy {
	int64_t fair_share_weight, age_weight, brevity_weight, size_weight, qos_weight;
	int64_t half_life_s; /* of usage */
	int64_t max_age_s;   /* after which waiting adds no more */
	int64_t overdue_s;   /* after which a job goes before all others */
};

extern const struct sched_policy sched_default_policy;
/* With no weights and nothing overdue, jobs go by niceness and arrival alone. */
extern const struct sched_policy sched_arrival_policy;

/* Sets a member by its name in the configuration, such as "age_weight" or "half_life". */
int sched_policy_set(struct sched_policy *policy, const char *name, const char *value, struct err *err);
void sched_set_policy(struct sched *sched, const struct sched_policy *policy);

/* All of an owner that must outlast a restart. */
struct sched_past {
	int64_t cpu_s;     /* its usage */
	int64_t as_of_s;   /* faded up to then */
	int64_t runs_s[2]; /* of its last jobs, newest first; 0 for none */
};

/* It lives as long as @sched. @parent is NULL at the top, and @past is NULL for a newcomer. */
NONNULL_RESULT struct sched_owner *sched_add_owner(struct sched *sched, struct sched_owner *parent,
						   uint32_t shares, const struct sched_past *past);
/* Its usage, and what it holds, move with it. False, with nothing changed, if @parent is itself or below it.
 */
bool sched_move_owner(struct sched *sched, struct sched_owner *owner, struct sched_owner *parent);
void sched_set_shares(struct sched *sched, struct sched_owner *owner, uint32_t shares);
/* Replaces its own usage, and nobody else's. */
void sched_set_usage(struct sched *sched, struct sched_owner *owner, int64_t cpu_s);
struct sched_past sched_owner_past(const struct sched *sched, struct sched_owner *owner);
/* How long one of its jobs really took. */
void sched_owner_ran(struct sched_owner *owner, int64_t seconds);

struct sched_standing {
	double shares, usage; /* its part of its own and its siblings' */
	double fair_share;    /* 0.5 when it has had just its part, and more when it has had less */
};

struct sched_standing sched_standing_of(struct sched *sched, struct sched_owner *owner);

struct sched_priority {
	int64_t fair_share, age, brevity, size, qos, overdue; /* each weighted; the last replaces the rest */
	int64_t total;                                        /* less the job's niceness */
};

struct sched_priority sched_priority_of(struct sched *sched, const struct sched_job *job);
