/* A job's way from pending through running and completing to its end, or back to pending. */
#include <inttypes.h>

#include "headnode/jobs/job.h"
#include "headnode/ops/operation.h"

void job_start(struct step *step, struct job *job, const sched_shares *shares)
{
	job->state = STATE_RUNNING;
	job->attempt++;
	job->start_ms = step->now_ms;
	VEC_EACH(share, shares) {
		struct node_jobs *there = jobs_on_node(jobs_of(step->cluster), share->node);
		VEC_PUSH(&there->jobs, job);
		VEC_PUSH(&job->parts, (struct part){ .share = *share });
	}
	if (!job->interactive)
		launch_batch_step(step, job);
	job_changed(step, job);
	watch_notify(step, job);
}

static void requeue(struct step *step, struct job *job)
{
	VEC_EACH(part, &job->parts)
		free(part->boot_id);
	VEC_FREE(&job->parts);
	job->state = STATE_PENDING;
	job->start_ms = job->end_ms = 0;
	job->exit_code = job->signal = job->next_step = 0;
	str_replace(&job->failure, NULL);
	job_queue(step, job);
}

static void finish_if_gone(struct step *step, struct job *job)
{
	VEC_EACH(part, &job->parts)
		if (!part->released)
			return;
	if (job->outcome == STATE_PENDING) {
		requeue(step, job);
		return;
	}
	job->state = job->outcome;
	batch_add(&step->out->batch, CHANGE_RELEASE_BLOBS, job->sched.id, (struct span){ 0 });
	watch_notify(step, job);
}

static void release(struct step *step, struct job *job, struct part *part)
{
	struct jobs *jobs = jobs_of(step->cluster);
	struct node_jobs *there = jobs_on_node(jobs, part->share.node);
	part->released = true;
	part->lead_running = part->other_steps = false;
	sched_release(jobs->sched, &part->share);
	VEC_EACH(each, &there->jobs)
		if (*each == job) {
			VEC_REMOVE(&there->jobs, each);
			break;
		}
	if (there->quiescing && !there->jobs.count) {
		there->quiescing = false;
		operation_quiesced(step, node_by_id(step->cluster, part->share.node), QUIET_IDLE);
	}
	job_changed(step, job);
}

void job_release_part(struct step *step, struct job *job, struct part *part)
{
	release(step, job, part);
	finish_if_gone(step, job);
}

void job_order_end(struct step *step, const struct node *node, int64_t id, uint32_t attempt,
		   enum job_state outcome)
{
	if (node->peer)
		node_order(step, node, "job.end",
			   js_pack("{s:I, s:I, s:s}", "job", (json_int_t)id, "attempt", (json_int_t)attempt,
				   "why",
				   job_state_names[outcome == STATE_PENDING ? STATE_NODE_FAIL : outcome]));
}

void job_end(struct step *step, struct job *job, enum job_state outcome)
{
	sched_dequeue(jobs_of(step->cluster)->sched, &job->sched);
	job->state = STATE_COMPLETING;
	job->outcome = outcome;
	job->end_ms = step->now_ms;
	job_changed(step, job);
	VEC_EACH(part, &job->parts) {
		if (part->lead_running || part->other_steps)
			job_order_end(step, node_by_id(step->cluster, part->share.node), job->sched.id,
				      job->attempt, outcome);
		else if (!part->released)
			release(step, job, part);
	}
	finish_if_gone(step, job);
}

void job_lose_part(struct step *step, struct job *job, struct part *part, const char *why)
{
	if (job->state == STATE_COMPLETING) {
		job_release_part(step, job, part);
		return;
	}
	struct node *node = node_by_id(step->cluster, part->share.node);
	bool again = !job->interactive && !job->no_requeue;
	node_note(step, node, "job %" PRId64 " %s, because the node %s", job->sched.id,
		  again ? "goes back into the queue" : "has failed", why);
	free(job->failure);
	job->failure = xasprintf("node %s %s", node->name, why);
	release(step, job, part);
	job_end(step, job, again ? STATE_PENDING : STATE_NODE_FAIL);
}
