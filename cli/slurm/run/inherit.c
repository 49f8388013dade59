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

void inherit_shape(const struct srun *srun, enum inheritance how_much, struct spec *step)
{
	*step = srun->spec;
	/* For a step, --exclusive means what is done anyway. */
	step->exclusive = false;
	step->memory = (struct memory_request){ 0 };
	step->constraint = NULL;
	int64_t listed = count_hosts(step->required);
	bool inside = is_inside(srun) && how_much != INHERIT_NOTHING;
	if (!step->nodes.least && listed && (inside || !step->tasks) &&
	    (!step->tasks || step->tasks >= listed))
		step->nodes = (struct node_range){ listed, listed };
	if (!inside) {
		step->tasks_per_node += !step->tasks && !step->tasks_per_node;
		return;
	}

	inherit_tasks(step);
	int64_t nodes = number_in("SLURM_NNODES") - MAX(srun->relative, 0);
	if (!step->nodes.least && nodes > 0 && !step->excluded && !(step->tasks && step->tasks_per_node)) {
		nodes = step->tasks ? MIN(nodes, step->tasks) : nodes;
		step->nodes = (struct node_range){ nodes, nodes };
	}
	if (!step->cpus_per_task && !step->cpus_per_gpu && how_much == INHERIT_ALL)
		step->cpus_per_task = number_in("SLURM_CPUS_PER_TASK");
	const char *gpus = getenv("SLURM_GPUS_PER_TASK"), *typed = gpus ? strrchr(gpus, ':') : NULL;
	if (gpus && !step->gpus_per_task.count && !step->gpus_per_node.count && !step->gpus_per_job.count &&
	    srun->mpi != MPI_NONE)
		parse_int(typed ? typed + 1 : gpus, 0, INT32_MAX, &step->gpus_per_task.count, NULL);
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
