/* When jobs would start: the real pass, run on a copy as the running jobs reach their limits. */
#include <sys/param.h>

#include "sched/internal.h"

#define JOBS_MAX 1000
/* In nodes looked at, roughly. It keeps a question to some tens of milliseconds. */
#define WORK_MAX 2000000

struct stand_in {
	struct sched_job job; /* first, so that one is the other */
	struct sched_job *real;
	struct sched_throttle throttle;
};

struct future {
	struct sched *sched;
	struct stand_in *jobs;
	size_t count, waiting;
	int64_t work;
	const struct stand_in *asked; /* may be NULL */
	sched_shares *ret_shares;
};

/* A run may name the real throttle or a stand-in's. */
static void count_running(struct future *f, const struct sched_throttle *throttle, int change)
{
	for (size_t i = 0; throttle && i < f->count; i++)
		if (throttle == &f->jobs[i].throttle)
			throttle = f->jobs[i].real->throttle;
	for (size_t i = 0; throttle && i < f->count; i++)
		if (f->jobs[i].real->throttle == throttle)
			f->jobs[i].throttle.running += change;
	f->work += throttle ? (int64_t)f->count / 8 : 0;
}

static void start(void *context, struct sched_job *job, const sched_shares *shares)
{
	struct future *f = context;
	bool first = !job->expected_s;
	count_running(f, job->throttle, 1);
	f->work += (int64_t)f->sched->nodes.count + 20;
	f->waiting -= first;
	job->expected_s = first ? MAX(f->sched->now_s, 1) : job->expected_s;
	if (first && f->ret_shares && (struct stand_in *)job == f->asked)
		VEC_EACH(share, shares)
			VEC_PUSH(f->ret_shares, *share);
	/* One pass could otherwise start a whole cluster's worth of an array. */
	if (f->work > WORK_MAX)
		job->copies = MIN(job->copies, 1);
}

static void copy_cluster(struct sched *copy, const struct sched *sched)
{
	*copy = (struct sched){ sched->now_s,
				.policy = sched->policy,
				.cpus = sched->cpus,
				.free_cpus = sched->free_cpus,
				.last_serial = sched->last_serial,
				.changed = true,
				.lines_waiting = 1 };
	VEC_EACH(node, &sched->nodes) {
		VEC_PUSH(&copy->nodes, *node);
		struct sched_node *own = &copy->nodes.items[copy->nodes.count - 1];
		own->features = node->features ? xstrdup(node->features) : NULL;
		own->gpu_types = node->gpu_types ? xstrdup(node->gpu_types) : NULL;
	}
	VEC_EACH(each, &sched->owners) {
		struct sched_owner *owner = xmemdup(*each, sizeof(**each));
		owner->parent = owner->parent ? copy->owners.items[owner->parent->place] : NULL;
		TAILQ_INIT(&owner->lines);
		VEC_PUSH(&copy->owners, owner);
	}
	VEC_EACH(holding, &sched->holdings) {
		VEC_PUSH(&copy->holdings, *holding);
		copy->holdings.items[copy->holdings.count - 1].run.owner =
			copy->owners.items[holding->run.owner->place];
	}
}

static void add(struct future *f, const struct sched_job *job)
{
	struct stand_in *stand_in = &f->jobs[f->count++];
	*stand_in = (struct stand_in){ *job, (struct sched_job *)job, { 0 } };
	stand_in->job.line = NULL;
	stand_in->job.owner = f->sched->owners.items[job->owner->place];
	if (job->throttle) {
		stand_in->throttle = *job->throttle;
		stand_in->job.throttle = &stand_in->throttle;
	}
	sched_enqueue(f->sched, &stand_in->job);
	f->waiting++;
}

struct queued {
	struct turn turn;
	const struct sched_job *job;
};

static int by_turn(const void *a, const void *b)
{
	const struct turn *x = &((const struct queued *)a)->turn, *y = &((const struct queued *)b)->turn;
	return turn_before(x, y) ? -1 : turn_before(y, x);
}

/* Adds the jobs with the highest priority. False if that leaves out one that is ahead of @asked. */
static bool copy_queue(struct future *f, struct sched *sched, const struct sched_job *asked)
{
	VEC(struct queued) found = { 0 };
	struct sched_line *line;
	VEC_EACH(owner, &sched->owners) {
		size_t most = found.count + JOBS_MAX + 1;
		for (line = TAILQ_FIRST(&(*owner)->lines); line && found.count < most;
		     line = TAILQ_NEXT(line, entry))
			for (const struct sched_job *job = line_first(line);
			     job && line->wait <= WAIT_RESOURCES && found.count < most;
			     job = TAILQ_NEXT(job, entry))
				if (job != asked)
					VEC_PUSH(&found, (struct queued){ turn_of(sched, job), job });
	}
	if (found.count)
		qsort(found.items, found.count, sizeof(struct queued), by_turn);
	for (size_t i = 0; i < MIN(found.count, JOBS_MAX); i++)
		add(f, found.items[i].job);
	struct turn own = asked ? turn_of(sched, asked) : (struct turn){ 0 };
	bool whole = found.count <= JOBS_MAX || turn_before(&own, &found.items[JOBS_MAX].turn);
	VEC_FREE(&found);
	return whole;
}

/* Moves on to the next moment at which jobs end. */
static void advance(struct future *f)
{
	struct sched *sched = f->sched;
	sched_set_time(sched, MAX(sched->holdings.items[sched->holdings.count - 1].run.end_s, sched->now_s));
	for (uint64_t serial = 0; sched->holdings.count;) {
		struct holding last = sched->holdings.items[sched->holdings.count - 1];
		if (last.run.end_s > sched->now_s)
			return;
		if (last.run.serial != serial)
			count_running(f, last.run.throttle, -1);
		serial = last.run.serial;
		give_back(sched, &last.run, &last.share);
	}
}

static int64_t run(struct future *f)
{
	for (;; advance(f)) {
		do
			sched_pass(f->sched, start, f);
		while (f->sched->changed);
		f->work += (int64_t)((f->sched->nodes.count + 20) * (f->sched->lines_waiting + 1) +
				     f->sched->owners.count);
		if (f->work > WORK_MAX && !(f->asked && f->asked->job.expected_s))
			return FORESEE_TOO_FAR;
		if (f->asked ? f->asked->job.expected_s : !f->waiting)
			return 0;
		if (!f->sched->holdings.count)
			return FORESEE_NEVER;
	}
}

int64_t sched_foresee(struct sched *sched, const struct sched_job *job, sched_shares *ret_shares)
{
	AUTO(freep) struct stand_in *jobs = xcalloc(JOBS_MAX + 1, sizeof(*jobs));
	AUTO(sched_freep) struct sched *copy = sched_new();
	struct future f = { .sched = copy, .jobs = jobs, .ret_shares = ret_shares };
	copy_cluster(copy, sched);
	if (!copy_queue(&f, sched, job))
		return FORESEE_TOO_FAR;
	f.asked = &jobs[f.count];
	add(&f, job);
	int64_t r = run(&f);
	return r < 0 ? r : MAX(copy->now_s - sched->now_s, 0);
}

static void forget_starts(struct sched *sched)
{
	struct sched_line *line;
	struct sched_job *job;
	VEC_EACH(owner, &sched->owners)
		TAILQ_FOREACH(line, &(*owner)->lines, entry)
			TAILQ_FOREACH(job, &line->jobs, entry)
				job->expected_s = 0;
}

void sched_foresee_all(struct sched *sched)
{
	/* On a busy cluster there is a pass every moment, and asking must not cost this much each time. */
	if (sched->foreseen_pass == sched->passes + sched->enqueued ||
	    (sched->foreseen_at_length && llabs(sched->now_s - sched->foreseen_s) < SCHED_REVIEW_S))
		return;
	AUTO(freep) struct stand_in *jobs = xcalloc(JOBS_MAX, sizeof(*jobs));
	AUTO(sched_freep) struct sched *copy = sched_new();
	struct future f = { .sched = copy, .jobs = jobs };
	copy_cluster(copy, sched);
	copy_queue(&f, sched, NULL);
	run(&f);
	forget_starts(sched);
	for (size_t i = 0; i < f.count; i++)
		jobs[i].real->expected_s = jobs[i].job.expected_s;
	sched->foreseen_pass = sched->passes + sched->enqueued;
	sched->foreseen_s = sched->now_s;
	sched->foreseen_at_length = f.work > WORK_MAX / 20;
}
