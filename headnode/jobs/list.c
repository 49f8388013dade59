/* The rows behind squeue and sinfo. Their columns are in lib/protocol.h. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"
#include "headnode/nodes/nodes.h"
#include "lib/units.h"

const char *job_reason(const struct job *job)
{
	static const char *const waits[] = {
		[WAIT_PRIORITY] = "Priority",
		[WAIT_RESOURCES] = "Resources",
		[WAIT_NODES_DOWN] = "ReqNodeNotAvail",
		[WAIT_TOO_LARGE] = "PartitionNodeLimit",
	};
	if (job->state == STATE_PENDING)
		return job->stuck ? job->stuck : waits[job->sched.wait];
	if (job->failure)
		return job->failure;
	return job->state == STATE_FAILED    ? "NonZeroExitCode"
	       : job->state == STATE_TIMEOUT ? "TimeLimit"
					     : "None";
}

static void add_number(struct buf *rows, int64_t value)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRId64, value);
	buf_add_field(rows, text);
}

static void add_job(const struct step *step, const struct job *job, struct buf *rows)
{
	const struct sched_request *shape = &job->sched.request;
	int64_t nodes = MAX(MAX(shape->min_nodes, shape->required.count), 1), cpus = 0;
	VEC_EACH(part, &job->parts)
		cpus += part->share.cpus;
	if (!cpus)
		cpus = (shape->tasks ? shape->tasks
				     : MIN(nodes * MAX(shape->tasks_per_node, 1), UINT32_MAX)) *
		       MAX(shape->cpus_per_task, 1);
	int64_t elapsed_ms = job->start_ms ? (job->end_ms ? job->end_ms : step->now_ms) - job->start_ms : 0;
	AUTO(freep) char *names = job_nodes(step->cluster, job);

	add_number(rows, job->sched.id);
	buf_add_field(rows, job->partition);
	buf_add_field(rows, job->name);
	buf_add_field(rows, job->user);
	add_number(rows, job->uid);
	buf_add_field(rows, job_state_names[job->state]);
	buf_add_field(rows, job_reason(job));
	add_number(rows, MAX(elapsed_ms, 0) / SECOND_MS);
	add_number(rows, job->time_limit_s);
	add_number(rows, job->parts.count ? (int64_t)job->parts.count : nodes);
	add_number(rows, cpus);
	add_number(rows, MAX(shape->memory_per_node_mb, shape->memory_per_cpu_mb));
	buf_add_field(rows, names);
	add_number(rows, job->submit_ms);
	add_number(rows, job->start_ms);
	buf_add_field(rows, job->directory ? job->directory : "");
}

/* Lists the jobs with ids over "after" and, if it is given, up to "last". */
int method_job_list(struct step *step, const struct request *request, UNUSED struct err *err)
{
	const struct jobs *jobs = jobs_of(step->cluster);
	int64_t after = js_int(request->header, "after"), last = js_int(request->header, "last");
	bool ended_too = js_bool(request->header, "ended");
	json_t *header = js_pack("{s:i}", "columns", JOB_COLUMNS);
	struct buf rows = { 0 };
	for (size_t i = job_position(jobs, MIN(after, INT64_MAX - 1) + 1); i < jobs->all.count; i++) {
		const struct job *job = jobs->all.items[i];
		if (last && job->sched.id > last)
			break;
		if (ended_too || !job_ended(job))
			add_job(step, job, &rows);
		if (rows.len >= PAGE_BYTES) {
			js_set_int(header, "after", job->sched.id);
			break;
		}
	}
	return reply(step, request->ticket, header, &rows);
}

static const char *slurm_state(const struct node *node, uint32_t used)
{
	if (node->holds.count || node->class == CLASS_STORAGE)
		return used ? "draining" : "drained";
	if (!node_in_service(node))
		return used ? "allocated" : "down";
	return !used ? "idle" : used < node->size.cpus ? "mixed" : "allocated";
}

static void add_node(const struct cluster *cluster, const struct node *node, struct buf *rows)
{
	const struct config *config = cluster->config;
	uint32_t used = sched_cpus_used(jobs_of(cluster)->sched, node->id);
	const char *features = FACT_TEXT(&node->facts, FACT_FEATURE);

	buf_add_field(rows, node->name);
	VEC_EACH(partition, &config->partitions)
		if (node->partitions >> (partition - config->partitions.items) & 1)
			buf_printf(rows, "%s,", partition->name);
	buf_add_field(rows, "");
	buf_add_str(rows, slurm_state(node, used));
	buf_add_field(rows, node->peer ? "" : "*");
	buf_add_field(rows, node->holds.count              ? node->holds.items[0].reason
			    : node->class == CLASS_STORAGE ? "storage nodes take no jobs"
			    : node->power == POWER_OFF     ? "powered off"
			    : !node->peer                  ? "Not responding"
							   : "none");
	add_number(rows, node->size.cpus);
	add_number(rows, used);
	add_number(rows, node->size.memory_mb);
	node_add_gres(node, rows);
	buf_add_field(rows, "");
	buf_add_field(rows, features);
}

int method_partition_nodes(struct step *step, const struct request *request, UNUSED struct err *err)
{
	const struct config *config = step->cluster->config;
	json_t *partitions = json_array();
	VEC_EACH(partition, &config->partitions)
		json_array_append_new(partitions,
				      js_pack("{s:s, s:I, s:I, s:b}", "name", partition->name, "max_time_s",
					      (json_int_t)partition->max_time_s, "default_time_s",
					      (json_int_t)partition->default_time_s, "default",
					      strcasecmp(partition->name, config->default_partition) == 0));
	json_t *header = js_pack("{s:i, s:o}", "columns", NODE_COLUMNS, "partitions", partitions);
	struct buf rows = { 0 };
	VEC_EACH(node, &step->cluster->nodes) {
		if ((*node)->partitions && (*node)->id > js_int(request->header, "after"))
			add_node(step->cluster, *node, &rows);
		if (rows.len >= PAGE_BYTES) {
			js_set_int(header, "after", (*node)->id);
			break;
		}
	}
	return reply(step, request->ticket, header, &rows);
}
