/* What a step takes from the job around it, through that job's variables. */
#include <sys/param.h>

#include "cli/slurm/run/srun.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

int inherit_job(int64_t *ret_job, struct err *err)
{
	const char *name = getenv("SLURM_JOB_ID") ? "SLURM_JOB_ID" : "SLURM_JOBID", *text = getenv(name);
	*ret_job = 0;
	int r = text && *text ? parse_int(text, 1, INT64_MAX, ret_job, err) : 0;
	return r < 0 ? err_prefix(err, r, "$%s", name) : 0;
}

static bool is_inside(const struct srun *srun)
{
	int64_t around = 0;
	return inherit_job(&around, NULL) >= 0 && around == srun->job;
}

static int64_t number_in(const char *name)
{
	int64_t number = 0;
	const char *text = getenv(name);
	return text && parse_int(text, 1, INT32_MAX, &number, NULL) >= 0 ? number : 0;
}

static int64_t count_hosts(const char *text)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	return text && hostlist_parse(&list, text, NULL) >= 0 ? (int64_t)list.names.count : 0;
}

static void inherit_tasks(struct spec *step)
{
	if (step->tasks || step->tasks_per_node || step->tasks_per_gpu)
		return;
	step->tasks_per_node = number_in("SLURM_NTASKS_PER_NODE");
	/* On some of the job's nodes, their share of its tasks is meant. */
	if (!step->tasks_per_node || !step->nodes.least)
		step->tasks = number_in("SLURM_NTASKS");
	if (step->tasks < step->nodes.least)
		step->tasks = 0;
}

static void inherit_nodes(const struct srun *srun, struct spec *step)
{
	int64_t nodes = number_in("SLURM_NNODES") - MAX(srun->relative, 0);
	if (step->nodes.least || nodes <= 0 || step->excluded || (step->tasks && step->tasks_per_node))
		return;
	nodes = step->tasks ? MIN(nodes, step->tasks) : nodes;
	step->nodes = (struct node_range){ nodes, nodes };
}

bool inherit_no_gpus(const struct spec *step)
{
	return (step->gpus_per_task.none || step->gpus_per_node.none || step->gpus_per_job.none) &&
	       !step->gpus_per_task.count && !step->gpus_per_node.count && !step->gpus_per_job.count;
}

static void inherit_gpus(const struct srun *srun, int without, struct spec *step)
{
	if (without || inherit_no_gpus(step))
		return;
	/* That shares out all of the job's GPUs, which fits only all of its tasks. */
	if (!step->tasks_per_gpu && !srun->external_launcher && step->tasks == number_in("SLURM_NTASKS"))
		step->tasks_per_gpu = number_in("SLURM_NTASKS_PER_GPU");
	const char *each = getenv("SLURM_GPUS_PER_TASK"), *typed = each ? strrchr(each, ':') : NULL;
	if (!each || step->gpus_per_task.count || step->gpus_per_node.count || step->gpus_per_job.count)
		return;
	/* A launcher's one task on a node starts all of the ranks there. */
	if (srun->external_launcher)
		step->gpus_per_node.count = number_in("SLURM_GPUS_ON_NODE");
	else
		parse_int(typed ? typed + 1 : each, 0, INT32_MAX, &step->gpus_per_task.count, NULL);
}

void inherit_shape(const struct srun *srun, int without, struct spec *step)
{
	*step = srun->spec;
	/* For a step, --exclusive means what is done anyway. */
	step->exclusive = false;
	step->constraint = NULL;
	bool inside = is_inside(srun), like_job = inside && !(without & WITHOUT_JOBS_TASKS);
	int64_t listed = count_hosts(step->required);
	if (!step->nodes.least && listed && (!step->tasks || (like_job && step->tasks >= listed)))
		step->nodes = (struct node_range){ listed, listed };
	if (like_job) {
		inherit_tasks(step);
		inherit_nodes(srun, step);
	} else if (!step->tasks && !step->tasks_per_node) {
		int64_t all = count_hosts(js_str(srun->variables, "SLURM_JOB_NODELIST"));
		step->tasks_per_node = 1;
		if (!step->nodes.least && !step->excluded && srun->relative < 0)
			step->nodes = (struct node_range){ all, all };
	}
	if (!inside)
		return;
	inherit_gpus(srun, without, step);
	int64_t cpus = number_in("SLURM_CPUS_PER_TASK");
	if (!step->cpus_per_task && !step->cpus_per_gpu)
		step->cpus_per_task = without & WITHOUT_JOBS_CPUS ? MIN(cpus, 1) : cpus;
}

/* The step that holds the CPUs may be the one that waits for this srun, or the job that it came to look at.
 */
bool inherit_must_overlap(const struct srun *srun)
{
	const char *outer = getenv("SLURM_STEP_ID");
	return srun->pty || (!srun->owner && (!is_inside(srun) || (outer && *outer)));
}

void inherit_forget_mpi(void)
{
	static const char *const names[] = {
		"PMI_FD",
		"PMI_RANK",
		"PMI_SIZE",
		"PMIX_NAMESPACE",
		"PMIX_RANK",
		"PMIX_HOSTNAME",
		"PMIX_SERVER_URI2",
		"PMIX_SERVER_URI21",
		"PMIX_SERVER_URI3",
		"PMIX_SERVER_URI4",
		"PMIX_SERVER_URI41",
		"PMIX_SECURITY_MODE",
		"PMIX_GDS_MODULE",
		"PMIX_BFROP_BUFFER_TYPE",
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unsetenv(names[i]);
}
