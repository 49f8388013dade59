/* Orders that start a job's steps on its nodes. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"
#include "lib/hostlist.h"
#include "lib/stream.h"
#include "lib/text.h"

/* Each node of a step gets a copy of its environment and command line, and all are in memory at once. */
#define STEP_BYTES_MAX ((size_t)512 << 20)

static PRINTF(3, 4) void set(json_t *variables, const char *name, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *value = xvasprintf(fmt, ap);
	va_end(ap);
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

static void shares_free(sched_shares *shares)
{
	VEC_FREE(shares);
}

static sched_shares job_shares(const struct job *job)
{
	sched_shares shares = { 0 };
	VEC_EACH(part, &job->parts)
		VEC_PUSH(&shares, part->share);
	return shares;
}

static uint32_t count_tasks(const sched_shares *shares)
{
	uint32_t tasks = 0;
	VEC_EACH(share, shares)
		tasks += share->tasks;
	return tasks;
}

static json_t *job_variables(const struct cluster *cluster, const struct job *job)
{
	const struct sched_request *shape = &job->sched.request;
	AUTO(shares_free) sched_shares shares = job_shares(job);
	AUTO(freep) char *nodes = job_nodes(cluster, job);
	json_t *v = json_object();
	set(v, "SLURM_JOB_ID", "%" PRId64, job->sched.id);
	set(v, "SLURM_JOBID", "%" PRId64, job->sched.id);
	set(v, "SLURM_JOB_NAME", "%s", job->name);
	set(v, "SLURM_JOB_PARTITION", "%s", job->partition);
	set(v, "SLURM_JOB_NODELIST", "%s", nodes);
	set(v, "SLURM_NODELIST", "%s", nodes);
	set(v, "SLURM_JOB_NUM_NODES", "%zu", shares.count);
	set(v, "SLURM_NNODES", "%zu", shares.count);
	set(v, "SLURM_JOB_USER", "%s", job->user);
	set(v, "SLURM_JOB_UID", "%u", job->uid);
	set(v, "SLURM_JOB_GID", "%u", job->gid);
	set(v, "SLURM_CLUSTER_NAME", "%s", cluster->config->cluster_name);
	set_counts(v, "SLURM_JOB_CPUS_PER_NODE", &shares, true);
	set_counts(v, "SLURM_TASKS_PER_NODE", &shares, false);
	if (shape->tasks || shape->tasks_per_node) {
		set(v, "SLURM_NTASKS", "%u", count_tasks(&shares));
		set(v, "SLURM_NPROCS", "%u", count_tasks(&shares));
	}
	if (shape->tasks_per_node)
		set(v, "SLURM_NTASKS_PER_NODE", "%u", shape->tasks_per_node);
	if (shape->cpus_per_task)
		set(v, "SLURM_CPUS_PER_TASK", "%u", shape->cpus_per_task);
	if (shape->memory_per_cpu_mb)
		set(v, "SLURM_MEM_PER_CPU", "%" PRId64, shape->memory_per_cpu_mb);
	if (job->attempt > 1)
		set(v, "SLURM_RESTART_COUNT", "%u", job->attempt - 1);
	return v;
}

static void add_node_variables(json_t *v, const struct job *job, const struct node *node,
			       const struct part *part)
{
	set(v, "SLURMD_NODENAME", "%s", node->name);
	set(v, "HOSTNAME", "%s", node->name);
	set(v, "SLURM_CPUS_ON_NODE", "%u", part->share.cpus);
	if (!job->sched.request.memory_per_cpu_mb)
		set(v, "SLURM_MEM_PER_NODE", "%" PRId64, part->share.memory_mb);
	if (!part->share.gpus)
		return;
	AUTO(buf_free) struct buf gpus = { 0 };
	for (int gpu = 0; gpu < SCHED_GPUS_MAX; gpu++)
		if (part->share.gpus >> gpu & 1)
			buf_printf(&gpus, "%s%d", gpus.len ? "," : "", gpu);
	set(v, "SLURM_GPUS_ON_NODE", "%d", __builtin_popcountll(part->share.gpus));
	js_set_text(v, "SLURM_JOB_GPUS", gpus.data);
	/* HIP would apply both variables, one after the other. CUDA counts by speed unless told otherwise. */
	js_set_text(v, node->facts.amd_gpus ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", gpus.data);
	js_set_text(v, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

/* Takes over @variables. */
static struct action *order_launch(struct step *step, struct job *job, struct part *part, int64_t number,
				   json_t *variables)
{
	const struct node *node = node_by_id(step->cluster, part->share.node);
	bool lead = number == (job->interactive ? 0 : STEP_BATCH);
	part->lead_running |= lead;
	part->other_steps |= !lead;
	str_replace(&part->boot_id, node->boot_id);
	add_node_variables(variables, job, node, part);
	job_changed(step, job);
	return node_order(step, node, "step.launch",
			  js_pack("{s:I, s:I, s:I, s:I, s:I, s:s?, s:s?, s:s?, s:o}", "job",
				  (json_int_t)job->sched.id, "attempt", (json_int_t)job->attempt, "step",
				  (json_int_t)number, "uid", (json_int_t)job->uid, "gid",
				  (json_int_t)job->gid, "groups", job->groups, "user", job->user, "home",
				  job->home, "variables", variables));
}

void launch_batch_step(struct step *step, struct job *job)
{
	struct action *action =
		order_launch(step, job, &job->parts.items[0], STEP_BATCH, job_variables(step->cluster, job));
	action->type = ACTION_LAUNCH;
	text_copy(action->blobs[PART_SCRIPT], HASH_HEX_SIZE, job->script);
	text_copy(action->blobs[PART_ENVIRONMENT], HASH_HEX_SIZE, job->environment);
	text_copy(action->blobs[PART_CONTEXT], HASH_HEX_SIZE, job->context);
}

/* Spreads a step's tasks over the job's share of its nodes, as a job's are spread over the cluster. */
static int lay_out(const struct cluster *cluster, const struct job *job, struct sched_request *shape,
		   sched_shares *ret_shares, struct err *err)
{
	bool sized = shape->min_nodes || shape->tasks || shape->tasks_per_node || shape->required.count;
	if (!sized && !shape->excluded.count && !shape->constraint) {
		*ret_shares = job_shares(job);
		return 0;
	}
	if (!shape->min_nodes && !shape->required.count && !shape->excluded.count && !shape->constraint)
		shape->min_nodes = job->parts.count;
	shape->min_nodes = MAX(shape->min_nodes, 1);
	if (!shape->cpus_per_task)
		shape->cpus_per_task = job->sched.request.cpus_per_task;
	shape->memory_per_node_mb = shape->memory_per_cpu_mb = shape->gpus_per_node = shape->exclusive = 0;

	AUTO(sched_freep) struct sched *room = sched_new();
	uint32_t cpus = 0;
	VEC_EACH(part, &job->parts) {
		sched_set_traits(room, part->share.node,
				 FACT_TEXT(&node_by_id(cluster, part->share.node)->facts, FACT_FEATURE),
				 NULL);
		sched_set_node(room, part->share.node, (struct sched_size){ .cpus = part->share.cpus }, 1,
			       true);
		cpus += part->share.cpus;
	}
	if (!sched_place(room, shape, ret_shares))
		return err_set(
			err, -E2BIG,
			"More processors or nodes requested than permitted: the job has %u CPUs on %zu nodes",
			cpus, job->parts.count);
	return 0;
}

static json_t *step_variables(const struct cluster *cluster, const struct job *job,
			      const sched_shares *shares)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	VEC_EACH(share, shares)
		hostlist_add(&list, node_by_id(cluster, share->node)->name);
	AUTO(freep) char *nodes = hostlist_format(&list);
	json_t *v = job_variables(cluster, job);
	set(v, "SLURM_STEP_ID", "%u", job->next_step);
	set(v, "SLURM_STEPID", "%u", job->next_step);
	set(v, "SLURM_STEP_NODELIST", "%s", nodes);
	set(v, "SLURM_STEP_NUM_NODES", "%zu", shares->count);
	set(v, "SLURM_STEP_NUM_TASKS", "%u", count_tasks(shares));
	set(v, "SLURM_NTASKS", "%u", count_tasks(shares));
	set(v, "SLURM_NPROCS", "%u", count_tasks(shares));
	set_counts(v, "SLURM_STEP_TASKS_PER_NODE", shares, false);
	return v;
}

static int check_step(const struct request *request, const struct job *job, struct err *err)
{
	unsigned char key[STREAM_KEY_BYTES];
	struct span parts[PART_COUNT];
	int64_t port = js_int(request->header, "port");
	if (request->uid != job->uid)
		return err_set(err, -EACCES, "only %s may start a step in job %" PRId64, job->user,
			       job->sched.id);
	if (job->state != STATE_RUNNING)
		return err_set(err, -ESRCH, "job %" PRId64 " is %s", job->sched.id,
			       job_state_names[job->state]);
	if (port < 1024 || port > 65535 ||
	    !text_unhex(key, sizeof(key), js_str_or_empty(request->header, "key")))
		return err_set(err, -EINVAL, "a step needs a key and an unprivileged port");
	return launch_parts_split(request->payload, parts, err);
}

static void launch_tasks(struct step *step, const struct request *request, struct job *job,
			 const sched_shares *shares)
{
	/* Nodes connect only to where the request came from, never to an address that a user names. */
	struct address_text address =
		format_address(request->node ? request->node->address : step->cluster->site.address);
	AUTO_JSON *variables = step_variables(step->cluster, job, shares);
	json_t *layout = json_array();
	uint32_t first = 0;
	VEC_EACH(share, shares) {
		struct msg *order = &order_launch(step, job, job_part(job, share->node), job->next_step,
						  json_deep_copy(variables))
					     ->msg;
		json_object_set_new(order->header, "tasks",
				    js_pack("{s:I, s:I, s:I, s:s, s:I, s:s}", "node_index",
					    (json_int_t)(share - shares->items), "first", (json_int_t)first,
					    "count", (json_int_t)share->tasks, "address", address.s, "port",
					    (json_int_t)js_int(request->header, "port"), "key",
					    js_str(request->header, "key")));
		buf_add(&order->payload, request->payload.data, request->payload.len);
		json_array_append_new(layout, js_pack("{s:s, s:I}", "node",
						      node_by_id(step->cluster, share->node)->name, "tasks",
						      (json_int_t)share->tasks));
		first += share->tasks;
	}
	reply(step, request->ticket,
	      js_pack("{s:I, s:o}", "step", (json_int_t)job->next_step, "layout", layout), NULL);
	job->next_step++;
}

int method_step_start(struct step *step, const struct request *request, struct err *err)
{
	const json_t *header = request->header;
	struct job *job = NULL;
	AUTO(shape_free) struct sched_request shape = { 0 };
	AUTO(shares_free) sched_shares shares = { 0 };
	int r = job_requested(step, request, &job, err);
	r = r < 0 ? r : check_step(request, job, err);
	r = r < 0 ? r : fields_read(shape_fields, json_object_get(header, "shape"), &shape, err);
	r = r < 0 ? r
		  : shape_resolve(step->cluster, &shape, js_str(header, "required"),
				  js_str(header, "excluded"), err);
	r = r < 0 ? r : lay_out(step->cluster, job, &shape, &shares, err);
	if (r < 0)
		return r;
	if (request->payload.len * shares.count > STEP_BYTES_MAX)
		return err_set(err, -E2BIG,
			       "the environment and command line are too large to send to %zu nodes",
			       shares.count);
	VEC_EACH(share, &shares) {
		const struct node *node = node_by_id(step->cluster, share->node);
		if (!node->peer || node->mode == MODE_INITRAMFS)
			return err_set(err, -EAGAIN, "node %s is not connected", node->name);
	}
	launch_tasks(step, request, job, &shares);
	return 0;
}
