/*
 * job.h - the built-in engine's jobs.
 *
 * A job's lead step is its script, or the first step of an srun that made the job. The job ends when its lead
 * step has ended on every node. It stays COMPLETING, and keeps its share of each node, until that node has
 * reported it gone, shown a new boot id, or been confirmed off. A timeout is never proof.
 */
#pragma once

#include "headnode/jobs/engine.h"
#include "lib/fields.h"

enum job_state {
	STATE_PENDING,
	STATE_RUNNING,
	STATE_COMPLETING,
	STATE_COMPLETED, /* from here on, final */
	STATE_FAILED,
	STATE_CANCELLED,
	STATE_TIMEOUT,
	STATE_NODE_FAIL,
	STATE_COUNT,
};

extern const char *const job_state_names[STATE_COUNT];

/* A job's hold on one node. */
struct part {
	struct sched_share share; /* share.node is the node's id */
	char *boot_id;            /* of the boot in which something was launched there; NULL if nothing was */
	bool lead_running;
	bool other_steps; /* were launched, and may be running */
	bool released;
};

struct job {
	struct sched_job sched; /* first, so that one is the other */

	/* As submitted. */
	char *request_id, *name, *partition, *directory;
	char *required, *excluded; /* host lists */
	uint32_t uid, gid;
	char *user, *home, *groups;
	char *script, *environment, *context; /* the hashes of blobs; NULL for an interactive job */
	int64_t time_limit_s, submit_ms;
	bool interactive, no_requeue;

	enum job_state state;
	enum job_state outcome; /* what COMPLETING leads to; STATE_PENDING for a requeue */
	bool held, held_by_admin;
	uint32_t attempt, next_step;
	int64_t start_ms, end_ms;
	uint32_t exit_code, signal;
	char *failure; /* why it could not run, if it could not */
	VEC(struct part) parts;

	/* Lost at a restart. */
	const char *stuck; /* Slurm's word for why it is not queued */
	int64_t watched_ms;
	bool unsaved;
};

typedef VEC(struct job *) job_list;

/* A "job.watch" that has not had its reply. */
struct watch {
	struct ticket ticket;
	struct job *job;
	uint32_t address; /* of the machine that the command runs on */
	bool owner;       /* the srun that made the job */
};

struct node_jobs {
	job_list jobs; /* those with a part there that is not released */
	bool quiescing;
};

/* Backwards, because handling a job may take it, and only it, off the list. */
#define EACH_JOB_BACKWARDS(i, there) for (size_t(i) = (there)->jobs.count; (i)-- > 0;)

struct jobs {
	struct engine engine;
	struct sched *sched;
	job_list all; /* by id: live ones, and those that ended a short while ago */
	job_list unsaved;
	VEC(struct node_jobs) nodes; /* by node id */
	VEC(struct watch) watches;
	json_t *requests; /* "uid request id": job id */
	int64_t last_id, swept_ms, loaded_ms;
};

static inline struct jobs *jobs_of(const struct cluster *cluster)
{
	return (struct jobs *)cluster->engine;
}

static inline bool job_ended(const struct job *job)
{
	return job->state >= STATE_COMPLETED;
}

/* An interactive job whose srun has not started its tasks yet. */
static inline bool job_awaits_srun(const struct job *job)
{
	return job->interactive && job->state <= STATE_RUNNING && !job->next_step;
}

/* job.c */
extern const struct field shape_fields[]; /* of a struct sched_request, in a record and in a request */
void job_free(struct job *job);
DEFINE_CLEANUP(struct job *, job_free)
int job_load(struct cluster *cluster, int64_t id, json_t *body, struct err *err);
void job_save(struct step *step, struct job *job);
void job_changed(struct step *step, struct job *job);
void job_add(struct jobs *jobs, struct job *job);
size_t job_position(const struct jobs *jobs, int64_t id); /* of the first job with that id or a higher one */
struct job *job_find(const struct jobs *jobs, int64_t id);
NONNULL_RESULT char *job_request_key(uint32_t uid, const char *request_id);
NONNULL_RESULT struct node_jobs *jobs_on_node(struct jobs *jobs, uint32_t node_id);
struct part *job_part(const struct job *job, uint32_t node_id);
NONNULL_RESULT char *job_nodes(const struct cluster *cluster, const struct job *job);
/* The job that the request's "job" names, if the caller may act on it. */
int job_requested(const struct step *step, const struct request *request, struct job **ret_job,
		  struct err *err);

/* submit.c */
/* Checks the numbers of a request from outside, and turns its host lists into node ids. */
int shape_resolve(const struct cluster *cluster, struct sched_request *shape, const char *required,
		  const char *excluded, struct err *err);
void shape_free(struct sched_request *shape);
/* Puts a pending job into the queue or takes it out, as its holds and its partition now have it. */
void job_queue(struct step *step, struct job *job);

/* lifecycle.c */
void job_start(struct step *step, struct job *job, const sched_shares *shares);
void job_end(struct step *step, struct job *job, enum job_state outcome);
/* Nothing of the job runs on that node any more. Only for a COMPLETING job. */
void job_release_part(struct step *step, struct job *job, struct part *part);
/* The node died under the job. */
void job_lose_part(struct step *step, struct job *job, struct part *part, const char *why);
void job_order_end(struct step *step, const struct node *node, int64_t id, uint32_t attempt,
		   enum job_state outcome);

/* launch.c */
void launch_batch_step(struct step *step, struct job *job);

/* reconcile.c */
void reconcile_node(struct step *step, struct node *node, const json_t *steps);
void reconcile_node_off(struct step *step, struct node *node);

/* watch.c */
void watch_notify(struct step *step, struct job *job);
void watch_peer_closed(struct step *step, const struct caller *caller);

/* list.c */
NONNULL_RESULT const char *job_reason(const struct job *job);
