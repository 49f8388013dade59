/* The nearest requests that would start at once, found by asking the scheduler about each. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/jobs/why.h"
#include "lib/units.h"

struct trial {
	struct sched *sched;
	const struct job *job;
	struct buf options; /* those that would do, with " or " between */
};

static const struct knob {
	const char *option, *unit;
	size_t offset;
	bool wide; /* an int64_t, not a uint32_t */
} knobs[] = {
#define KNOB(option, unit, member)                                                                           \
	{                                                                                                    \
		option, unit, offsetof(struct sched_request, member),                                        \
			sizeof(((struct sched_request *)0)->member) == 8                                     \
	}
	KNOB("--cpus-per-task=", "", cpus_per_task),    KNOB("--ntasks=", "", tasks),
	KNOB("--ntasks-per-node=", "", tasks_per_node), KNOB("--nodes=", "", min_nodes),
	KNOB("--mem=", "M", memory_per_node_mb),        KNOB("--mem-per-cpu=", "M", memory_per_cpu_mb),
	KNOB("--mem-per-gpu=", "M", memory_per_gpu_mb), KNOB("--gpus=", "", gpus_per_job),
	KNOB("--gres=gpu:", "", gpus_per_node),
};

static int64_t get(const struct sched_request *shape, const struct knob *knob)
{
	const void *member = (const char *)shape + knob->offset;
	return knob->wide ? *(const int64_t *)member : *(const uint32_t *)member;
}

static struct sched_request with(struct sched_request shape, const struct knob *knob, int64_t value)
{
	void *member = (char *)&shape + knob->offset;
	if (member == &shape.min_nodes)
		shape.max_nodes = value;
	if (knob->wide)
		*(int64_t *)member = value;
	else
		*(uint32_t *)member = value;
	return shape;
}

static bool starts(const struct trial *t, struct sched_request shape)
{
	return sched_would_start(t->sched, &t->job->sched, &shape, t->job->sched.time_limit_s);
}

/* The most of it that would start, or 0. */
static int64_t most_that_starts(const struct trial *t, struct sched_request shape, const struct knob *knob)
{
	int64_t low = 0, high = get(&shape, knob);
	while (low < high) {
		int64_t middle = high - (high - low) / 2;
		if (starts(t, with(shape, knob, middle)))
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static void offer(struct trial *t, const char *option)
{
	buf_printf(&t->options, "%s%s", t->options.len ? " or " : "", option);
}

static void try_each_knob(struct trial *t)
{
	const struct sched_request *shape = &t->job->sched.request;
	for (const struct knob *knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++) {
		int64_t value = most_that_starts(t, *shape, knob);
		/* A sliver of the memory that was asked for is no real choice. */
		if (!value || (knob->wide && value < get(shape, knob) / 8))
			continue;
		AUTO(freep) char *option = xasprintf("%s%" PRId64 "%s", knob->option, value, knob->unit);
		offer(t, option);
	}
}

/* Turns everything down, and then each back up as far as it goes. */
static void try_all_knobs(struct trial *t)
{
	const struct sched_request *asked = &t->job->sched.request;
	struct sched_request shape = *asked;
	for (const struct knob *knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++)
		shape = get(asked, knob) > 0 ? with(shape, knob, 1) : shape;
	if (!starts(t, shape))
		return;
	for (const struct knob *knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++) {
		if (get(asked, knob) <= 0)
			continue;
		int64_t value = MAX(most_that_starts(t, with(shape, knob, get(asked, knob)), knob), 1);
		shape = with(shape, knob, value);
		if (value < get(asked, knob))
			buf_printf(&t->options, "%s%s%" PRId64 "%s", t->options.len ? " " : "", knob->option,
				   value, knob->unit);
	}
}

/* A short enough job fits in before the one that room is kept for. */
static void try_less_time(struct trial *t)
{
	const struct sched_job *job = &t->job->sched;
	int64_t low = 0, high = (job->time_limit_s < 0 ? INT32_MAX : job->time_limit_s - 1) / 60;
	while (low < high) {
		int64_t middle = high - (high - low) / 2;
		if (sched_would_start(t->sched, job, &job->request, middle * 60))
			low = middle;
		else
			high = middle - 1;
	}
	/* The gap shrinks while its user reads this. */
	AUTO(freep) char *option = xasprintf("--time=%s", format_duration((low - 1) * 60).s);
	if (low > 1)
		offer(t, option);
}

static void try_other_places(struct trial *t, const struct cluster *cluster)
{
	const struct config *config = cluster->config;
	const struct sched_request *asked = &t->job->sched.request;
	struct sched_request shared = *asked, anywhere = *asked, any_kind = *asked, elsewhere = *asked;
	shared.exclusive = false;
	anywhere.required.count = 0;
	any_kind.constraint = NULL;
	if (asked->exclusive && starts(t, shared))
		offer(t, "no --exclusive");
	if (asked->required.count && starts(t, anywhere))
		offer(t, "no --nodelist");
	if (asked->constraint && starts(t, any_kind))
		offer(t, "no --constraint");
	VEC_EACH(partition, &config->partitions) {
		uint64_t bit = (uint64_t)1 << (partition - config->partitions.items);
		elsewhere.partitions =
			access_partitions(cluster, t->job, bit & ~asked->partitions, job_least_time(t->job));
		AUTO(freep) char *option = xasprintf("--partition=%s", partition->name);
		if (elsewhere.partitions && starts(t, elsewhere))
			offer(t, option);
	}
}

void why_smaller(const struct step *step, const struct job *job, json_t *sentences)
{
	struct trial t = { jobs_of(step->cluster)->sched, job, { 0 } };
	try_each_knob(&t);
	try_less_time(&t);
	try_other_places(&t, step->cluster);
	if (!t.options.len)
		try_all_knobs(&t);
	if (t.options.len)
		why_say(sentences, "It would start now with %s.", t.options.data);
	else
		why_say(sentences, "No smaller request would start now.");
	buf_free(&t.options);
}
