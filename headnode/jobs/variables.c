/* The variables that tell a job about itself, under Slurm's names. */
#include <inttypes.h>

#include "headnode/jobs/job.h"
#include "lib/units.h"

static void set_number(json_t *variables, const char *name, int64_t value)
{
	json_object_set_new(variables, name, json_sprintf("%" PRId64, value));
}

static void set_if_given(json_t *variables, const char *name, int64_t value)
{
	if (value > 0)
		set_number(variables, name, value);
}

static void set_text(json_t *variables, const char *name, const char *value)
{
	if (value)
		js_set_text(variables, name, value);
}

/* Slurm's form for a count on each node: "4(x2),1". */
static void set_counts(json_t *variables, const char *name, const sched_shares *shares, bool cpus)
{
	AUTO(buf_free) struct buf text = { 0 };
	for (size_t i = 0, next; i < shares->count; i = next) {
		uint32_t count = cpus ? shares->items[i].cpus : shares->items[i].tasks;
		for (next = i + 1; next < shares->count &&
				   (cpus ? shares->items[next].cpus : shares->items[next].tasks) == count;)
			next++;
		buf_printf(&text, "%s%u", i ? "," : "", count);
		if (next > i + 1)
			buf_printf(&text, "(x%zu)", next - i);
	}
	js_set_text(variables, name, buf_str(&text));
}

static void set_gpus(json_t *variables, const char *name, const char *type, uint32_t count)
{
	AUTO(freep) char *text = xasprintf("%s%s%u", type ? type : "", type ? ":" : "", count);
	set_text(variables, name, count ? text : NULL);
}

static void add_request(json_t *v, const struct job *job)
{
	const struct sched_request *shape = &job->sched.request;
	if (shape->tasks || shape->tasks_per_node) {
		set_number(v, "SLURM_NTASKS", job_size(job).tasks);
		set_number(v, "SLURM_NPROCS", job_size(job).tasks);
	}
	set_if_given(v, "SLURM_NTASKS_PER_NODE", shape->tasks_per_node);
	set_if_given(v, "SLURM_CPUS_PER_TASK", shape->cpus_per_task);
	set_if_given(v, "SLURM_CPUS_PER_GPU", shape->cpus_per_gpu);
	set_if_given(v, "SLURM_MEM_PER_NODE", shape->memory_per_node_mb);
	set_if_given(v, "SLURM_MEM_PER_CPU", shape->memory_per_cpu_mb);
	set_if_given(v, "SLURM_MEM_PER_GPU", shape->memory_per_gpu_mb);
	set_gpus(v, "SLURM_GPUS", shape->gpu_type, shape->gpus_per_job);
	set_gpus(v, "SLURM_GPUS_PER_NODE", shape->gpu_type, shape->gpus_per_node);
	set_gpus(v, "SLURM_GPUS_PER_TASK", shape->gpu_type, shape->gpus_per_task);
}

static void add_array(json_t *v, const struct job *job)
{
	set_number(v, "SLURM_ARRAY_JOB_ID", job->array_id);
	set_number(v, "SLURM_ARRAY_TASK_ID", job_task(job));
	set_number(v, "SLURM_ARRAY_TASK_COUNT", job->array->count);
	set_number(v, "SLURM_ARRAY_TASK_MIN", job->array->first);
	set_number(v, "SLURM_ARRAY_TASK_MAX", job->array->last);
	set_number(v, "SLURM_ARRAY_TASK_STEP", job->array->stride);
}

json_t *job_variables(const struct cluster *cluster, const struct job *job)
{
	AUTO(sched_shares_free) sched_shares shares = job_shares(job);
	json_t *v = js_pack("{}");
	set_number(v, "SLURM_JOB_ID", job->sched.id);
	set_number(v, "SLURM_JOBID", job->sched.id);
	set_text(v, "SLURM_JOB_NAME", job->name);
	set_text(v, "SLURM_JOB_PARTITION", job->partition);
	set_text(v, "SLURM_JOB_NODELIST", job_run(job)->nodes);
	set_text(v, "SLURM_NODELIST", job_run(job)->nodes);
	set_number(v, "SLURM_JOB_NUM_NODES", (int64_t)shares.count);
	set_number(v, "SLURM_NNODES", (int64_t)shares.count);
	set_text(v, "SLURM_JOB_USER", job->user);
	set_number(v, "SLURM_JOB_UID", job->uid);
	set_number(v, "SLURM_JOB_GID", job->gid);
	set_text(v, "SLURM_JOB_ACCOUNT", job->account);
	set_text(v, "SLURM_JOB_QOS", job->qos);
	set_text(v, "SLURM_JOB_RESERVATION", job->reservation);
	set_text(v, "SLURM_JOB_LICENSES", job->licences);
	set_text(v, "SLURM_CLUSTER_NAME", cluster->config->cluster_name);
	set_number(v, "SLURM_JOB_START_TIME", job_run(job)->start_ms / SECOND_MS);
	if (job->sched.time_limit_s > 0)
		set_number(v, "SLURM_JOB_END_TIME",
			   job_run(job)->start_ms / SECOND_MS + job->sched.time_limit_s);
	set_counts(v, "SLURM_JOB_CPUS_PER_NODE", &shares, true);
	set_counts(v, "SLURM_TASKS_PER_NODE", &shares, false);
	set_if_given(v, "SLURM_RESTART_COUNT", job->restarts);
	add_request(v, job);
	if (job->array)
		add_array(v, job);
	return v;
}

void add_step_variables(json_t *v, const struct job_step *job_step, const json_t *shape)
{
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	int64_t tasks = 0;
	VEC_EACH(part, &job_step->parts) {
		VEC_PUSH(&shares, part->share);
		tasks += part->share.tasks;
	}
	set_number(v, "SLURM_STEP_ID", job_step->number);
	set_number(v, "SLURM_STEPID", job_step->number);
	set_text(v, "SLURM_STEP_NODELIST", job_step->nodes);
	set_number(v, "SLURM_STEP_NUM_NODES", (int64_t)shares.count);
	set_number(v, "SLURM_NNODES", (int64_t)shares.count);
	set_number(v, "SLURM_STEP_NUM_TASKS", tasks);
	set_number(v, "SLURM_NTASKS", tasks);
	set_number(v, "SLURM_NPROCS", tasks);
	set_counts(v, "SLURM_STEP_TASKS_PER_NODE", &shares, false);
	set_counts(v, "SLURM_TASKS_PER_NODE", &shares, false);
	set_if_given(v, "SLURM_CPUS_PER_TASK", js_int(shape, "cpus_per_task"));
	set_if_given(v, "SLURM_NTASKS_PER_NODE", js_int(shape, "tasks_per_node"));
}

void add_node_variables(json_t *v, const struct job *job, const struct node *node, const struct part *part)
{
	set_text(v, "SLURMD_NODENAME", node->name);
	set_text(v, "HOSTNAME", node->name);
	set_number(v, "SLURM_CPUS_ON_NODE", part->share.cpus);
	if (!job->sched.request.memory_per_cpu_mb && !job->sched.request.memory_per_gpu_mb)
		set_number(v, "SLURM_MEM_PER_NODE", part->share.memory_mb);
	AUTO(buf_free) struct buf gpus = { 0 };
	for (uint64_t left = part->share.gpus; left; left &= left - 1)
		buf_printf(&gpus, "%s%d", gpus.len ? "," : "", __builtin_ctzll(left));
	set_if_given(v, "SLURM_GPUS_ON_NODE", __builtin_popcountll(part->share.gpus));
	set_text(v, "SLURM_JOB_GPUS", gpus.data);
}
