/* What a job's options mean together. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/submit/spec.h"
#include "lib/hostlist.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"
#include "sched/sched.h"

void spec_next_layer(struct spec *spec)
{
	spec->memory.replaceable = true;
}

static int64_t or_one(int64_t count)
{
	return count ? count : 1;
}

static int settle_gpu_type(struct spec *spec, struct err *err)
{
	struct gpu_request *forms[] = { &spec->gpus_per_job, &spec->gpus_per_node, &spec->gpus_per_task };
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *type = forms[i]->type;
		if (!*type || !forms[i]->count)
			continue;
		if (spec->gpu_type && strcasecmp(spec->gpu_type, type) != 0)
			return err_set(err, -EINVAL, "a job has GPUs of one type, not both %s and %s",
				       spec->gpu_type, type);
		spec->gpu_type = options_keep(xstrdup(type));
	}
	return 0;
}

/* Works out the tasks from the GPUs, or the GPUs from the tasks. */
static int settle_tasks_per_gpu(struct spec *spec, struct err *err)
{
	int64_t gpus = spec->gpus_per_job.count ? spec->gpus_per_job.count
						: spec->gpus_per_node.count * or_one(spec->nodes.least);
	if (spec->gpus_per_task.count)
		return err_set(err, -EINVAL, "--ntasks-per-gpu is mutually exclusive with --gpus-per-task");
	if (!gpus && !spec->tasks)
		return err_set(err, -EINVAL, "--ntasks-per-gpu needs --gpus, --gres or --ntasks");
	if (spec->tasks % spec->tasks_per_gpu)
		return err_set(err, -EINVAL,
			       "--ntasks=%" PRId64 " has to be a multiple of --ntasks-per-gpu=%" PRId64,
			       spec->tasks, spec->tasks_per_gpu);
	if (!spec->tasks)
		spec->tasks = gpus * spec->tasks_per_gpu;
	if (!gpus)
		spec->gpus_per_job.count = spec->tasks / spec->tasks_per_gpu;
	return 0;
}

static int settle_gpus(struct spec *spec, struct err *err)
{
	if (spec->gpus_per_socket.count) {
		if (!spec->layout.sockets)
			return err_set(err, -EINVAL, "--gpus-per-socket needs --sockets-per-node");
		spec->gpus_per_node = spec->gpus_per_socket;
		spec->gpus_per_node.count *= spec->layout.sockets;
	}
	/* A step has its job's GPUs unless it says otherwise. */
	if (spec->job)
		return settle_gpu_type(spec, err);
	int r = spec->tasks_per_gpu ? settle_tasks_per_gpu(spec, err) : 0;
	if (r < 0)
		return r;
	int64_t total = spec->gpus_per_job.count, per_node = spec->gpus_per_node.count,
		per_task = spec->gpus_per_task.count;
	if (total && total < spec->nodes.least)
		return err_set(err, -EINVAL,
			       "--gpus=%" PRId64 " is fewer than --nodes=%" PRId64
			       ", and each node needs one",
			       total, spec->nodes.least);
	if (total && per_node && !spec->nodes.least)
		spec->nodes.least = spec->nodes.most = howmany(total, per_node);
	if (total && per_task && !spec->tasks && !spec->tasks_per_node)
		spec->tasks = howmany(total, per_task);
	if (spec->memory.per == MEMORY_PER_GPU && !total && !per_node && !per_task)
		return err_set(err, -EINVAL, "--mem-per-gpu needs a GPU; add --gpus=1, or use --mem");
	if (spec->cpus_per_gpu && spec->cpus_per_task)
		return err_set(err, -EINVAL,
			       "--cpus-per-gpu is mutually exclusive with --cpus-per-task; keep one");
	return settle_gpu_type(spec, err);
}

static void settle_tasks(struct spec *spec)
{
	const struct node_layout *layout = &spec->layout;
	int64_t places = or_one(layout->sockets) * or_one(layout->cores) * or_one(layout->threads);
	/* As in Slurm, a layout with a count of nodes means a task for each place in it. */
	if (places > 1 && !spec->tasks && !spec->tasks_per_node && (spec->nodes.least || layout->whole))
		spec->tasks = places * or_one(spec->nodes.least);
	if (!spec->tasks)
		return;
	if (spec->nodes.least > spec->tasks)
		log_line("Warning: can't run %" PRId64 " processes on %" PRId64
			 " nodes, setting nnodes to %" PRId64,
			 spec->tasks, spec->nodes.least, spec->tasks);
	spec->nodes = (struct node_range){ MIN(spec->nodes.least, spec->tasks),
					   MIN(spec->nodes.most, spec->tasks) };
}

/* Sorted, and each name once. The options have already refused a list that cannot be read. */
static void read_hosts(const char *text, struct hostlist *ret)
{
	AUTO(hostlist_free) struct hostlist all = { 0 };
	if (text && *text)
		hostlist_parse(&all, text, NULL);
	hostlist_sort(&all);
	VEC_EACH(name, &all.names)
		if (name == all.names.items || !streq(name[0], name[-1]))
			hostlist_add(ret, *name);
}

/* For a new job. A step's nodes stay in the order given. */
static int settle_hosts(struct spec *spec, struct err *err)
{
	AUTO(hostlist_free) struct hostlist required = { 0 };
	AUTO(hostlist_free) struct hostlist excluded = { 0 };
	read_hosts(spec->required, &required);
	read_hosts(spec->excluded, &excluded);
	int64_t count = (int64_t)required.names.count;
	if (spec->nodes.most && count > spec->nodes.most)
		return err_set(
			err, -EINVAL,
			"--nodelist=%.200s names %" PRId64 " nodes, but --nodes allows %" PRId64
			"; a job gets every node named, so to choose among nodes, --exclude the others",
			spec->required, count, spec->nodes.most);
	if (spec->tasks && count > spec->tasks) {
		spec->nodes = (struct node_range){ count, count };
		while (required.names.count > (size_t)spec->tasks)
			free(required.names.items[--required.names.count]);
	}
	spec->required = count ? options_keep(hostlist_format(&required)) : NULL;
	spec->excluded = excluded.names.count ? options_keep(hostlist_format(&excluded)) : NULL;
	return 0;
}

static int settle_cluster(struct spec *spec, struct err *err)
{
	AUTO(msg_free) struct msg reply = { 0 };
	int r = client_ask("job.settings", NULL, &reply, err);
	if (r < 0)
		return r;
	const char *ours = js_str_or_empty(json_object_get(reply.header, "settings"), "ClusterName");
	if (!text_list_has_any_case(spec->cluster, ours) && !text_list_has_any_case(spec->cluster, "all"))
		return err_set(err, -ENOENT, "--clusters=%.200s: the only cluster here is %s", spec->cluster,
			       ours);
	spec->cluster = options_keep(xstrdup(ours));
	return 0;
}

int spec_check(struct spec *spec, struct err *err)
{
	if (spec->memory.mb == SCHED_MEMORY_ALL)
		spec->memory.per = MEMORY_PER_NODE;
	if (spec->time_min_s == TIME_UNLIMITED)
		return err_set(err, -EINVAL, "--time-min needs a time of at least a minute");
	int r = settle_gpus(spec, err);
	r = r < 0 || spec->job ? r : settle_hosts(spec, err);
	if (r < 0)
		return r;
	settle_tasks(spec);
	if (spec->cluster && !*spec->cluster)
		spec->cluster = NULL;
	return spec->cluster ? settle_cluster(spec, err) : 0;
}
