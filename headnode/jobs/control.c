/* Cancelling, signalling, holding, requeueing and releasing jobs. */
#include <inttypes.h>
#include <signal.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"

static void cancel(struct step *step, const struct request *request, struct job *job)
{
	if (job->state == STATE_COMPLETING && job->outcome != STATE_PENDING)
		return;
	job->run.cancelled = true;
	job->run.cancelled_by = request->uid;
	job->outcome = STATE_CANCELLED;
	job_changed(step, job);
	if (job->state != STATE_COMPLETING)
		job_end(step, job, STATE_CANCELLED);
}

static void send_signal(struct step *step, const json_t *header, const struct job *job,
			const struct job_ref *ref)
{
	bool batch = js_bool(header, "batch") || (ref->has_step && ref->step == STEP_BATCH);
	json_t *fields = js_pack("{s:I, s:b, s:b}", "signal", (json_int_t)js_int(header, "signal"), "batch",
				 batch, "full", js_bool(header, "full"));
	if (ref->has_step)
		js_set_int(fields, "step", ref->step);
	order_signal(step, job, fields);
}

/* A signal costs an order for each of the job's nodes, so a list that repeats a job must not multiply that.
 */
static bool first_mention(json_t *seen, int64_t job, const struct job_ref *ref)
{
	AUTO(freep)
	char *key = xasprintf("%" PRId64 " %" PRId64, job, ref->has_step ? ref->step : STEP_EXTERN);
	bool first = !js_bool(seen, key);
	js_set_bool(seen, key, true);
	return first;
}

/* Returns the key of the reply's list for a name that came to nothing, or NULL. */
static const char *cancel_named(struct step *step, const struct request *request, const json_t *name,
				json_t *seen)
{
	AUTO(job_ref_free) struct job_ref ref = { 0 };
	AUTO(job_list_free) job_list named = { 0 };
	int r = job_ref_read(&ref, name, NULL);
	r = r < 0 ? r : jobs_select(step, request, &ref, &named, NULL);
	if (r < 0)
		return r == -EACCES ? "denied" : "unknown";
	const char *fault = "ended";
	VEC_EACH(each, &named) {
		struct job *job = *each;
		struct job_step *job_step = ref.has_step ? job_find_step(job, ref.step) : NULL;
		if (job_ended(job) || (ref.has_step && !job_step))
			continue;
		if (js_int(request->header, "signal") && job->state == STATE_PENDING) {
			fault = fault ? "waiting" : NULL;
			continue;
		}
		fault = NULL;
		if (js_int(request->header, "signal")) {
			if (first_mention(seen, job->sched.id, &ref))
				send_signal(step, request->header, job, &ref);
		} else if (job_step && ref.step != STEP_BATCH) {
			job_stop_step(step, job, job_step, STATE_CANCELLED);
		} else {
			cancel(step, request, job);
		}
	}
	return fault;
}

int method_job_cancel(struct step *step, const struct request *request, struct err *err)
{
	int64_t signal = js_int(request->header, "signal");
	if (signal < 0 || signal >= NSIG)
		return err_set(err, -EINVAL, "there is no signal %" PRId64, signal);
	AUTO_JSON *seen = json_object();
	json_t *faults = js_pack("{s:[], s:[], s:[], s:[]}", "denied", "unknown", "ended", "waiting"), *name;
	size_t i;
	json_array_foreach(json_object_get(request->header, "jobs"), i, name) {
		const char *fault = cancel_named(step, request, name, seen);
		if (fault)
			json_array_append(json_object_get(faults, fault), name);
	}
	return reply(step, request->ticket, faults, NULL);
}

static void set_hold(struct step *step, const struct request *request, struct job *job, bool hold)
{
	job->held = hold;
	job->held_by_admin = hold && request->admin && !js_bool(request->header, "as_user");
	job_changed(step, job);
}

int method_job_hold(struct step *step, const struct request *request, struct err *err)
{
	AUTO(job_list_free) job_list named = { 0 };
	int r = jobs_requested(step, request, &named, err);
	if (r < 0)
		return r;
	bool hold = !js_bool(request->header, "release"), any = false;
	VEC_EACH(job, &named)
		if ((*job)->held_by_admin && !request->admin && !job_ended(*job))
			return err_set(err, -EACCES, "Access/permission denied: an admin holds job %" PRId64,
				       (*job)->sched.id);
	VEC_EACH(each, &named) {
		struct job *job = *each;
		/* One that is on its way back into the queue counts too. */
		if (job->state != STATE_PENDING &&
		    !(job->state == STATE_COMPLETING && job->outcome == STATE_PENDING))
			continue;
		any = true;
		set_hold(step, request, job, hold);
		if (job->state == STATE_PENDING)
			job_queue(step, job);
	}
	if (hold && !any)
		return err_set(err, -EALREADY, "Job is no longer pending execution (%" PRId64 ")",
			       named.items[0]->sched.id);
	return reply(step, request->ticket, NULL, NULL);
}

int method_job_requeue(struct step *step, const struct request *request, struct err *err)
{
	AUTO(job_list_free) job_list named = { 0 };
	int r = jobs_requested(step, request, &named, err);
	if (r < 0)
		return r;
	const struct job *first = named.items[0];
	if (first->interactive)
		return err_set(err, -ENOTSUP, "Only batch jobs are accepted or processed (%" PRId64 ")",
			       first->sched.id);
	bool any = false;
	VEC_EACH(job, &named) {
		if (job_has_had_change(request, *job))
			return reply(step, request->ticket, NULL, NULL);
		if ((*job)->no_requeue && !request->admin)
			return err_set(err, -EPERM,
				       "Requested operation is presently disabled: job %" PRId64
				       " has --no-requeue",
				       (*job)->sched.id);
		any |= (*job)->state != STATE_PENDING;
	}
	if (!any)
		return err_set(err, -EALREADY, "Job is pending execution (%" PRId64 ")", first->sched.id);
	VEC_EACH(job, &named) {
		if ((*job)->state == STATE_PENDING)
			continue;
		if (js_bool(request->header, "hold") && !(*job)->held_by_admin)
			set_hold(step, request, *job, true);
		job_note_change(step, request, *job);
		job_requeue(step, *job,
			    xstrdup(request->uid == (*job)->uid ? "its user asked for that"
								: "an admin asked for that"));
	}
	return reply(step, request->ticket, NULL, NULL);
}

int method_job_release(struct step *step, const struct request *request, struct err *err)
{
	struct job *job = NULL;
	int r = job_requested(step, request, &job, err);
	if (r < 0)
		return r;
	if (!job->allocation)
		return err_set(err, -EINVAL, "job %" PRId64 " is not an allocation", job->sched.id);
	if (job->state == STATE_RUNNING) {
		job->run.result.exit_code = js_int(request->header, "exit_code") & 0xff;
		job->run.result.signal = js_int(request->header, "signal") & 0x7f;
		job_conclude(step, job);
	} else if (job->state == STATE_PENDING) {
		cancel(step, request, job);
	}
	return reply(step, request->ticket, NULL, NULL);
}
