/* Commands that wait on a job: a partial reply when it starts, and the reply when it ends. */
#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"

static void tell(struct step *step, const struct watch *watch)
{
	const struct job *job = watch->job;
	json_t *header = js_pack("{s:s, s:s, s:I, s:I, s:o}", "state", job_state_names[job->state], "reason",
				 job_reason(job), "exit_code", (json_int_t)job->exit_code, "signal",
				 (json_int_t)job->signal, "failure", js_text(job->failure));
	if (job_ended(job)) {
		reply(step, watch->ticket, header, NULL);
		return;
	}
	/* Where srun is to listen. */
	js_set_text(header, "address", format_address(watch->address).s);
	reply_partly(step, watch->ticket, header, NULL);
}

int method_job_watch(struct step *step, const struct request *request, struct err *err)
{
	struct watch watch = {
		.ticket = request->ticket,
		.address = request->node ? request->node->address : step->cluster->site.address,
		.owner = js_bool(request->header, "owner"),
	};
	int r = job_requested(step, request, &watch.job, err);
	if (r < 0)
		return r;
	tell(step, &watch);
	if (!job_ended(watch.job))
		VEC_PUSH(&jobs_of(step->cluster)->watches, watch);
	return 0;
}

void watch_notify(struct step *step, struct job *job)
{
	struct jobs *jobs = jobs_of(step->cluster);
	for (size_t i = jobs->watches.count; i-- > 0;) {
		struct watch *watch = &jobs->watches.items[i];
		if (watch->job != job)
			continue;
		tell(step, watch);
		if (job_ended(job))
			VEC_REMOVE(&jobs->watches, watch);
	}
}

/* With @id NULL, drops every watch of the peer. */
static void drop(struct step *step, uint64_t peer, const uint32_t *id, bool command_has_gone)
{
	struct jobs *jobs = jobs_of(step->cluster);
	job_list abandoned = { 0 };
	for (size_t i = jobs->watches.count; i-- > 0;) {
		struct watch *watch = &jobs->watches.items[i];
		if (watch->ticket.peer != peer || (id && watch->ticket.id != *id))
			continue;
		if (command_has_gone && watch->owner)
			VEC_PUSH(&abandoned, watch->job);
		VEC_REMOVE(&jobs->watches, watch);
	}
	/* Once its tasks are launched, they notice by themselves that srun has gone. */
	VEC_EACH(job, &abandoned)
		if (job_awaits_srun(*job))
			job_end(step, *job, STATE_CANCELLED);
	VEC_FREE(&abandoned);
}

void watch_peer_closed(struct step *step, const struct caller *caller)
{
	/* A command behind an agent's broken link is still there, and will ask again. */
	drop(step, caller->peer, NULL, caller->via == VIA_SOCKET);
}

int method_relay_closed(struct step *step, const struct request *request, UNUSED struct err *err)
{
	uint32_t id = js_int(request->header, "id");
	drop(step, request->ticket.peer, &id, true);
	return 0;
}
