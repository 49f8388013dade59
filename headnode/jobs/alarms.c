/* Waiting jobs that are to be looked at again at some time: a heap, with the earliest first. */
#include "headnode/jobs/job.h"

/* So that a million jobs with one --begin do not stall the loop. */
#define RUNG_PER_STEP_MAX 5000

static void push(job_times *heap, struct job_time alarm)
{
	VEC_PUSH(heap, alarm);
	size_t i = heap->count - 1;
	for (; i && heap->items[(i - 1) / 2].time_ms > alarm.time_ms; i = (i - 1) / 2)
		heap->items[i] = heap->items[(i - 1) / 2];
	heap->items[i] = alarm;
}

static struct job_time pop(job_times *heap)
{
	struct job_time first = heap->items[0], last = heap->items[--heap->count];
	size_t i = 0;
	for (size_t child; (child = 2 * i + 1) < heap->count; i = child) {
		child += child + 1 < heap->count &&
			 heap->items[child + 1].time_ms < heap->items[child].time_ms;
		if (heap->items[child].time_ms >= last.time_ms)
			break;
		heap->items[i] = heap->items[child];
	}
	heap->items[i] = last;
	return first;
}

void job_set_alarm(struct jobs *jobs, struct job *job, int64_t time_ms)
{
	if (job->wake_ms && job->wake_ms <= time_ms)
		return;
	/* An alarm that no longer holds stays in the heap, until such make up most of it. */
	if (jobs->alarms.count > 2 * jobs->all.count) {
		jobs->alarms.count = 0;
		VEC_EACH(other, &jobs->all)
			if ((*other)->state == STATE_PENDING && (*other)->wake_ms)
				push(&jobs->alarms,
				     (struct job_time){ (*other)->sched.id, (*other)->wake_ms });
	}
	job->wake_ms = time_ms;
	push(&jobs->alarms, (struct job_time){ job->sched.id, time_ms });
}

void jobs_ring_alarms(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	for (unsigned rung = 0;; rung++) {
		jobs->alarms_behind = jobs->alarms.count && jobs->alarms.items[0].time_ms <= step->now_ms;
		if (!jobs->alarms_behind || rung == RUNG_PER_STEP_MAX)
			return;
		struct job_time alarm = pop(&jobs->alarms);
		struct job *job = job_find(jobs, alarm.job);
		if (job && job->state == STATE_PENDING && job->wake_ms == alarm.time_ms)
			job_queue(step, job);
	}
}
