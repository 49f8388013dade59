/* Cancelling, signalling, holding and releasing jobs. */
#include <inttypes.h>
#include <signal.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"

static void cancel(struct step *step, struct job *job)
{
	if (job->state <= STATE_RUNNING) {
		job_end(step, job, STATE_CANCELLED);
	} else if (job->state == STATE_COMPLETING && job->outcome == STATE_PENDING) {
		job->outcome = STATE_CANCELLED;
		job_changed(step, job);
	}
}

static void send_signal(struct step *step, const struct job *job, const json_t *header)
{
	VEC_EACH(part, &job->parts) {
		const struct node *node = node_by_id(step->cluster, part->share.node);
		if (node->peer && (part->lead_running || part->other_steps))
			node_order(step, node, "job.signal",
				   js_pack("{s:I, s:I, s:I, s:b, s:b}", "job", (json_int_t)job->sched.id,
					   "attempt", (json_int_t)job->attempt, "signal",
					   (json_int_t)js_int(header, "signal"), "batch",
					   js_bool(header, "batch"), "full", js_bool(header, "full")));
	}
}

/* A signal costs an order for each of the job's nodes, so a list that repeats a job must not multiply that.
 */
static bool first_mention(json_t *seen, const struct job *job)
{
	AUTO(freep) char *key = xasprintf("%" PRId64, job->sched.id);
	bool first = !js_bool(seen, key);
	js_set_bool(seen, key, true);
	return first;
}

/* The reply lists, under "denied", the jobs that belong to someone else. Unknown ones are passed over. */
int method_job_cancel(struct step *step, const struct request *request, struct err *err)
{
	int64_t signal = js_int(request->header, "signal");
	if (signal < 0 || signal >= NSIG)
		return err_set(err, -EINVAL, "there is no signal %" PRId64, signal);
	AUTO_JSON *seen = json_object();
	json_t *denied = json_array(), *id;
	size_t i;
	json_array_foreach(json_object_get(request->header, "jobs"), i, id) {
		struct job *job = job_find(jobs_of(step->cluster), json_integer_value(id));
		if (!job || job_ended(job) || !first_mention(seen, job))
			continue;
		if (!request->admin && request->uid != job->uid)
			json_array_append(denied, id);
		else if (signal)
			send_signal(step, job, request->header);
		else
			cancel(step, job);
	}
	return reply(step, request->ticket, js_pack("{s:o}", "denied", denied), NULL);
}

int method_job_hold(struct step *step, const struct request *request, struct err *err)
{
	struct job *job = NULL;
	int r = job_requested(step, request, &job, err);
	if (r < 0)
		return r;
	bool hold = !js_bool(request->header, "release");
	if (job->state != STATE_PENDING && hold)
		return err_set(err, -EALREADY, "Job is no longer pending execution (%" PRId64 ")",
			       job->sched.id);
	if (job->held_by_admin && !request->admin)
		return err_set(err, -EACCES, "Access/permission denied: an admin holds job %" PRId64,
			       job->sched.id);
	if (job->state == STATE_PENDING) {
		job->held = hold;
		job->held_by_admin = hold && request->admin;
		job_queue(step, job);
		job_changed(step, job);
	}
	return reply(step, request->ticket, NULL, NULL);
}
