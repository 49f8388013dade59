/* A job as it is stored. The store finds jobs by uid, name, array, task, state, submit_ms and end_ms. */
#include "headnode/jobs/job.h"

const char *const job_state_names[STATE_COUNT] = {
	[STATE_PENDING] = "PENDING",
	[STATE_RUNNING] = "RUNNING",
	[STATE_COMPLETING] = "COMPLETING",
	[STATE_COMPLETED] = "COMPLETED",
	[STATE_FAILED] = "FAILED",
	[STATE_CANCELLED] = "CANCELLED",
	[STATE_TIMEOUT] = "TIMEOUT",
	[STATE_NODE_FAIL] = "NODE_FAIL",
	[STATE_OUT_OF_MEMORY] = "OUT_OF_MEMORY",
	[STATE_DEADLINE] = "DEADLINE",
	[STATE_PREEMPTED] = "PREEMPTED",
	[STATE_REQUEUED] = "REQUEUED",
};

/* clang-format off */
#define SHAPE(member) FIELD(struct sched_request, member)
const struct field shape_fields[] = {
	SHAPE(min_nodes), SHAPE(max_nodes), SHAPE(tasks), SHAPE(tasks_per_node), SHAPE(cpus_per_task), SHAPE(min_cpus),
	SHAPE(gpus_per_job), SHAPE(gpus_per_node), SHAPE(gpus_per_task), SHAPE(cpus_per_gpu), SHAPE(gpu_type),
	SHAPE(memory_per_node_mb), SHAPE(memory_per_cpu_mb), SHAPE(memory_per_gpu_mb),
	SHAPE(exclusive), SHAPE(overcommit), SHAPE(constraint),
	{ 0 },
};

#define RESULT(member) FIELD(struct result, member)
const struct field result_fields[] = {
	RESULT(exit_code), RESULT(signal), RESULT(failure), RESULT(measured), RESULT(user_ms), RESULT(system_ms),
	RESULT(oom_kills), RESULT(peak_bytes), RESULT(peak_limit_mb), RESULT(peak_node),
	{ 0 },
};

#define RUN(member) FIELD(struct run, member)
static const struct field run_fields[] = {
	RUN(start_ms), RUN(end_ms), RUN(nodes), RUN(first_node), RUN(lone), RUN(ready), RUN(warned), RUN(uncontained), RUN(next_step),
	RUN(mailed_percent), RUN(derived_exit_code), RUN(derived_signal), RUN(busy_threads), RUN(busy_cpus),
	RUN(idle_gpus), RUN(cancelled), RUN(cancelled_by), RUN(preempted),
	{ 0 },
};

#define JOB(member) FIELD(struct job, member)
static const struct field job_fields[] = {
	JOB(request_id), JOB(name), JOB(directory), JOB(command), JOB(submit_host),
	FIELD_AS("input", struct job, streams[0]), FIELD_AS("output", struct job, streams[1]),
	FIELD_AS("error", struct job, streams[2]),
	JOB(partition), JOB(required), JOB(excluded),
	JOB(account), JOB(qos), JOB(comment), JOB(wckey), JOB(mail_user), JOB(mail_types), JOB(reservation), JOB(licences),
	JOB(uid), JOB(gid), JOB(user), JOB(home), JOB(shell), JOB(groups),
	JOB(script), JOB(environment), JOB(context),
	FIELD_AS("time_limit_s", struct job, sched.time_limit_s), FIELD_AS("nice", struct job, sched.nice),
	JOB(submit_ms), JOB(begin_ms), JOB(deadline_ms), JOB(time_min_s), JOB(warn_signal), JOB(warn_s), JOB(warn_batch),
	JOB(interactive), JOB(allocation), JOB(detached), JOB(no_requeue), JOB(kill_on_invalid_dependency),
	FIELD_AS("array", struct job, array_id), JOB(throttle), JOB(gpu_count_implied), JOB(any_term), JOB(doomed),
	ENUM_FIELD(struct job, state, job_state_names), ENUM_FIELD(struct job, outcome, job_state_names),
	JOB(held), JOB(held_by_admin), JOB(attempt), JOB(restarts), JOB(prolog_failures), JOB(expected_nodes),
	JOB(eligible_ms), JOB(last_change), JOB(requeued_for), JOB(hook_output),
	{ 0 },
};

#define TERM(member) FIELD(struct term, member)
static const struct field term_fields[] = {
	ENUM_FIELD(struct term, kind, term_names),
	TERM(job), TERM(of_task), TERM(of_array), TERM(failed), TERM(task), TERM(delay_s), TERM(due_ms),
	{ 0 },
};

#define SHARE(member) FIELD(struct sched_share, member)
static const struct field share_fields[] = { SHARE(node), SHARE(tasks), SHARE(cpus), SHARE(memory_mb), { 0 } };

#define PART(member) FIELD(struct part, member)
static const struct field part_fields[] = { PART(boot_id), PART(extern_running), PART(ready), PART(released), { 0 } };

#define STEP(member) FIELD(struct job_step, member)
static const struct field step_fields[] = {
	STEP(number), STEP(attempt), STEP(name), STEP(request_id), STEP(nodes), STEP(start_ms), STEP(end_ms),
	STEP(time_limit_s), STEP(overlap), ENUM_FIELD(struct job_step, state, job_state_names),
	{ 0 },
};
/* clang-format on */

void job_step_free(struct job_step *job_step)
{
	fields_free(step_fields, job_step);
	fields_free(result_fields, &job_step->result);
	VEC_FREE(&job_step->parts);
}

void job_clear_run(struct job *job)
{
	VEC_EACH(part, &job->parts)
		fields_free(part_fields, part);
	VEC_EACH(job_step, &job->steps)
		job_step_free(job_step);
	VEC_FREE(&job->parts);
	VEC_FREE(&job->steps);
	fields_free(run_fields, &job->run);
	fields_free(result_fields, &job->run.result);
	job->run = (struct run){ 0 };
}

void job_free(struct job *job)
{
	job_clear_run(job);
	shape_free(&job->sched.request);
	indexes_free(&job->indexes);
	VEC_FREE(&job->sched.licences);
	VEC_FREE(&job->terms);
	VEC_FREE(&job->dependants);
	fields_free(job_fields, job);
	free(job);
}

#define VEC_UNSHARE(v)                                                                                       \
	((v)->room = (v)->count,                                                                             \
	 (v)->items = (v)->count ? xmemdup((v)->items, (v)->count * sizeof(*(v)->items)) : NULL)

struct job *job_copy(const struct job *job)
{
	struct job *copy = xmemdup(job, sizeof(*job));
	copy->run = (struct run){ 0 };
	copy->indexes = (struct indexes){ 0 };
	copy->dependants = (job_ids){ 0 };
	memset(&copy->parts, 0, sizeof(copy->parts));
	memset(&copy->steps, 0, sizeof(copy->steps));
	copy->sched.line = NULL;
	copy->unsaved = copy->in_news = false;
	copy->request_id = NULL;
	copy->tally = NULL;
	copy->tallied = 0;
	fields_unshare(job_fields, copy);
	fields_unshare(shape_fields, &copy->sched.request);
	VEC_UNSHARE(&copy->sched.request.required);
	VEC_UNSHARE(&copy->sched.request.excluded);
	VEC_UNSHARE(&copy->sched.licences);
	VEC_UNSHARE(&copy->terms);
	return copy;
}

static json_t *write_share(const struct sched_share *share)
{
	json_t *item = fields_write(share_fields, share);
	if (share->gpus)
		js_set_int(item, "gpus", (int64_t)share->gpus);
	return item;
}

static int read_share(const json_t *item, struct sched_share *share, struct err *err)
{
	share->gpus = (uint64_t)js_int(item, "gpus");
	return fields_read(share_fields, item, share, err);
}

static void append(json_t *body, const char *key, json_t *item)
{
	if (!json_object_get(body, key))
		json_object_set_new(body, key, json_array());
	json_array_append_new(json_object_get(body, key), item);
}

json_t *job_step_write(const struct job_step *job_step)
{
	json_t *body = fields_write(step_fields, job_step);
	fields_add(result_fields, &job_step->result, body);
	VEC_EACH(part, &job_step->parts) {
		json_t *item = write_share(&part->share);
		if (part->running)
			js_set_bool(item, "running", true);
		append(body, "parts", item);
	}
	return body;
}

int job_step_read(const json_t *body, struct job_step *job_step, struct err *err)
{
	int r = fields_read(step_fields, body, job_step, err);
	r = r < 0 ? r : fields_read(result_fields, body, &job_step->result, err);
	size_t i;
	json_t *item;
	json_array_foreach(json_object_get(body, "parts"), i, item) {
		struct step_part part = { .running = js_bool(item, "running") };
		r = r < 0 ? r : read_share(item, &part.share, err);
		VEC_PUSH(&job_step->parts, part);
	}
	return r;
}

json_t *job_write(const struct job *job)
{
	json_t *body = fields_write(job_fields, job);
	fields_add(run_fields, &job->run, body);
	fields_add(result_fields, &job->run.result, body);
	json_object_set_new(body, "shape", fields_write(shape_fields, &job->sched.request));
	if (job->indexes.count == 1) {
		js_set_int(body, "task", job_task(job));
	} else if (job->indexes.count) {
		AUTO(buf_free) struct buf text = { 0 };
		indexes_format(&job->indexes, &text);
		js_set_text(body, "indexes", text.data);
	}
	VEC_EACH(term, &job->terms)
		append(body, "terms", fields_write(term_fields, term));
	VEC_EACH(part, &job->parts) {
		json_t *item = write_share(&part->share);
		fields_add(part_fields, part, item);
		append(body, "parts", item);
	}
	VEC_EACH(job_step, &job->steps)
		append(body, "steps", job_step_write(job_step));
	return body;
}

/* Format 1 kept no steps, only a mark on the nodes where the job's own one ran. */
static void read_lead_of_format_1(const json_t *parts, struct job *job)
{
	struct job_step lead = { job->interactive ? 0 : STEP_BATCH, job->attempt, .state = STATE_RUNNING,
				 .start_ms = job->run.start_ms };
	for (size_t i = 0; i < job->parts.count; i++)
		if (js_bool(json_array_get(parts, i), "lead_running"))
			VEC_PUSH(&lead.parts, (struct step_part){ job->parts.items[i].share, true, 0 });
	job->run.ready |= lead.parts.count > 0;
	if (lead.parts.count)
		VEC_PUSH(&job->steps, lead);
}

static int read_lists(const json_t *body, struct job *job, struct err *err)
{
	int r = 0;
	size_t i;
	json_t *item;
	json_array_foreach(json_object_get(body, "terms"), i, item) {
		VEC_PUSH(&job->terms, (struct term){ 0 });
		r = r < 0 ? r : fields_read(term_fields, item, &job->terms.items[i], err);
	}
	json_array_foreach(json_object_get(body, "parts"), i, item) {
		VEC_PUSH(&job->parts, (struct part){ 0 });
		r = r < 0 ? r : read_share(item, &job->parts.items[i].share, err);
		r = r < 0 ? r : fields_read(part_fields, item, &job->parts.items[i], err);
	}
	json_array_foreach(json_object_get(body, "steps"), i, item) {
		VEC_PUSH(&job->steps, (struct job_step){ 0 });
		r = r < 0 ? r : job_step_read(item, &job->steps.items[i], err);
	}
	read_lead_of_format_1(json_object_get(body, "parts"), job);
	if (json_object_get(body, "task"))
		indexes_append(&job->indexes, js_int(body, "task"));
	else if (r >= 0 && job->array_id)
		r = indexes_parse(&job->indexes, js_str_or_empty(body, "indexes"), err);
	return r;
}

int job_read(int64_t id, const json_t *body, struct job **ret_job, struct err *err)
{
	AUTO(job_freep) struct job *job = xcalloc(1, sizeof(*job));
	job->sched.id = id;
	int r = fields_read(job_fields, body, job, err);
	r = r < 0 ? r : fields_read(run_fields, body, &job->run, err);
	r = r < 0 ? r : fields_read(result_fields, body, &job->run.result, err);
	r = r < 0 ? r : fields_read(shape_fields, json_object_get(body, "shape"), &job->sched.request, err);
	r = r < 0 ? r : read_lists(body, job, err);
	if (r < 0)
		return r;
	bool has_blobs = job->script && job->environment && job->context;
	if (!job->name || !job->user || !job->partition || !(job->interactive || has_blobs))
		return err_set(err, -EBADMSG, "it lacks its name, user, partition or script");
	*ret_job = TAKE(job);
	return 0;
}
