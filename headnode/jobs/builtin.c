/* The built-in engine, behind the interface of engine.h. */
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/accounts/accounts.h"
#include "headnode/jobs/why.h"
#include "headnode/ops/operation.h"
#include "lib/units.h"

/* How long an interactive job waits for its command to come back after a restart or a broken link. */
#define KEEP_UNWATCHED_MS (2 * MINUTE_MS)
#define SWEEP_INTERVAL_MS (10 * SECOND_MS)
#define ARCHIVED_PER_SWEEP_MAX 20000
#define PRUNED_PER_SWEEP_MAX 10000

static void destroy(struct engine *engine)
{
	struct jobs *jobs = (struct jobs *)engine;
	VEC_EACH(job, &jobs->all)
		job_free(*job);
	VEC_EACH(there, &jobs->nodes)
		VEC_FREE(&there->jobs);
	VEC_EACH(array, &jobs->arrays)
		array_free(*array);
	VEC_EACH(watch, &jobs->watches)
		json_decref(watch->wanted_step);
	VEC_FREE(&jobs->all);
	VEC_FREE(&jobs->arrays);
	accounts_free(jobs->accounts);
	access_free(jobs->access);
	VEC_FREE(&jobs->news);
	VEC_FREE(&jobs->unsaved);
	VEC_FREE(&jobs->nodes);
	VEC_FREE(&jobs->watches);
	json_decref(jobs->requests);
	sched_free(jobs->sched);
	free(jobs);
}

static int load(void *cluster, enum record_kind kind, int64_t number, json_t *body, struct err *err)
{
	if (kind == RECORD_JOB)
		return job_load(cluster, number, body, err);
	struct jobs *jobs = jobs_of(cluster);
	if (kind >= RECORD_QOS && kind <= RECORD_USAGE)
		return accounts_load(jobs, kind, number, body, err);
	if (kind == RECORD_RESERVATION)
		return access_load(cluster, number, body, err);
	if (kind == RECORD_ARRAY)
		return array_load(jobs, number, body, err);
	jobs->last_id = jobs->saved_last_id = js_int(body, "last_id");
	return 0;
}

static void configured(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	if (!jobs->loaded_ms)
		jobs->loaded_ms = step->now_ms;
	sched_set_time(jobs->sched, step->now_ms / SECOND_MS);
	sched_set_policy(jobs->sched, &step->cluster->config->policy);
	/* Emptied first, so that each job then goes in at the end. */
	VEC_EACH(job, &jobs->all) {
		sched_dequeue(jobs->sched, &(*job)->sched);
		(*job)->dependants.count = 0;
		(*job)->watched_ms = step->now_ms;
	}
	VEC_EACH(array, &jobs->arrays)
		(*array)->dependants.count = 0;
	accounts_configured(step);
	access_configured(step);
	VEC_EACH(job, &jobs->all)
		if ((*job)->state == STATE_PENDING) {
			depend_link(step, *job);
			job_queue(step, *job);
		}
}

static void archive(struct step *step, struct job *job)
{
	AUTO(freep) char *key = job_request_key(job->uid, job->request_id);
	json_object_del(jobs_of(step->cluster)->requests, key);
	batch_add(&step->out->batch, CHANGE_ARCHIVE_JOB, job->sched.id, (struct span){ 0 });
	/* An array's blobs go with its last job. */
	if (!job->array)
		batch_add(&step->out->batch, CHANGE_RELEASE_BLOBS, job->sched.id, (struct span){ 0 });
	job->archived = true;
}

static void sweep(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	AUTO(job_list_free) job_list archived = { 0 };
	VEC_EACH(watch, &jobs->watches)
		if (watch->owner && watch->job)
			watch->job->watched_ms = step->now_ms;
	size_t kept = 0;
	VEC_EACH(each, &jobs->all) {
		struct job *job = *each;
		if (job_needs_owner(job) && step->now_ms - job->watched_ms > KEEP_UNWATCHED_MS)
			job_end(step, job, STATE_CANCELLED);
		/* An srun that was woken for a step may have died before it took its turn. */
		if (job->state == STATE_RUNNING && job_run(job)->next_step)
			layout_wake(step, job);
		if (!job_ended(job) || job->unsaved ||
		    step->now_ms - job_run(job)->end_ms < KEEP_ENDED_S * SECOND_MS ||
		    archived.count == ARCHIVED_PER_SWEEP_MAX) {
			jobs->all.items[kept++] = job;
			continue;
		}
		archive(step, job);
		VEC_PUSH(&archived, job);
	}
	jobs->all.count = kept;
	arrays_sweep(step);
	accounts_sweep(step);
	int64_t keep_s = step->cluster->config->keep_history_s;
	if (keep_s != TIME_UNLIMITED && keep_s < step->now_ms / SECOND_MS)
		batch_add(&step->out->batch, CHANGE_PRUNE_JOBS, PRUNED_PER_SWEEP_MAX, (struct span){ 0 })
			->time_ms = step->now_ms - keep_s * SECOND_MS;
	VEC_EACH(job, &archived)
		job_free(*job);
	jobs->swept_ms = step->now_ms;
}

static void tick(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	sched_set_time(jobs->sched, step->now_ms / SECOND_MS);
	VEC_EACH(there, &jobs->nodes)
		EACH_JOB_BACKWARDS(i, there) {
			struct job *job = there->jobs.items[i];
			if (job_run(job)->parts.items[0].share.node == there - jobs->nodes.items)
				job_tick(step, job);
		}
	access_tick(step);
	jobs_ring_alarms(step);
	if (llabs(step->now_ms - jobs->swept_ms) >= SWEEP_INTERVAL_MS)
		sweep(step);
}

static void recalled(struct step *step, uint64_t peer, const struct msg *msg)
{
	if (peer)
		why_recalled(step, peer, msg);
	else
		depend_recalled(step, msg);
}

static void start(void *step, struct sched_job *job, const sched_shares *shares)
{
	job_start(step, array_next_task(step, (struct job *)job), shares);
}

/* One at a time, so that a long chain of jobs that end each other needs no deep stack. */
static void spread_news(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	for (size_t i = 0; i < jobs->news.count; i++) {
		jobs->news.items[i]->in_news = false;
		depend_tell(step, jobs->news.items[i]);
	}
	jobs->news.count = 0;
}

static void settle(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	sched_set_time(jobs->sched, step->now_ms / SECOND_MS);
	do {
		spread_news(step);
		VEC_EACH(job, &jobs->unsaved)
			job_review(jobs, *job);
		sched_pass(jobs->sched, start, step);
	} while (jobs->news.count || access_preempt(step));

	VEC_EACH(job, &jobs->unsaved) {
		batch_put(&step->out->batch, RECORD_JOB, (*job)->sched.id, job_write(*job));
		(*job)->unsaved = false;
	}
	jobs->unsaved.count = 0;
	if (jobs->saved_last_id != jobs->last_id)
		batch_put(&step->out->batch, RECORD_JOB_COUNTER, 0,
			  js_pack("{s:I}", "last_id", (json_int_t)jobs->last_id));
	jobs->saved_last_id = jobs->last_id;
}

static void node_updated(struct step *step, struct node *node)
{
	sched_set_traits(jobs_of(step->cluster)->sched, node->id, FACT_TEXT(&node->facts, FACT_FEATURE),
			 FACT_TEXT(&node->facts, FACT_GPU));
	sched_bar_gpus(jobs_of(step->cluster)->sched, node->id, node->facts.mig_gpus);
	access_node_changed(step, node);
	uint64_t partitions = node->class == CLASS_STORAGE ? 0 : node->partitions;
	sched_set_node(jobs_of(step->cluster)->sched, node->id, node->size, partitions,
		       node_in_service(node));
}

static void quiesce(struct step *step, struct node *node)
{
	struct node_jobs *there = jobs_on_node(jobs_of(step->cluster), node->id);
	there->quiescing = there->jobs.count;
	operation_quiesced(step, node,
			   !there->jobs.count ? QUIET_IDLE
			   : node->peer       ? QUIET_BUSY
					      : QUIET_UNKNOWN);
}

static bool user_on_node(const struct cluster *cluster, const struct node *node, uint32_t uid,
			 uint32_t *ret_gid)
{
	const struct node_jobs *there = jobs_on_node(jobs_of(cluster), node->id);
	VEC_EACH(job, &there->jobs)
		if ((*job)->uid == uid) {
			*ret_gid = (*job)->gid;
			return true;
		}
	return false;
}

static const struct engine_ops builtin_ops = {
	.destroy = destroy,
	.load = load,
	.check_config = access_check_config,
	.configured = configured,
	.tick = tick,
	.peer_closed = watch_peer_closed,
	.recalled = recalled,
	.settle = settle,
	.node_changed = node_updated,
	.node_connected = reconcile_node,
	.node_off = reconcile_node_off,
	.quiesce = quiesce,
	.user_on_node = user_on_node,
};

struct engine *builtin_engine_new(void)
{
	struct jobs *jobs = xcalloc(1, sizeof(*jobs));
	*jobs = (struct jobs){ .engine = { &builtin_ops },
			       .sched = sched_new(),
			       .accounts = accounts_new(),
			       .access = access_new(),
			       .requests = json_object() };
	return &jobs->engine;
}
