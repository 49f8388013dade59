/*
 * Which sleeping nodes the waiting jobs want. Jobs are placed on made-up clusters, each with more of the
 * nodes than the last, so that a node is woken only where those that are waking already will not do.
 */
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/jobs/demand.h"

/* The next review goes on from there, once these have started. */
#define PLACEMENTS_MAX 5000
#define MISSES_MAX 200
/* Long enough for a slow server to boot. */
#define RESERVED_LEAD_S 1800

/* Awake nodes come last: a job that could start on them alone would have. */
enum trial {
	WAKING_ONLY,
	ASLEEP_TOO,
	AWAKE_TOO,
	TRIALS,
};

struct survey {
	const struct cluster *cluster;
	struct node_demand *nodes;
	struct sched *trials[TRIALS];
	size_t placements, misses;
};

static void set_node(struct sched *trial, const struct node *node, bool up)
{
	sched_set_node(trial, node->id, node->size, node->class == CLASS_STORAGE ? 0 : node->partitions, up);
}

static void add_node(struct survey *survey, const struct node *node, int64_t now_s)
{
	struct jobs *jobs = jobs_of(survey->cluster);
	struct node_demand *demand = &survey->nodes[node->id];
	/* A reservation's nodes are kept awake for it, and are no room for others. */
	demand->wanted = access_reserves(survey->cluster, node->id, now_s + RESERVED_LEAD_S);
	enum trial first = demand->readiness == NODE_WAKING   ? WAKING_ONLY
			   : demand->readiness == NODE_ASLEEP ? ASLEEP_TOO
							      : AWAKE_TOO;
	for (enum trial t = 0; t < TRIALS; t++) {
		struct sched *trial = survey->trials[t];
		sched_set_traits(trial, node->id, FACT_TEXT(&node->facts, FACT_FEATURE),
				 FACT_TEXT(&node->facts, FACT_GPU));
		sched_bar_gpus(trial, node->id, node->facts.mig_gpus);
		set_node(trial, node, t >= first && demand->readiness != NODE_UNAVAILABLE && !demand->wanted);
		VEC_EACH(job, &jobs_on_node(jobs, node->id)->jobs)
			sched_occupy(trial, &(sched_shares){ &job_part(*job, node->id)->share, 1, 1 });
	}
}

static bool place(struct survey *survey, const struct sched_request *request)
{
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	for (enum trial t = 0; t < TRIALS && !shares.count; t++)
		sched_place(survey->trials[t], request, OUTLOOK_NOW, &shares);
	VEC_EACH(share, &shares) {
		survey->nodes[share->node].wanted = true;
		if (survey->nodes[share->node].readiness == NODE_ASLEEP)
			set_node(survey->trials[WAKING_ONLY], node_by_id(survey->cluster, share->node), true);
	}
	for (enum trial t = 0; t < TRIALS; t++)
		sched_occupy(survey->trials[t], &shares);
	return shares.count;
}

/* For a wide job that must also wait for running ones. The scheduler keeps room for it only on nodes that are
 * up. */
static void want_all_usable(struct survey *survey, const struct sched_request *request)
{
	struct sched *everything = survey->trials[AWAKE_TOO];
	if (sched_place(everything, request, OUTLOOK_EMPTY, NULL) < 0)
		return;
	for (uint32_t id = 1; id <= survey->cluster->nodes.count; id++)
		if (!survey->nodes[id].wanted)
			survey->nodes[id].wanted = sched_could_use(everything, id, request, OUTLOOK_EMPTY);
}

static void consider(struct survey *survey, const struct job *job)
{
	enum sched_wait wait = sched_wait_of(&job->sched);
	if (job->reservation || (wait != WAIT_PRIORITY && wait != WAIT_RESOURCES && wait != WAIT_NODES_DOWN &&
				 wait != WAIT_RESERVED))
		return;
	/* Scavengers use what is idle anyway, and wake nothing. */
	struct sched_request request = job->sched.request;
	VEC_EACH(partition, &survey->cluster->config->partitions)
		request.partitions &= ~((uint64_t)partition->scavenger
					<< (partition - survey->cluster->config->partitions.items));
	const struct sched_throttle *throttle = job->sched.throttle;
	uint32_t copies = MAX(job->sched.copies, 1), placed = 0;
	if (throttle && throttle->most)
		copies = MIN(copies, throttle->most - throttle->running);
	while (request.partitions && placed < copies && survey->placements++ < PLACEMENTS_MAX &&
	       place(survey, &request))
		placed++;
	survey->misses += request.partitions && placed < copies;
	if (!placed && wait != WAIT_PRIORITY && job_size(job).nodes > 1)
		want_all_usable(survey, &request);
}

void jobs_demand(const struct step *step, struct node_demand *nodes)
{
	struct survey survey = { step->cluster, nodes, .trials = { sched_new(), sched_new(), sched_new() } };
	VEC_EACH(node, &step->cluster->nodes)
		add_node(&survey, *node, step->now_ms / SECOND_MS);
	/* Once one job of a line has found no room, the rest would find none. */
	VEC(const struct sched_line *) missed = { 0 };
	VEC_EACH(each, &jobs_of(step->cluster)->all) {
		const struct sched_line *line = (*each)->sched.line;
		for (size_t i = missed.count; line && i-- > 0;)
			line = missed.items[i] == line ? NULL : line;
		if (line)
			consider(&survey, *each);
		if (survey.misses > missed.count)
			VEC_PUSH(&missed, line);
		if (survey.placements >= PLACEMENTS_MAX || survey.misses >= MISSES_MAX)
			break;
	}
	VEC_FREE(&missed);
	for (enum trial t = 0; t < TRIALS; t++)
		sched_free(survey.trials[t]);
}

int64_t jobs_last_busy_ms(const struct step *step, const struct node *node)
{
	const struct node_jobs *there = jobs_on_node(jobs_of(step->cluster), node->id);
	return there->jobs.count ? step->now_ms : there->emptied_ms;
}
