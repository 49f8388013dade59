/* The queue, and the account of what each node has free. */
#include <assert.h>
#include <sys/param.h>

#include "lib/text.h"
#include "sched/internal.h"

/*
 * A pass gives up on a partition after this many jobs that must wait for room, so a long queue costs little.
 * One that asks for the same as an earlier one costs less, so it takes the second number of those.
 */
#define BLOCKED_JOBS_MAX 100
#define BLOCKED_TWINS_MAX 10000

#define EACH_PARTITION(p, mask)                                                                              \
	for (uint64_t left_ = (mask), (p); left_ && ((p) = __builtin_ctzll(left_), true); left_ &= left_ - 1)

struct sched *sched_new(void)
{
	struct sched *sched = xcalloc(1, sizeof(*sched));
	TAILQ_INIT(&sched->queue);
	return sched;
}

void sched_free(struct sched *sched)
{
	VEC_EACH(node, &sched->nodes) {
		free(node->features);
		free(node->gpu_types);
	}
	VEC_FREE(&sched->nodes);
	VEC_FREE(&sched->order);
	free(sched);
}

static struct sched_node *node_at(struct sched *sched, uint32_t node)
{
	while (sched->nodes.count <= node) {
		VEC_PUSH(&sched->nodes, (struct sched_node){ 0 });
		sched->order.count = 0;
	}
	return &sched->nodes.items[node];
}

void sched_set_node(struct sched *sched, uint32_t number, struct sched_size size, uint64_t partitions,
		    bool up)
{
	struct sched_node *node = node_at(sched, number);
	size.gpus = MIN(size.gpus, SCHED_GPUS_MAX);
	if (node->size.cpus != size.cpus || node->size.gpus != size.gpus ||
	    node->size.memory_mb != size.memory_mb)
		sched->order.count = 0;
	else if (node->partitions == partitions && node->up == up)
		return;
	node->size = size;
	node->partitions = partitions;
	node->up = up;
	sched->changed = sched->nodes_changed = true;
}

void sched_set_traits(struct sched *sched, uint32_t number, const char *features, const char *gpu_types)
{
	struct sched_node *node = node_at(sched, number);
	if (streq(node->features, features) && streq(node->gpu_types, gpu_types))
		return;
	str_replace(&node->features, features);
	str_replace(&node->gpu_types, gpu_types);
	sched->changed = sched->nodes_changed = true;
}

void sched_bar_gpus(struct sched *sched, uint32_t number, uint64_t gpus)
{
	struct sched_node *node = node_at(sched, number);
	if (node->gpus_barred != gpus)
		sched->changed = sched->nodes_changed = true;
	node->gpus_barred = gpus;
}

struct sched_size sched_used(const struct sched *sched, uint32_t number)
{
	if (number >= sched->nodes.count)
		return (struct sched_size){ 0 };
	const struct sched_node *node = &sched->nodes.items[number];
	return (struct sched_size){ node->cpus_used, __builtin_popcountll(node->gpus_used),
				    node->memory_used_mb };
}

void sched_enqueue(struct sched *sched, struct sched_job *job)
{
	assert(!job->queued);
	struct sched_job *before = TAILQ_LAST(&sched->queue, sched_queue);
	while (before && sched_before(job, before))
		before = TAILQ_PREV(before, sched_queue, entry);
	if (before)
		TAILQ_INSERT_AFTER(&sched->queue, before, job, entry);
	else
		TAILQ_INSERT_HEAD(&sched->queue, job, entry);
	EACH_PARTITION(p, job->request.partitions)
	sched->queued[p]++;
	job->queued = true;
	job->wait = WAIT_PRIORITY;
	sched->changed = true;
}

void sched_dequeue(struct sched *sched, struct sched_job *job)
{
	if (!job->queued)
		return;
	TAILQ_REMOVE(&sched->queue, job, entry);
	EACH_PARTITION(p, job->request.partitions)
	sched->queued[p]--;
	job->queued = false;
	sched->changed = true;
}

const struct sched_job *sched_previous(const struct sched_job *job)
{
	return TAILQ_PREV(job, sched_queue, entry);
}

void sched_claim(struct sched *sched, const struct sched_share *share)
{
	struct sched_node *node = node_at(sched, share->node);
	node->cpus_used += share->cpus;
	node->memory_used_mb += share->memory_mb;
	node->gpus_used |= share->gpus;
}

void sched_release(struct sched *sched, const struct sched_share *share)
{
	struct sched_node *node = node_at(sched, share->node);
	assert(node->cpus_used >= share->cpus);
	node->cpus_used -= share->cpus;
	node->memory_used_mb -= share->memory_mb;
	node->gpus_used &= ~share->gpus;
	sched->changed = true;
}

/* False if every node that it could use is reserved already. */
static bool reserve(struct sched *sched, const struct sched_request *request)
{
	bool any = false;
	for (uint32_t n = 0; n < sched->nodes.count; n++)
		if (!sched->nodes.items[n].reserved && sched_could_use(sched, n, request, OUTLOOK_EMPTY))
			any = sched->nodes.items[n].reserved = true;
	return any;
}

static void drop_reservations(struct sched *sched)
{
	VEC_EACH(node, &sched->nodes)
		node->reserved = false;
}

bool sched_would_start(struct sched *sched, const struct sched_job *job, const struct sched_request *request)
{
	for (const struct sched_job *ahead = TAILQ_FIRST(&sched->queue); ahead && ahead != job;
	     ahead = TAILQ_NEXT(ahead, entry))
		if (ahead->wait == WAIT_RESOURCES)
			reserve(sched, &ahead->request);
	bool fits = sched_place(sched, request, OUTLOOK_NOW, NULL) >= 0;
	drop_reservations(sched);
	return fits;
}

/* Works out why @job waits. If it is only for room, sets its nodes aside. */
static void set_aside(struct sched *sched, struct sched_job *job)
{
	const struct sched_request *request = &job->request;
	if (sched_place(sched, request, OUTLOOK_EMPTY, NULL) >= 0)
		job->wait = reserve(sched, request) ? WAIT_RESOURCES : WAIT_PRIORITY;
	else
		job->wait = sched_place(sched, request, OUTLOOK_ALL_UP, NULL) >= 0 ? WAIT_NODES_DOWN
										   : WAIT_TOO_LARGE;
}

static bool waits_for_other_nodes(const struct sched_job *job)
{
	return job->wait == WAIT_NODES_DOWN || job->wait == WAIT_TOO_LARGE;
}

static bool same_nodes(const node_numbers *a, const node_numbers *b)
{
	return a->count == b->count &&
	       (!a->count || memcmp(a->items, b->items, a->count * sizeof(uint32_t)) == 0);
}

static bool same_request(const struct sched_request *a, const struct sched_request *b)
{
	return a->partitions == b->partitions && a->min_cpus == b->min_cpus &&
	       a->gpus_per_job == b->gpus_per_job && a->gpus_per_task == b->gpus_per_task &&
	       a->cpus_per_gpu == b->cpus_per_gpu && a->memory_per_gpu_mb == b->memory_per_gpu_mb &&
	       a->overcommit == b->overcommit && a->min_nodes == b->min_nodes &&
	       a->max_nodes == b->max_nodes && a->tasks == b->tasks &&
	       a->tasks_per_node == b->tasks_per_node && a->cpus_per_task == b->cpus_per_task &&
	       a->gpus_per_node == b->gpus_per_node && a->memory_per_node_mb == b->memory_per_node_mb &&
	       a->memory_per_cpu_mb == b->memory_per_cpu_mb && a->exclusive == b->exclusive &&
	       streq(a->constraint, b->constraint) && streq(a->gpu_type, b->gpu_type) &&
	       same_nodes(&a->required, &b->required) && same_nodes(&a->excluded, &b->excluded);
}

/* Jobs that a pass could not start. Room only shrinks during a pass, so their twins cannot start either. */
struct passed_over {
	const struct sched_job *jobs[BLOCKED_JOBS_MAX];
	size_t count;
};

static const struct sched_job *find_twin(const struct passed_over *earlier, const struct sched_job *job)
{
	for (size_t i = 0; i < earlier->count; i++)
		if (same_request(&earlier->jobs[i]->request, &job->request))
			return earlier->jobs[i];
	return NULL;
}

static bool throttled(const struct sched_job *job)
{
	return job->throttle && job->throttle->most && job->throttle->running >= job->throttle->most;
}

static bool start_copy(struct sched *sched, struct sched_job *job, sched_start_fn *start, void *context)
{
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	int partition = sched_place(sched, &job->request, OUTLOOK_NOW, &shares);
	if (partition < 0)
		return false;
	job->partition = partition;
	job->copies -= job->copies > 0;
	if (!job->copies)
		sched_dequeue(sched, job);
	VEC_EACH(share, &shares)
		sched_claim(sched, share);
	start(context, job, &shares);
	return true;
}

/* Starts as many copies as can start. Returns the effort of finding that the rest must wait for room. */
static uint32_t consider(struct sched *sched, struct sched_job *job, struct passed_over *earlier,
			 sched_start_fn *start, void *context)
{
	if (waits_for_other_nodes(job))
		return 0;
	const struct sched_job *twin = throttled(job) ? NULL : find_twin(earlier, job);
	if (twin) {
		job->wait = waits_for_other_nodes(twin) ? twin->wait : WAIT_PRIORITY;
		return !waits_for_other_nodes(job);
	}
	while (!throttled(job) && start_copy(sched, job, start, context))
		if (!job->queued)
			return 0;
	if (throttled(job)) {
		job->wait = WAIT_THROTTLE;
		return 0;
	}
	set_aside(sched, job);
	if (earlier->count < ARRAY_SIZE(earlier->jobs))
		earlier->jobs[earlier->count++] = job;
	return waits_for_other_nodes(job) ? 0 : BLOCKED_TWINS_MAX / BLOCKED_JOBS_MAX;
}

void sched_pass(struct sched *sched, sched_start_fn *start, void *context)
{
	if (!sched->changed)
		return;
	struct sched_job *job, *next;
	if (sched->nodes_changed)
		TAILQ_FOREACH(job, &sched->queue, entry)
			job->wait = WAIT_PRIORITY;

	struct passed_over earlier = { .count = 0 };
	uint32_t unseen[SCHED_PARTITIONS_MAX], effort[SCHED_PARTITIONS_MAX] = { 0 };
	uint64_t open = 0;
	for (int p = 0; p < SCHED_PARTITIONS_MAX; p++) {
		unseen[p] = sched->queued[p];
		open |= (uint64_t)(unseen[p] > 0) << p;
	}
	for (job = TAILQ_FIRST(&sched->queue); job && open; job = next) {
		next = TAILQ_NEXT(job, entry);
		uint64_t partitions = job->request.partitions & open;
		uint32_t cost = partitions ? consider(sched, job, &earlier, start, context) : 0;
		EACH_PARTITION(p, partitions)
		{
			effort[p] += cost;
			if (!--unseen[p] || effort[p] >= BLOCKED_TWINS_MAX)
				open &= ~((uint64_t)1 << p);
		}
	}
	drop_reservations(sched);
	sched->changed = sched->nodes_changed = false;
}
