/* Whether a waiting job may be in the scheduler's queue, and why it waits. */
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/accounts/accounts.h"
#include "headnode/jobs/mail.h"
#include "lib/units.h"

#define REASON_NEVER "DependencyNeverSatisfied"

int64_t job_least_time(const struct job *job)
{
	return job->time_min_s ? job->time_min_s : job->sched.time_limit_s;
}

static int64_t latest_start_ms(const struct job *job)
{
	return job->deadline_ms - MAX(job_least_time(job), 0) * SECOND_MS;
}

bool job_misses_deadline(const struct job *job, int64_t now_ms)
{
	return job->deadline_ms && MAX(now_ms, job->begin_ms) > latest_start_ms(job);
}

void job_wake_at(struct step *step, struct job *job, int64_t time_ms)
{
	job_set_alarm(jobs_of(step->cluster), job, time_ms);
}

/* From the record alone, so that it serves for the history too. */
static const char *why_not_eligible(const struct job *job, int64_t now_ms)
{
	if (job->held)
		return job->held_by_admin ? "JobHeldAdmin" : "JobHeldUser";
	if (job->terms.count)
		return job->doomed ? REASON_NEVER : "Dependency";
	return job->begin_ms > now_ms ? "BeginTime" : NULL;
}

static void note_eligibility(struct step *step, struct job *job)
{
	int64_t eligible_ms = job->begin_ms > step->now_ms    ? job->begin_ms
			      : job->held || job->terms.count ? 0
			      : job->eligible_ms              ? MIN(job->eligible_ms, step->now_ms)
							      : step->now_ms;
	if (eligible_ms != job->eligible_ms)
		job_changed(step, job);
	job->eligible_ms = eligible_ms;
}

void job_queue(struct step *step, struct job *job)
{
	struct sched *sched = jobs_of(step->cluster)->sched;
	sched_dequeue(sched, &job->sched);
	job->wake_ms = 0;
	bool was_doomed = job->doomed;
	job->doomed = !depend_can_be_met(step, job);
	if (job->doomed && !was_doomed) {
		job_changed(step, job);
		mail_event(step, job, "INVALID_DEPEND");
	}
	if (job->doomed && job->kill_on_invalid_dependency) {
		job_end(step, job, STATE_CANCELLED);
		return;
	}
	if (job_misses_deadline(job, step->now_ms)) {
		job_end(step, job, STATE_DEADLINE);
		return;
	}
	if (job->deadline_ms)
		job_wake_at(step, job, latest_start_ms(job) + 1);
	if (job->begin_ms > step->now_ms)
		job_wake_at(step, job, job->begin_ms);
	note_eligibility(step, job);
	accounts_attach(jobs_of(step->cluster), job);
	access_attach(step->cluster, job);
	const char *unfit = access_bar(step->cluster, job);
	job->stuck = why_not_eligible(job, step->now_ms);
	job->stuck = job->stuck ?: accounts_bar(step->cluster, job) ?: unfit;
	job->sched.copies = job->indexes.count;
	job->sched.since_s = (job->eligible_ms ? job->eligible_ms : step->now_ms) / SECOND_MS;
	if (!job->stuck)
		sched_enqueue(sched, &job->sched);
}

void queue_again(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	/* Emptied first, so that each job then goes in at the end. */
	VEC_EACH(job, &jobs->all)
		sched_dequeue(jobs->sched, &(*job)->sched);
	VEC_EACH(job, &jobs->all)
		if ((*job)->state == STATE_PENDING)
			job_queue(step, *job);
}

static const char *limit_word(const struct job *job)
{
	static const char *const of_partition[RESOURCE_COUNT] = {
		[RESOURCE_JOBS] = "PartitionMaxJobsPerUserLimit",
		[RESOURCE_CPUS] = "PartitionMaxCpuPerUserLimit",
		[RESOURCE_MEMORY_MB] = "PartitionMaxMemoryPerUser",
		[RESOURCE_GPUS] = "PartitionMaxGRESPerUser",
		[RESOURCE_NODES] = "PartitionMaxNodePerUserLimit",
	};
	struct sched_obstacle obstacle = sched_obstacle_of(&job->sched);
	return obstacle.limit == LIMIT_LICENCE               ? "Licenses"
	       : obstacle.limit == LIMIT_PARTITION_EACH_USER ? of_partition[obstacle.resource]
							     : accounts_wait_word(job, &obstacle);
}

static const char *queued_word(const struct job *job)
{
	switch (sched_wait_of(&job->sched)) {
	case WAIT_RESOURCES:
	case WAIT_PREEMPTION:
		return "Resources";
	case WAIT_NODES_DOWN:
		return "ReqNodeNotAvail";
	case WAIT_TOO_LARGE:
		return job->sched.request.min_nodes > 1 ? "PartitionNodeLimit" : "PartitionConfig";
	case WAIT_THROTTLE:
		return "JobArrayTaskLimit";
	case WAIT_LIMIT:
		return limit_word(job);
	case WAIT_WINDOW:
		return "PartitionWindow";
	case WAIT_RESERVATION:
		return "Reservation";
	case WAIT_RESERVED:
		return access_reserved_word(job);
	default:
		return "Priority";
	}
}

const char *job_reason(const struct job *job)
{
	static const char *const ends[STATE_COUNT] = {
		[STATE_FAILED] = "NonZeroExitCode",
		[STATE_TIMEOUT] = "TimeLimit",
		[STATE_OUT_OF_MEMORY] = "OutOfMemory",
		[STATE_DEADLINE] = "DeadLine",
	};
	if (job->state == STATE_PENDING && !job->sched.line)
		return job->stuck ?: why_not_eligible(job, job->eligible_ms - 1) ?: "None";
	if (job->state == STATE_PENDING)
		return queued_word(job);
	if (job_run(job)->result.failure)
		return job_run(job)->result.failure;
	if (job->state == STATE_RUNNING && !job_run(job)->ready)
		return "Prolog";
	return job->doomed ? REASON_NEVER : ends[job->state] ? ends[job->state] : "None";
}

int64_t job_time_left_s(const struct job *job, int64_t now_ms)
{
	if (job->state != STATE_RUNNING)
		return 0;
	if (job->sched.time_limit_s == TIME_UNLIMITED)
		return TIME_UNLIMITED;
	return MAX(job->sched.time_limit_s - (now_ms - job_run(job)->start_ms) / SECOND_MS, 0);
}
