/* One look at the queue: starting what fits, and finding out why the rest waits. */
#include <sys/param.h>

#include "sched/internal.h"

/* A pass gives up on a partition once this many lines wait for it, or sooner on a large cluster. */
#define WAITING_LINES_MAX 1000
#define WAITING_LINES_MIN 20
#define NODE_VISITS_MAX 400000
/* So many starts pay for another pass at once, which sees the lines that this one had no room for. */
#define STARTS_FOR_ANOTHER_PASS 20

struct pass {
	struct sched *sched;
	sched_start_fn *start;
	void *context;
	turns heap;
	size_t waiting, judged, started;
};

static bool start_copy(struct pass *pass, struct sched_job *job)
{
	struct sched *sched = pass->sched;
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	int64_t end_s = end_if_started(sched, job->time_limit_s);
	int partition = place_around(sched, &job->request, end_s, SIZE_MAX, &shares);
	if (partition < 0)
		return false;
	struct sched_line *line = job->copies > 1 || job->line->count > 1 ? job->line : NULL;
	job->partition = partition;
	job->copies -= job->copies > 0;
	if (!job->copies)
		sched_dequeue(sched, job);
	/* An array is one job, and would otherwise be overdue with all of its tasks. */
	if (job->id == job->owner->oldest_id)
		job->owner->oldest_since_s = sched->now_s;
	job->run = sched_claim(sched, job, end_s, &shares);
	pass->start(pass->context, job, &shares);
	pass->started++;
	if (line && !job_throttled(line_first(line)))
		turns_push(&pass->heap, turn_of(sched, line_first(line)));
	return true;
}

static void set_aside(struct pass *pass, struct sched_line *line)
{
	struct sched *sched = pass->sched;
	const struct sched_request *request = &line_first(line)->request;
	if (!line->fits_when_empty && sched_place(sched, request, OUTLOOK_EMPTY, NULL) < 0) {
		line->wait = sched_place(sched, request, OUTLOOK_ALL_UP, NULL) >= 0 ? WAIT_NODES_DOWN
										    : WAIT_TOO_LARGE;
		pass->judged++;
		return;
	}
	line->fits_when_empty = true;
	line->rank = ++pass->waiting;
	line->wait = keep_room(sched, request, line->rank) ? WAIT_RESOURCES : WAIT_PRIORITY;
}

static void forget_verdicts(struct sched *sched)
{
	struct sched_line *line;
	VEC_EACH(owner, &sched->owners)
		TAILQ_FOREACH(line, &(*owner)->lines, entry) {
			line->wait = WAIT_PRIORITY;
			line->fits_when_empty = false;
		}
}

void sched_pass(struct sched *sched, sched_start_fn *start, void *context)
{
	if (!sched->changed)
		return;
	if (sched->nodes_changed)
		forget_verdicts(sched);
	for (size_t i = 0; sched->lines_waiting && i < sched->nodes.count; i++)
		sched->nodes.items[i].keep = (struct keep){ 0 };

	sched->unwanted = UINT64_MAX;
	struct pass pass = { .sched = sched, .start = start, .context = context };
	size_t most =
		MAX(MIN(NODE_VISITS_MAX / MAX(sched->nodes.count, 1), WAITING_LINES_MAX), WAITING_LINES_MIN);
	turns_gather(sched, &pass.heap);
	VEC_EACH(turn, &pass.heap) {
		turn->line->wait = WAIT_PRIORITY;
		turn->line->rank = SIZE_MAX;
	}
	for (struct quota quota = { 0 }; pass.heap.count;) {
		struct sched_line *line = turns_pop(&pass.heap).line;
		struct sched_job *job = line_first(line);
		if (!(job->request.partitions & ~quota.spent) || job_throttled(job) || start_copy(&pass, job))
			continue;
		quota_take(&quota, job->request.partitions, most);
		set_aside(&pass, line);
	}
	VEC_FREE(&pass.heap);
	sched->passes++;
	sched->passed_s = sched->now_s;
	sched->lines_waiting = pass.waiting;
	sched->nodes_changed = false;
	/* Lines that turned out unable to run have made room for others, which the next pass is to look at.
	 */
	sched->changed = pass.judged || (pass.started >= STARTS_FOR_ANOTHER_PASS && sched->free_cpus);
}

bool sched_would_start(struct sched *sched, const struct sched_job *job, const struct sched_request *request,
		       int64_t time_limit_s)
{
	size_t rank = job == line_first(job->line) && job->line->wait <= WAIT_RESOURCES && job->line->rank
			      ? job->line->rank
			      : SIZE_MAX;
	return place_around(sched, request, end_if_started(sched, time_limit_s), rank, NULL) >= 0;
}
