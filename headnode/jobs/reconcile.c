/* What nodes report of jobs, and bringing the two views together after a break. */
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"
#include "lib/text.h"

/* The part that a node's report is about, or NULL if that attempt no longer holds the node. */
static struct part *reported_part(const struct step *step, const struct node *node, const json_t *report,
				  struct job **ret_job)
{
	struct job *job = *ret_job = job_find(jobs_of(step->cluster), js_int(report, "job"));
	struct part *part = job && job->attempt == js_int(report, "attempt") ? job_part(job, node->id) : NULL;
	return part && !part->released ? part : NULL;
}

static bool is_lead(const struct job *job, const json_t *report)
{
	return js_int(report, "step") == (job->interactive ? 0 : STEP_BATCH);
}

static void lead_ended(struct step *step, struct job *job, struct part *part, const json_t *result)
{
	part->lead_running = false;
	job->exit_code = MAX(job->exit_code, js_int(result, "exit_code") & 0xff);
	job->signal = MAX(job->signal, js_int(result, "signal") & 0x7f);
	const char *failure = js_str(result, "failure");
	if (failure && !job->failure)
		job->failure = text_printable(failure, strnlen(failure, 500));
	job_changed(step, job);
	if (job->state != STATE_RUNNING)
		return;
	/* Tasks that could not start on one node would keep srun waiting for them. */
	VEC_EACH(other, &job->parts)
		if (other->lead_running && !failure)
			return;
	job_end(step, job, job->exit_code || job->signal || job->failure ? STATE_FAILED : STATE_COMPLETED);
}

static void take_result(struct step *step, const struct node *node, const json_t *report)
{
	struct job *job;
	struct part *part = reported_part(step, node, report, &job);
	if (part && part->lead_running && is_lead(job, report))
		lead_ended(step, job, part, json_object_get(report, "result"));
	/* Like every order, this waits for the commit, so the node keeps the result until it is safe here. */
	node_order(step, node, "step.forget",
		   js_pack("{s:I, s:I, s:I}", "job", (json_int_t)js_int(report, "job"), "attempt",
			   (json_int_t)js_int(report, "attempt"), "step",
			   (json_int_t)js_int(report, "step")));
}

int method_step_ended(struct step *step, const struct request *request, UNUSED struct err *err)
{
	take_result(step, request->node, request->header);
	return 0;
}

int method_job_gone(struct step *step, const struct request *request, UNUSED struct err *err)
{
	struct job *job;
	struct part *part = reported_part(step, request->node, request->header, &job);
	if (part && job->state == STATE_COMPLETING)
		job_release_part(step, job, part);
	return 0;
}

static bool lead_is_listed(const struct job *job, const json_t *steps)
{
	size_t i;
	json_t *report;
	json_array_foreach(steps, i, report)
		if (js_int(report, "job") == job->sched.id && js_int(report, "attempt") == job->attempt &&
		    is_lead(job, report))
			return true;
	return false;
}

/* Says again whatever the node may have missed. */
static void catch_up(struct step *step, const struct node *node, struct job *job, const json_t *steps)
{
	struct part *part = job_part(job, node->id);
	if (part->boot_id && !streq(part->boot_id, node->boot_id)) {
		job_lose_part(step, job, part, "restarted");
	} else if (job->state == STATE_COMPLETING) {
		job_order_end(step, node, job->sched.id, job->attempt, job->outcome);
	} else if (part->lead_running && !lead_is_listed(job, steps)) {
		if (job->interactive) {
			AUTO_JSON *result = js_pack("{s:s}", "failure", "the order to start it was lost");
			lead_ended(step, job, part, result);
		} else {
			launch_batch_step(step, job);
		}
	}
}

void reconcile_node(struct step *step, struct node *node, const json_t *steps)
{
	/* Results come first: a job that finished just before its node restarted must not run again. */
	size_t n;
	json_t *report;
	json_array_foreach(steps, n, report) {
		struct job *job;
		if (json_object_get(report, "result"))
			take_result(step, node, report);
		else if (!reported_part(step, node, report, &job))
			job_order_end(step, node, js_int(report, "job"), js_int(report, "attempt"),
				      STATE_CANCELLED);
	}
	const struct node_jobs *there = jobs_on_node(jobs_of(step->cluster), node->id);
	EACH_JOB_BACKWARDS(i, there)
		catch_up(step, node, there->jobs.items[i], steps);
}

void reconcile_node_off(struct step *step, struct node *node)
{
	const struct node_jobs *there = jobs_on_node(jobs_of(step->cluster), node->id);
	EACH_JOB_BACKWARDS(i, there) {
		struct job *job = there->jobs.items[i];
		job_lose_part(step, job, job_part(job, node->id), "was powered off");
	}
}
