/* When a job would start: the real pass, run on a copy as the running jobs reach their limits. */
#include <sys/param.h>

#include "sched/internal.h"

#define JOBS_AHEAD_MAX 1000
/* In nodes looked at, roughly. It keeps a question to some tens of milliseconds. */
#define WORK_MAX 4000000

struct stand_in {
	struct sched_job job; /* first, so that one is the other */
	struct sched_throttle throttle;
	const struct sched_throttle *real_throttle;
};

struct future {
	struct sched sched;
	struct stand_in *jobs; /* the last is the one in question */
	size_t count;
	sched_returns *returns;
	int64_t now_s, work;
	bool started;
	sched_shares *ret_shares;
};

static void count_running(struct future *f, const struct sched_throttle *real, int change)
{
	for (size_t i = 0; real && i < f->count; i++)
		if (f->jobs[i].real_throttle == real)
			f->jobs[i].throttle.running += change;
}

static void start(void *context, struct sched_job *job, const sched_shares *shares)
{
	struct future *f = context;
	struct stand_in *stand_in = (struct stand_in *)job;
	count_running(f, stand_in->real_throttle, 1);
	f->started |= stand_in == &f->jobs[f->count - 1];
	f->work += (int64_t)f->sched.nodes.count;
	VEC_EACH(share, shares) {
		if (f->started && f->ret_shares)
			VEC_PUSH(f->ret_shares, *share);
		if (job->time_limit_s >= 0)
			VEC_PUSH(f->returns,
				 (struct sched_return){ f->now_s + job->time_limit_s, *share,
							share == shares->items ? stand_in->real_throttle
									       : NULL });
	}
	/* One pass could otherwise start a whole cluster's worth of an array. */
	if (f->work > WORK_MAX && job->queued) {
		TAILQ_REMOVE(&f->sched.queue, job, entry);
		job->queued = false;
	}
}

static void add(struct future *f, const struct sched_job *job, uint32_t copies)
{
	struct stand_in *stand_in = &f->jobs[f->count++];
	*stand_in = (struct stand_in){ *job, .real_throttle = job->throttle };
	stand_in->job.queued = false;
	stand_in->job.copies = copies;
	if (job->throttle) {
		stand_in->throttle = *job->throttle;
		stand_in->job.throttle = &stand_in->throttle;
	}
	sched_enqueue(&f->sched, &stand_in->job);
}

/* Moves on to the next moment at which jobs end. */
static void advance(struct future *f)
{
	f->now_s = INT64_MAX;
	VEC_EACH(each, f->returns)
		f->now_s = MIN(f->now_s, each->in_s);
	size_t kept = 0;
	VEC_EACH(each, f->returns) {
		if (each->in_s > f->now_s) {
			f->returns->items[kept++] = *each;
			continue;
		}
		sched_release(&f->sched, &each->share);
		count_running(f, each->throttle, -1);
	}
	f->work += (int64_t)f->returns->count;
	f->returns->count = kept;
}

static int64_t run(struct future *f, const struct sched *sched, const struct sched_job *job)
{
	const struct sched_job *ahead = TAILQ_FIRST(&sched->queue);
	for (; ahead && sched_before(ahead, job); ahead = TAILQ_NEXT(ahead, entry)) {
		if (f->count == JOBS_AHEAD_MAX)
			return FORESEE_TOO_FAR;
		add(f, ahead, ahead->copies);
	}
	add(f, job, 1);
	for (;; advance(f)) {
		sched_pass(&f->sched, start, f);
		f->work += (int64_t)(f->sched.nodes.count * MIN(f->count, 100) + f->count);
		if (f->work > WORK_MAX)
			return FORESEE_TOO_FAR;
		if (f->started)
			return f->now_s;
		if (!f->returns->count)
			return FORESEE_NEVER;
	}
}

int64_t sched_foresee(const struct sched *sched, const struct sched_job *job, sched_returns *returns,
		      sched_shares *ret_shares)
{
	AUTO(freep) struct stand_in *jobs = xcalloc(JOBS_AHEAD_MAX + 1, sizeof(*jobs));
	struct future f = { .jobs = jobs, .returns = returns, .ret_shares = ret_shares };
	TAILQ_INIT(&f.sched.queue);
	/* The copies borrow the nodes' traits. */
	VEC_EACH(node, &sched->nodes)
		VEC_PUSH(&f.sched.nodes, *node);
	int64_t in_s = run(&f, sched, job);
	VEC_FREE(&f.sched.nodes);
	VEC_FREE(&f.sched.order);
	VEC_FREE(returns);
	return in_s;
}
