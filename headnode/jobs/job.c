/* The jobs in memory. */
#include "headnode/jobs/job.h"

#include <inttypes.h>
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/accounts/accounts.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

static int check_links(const struct cluster *cluster, const struct job *job, struct err *err)
{
	VEC_EACH(part, &job_run(job)->parts)
		if (!node_by_id(cluster, part->share.node))
			return err_set(err, -EBADMSG, "one of its nodes is missing");
	VEC_EACH(job_step, &job_run(job)->steps)
		VEC_EACH(part, &job_step->parts)
			if (!job_part(job, part->share.node))
				return err_set(err, -EBADMSG, "one of its steps is on another node");
	if (job->array_id && !array_find(jobs_of(cluster), job->array_id))
		return err_set(err, -EBADMSG, "its array is missing");
	return 0;
}

static int64_t end_by_limit_s(const struct job *job)
{
	return job->sched.time_limit_s < 0 ? SCHED_NEVER
					   : job_run(job)->start_ms / SECOND_MS + job->sched.time_limit_s;
}

static void claim(struct cluster *cluster, struct job *job)
{
	AUTO(sched_shares_free) sched_shares shares = job_shares(job);
	if (!shares.count)
		return;
	int partition = config_find_partition(cluster->config, job->partition);
	job->sched.partition = partition < 0 ? SCHED_PARTITIONS_MAX : partition;
	access_attach(cluster, job);
	job->sched.run = sched_claim(jobs_of(cluster)->sched, &job->sched, end_by_limit_s(job), &shares);
}

void job_review(struct jobs *jobs, struct job *job)
{
	accounts_review(jobs, job);
	if (job_run(job)->parts.count && job->sched.run)
		sched_review_run(jobs->sched, job->sched.run, job->sched.id, end_by_limit_s(job),
				 job->state != STATE_RUNNING);
}

int job_load(struct cluster *cluster, int64_t id, const json_t *body, struct err *err)
{
	struct jobs *jobs = jobs_of(cluster);
	AUTO(job_freep) struct job *job = NULL;
	int r = job_read(id, body, &job, err);
	r = r < 0 ? r : check_links(cluster, job, err);
	r = r < 0 ? r : shape_resolve(cluster, &job->sched.request, job->required, job->excluded, err);
	if (r < 0)
		return r;
	VEC_EACH(part, &job_run(job)->parts) {
		if (part->released)
			continue;
		struct node_jobs *there = jobs_on_node(jobs, part->share.node);
		VEC_PUSH(&there->jobs, job);
	}
	job_add(jobs, job);
	claim(cluster, job);
	job_review(jobs, TAKE(job));
	return 0;
}

void job_changed(struct step *step, struct job *job)
{
	if (!job->unsaved)
		VEC_PUSH(&jobs_of(step->cluster)->unsaved, job);
	job->unsaved = true;
}

void job_note_change(struct step *step, const struct request *request, struct job *job)
{
	const char *id = js_str_or_empty(request->header, "request");
	if (host_label_valid(id, strlen(id)))
		str_replace(&job->last_change, id);
	job_changed(step, job);
}

bool job_has_had_change(const struct request *request, const struct job *job)
{
	return job->last_change && streq(job->last_change, js_str(request->header, "request"));
}

void job_set_state(struct step *step, struct job *job, enum job_state state)
{
	if (job->array)
		array_change_state(step, job, state);
	job->state = state;
	if (!job->in_news)
		VEC_PUSH(&jobs_of(step->cluster)->news, job);
	job->in_news = true;
	job_changed(step, job);
}

char *job_request_key(uint32_t uid, const char *request_id)
{
	return xasprintf("%u %s", uid, request_id ? request_id : "");
}

int64_t job_by_request(const struct jobs *jobs, uint32_t uid, const char *request_id)
{
	AUTO(freep) char *key = job_request_key(uid, request_id);
	return js_int(jobs->requests, key);
}

void job_own_text(UNUSED struct job *job)
{
}

void job_keep_payload(struct step *step, struct job *job, const struct span parts[PART_COUNT],
		      const struct submission *submission)
{
	char **hashes[PART_COUNT] = { &job->script, &job->environment, &job->context };
	for (int i = 0; i < PART_COUNT; i++) {
		struct change *change =
			batch_add(&step->out->batch, CHANGE_KEEP_BLOB, job->sched.id, parts[i]);
		memcpy(change->hash, submission->hashes[i], HASH_HEX_SIZE);
		*hashes[i] = xstrdup(submission->hashes[i]);
	}
}

void job_attach_payload(const struct job *job, struct action *order)
{
	order->type = ACTION_LAUNCH;
	text_copy(order->blobs[PART_SCRIPT], HASH_HEX_SIZE, job->script);
	text_copy(order->blobs[PART_ENVIRONMENT], HASH_HEX_SIZE, job->environment);
	text_copy(order->blobs[PART_CONTEXT], HASH_HEX_SIZE, job->context);
}

struct history_query job_script_query(const struct job *job)
{
	struct history_query query = { .type = HISTORY_BLOB };
	text_copy(query.hash, sizeof(query.hash), job->script);
	return query;
}

void job_set_alarm(struct jobs *jobs, struct job *job, int64_t time_ms)
{
	job->wake_ms = job->wake_ms ? MIN(job->wake_ms, time_ms) : time_ms;
	jobs->wake_ms = MIN(jobs->wake_ms, time_ms);
}

void jobs_ring_alarms(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	if (step->now_ms < jobs->wake_ms)
		return;
	jobs->wake_ms = INT64_MAX;
	VEC_EACH(job, &jobs->all)
		if ((*job)->state == STATE_PENDING && (*job)->wake_ms > step->now_ms)
			job_set_alarm(jobs, *job, (*job)->wake_ms);
		else if ((*job)->state == STATE_PENDING && (*job)->wake_ms)
			job_queue(step, *job);
}

void job_add(struct jobs *jobs, struct job *job)
{
	if (job->request_id) {
		AUTO(freep) char *key = job_request_key(job->uid, job->request_id);
		js_set_int(jobs->requests, key, job->sched.id);
	}
	accounts_attach(jobs, job);
	job->sched.arrival = job->array_id ? job->array_id : job->sched.id;
	if (job->array_id)
		array_join(array_find(jobs, job->array_id), job);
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

static int compare_to_part(const void *key, const void *element)
{
	uint32_t wanted = *(const uint32_t *)key, node = ((const struct part *)element)->share.node;
	return (wanted > node) - (wanted < node);
}

struct part *job_part(const struct job *job, uint32_t node_id)
{
	return job_run(job)->parts.count ? bsearch(&node_id, job_run(job)->parts.items, job_run(job)->parts.count, sizeof(struct part),
					  compare_to_part)
				: NULL;
}

char *shares_nodes(const struct cluster *cluster, const sched_shares *shares)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	VEC_EACH(share, shares)
		hostlist_add(&list, node_by_id(cluster, share->node)->name);
	return hostlist_format(&list);
}

sched_shares job_shares(const struct job *job)
{
	sched_shares shares = { 0 };
	VEC_EACH(part, &job_run(job)->parts)
		if (!part->released)
			VEC_PUSH(&shares, part->share);
	return shares;
}

char *job_label(const struct job *job)
{
	if (!job->array_id)
		return xasprintf("%" PRId64, job->sched.id);
	if (job->indexes.count == 1)
		return xasprintf("%" PRId64 "_%u", job->array_id, job_task(job));
	AUTO(buf_free) struct buf tasks = { 0 };
	indexes_format(&job->indexes, &tasks);
	return xasprintf("%" PRId64 "_[%.60s%s]", job->array_id, buf_str(&tasks),
			 tasks.len > 60 ? "..." : "");
}
