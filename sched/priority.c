/* A job's priority, and the settings behind it. */
#include <math.h>

#include "lib/text.h"
#include "lib/units.h"
#include "sched/queue.h"

#define HOUR_S ((int64_t)3600)
#define DAY_S (24 * HOUR_S)
#define WEIGHT_MAX 100000000
/* Over all weights together, and under what squeue can show. */
#define OVERDUE_POINTS 1000000000
/*
 * Were all of a deep queue overdue, shares would count for nothing. So of an owner with more than a few jobs
 * waiting, which would take the cluster more than a part of that time, only the oldest can be, and only once
 * it has been the oldest for another part.
 */
#define BACKLOG_PART 4
#define OLDEST_PART 4
/* Brevity is at its fullest when a job has waited two to this power times as long as it should run. */
#define BREVITY_DOUBLINGS 10
#define GUESS_MIN_S 10

const struct sched_policy sched_default_policy = {
	.fair_share_weight = 10000,
	.age_weight = 1000,
	.brevity_weight = 5000,
	.size_weight = 500,
	.qos_weight = 10000,
	.half_life_s = 14 * DAY_S,
	.max_age_s = 7 * DAY_S,
	.overdue_s = 20 * HOUR_S,
};

const struct sched_policy sched_arrival_policy = {
	.half_life_s = 14 * DAY_S,
	.max_age_s = 7 * DAY_S,
	.overdue_s = TIME_UNLIMITED,
};

int sched_policy_set(struct sched_policy *policy, const char *name, const char *value, struct err *err)
{
	static const char *const names[] = { "fair_share_weight", "age_weight",   "brevity_weight",
					     "size_weight",       "qos_weight",   "half_life",
					     "max_age",           "overdue_after" };
	int64_t *members[] = { &policy->fair_share_weight, &policy->age_weight, &policy->brevity_weight,
			       &policy->size_weight,       &policy->qos_weight, &policy->half_life_s,
			       &policy->max_age_s,         &policy->overdue_s };
	int which = text_index(names, ARRAY_SIZE(names), name);
	if (which < 0)
		return err_set(err, -ENOENT,
			       "there is no setting '%.40s'; expected fair_share_weight, age_weight, "
			       "brevity_weight, "
			       "size_weight, qos_weight, half_life, max_age or overdue_after",
			       name);
	int64_t number = 0;
	int r = strstr(names[which], "weight") ? parse_int(value, 0, WEIGHT_MAX, &number, err)
					       : parse_duration(value, &number, err);
	if (r >= 0 && number == TIME_UNLIMITED && members[which] != &policy->overdue_s)
		return err_set(err, -ERANGE, "expected a time such as 14d, not '%.40s'", value);
	if (r >= 0)
		*members[which] = number;
	return r;
}

void sched_set_policy(struct sched *sched, const struct sched_policy *policy)
{
	if (memcmp(&sched->policy, policy, sizeof(*policy)) == 0)
		return;
	sched->policy = *policy;
	sched->standings_fresh = false;
	sched->changed = true;
}

/* People's limits say little. What their last two jobs took says more. */
static int64_t guess_run_s(const struct sched_owner *owner, int64_t limit_s)
{
	const int64_t *runs_s = owner->runs_s;
	int64_t recent_s = runs_s[1] ? (runs_s[0] + runs_s[1]) / 2 : runs_s[0];
	limit_s = limit_s < 0 ? DAY_S : limit_s;
	return MAX(recent_s ? MIN(recent_s, limit_s) : limit_s, GUESS_MIN_S);
}

static bool has_deep_queue(const struct sched *sched, const struct sched_owner *owner)
{
	return owner->crowded &&
	       owner->backlog_cpus * (double)guess_run_s(owner, TIME_UNLIMITED) * BACKLOG_PART >
		       (double)sched->cpus * (double)sched->policy.overdue_s;
}

/* For how long it has been overdue; negative if it is not. */
static int64_t overdue_for_s(const struct sched *sched, const struct sched_owner *owner,
			     const struct merits *job)
{
	int64_t after_s = sched->policy.overdue_s, late_s = sched->now_s - job->since_s - after_s;
	if (after_s < 0 || late_s < 0)
		return -1;
	bool deep = has_deep_queue(sched, owner);
	if (deep && job->id != owner->oldest_id)
		return -1;
	if (deep)
		late_s = MIN(late_s, sched->now_s - owner->oldest_since_s - after_s / OLDEST_PART);
	return MIN(late_s, OVERDUE_POINTS);
}

static int64_t weigh(int64_t weight, double factor)
{
	return (int64_t)((double)weight * MIN(factor, 1) + 0.5);
}

struct sched_priority priority_from(const struct sched *sched, const struct payer *payer,
				    const struct merits *job)
{
	const struct sched_policy *policy = &sched->policy;
	const struct sched_owner *owner = payer->owner;
	double waited_s = (double)MAX(sched->now_s - job->since_s, 0);
	/* Waiting behind one's own jobs earns nothing, or it would shift the shares towards deep queues of
	 * short jobs. */
	double unserved_s = owner->crowded
				    ? MIN(waited_s, (double)MAX(sched->now_s - owner->oldest_since_s, 0))
				    : waited_s;
	double brevity =
		unserved_s > 0 ? log2(1 + unserved_s / (double)guess_run_s(owner, job->time_limit_s)) : 0;
	int64_t late_s = overdue_for_s(sched, owner, job), qos = payer->qos ? payer->qos->rules.priority : 0;
	struct sched_priority p = {
		.fair_share = weigh(policy->fair_share_weight, owner->standing.fair_share),
		.age = weigh(policy->age_weight, waited_s / (double)MAX(policy->max_age_s, 1)),
		.brevity = weigh(policy->brevity_weight, brevity / BREVITY_DOUBLINGS),
		.size = weigh(policy->size_weight, (double)job->cpus / (double)MAX(sched->cpus, 1)),
		.qos = qos > 0 ? weigh(policy->qos_weight, (double)qos / (double)sched->top_qos_priority) : 0,
		.overdue = late_s < 0 ? 0 : OVERDUE_POINTS + late_s,
	};
	/* Overdue jobs go in the order in which they became so, and nothing can then overtake one. */
	p.total = (p.overdue ?: p.fair_share + p.age + p.brevity + p.size + p.qos) - job->nice;
	return p;
}

struct merits merits_of(const struct sched_job *job)
{
	return (struct merits){ job->id, job->since_s, job->time_limit_s, job->nice,
				request_least(&job->request).of[RESOURCE_CPUS] };
}

struct sched_priority sched_priority_of(struct sched *sched, const struct sched_job *job)
{
	struct payer payer = payer_of(job);
	struct merits merits = merits_of(job);
	standings_refresh(sched);
	return priority_from(sched, &payer, &merits);
}

struct turn turn_of(struct sched *sched, const struct sched_job *job)
{
	return (struct turn){ sched_priority_of(sched, job).total, job->arrival, .id = job->id };
}

/* An array is one job, and would otherwise be overdue with all of its tasks. */
void priority_served(struct sched *sched, const struct sched_job *job)
{
	struct sched_owner *owner = job->owner;
	if (job->id != owner->oldest_id || owner->oldest_since_s == sched->now_s)
		return;
	owner->oldest_since_s = sched->now_s;
	owner->changes++;
}
