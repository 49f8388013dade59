/* A job's record, and finding jobs. */
#include "headnode/jobs/job.h"

#include <inttypes.h>

#include "lib/hostlist.h"

const char *const job_state_names[STATE_COUNT] = {
	[STATE_PENDING] = "PENDING",     [STATE_RUNNING] = "RUNNING",     [STATE_COMPLETING] = "COMPLETING",
	[STATE_COMPLETED] = "COMPLETED", [STATE_FAILED] = "FAILED",       [STATE_CANCELLED] = "CANCELLED",
	[STATE_TIMEOUT] = "TIMEOUT",     [STATE_NODE_FAIL] = "NODE_FAIL",
};

const struct field shape_fields[] = {
	FIELD(struct sched_request, min_nodes),
	FIELD(struct sched_request, max_nodes),
	FIELD(struct sched_request, tasks),
	FIELD(struct sched_request, tasks_per_node),
	FIELD(struct sched_request, cpus_per_task),
	FIELD(struct sched_request, gpus_per_node),
	FIELD(struct sched_request, memory_per_node_mb),
	FIELD(struct sched_request, memory_per_cpu_mb),
	FIELD(struct sched_request, exclusive),
	FIELD(struct sched_request, constraint),
	FIELD(struct sched_request, gpu_type),
	{ 0 },
};

static const struct field job_fields[] = {
	FIELD(struct job, request_id),
	FIELD(struct job, name),
	FIELD(struct job, partition),
	FIELD(struct job, directory),
	FIELD(struct job, required),
	FIELD(struct job, excluded),
	FIELD(struct job, uid),
	FIELD(struct job, gid),
	FIELD(struct job, user),
	FIELD(struct job, home),
	FIELD(struct job, groups),
	FIELD(struct job, script),
	FIELD(struct job, environment),
	FIELD(struct job, context),
	FIELD(struct job, time_limit_s),
	FIELD(struct job, submit_ms),
	FIELD(struct job, interactive),
	FIELD(struct job, no_requeue),
	ENUM_FIELD(struct job, state, job_state_names),
	ENUM_FIELD(struct job, outcome, job_state_names),
	FIELD(struct job, held),
	FIELD(struct job, held_by_admin),
	FIELD(struct job, attempt),
	FIELD(struct job, next_step),
	FIELD(struct job, start_ms),
	FIELD(struct job, end_ms),
	FIELD(struct job, exit_code),
	FIELD(struct job, signal),
	FIELD(struct job, failure),
	{ 0 },
};

static const struct field part_fields[] = {
	FIELD_AS("node", struct part, share.node),
	FIELD_AS("tasks", struct part, share.tasks),
	FIELD_AS("cpus", struct part, share.cpus),
	FIELD_AS("memory_mb", struct part, share.memory_mb),
	FIELD(struct part, boot_id),
	FIELD(struct part, lead_running),
	FIELD(struct part, other_steps),
	FIELD(struct part, released),
	{ 0 },
};

void job_free(struct job *job)
{
	VEC_EACH(part, &job->parts)
		fields_free(part_fields, part);
	VEC_FREE(&job->parts);
	shape_free(&job->sched.request);
	fields_free(job_fields, job);
	free(job);
}

void job_save(struct step *step, struct job *job)
{
	json_t *body = fields_write(job_fields, job), *parts = json_array();
	VEC_EACH(part, &job->parts) {
		json_t *item = fields_write(part_fields, part);
		if (part->share.gpus)
			js_set_int(item, "gpus", (int64_t)part->share.gpus);
		json_array_append_new(parts, item);
	}
	json_object_set_new(body, "shape", fields_write(shape_fields, &job->sched.request));
	json_object_set_new(body, "parts", parts);
	batch_put(&step->out->batch, RECORD_JOB, job->sched.id, body);
	job->unsaved = false;
}

static int read_job(const struct cluster *cluster, const json_t *body, struct job *job, struct err *err)
{
	int r = fields_read(job_fields, body, job, err);
	r = r < 0 ? r : fields_read(shape_fields, json_object_get(body, "shape"), &job->sched.request, err);
	size_t i;
	json_t *item;
	json_array_foreach(json_object_get(body, "parts"), i, item) {
		struct part part = { .share.gpus = (uint64_t)js_int(item, "gpus") };
		r = r < 0 ? r : fields_read(part_fields, item, &part, err);
		VEC_PUSH(&job->parts, part);
		if (r >= 0 && !node_by_id(cluster, part.share.node))
			r = err_set(err, -EBADMSG, "one of its nodes is missing");
	}
	bool has_blobs = job->script && job->environment && job->context;
	if (r >= 0 && !(job->name && job->user && job->partition && (job->interactive || has_blobs)))
		r = err_set(err, -EBADMSG, "it lacks its name, user, partition or script");
	return r < 0 ? r : shape_resolve(cluster, &job->sched.request, job->required, job->excluded, err);
}

int job_load(struct cluster *cluster, int64_t id, json_t *body, struct err *err)
{
	struct jobs *jobs = jobs_of(cluster);
	AUTO(job_freep) struct job *job = xcalloc(1, sizeof(*job));
	job->sched.id = id;
	int r = read_job(cluster, body, job, err);
	if (r < 0)
		return r;
	VEC_EACH(part, &job->parts) {
		if (part->released)
			continue;
		sched_claim(jobs->sched, &part->share);
		struct node_jobs *there = jobs_on_node(jobs, part->share.node);
		VEC_PUSH(&there->jobs, job);
	}
	job_add(jobs, TAKE(job));
	return 0;
}

void job_changed(struct step *step, struct job *job)
{
	if (!job->unsaved)
		VEC_PUSH(&jobs_of(step->cluster)->unsaved, job);
	job->unsaved = true;
}

char *job_request_key(uint32_t uid, const char *request_id)
{
	return xasprintf("%u %s", uid, request_id ? request_id : "");
}

void job_add(struct jobs *jobs, struct job *job)
{
	AUTO(freep) char *key = job_request_key(job->uid, job->request_id);
	js_set_int(jobs->requests, key, job->sched.id);
	VEC_PUSH(&jobs->all, job);
}

size_t job_position(const struct jobs *jobs, int64_t id)
{
	size_t low = 0, high = jobs->all.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (jobs->all.items[middle]->sched.id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct job *job_find(const struct jobs *jobs, int64_t id)
{
	size_t i = job_position(jobs, id);
	return i < jobs->all.count && jobs->all.items[i]->sched.id == id ? jobs->all.items[i] : NULL;
}

struct node_jobs *jobs_on_node(struct jobs *jobs, uint32_t node_id)
{
	while (jobs->nodes.count <= node_id)
		VEC_PUSH(&jobs->nodes, (struct node_jobs){ 0 });
	return &jobs->nodes.items[node_id];
}

struct part *job_part(const struct job *job, uint32_t node_id)
{
	VEC_EACH(part, &job->parts)
		if (part->share.node == node_id)
			return part;
	return NULL;
}

char *job_nodes(const struct cluster *cluster, const struct job *job)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	VEC_EACH(part, &job->parts)
		if (job->state != STATE_COMPLETING || !part->released)
			hostlist_add(&list, node_by_id(cluster, part->share.node)->name);
	return hostlist_format(&list);
}

int job_requested(const struct step *step, const struct request *request, struct job **ret_job,
		  struct err *err)
{
	int64_t id = js_int(request->header, "job");
	struct job *job = job_find(jobs_of(step->cluster), id);
	if (!job)
		return err_set(err, -ESRCH, "Invalid job id specified (%" PRId64 ")", id);
	if (!request->admin && request->uid != job->uid)
		return err_set(err, -EACCES, "Access/permission denied: job %" PRId64 " belongs to %s", id,
			       job->user);
	*ret_job = job;
	return 0;
}
