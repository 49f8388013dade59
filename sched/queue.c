/* The waiting jobs, in lines of like ones, so that a pass costs the same however long the lines are. */
#include <assert.h>
#include <search.h>
#include <sys/param.h>

#include "sched/internal.h"

/* A pass looks at this many of an owner's lines that could run in each partition, among its oldest lines. */
#define LINES_PER_PARTITION_MAX 200
#define LINES_PER_OWNER_MAX 20000

static int compare_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int compare_nodes(const node_numbers *a, const node_numbers *b)
{
	return a->count != b->count || !a->count ? COMPARE(a->count, b->count)
						 : memcmp(a->items, b->items, a->count * sizeof(uint32_t));
}

static int compare_jobs(const struct sched_job *a, const struct sched_job *b)
{
#define BY(member)                                                                                           \
	if (a->member != b->member)                                                                          \
	return a->member < b->member ? -1 : 1
	BY(owner->place);
	BY(time_limit_s);
	BY(nice);
	BY(request.partitions);
	BY(request.min_nodes);
	BY(request.max_nodes);
	BY(request.tasks);
	BY(request.tasks_per_node);
	BY(request.cpus_per_task);
	BY(request.min_cpus);
	BY(request.gpus_per_job);
	BY(request.gpus_per_node);
	BY(request.gpus_per_task);
	BY(request.cpus_per_gpu);
	BY(request.memory_per_node_mb);
	BY(request.memory_per_cpu_mb);
	BY(request.memory_per_gpu_mb);
	BY(request.exclusive);
	BY(request.overcommit);
#undef BY
	/* An array with a throttle can be stopped while others go on, so it needs a line of its own. */
	int r = COMPARE(a->throttle ? a->arrival : 0, b->throttle ? b->arrival : 0);
	r = r ? r : compare_text(a->request.constraint, b->request.constraint);
	r = r ? r : compare_text(a->request.gpu_type, b->request.gpu_type);
	r = r ? r : compare_nodes(&a->request.required, &b->request.required);
	return r ? r : compare_nodes(&a->request.excluded, &b->request.excluded);
}

static int compare_lines(const void *a, const void *b)
{
	return compare_jobs(line_first(a), line_first(b));
}

static bool came_before(const struct sched_job *a, const struct sched_job *b)
{
	return a->arrival != b->arrival ? a->arrival < b->arrival : a->id < b->id;
}

/* Jobs that are released together come in order, so the place for one is usually next to the last. */
static void insert(struct sched_line *line, struct sched_job *job)
{
	struct sched_job *before =
		came_before(job, line_first(line)) ? NULL : TAILQ_LAST(&line->jobs, line_jobs);
	if (before && came_before(job, before) && line->last_added) {
		before = line->last_added;
		while (came_before(TAILQ_NEXT(before, entry) ?: job, job))
			before = TAILQ_NEXT(before, entry);
	}
	while (before && came_before(job, before))
		before = TAILQ_PREV(before, line_jobs, entry);
	if (before)
		TAILQ_INSERT_AFTER(&line->jobs, before, job, entry);
	else
		TAILQ_INSERT_HEAD(&line->jobs, job, entry);
}

void sched_enqueue(struct sched *sched, struct sched_job *job)
{
	assert(!job->line);
	struct sched_line *own = xcalloc(1, sizeof(*own));
	TAILQ_INIT(&own->jobs);
	TAILQ_INSERT_HEAD(&own->jobs, job, entry);
	struct sched_line **found = tsearch(own, &sched->lines, compare_lines);
	if (!found)
		abort();
	job->line = *found;
	if (job->line == own) {
		sched->standings_fresh &= job->owner->active;
		job->owner->partitions = job->request.partitions |
					 (TAILQ_EMPTY(&job->owner->lines) ? 0 : job->owner->partitions);
		TAILQ_INSERT_TAIL(&job->owner->lines, own, entry);
	} else {
		free(own);
		insert(job->line, job);
	}
	job->line->count++;
	job->line->last_added = job;
	job->expected_s = 0;
	sched->enqueued++;
	/* Behind a job like it, it changes nothing. */
	sched->changed |= job == line_first(job->line);
}

void sched_dequeue(struct sched *sched, struct sched_job *job)
{
	struct sched_line *line = TAKE(job->line);
	if (!line)
		return;
	sched->changed |= job == line_first(line);
	if (--line->count) {
		if (line->last_added == job)
			line->last_added = TAILQ_PREV(job, line_jobs, entry);
		TAILQ_REMOVE(&line->jobs, job, entry);
		return;
	}
	tdelete(line, &sched->lines, compare_lines);
	TAILQ_REMOVE(&job->owner->lines, line, entry);
	free(line);
}

enum sched_wait sched_wait_of(const struct sched_job *job)
{
	if (job_throttled(job))
		return WAIT_THROTTLE;
	return job->line->wait == WAIT_RESOURCES && job != line_first(job->line) ? WAIT_PRIORITY
										 : job->line->wait;
}

struct turn turn_of(struct sched *sched, const struct sched_job *job)
{
	return (struct turn){ sched_priority_of(sched, job).total, job->arrival, job->id, job->line };
}

bool turn_before(const struct turn *a, const struct turn *b)
{
	if (a->priority != b->priority)
		return a->priority > b->priority;
	return a->arrival != b->arrival ? a->arrival < b->arrival : a->id < b->id;
}

void turns_push(turns *heap, struct turn turn)
{
	size_t at = heap->count;
	VEC_PUSH(heap, turn);
	for (; at && turn_before(&turn, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = turn;
}

struct turn turns_pop(turns *heap)
{
	struct turn first = heap->items[0], last = heap->items[--heap->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && turn_before(&heap->items[child + 1], &heap->items[child]);
		if (!turn_before(&heap->items[child], &last))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
	return first;
}

static bool can_run(const struct sched_line *line)
{
	return line->wait <= WAIT_RESOURCES && !job_throttled(line_first(line));
}

bool quota_take(struct quota *quota, uint64_t partitions, size_t most)
{
	partitions &= ~quota->spent;
	for (uint64_t left = partitions; left; left &= left - 1)
		if (++quota->counts[__builtin_ctzll(left)] >= most)
			quota->spent |= left & -left;
	return partitions;
}

/* Adds the owner's lines to @found, as yet without their priorities. */
static void gather_owner(struct sched *sched, struct sched_owner *owner, turns *found)
{
	struct quota quota = { 0 };
	const struct sched_job *oldest = NULL;
	struct sched_line *line = TAILQ_FIRST(&owner->lines);
	owner->waiting = 0;
	for (size_t seen = 0; line && seen < LINES_PER_OWNER_MAX && (owner->partitions & ~quota.spent);
	     seen++, line = TAILQ_NEXT(line, entry)) {
		const struct sched_job *job = line_first(line);
		if (!can_run(line) || !quota_take(&quota, job->request.partitions, LINES_PER_PARTITION_MAX))
			continue;
		VEC_PUSH(found, (struct turn){ .line = line });
		owner->waiting += MAX(line->count, job->copies);
		if (!oldest || job->since_s < oldest->since_s)
			oldest = job;
	}
	if (oldest && oldest->id != owner->oldest_id) {
		owner->oldest_id = oldest->id;
		owner->oldest_since_s = sched->now_s;
	}
}

void turns_gather(struct sched *sched, turns *heap)
{
	turns found = { 0 };
	VEC_EACH(owner, &sched->owners)
		if (!TAILQ_EMPTY(&(*owner)->lines))
			gather_owner(sched, *owner, &found);
	VEC_EACH(turn, &found)
		turns_push(heap, turn_of(sched, line_first(turn->line)));
	VEC_FREE(&found);
}

static bool want_same_node(const struct sched *sched, const struct sched_job *a, const struct sched_job *b)
{
	for (uint32_t node = 0; node < sched->nodes.count; node++)
		if (sched_could_use(sched, node, &a->request, OUTLOOK_EMPTY) &&
		    sched_could_use(sched, node, &b->request, OUTLOOK_EMPTY))
			return true;
	return false;
}

struct sched_rivals sched_rivals_of(struct sched *sched, const struct sched_job *job)
{
	struct sched_rivals rivals = { 0 };
	struct turn own = turn_of(sched, job);
	turns heap = { 0 };
	turns_gather(sched, &heap);
	while (heap.count && turn_before(heap.items, &own)) {
		const struct sched_line *line = turns_pop(&heap).line;
		const struct sched_job *other = line_first(line);
		bool kept_for = line->wait == WAIT_RESOURCES;
		bool competes = kept_for ? want_same_node(sched, other, job)
					 : other->request.partitions & job->request.partitions;
		if (kept_for && competes && !rivals.first)
			rivals.first = other;
		for (; other && competes; other = TAILQ_NEXT(other, entry)) {
			struct turn turn = turn_of(sched, other);
			if (!turn_before(&turn, &own))
				break;
			rivals.ahead += MAX(other->copies, 1);
		}
	}
	VEC_FREE(&heap);
	return rivals;
}
