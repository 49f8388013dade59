/* The built-in engine, behind the interface of engine.h. */
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/ops/operation.h"
#include "lib/units.h"

/* Longer than a command retries, so that a retried submission always finds its job. */
#define KEEP_ENDED_MS (10 * MINUTE_MS)
/* How long an interactive job waits for its srun to come back after a restart or a broken link. */
#define KEEP_UNWATCHED_MS (2 * MINUTE_MS)
/* How long after a restart a node has to report that a job did end within its time limit. */
#define REPORT_GRACE_MS MINUTE_MS
#define SWEEP_INTERVAL_MS (10 * SECOND_MS)
#define ARCHIVED_PER_SWEEP_MAX 20000

static void destroy(struct engine *engine)
{
	struct jobs *jobs = (struct jobs *)engine;
	VEC_EACH(job, &jobs->all)
		job_free(*job);
	VEC_EACH(there, &jobs->nodes)
		VEC_FREE(&there->jobs);
	VEC_FREE(&jobs->all);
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
	jobs_of(cluster)->last_id = js_int(body, "last_id");
	return 0;
}

static void configured(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	if (!jobs->loaded_ms)
		jobs->loaded_ms = step->now_ms;
	/* Emptied first, so that each job then goes in at the end. */
	VEC_EACH(job, &jobs->all)
		sched_dequeue(jobs->sched, &(*job)->sched);
	VEC_EACH(job, &jobs->all) {
		(*job)->watched_ms = step->now_ms;
		if ((*job)->state == STATE_PENDING)
			job_queue(step, *job);
	}
}

static void sweep(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	VEC_EACH(watch, &jobs->watches)
		watch->job->watched_ms = step->now_ms;
	size_t kept = 0, archived = 0;
	VEC_EACH(each, &jobs->all) {
		struct job *job = *each;
		if (job_awaits_srun(job) && step->now_ms - job->watched_ms > KEEP_UNWATCHED_MS)
			job_end(step, job, STATE_CANCELLED);
		if (!job_ended(job) || job->unsaved || step->now_ms - job->end_ms < KEEP_ENDED_MS ||
		    archived++ >= ARCHIVED_PER_SWEEP_MAX) {
			jobs->all.items[kept++] = job;
			continue;
		}
		AUTO(freep) char *key = job_request_key(job->uid, job->request_id);
		json_object_del(jobs->requests, key);
		batch_add(&step->out->batch, CHANGE_ARCHIVE_JOB, job->sched.id, (struct span){ 0 });
		job_free(job);
	}
	jobs->all.count = kept;
	jobs->swept_ms = step->now_ms;
}

static bool overdue(const struct step *step, const struct job *job)
{
	if (job->state != STATE_RUNNING || job->time_limit_s == TIME_UNLIMITED ||
	    step->now_ms - job->start_ms < job->time_limit_s * SECOND_MS)
		return false;
	return node_by_id(step->cluster, job->parts.items[0].share.node)->peer ||
	       step->now_ms - jobs_of(step->cluster)->loaded_ms >= REPORT_GRACE_MS;
}

static void tick(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	VEC_EACH(there, &jobs->nodes)
		EACH_JOB_BACKWARDS(i, there) {
			struct job *job = there->jobs.items[i];
			if (overdue(step, job))
				job_end(step, job, STATE_TIMEOUT);
		}
	if (llabs(step->now_ms - jobs->swept_ms) >= SWEEP_INTERVAL_MS)
		sweep(step);
}

static void start(void *step, struct sched_job *job, const sched_shares *shares)
{
	job_start(step, (struct job *)job, shares);
}

static void settle(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	sched_pass(jobs->sched, start, step);
	VEC_EACH(job, &jobs->unsaved)
		job_save(step, *job);
	jobs->unsaved.count = 0;
}

static void node_updated(struct step *step, struct node *node)
{
	sched_set_traits(jobs_of(step->cluster)->sched, node->id, FACT_TEXT(&node->facts, FACT_FEATURE),
			 FACT_TEXT(&node->facts, FACT_GPU));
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
	.configured = configured,
	.tick = tick,
	.peer_closed = watch_peer_closed,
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
	*jobs = (struct jobs){ .engine = { &builtin_ops }, .sched = sched_new(), .requests = json_object() };
	return &jobs->engine;
}
