/* The facts about a step that an MPI library asks for as it starts. */
#include "bmc-agent/pmix/server.h"

static void add_number(void *list, const char *key, uint32_t value)
{
	PMIx_Info_list_add(list, key, &value, PMIX_UINT32);
}

/* From these two, libpmix works out each task's node, and its rank there. */
static int add_maps(void *list, const struct layout *layout, struct err *err)
{
	AUTO(buf_free) struct buf names = { 0 };
	AUTO(buf_free) struct buf tasks = { 0 };
	for (size_t i = 0; i < layout->nodes.count; i++) {
		buf_printf(&names, "%s%s", i ? "," : "", layout->nodes.items[i].name);
		buf_add_str(&tasks, i ? ";" : "");
		layout_list_tasks(layout, i, &tasks);
	}
	AUTO(freep) char *node_map = NULL;
	AUTO(freep) char *task_map = NULL;
	int r = pmix_check(PMIx_generate_regex(names.data, &node_map), "list the nodes", err);
	r = r < 0 ? r : pmix_check(PMIx_generate_ppn(tasks.data, &task_map), "list the tasks", err);
	if (r < 0)
		return r;
	PMIx_Info_list_add(list, PMIX_NODE_MAP, node_map, PMIX_REGEX);
	PMIx_Info_list_add(list, PMIX_PROC_MAP, task_map, PMIX_REGEX);
	return 0;
}

static void add_task(void *list, const struct pmix_step *step, pmix_rank_t rank, uint16_t local)
{
	uint32_t node = step->layout.node_of[rank];
	void *facts = PMIx_Info_list_start();
	PMIx_Info_list_add(facts, PMIX_RANK, &rank, PMIX_PROC_RANK);
	PMIx_Info_list_add(facts, PMIX_GLOBAL_RANK, &rank, PMIX_PROC_RANK);
	PMIx_Info_list_add(facts, PMIX_APP_RANK, &rank, PMIX_PROC_RANK);
	PMIx_Info_list_add(facts, PMIX_LOCAL_RANK, &local, PMIX_UINT16);
	PMIx_Info_list_add(facts, PMIX_NODE_RANK, &local, PMIX_UINT16);
	PMIx_Info_list_add(facts, PMIX_HOSTNAME, step->layout.nodes.items[node].name, PMIX_STRING);
	add_number(facts, PMIX_NODEID, node);
	add_number(facts, PMIX_APPNUM, 0);
	pmix_data_array_t array = { 0 };
	PMIx_Info_list_convert(facts, &array);
	PMIx_Info_list_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
	PMIX_DATA_ARRAY_DESTRUCT(&array);
	PMIx_Info_list_release(facts);
}

static void add_step(void *list, const struct pmix_step *step)
{
	const struct layout *layout = &step->layout;
	AUTO(buf_free) struct buf peers = { 0 };
	layout_list_tasks(layout, step->node, &peers);
	pmix_rank_t leader = strtoul(buf_str(&peers), NULL, 10);
	PMIx_Info_list_add(list, PMIX_JOBID, step->name, PMIX_STRING);
	PMIx_Info_list_add(list, PMIX_TMPDIR, step->folder, PMIX_STRING);
	PMIx_Info_list_add(list, PMIX_NSDIR, step->folder, PMIX_STRING);
	PMIx_Info_list_add(list, PMIX_TDIR_RMCLEAN, &(bool){ true }, PMIX_BOOL);
	PMIx_Info_list_add(list, PMIX_LOCAL_PEERS, buf_str(&peers), PMIX_STRING);
	PMIx_Info_list_add(list, PMIX_LOCALLDR, &leader, PMIX_PROC_RANK);
	add_number(list, PMIX_UNIV_SIZE, layout->task_count);
	add_number(list, PMIX_JOB_SIZE, layout->task_count);
	add_number(list, PMIX_MAX_PROCS, layout->task_count);
	add_number(list, PMIX_JOB_NUM_APPS, 1);
	add_number(list, PMIX_NUM_NODES, layout->nodes.count);
	add_number(list, PMIX_LOCAL_SIZE, layout->nodes.items[step->node].tasks);
	add_number(list, PMIX_NODE_SIZE, layout->nodes.items[step->node].tasks);

	AUTO(freep) uint16_t *seen = xcalloc(layout->nodes.count, sizeof(*seen));
	for (uint32_t task = 0; task < layout->task_count; task++)
		add_task(list, step, task, seen[layout->node_of[task]]++);
}

static int register_tasks(const struct pmix_step *step, struct err *err)
{
	int r = 0;
	for (uint32_t task = 0; r >= 0 && task < step->layout.task_count; task++) {
		if (step->layout.node_of[task] != step->node)
			continue;
		pmix_proc_t proc;
		PMIX_LOAD_PROCID(&proc, step->name, task);
		r = pmix_check(PMIx_server_register_client(&proc, getuid(), getgid(), NULL, NULL, NULL),
			       "register a task", err);
	}
	return r;
}

int pmix_job_register(const struct pmix_step *step, struct err *err)
{
	void *list = PMIx_Info_list_start();
	add_step(list, step);
	int r = add_maps(list, &step->layout, err);
	pmix_data_array_t array = { 0 };
	PMIx_Info_list_convert(list, &array);
	PMIx_Info_list_release(list);
	int here = step->layout.nodes.items[step->node].tasks;
	if (r >= 0)
		r = pmix_check(
			PMIx_server_register_nspace(step->name, here, array.array, array.size, NULL, NULL),
			"register the step", err);
	PMIX_DATA_ARRAY_DESTRUCT(&array);
	return r < 0 ? r : register_tasks(step, err);
}
