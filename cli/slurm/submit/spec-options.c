/* The options of sbatch and srun. */
#include <sys/param.h>

#include "cli/slurm/submit/spec.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"
#include "sched/sched.h"

#define COUNT_MAX 10000000

static int take_count(const char *value, void *member, struct err *err)
{
	return parse_int(value, 1, COUNT_MAX, member, err);
}

static int take_job(const char *value, void *member, struct err *err)
{
	return parse_int(value, 1, INT64_MAX, member, err);
}

static int take_nodes(const char *value, void *member, struct err *err)
{
	struct node_range *range = member;
	AUTO(freep) char *copy = xstrdup(value);
	char *most = copy, *least = strsep(&most, "-");
	int r = parse_int(least, 1, COUNT_MAX, &range->least, err);
	return r < 0 ? r : parse_int(most ? most : least, range->least, COUNT_MAX, &range->most, err);
}

static int take_memory(const char *value, void *member, struct err *err)
{
	int64_t bytes = 0;
	int r = parse_size(value, MIB, &bytes, err);
	*(int64_t *)member = bytes ? howmany(bytes, MIB) : SCHED_MEMORY_ALL;
	return r;
}

static int take_time(const char *value, void *member, struct err *err)
{
	int64_t *seconds = member;
	int r = parse_duration(value, seconds, err);
	/* As in Slurm, a limit is whole minutes. */
	if (r >= 0 && *seconds > 0)
		*seconds = roundup(*seconds, 60);
	return r;
}

static int take_hosts(const char *value, void *member, struct err *err)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	*(const char **)member = value;
	return hostlist_parse(&list, value, err);
}

static int take_gres(const char *value, void *member, struct err *err)
{
	struct gpu_request *gpus = member;
	AUTO(freep) char *copy = xstrdup(value);
	char *count = copy, *name = strsep(&count, ":"), *type = strsep(&count, ":");
	if (type && !count && !type[strspn(type, "0123456789")])
		count = TAKE(type);
	if (strcasecmp(name, "gpu") != 0 || strchr(value, ',') ||
	    !text_copy(gpus->type, sizeof(gpus->type), type ? type : "") ||
	    parse_int(count ? count : "1", 0, SCHED_GPUS_MAX, &gpus->per_node, NULL) < 0)
		return err_set(err, -EINVAL, "expected gpu, gpu:COUNT or gpu:TYPE:COUNT, not '%s'", value);
	return 0;
}

static int take_off(UNUSED const char *value, void *member, UNUSED struct err *err)
{
	*(bool *)member = false;
	return 0;
}

/* For options without which a job still computes the same thing. */
static int take_with_warning(UNUSED const char *value, UNUSED void *member, UNUSED struct err *err)
{
	return 1;
}

#define AT(member) offsetof(struct spec, member)

/* clang-format off */
const struct option_row spec_options[] = {
	{ "job-name", 'J', "NAME", take_text, AT(name), .help = "the job's name" },
	{ "partition", 'p', "NAME", take_text, AT(partition), .help = "where it runs; sinfo lists them" },
	{ "nodes", 'N', "MIN[-MAX]", take_nodes, AT(nodes), .help = "how many nodes" },
	{ "ntasks", 'n', "COUNT", take_count, AT(tasks), .help = "how many tasks" },
	{ "ntasks-per-node", 0, "COUNT", take_count, AT(tasks_per_node), .help = "tasks on each node" },
	{ "cpus-per-task", 'c', "COUNT", take_count, AT(cpus_per_task), .help = "CPUs for each task" },
	{ "mem", 0, "SIZE", take_memory, AT(memory_per_node_mb), .help = "memory on each node; 0 for all" },
	{ "mem-per-cpu", 0, "SIZE", take_memory, AT(memory_per_cpu_mb), .help = "memory for each CPU" },
	{ "gres", 0, "gpu[:TYPE]:N", take_gres, AT(gpus), .help = "GPUs on each node" },
	{ "constraint", 'C', "FEATURES", take_text, AT(constraint), .help = "such as 'ib&(a100|h100)'" },
	{ "exclusive", 0, NULL, take_flag, AT(exclusive), .help = "share no node with another job" },
	{ "time", 't', "TIME", take_time, AT(time_limit_s), .help = "the time limit" },
	{ "nodelist", 'w', "NODES", take_hosts, AT(required), .help = "include these nodes" },
	{ "exclude", 'x', "NODES", take_hosts, AT(excluded), .help = "avoid these nodes" },
	{ "chdir", 'D', "FOLDER", take_text, AT(directory), .help = "the working directory" },
	{ "export", 0, "LIST", take_text, AT(export), .help = "ALL, NONE, or NAME[=VALUE],..." },
	{ "hold", 'H', NULL, take_flag, AT(held), .help = "wait for 'scontrol release'" },
	{ "quiet", 'Q', NULL, take_flag, AT(quiet), .help = "print no news" },

	{ "input", 'i', "FILE", take_text, AT(streams[0]), "standard input", FOR_SBATCH },
	{ "output", 'o', "FILE", take_text, AT(streams[1]), "standard output; slurm-%j.out by default", FOR_SBATCH },
	{ "error", 'e', "FILE", take_text, AT(streams[2]), "standard error; with the output by default", FOR_SBATCH },
	{ "wrap", 0, "COMMAND", take_text, AT(wrap), "run this in place of a script", FOR_SBATCH },
	{ "parsable", 0, NULL, take_flag, AT(parsable), "print only the job's id", FOR_SBATCH },
	{ "wait", 'W', NULL, take_flag, AT(wait), "exit when the job does, with its status", FOR_SBATCH },
	{ "no-requeue", 0, NULL, take_flag, AT(no_requeue), "do not run it again if a node dies", FOR_SBATCH },
	{ "requeue", 0, NULL, take_off, AT(no_requeue), "do, which is the default", FOR_SBATCH },

	{ "jobid", 0, "ID", take_job, AT(job), "run within this job", FOR_SRUN },
	{ "label", 'l', NULL, take_flag, AT(label), "put the task's number before each line", FOR_SRUN },

	{ "account", 'A', "NAME", .take = take_with_warning },
	{ "qos", 'q', "NAME", .take = take_with_warning },
	{ "comment", 0, "TEXT", .take = take_with_warning },
	{ "mail-type", 0, "EVENTS", .take = take_with_warning },
	{ "mail-user", 0, "ADDRESS", .take = take_with_warning },
	{ 0 },
};
/* clang-format on */
