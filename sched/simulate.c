#include "sched/simulate.h"

#include <search.h>
#include <sys/param.h>

/* The usual bound, so that the shortest jobs do not swamp the mean. */
#define SLOWDOWN_RUN_MIN_S 10
/* Traces start at 0, which the scheduler takes for a clock that has yet to be set. */
#define EPOCH_S 1

struct replayed {
	struct sched_job job; /* first, so that one is the other */
	const struct traced_job *traced;
	struct sched_share share;
	int64_t end_s;
};

struct user {
	int64_t id;
	struct sched_owner *owner;
};

struct replay {
	struct sched *sched;
	int64_t now_s;
	void *users;                    /* a tree for tsearch() */
	VEC(struct replayed *) running; /* the last to end first */
	struct simulation sums;
};

static int by_id(const void *a, const void *b)
{
	int64_t x = ((const struct user *)a)->id, y = ((const struct user *)b)->id;
	return (x > y) - (x < y);
}

static struct sched_owner *owner_of(struct replay *replay, int64_t id)
{
	struct user user = { .id = id }, **found = tfind(&user, &replay->users, by_id);
	if (found)
		return (*found)->owner;
	user.owner = sched_add_owner(replay->sched, NULL, 1, NULL);
	if (!tsearch(xmemdup(&user, sizeof(user)), &replay->users, by_id))
		abort();
	return user.owner;
}

static void submit(struct replay *replay, const struct traced_job *traced, int64_t id)
{
	struct replayed *replayed = xcalloc(1, sizeof(*replayed));
	replayed->traced = traced;
	replayed->job = (struct sched_job){ .id = id,
					    .arrival = id,
					    .since_s = EPOCH_S + traced->submit_s,
					    .time_limit_s = traced->limit_s,
					    .owner = owner_of(replay, traced->user),
					    .request = { .partitions = 1, .cpus_per_task = traced->cpus } };
	sched_enqueue(replay->sched, &replayed->job);
}

static void start(void *context, struct sched_job *job, const sched_shares *shares)
{
	struct replay *replay = context;
	struct replayed *replayed = (struct replayed *)job;
	int64_t run_s = replayed->traced->run_s, wait_s = replay->now_s - replayed->traced->submit_s;
	replayed->share = shares->items[0];
	replayed->end_s = replay->now_s + run_s;
	size_t at = replay->running.count;
	VEC_PUSH(&replay->running, replayed);
	for (; at && replay->running.items[at - 1]->end_s <= replayed->end_s; at--)
		replay->running.items[at] = replay->running.items[at - 1];
	replay->running.items[at] = replayed;

	replay->sums.mean_wait_s += (double)wait_s;
	replay->sums.max_wait_s = MAX(replay->sums.max_wait_s, wait_s);
	replay->sums.mean_bounded_slowdown +=
		MAX((double)(wait_s + run_s) / (double)MAX(run_s, SLOWDOWN_RUN_MIN_S), 1);
	replay->sums.utilization += (double)run_s * replayed->share.cpus;
}

static int64_t next_end_s(const struct replay *replay)
{
	return replay->running.count ? replay->running.items[replay->running.count - 1]->end_s : SCHED_NEVER;
}

static void end_next(struct replay *replay)
{
	AUTO(freep) struct replayed *ended = replay->running.items[--replay->running.count];
	sched_release(replay->sched, ended->job.run, &ended->share);
	sched_owner_ran(ended->job.owner, ended->traced->run_s);
}

struct simulation simulate(const struct trace *trace, const struct sched_policy *policy)
{
	AUTO(sched_freep) struct sched *sched = sched_new();
	struct replay replay = { .sched = sched };
	sched_set_policy(sched, policy);
	sched_set_node(sched, 0, (struct sched_size){ .cpus = trace->cpus }, 1, true);
	const struct traced_job *next = trace->jobs.items, *end = next + trace->jobs.count;
	while (next < end || replay.running.count) {
		replay.now_s = MIN(next < end ? next->submit_s : SCHED_NEVER, next_end_s(&replay));
		sched_set_time(sched, EPOCH_S + replay.now_s);
		while (replay.running.count && next_end_s(&replay) == replay.now_s)
			end_next(&replay);
		for (; next < end && next->submit_s == replay.now_s; next++)
			submit(&replay, next, next - trace->jobs.items + 1);
		while (sched_has_more(sched))
			sched_pass(sched, start, &replay);
	}
	tdestroy(replay.users, free);
	VEC_FREE(&replay.running);

	struct simulation result = replay.sums;
	result.mean_wait_s /= (double)trace->jobs.count;
	result.mean_bounded_slowdown /= (double)trace->jobs.count;
	result.utilization /= (double)(replay.now_s - trace->jobs.items[0].submit_s) * trace->cpus;
	return result;
}
