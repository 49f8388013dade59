#include "cli/slurm/report/squeue/fields.h"

#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/report/job.h"
#include "cli/slurm/report/values.h"

JOB_CELL(moment)
{
	add_time(out, cell_number(job, field->reads[0]));
}

JOB_CELL(start_time)
{
	add_time(out, job_start_ms(job));
}

JOB_CELL(end_time)
{
	add_time(out, job_end_ms(job));
	if (!job_end_ms(job) && job_is(job, "RUNNING"))
		buf_add_str(out, "NONE");
}

JOB_CELL(order_start)
{
	buf_add_u32(out, job_start_ms(job) / SECOND_MS - 1);
}

JOB_CELL(order_end)
{
	buf_add_u32(out, job_end_ms(job) / SECOND_MS - 1);
}

JOB_CELL(duration)
{
	buf_add_short(out, format_duration(cell_number(job, field->reads[0])).s);
}

static int64_t seconds_left(row_t job)
{
	int64_t limit = cell_number(job, JOB_LIMIT_S);
	return limit < 0 ? limit : MAX(limit - cell_number(job, JOB_ELAPSED_S), 0);
}

JOB_CELL(time_left)
{
	buf_add_short(out, format_duration(seconds_left(job)).s);
}

JOB_CELL(order_left)
{
	buf_add_u32(out, seconds_left(job));
}

JOB_CELL(pending_time)
{
	int64_t until_ms = job_is(job, "PENDING") ? clock_wall_ms() : job_start_ms(job);
	buf_printf(out, "%" PRId64, MAX(until_ms - cell_number(job, JOB_SUBMIT_MS), 0) / SECOND_MS);
}

JOB_CELL(state_code)
{
	buf_add_short(out, job_state_code(job[JOB_STATE]));
}

JOB_CELL(nodes_or_reason)
{
	bool explained = job_is(job, "PENDING") ||
			 text_list_has("FAILED,TIMEOUT,OUT_OF_MEMORY,DEADLINE", job[JOB_STATE]);
	if (explained)
		buf_add_char(out, '(');
	buf_add_short(out, job[explained ? JOB_REASON : JOB_NODES]);
	if (explained)
		buf_add_char(out, ')');
}

/* The first of two columns that is set. */
JOB_CELL(either)
{
	buf_add_str(out, job[field->reads[cell_number(job, field->reads[0]) ? 0 : 1]]);
}

JOB_CELL(batch_host)
{
	if (!job_is(job, "PENDING"))
		buf_add_str(out, job[cell_number(job, JOB_BATCH) ? JOB_BATCH_HOST : JOB_SUBMIT_HOST]);
}

JOB_CELL(group)
{
	buf_add_str(out, group_name(job[JOB_GID]));
}

JOB_CELL(cluster)
{
	buf_add_str(out, cluster_name());
}

JOB_CELL(memory)
{
	add_size(out, job_min_memory_mb(job), 'M');
}

JOB_CELL(memory_per_gpu)
{
	if (streq(job[JOB_MEMORY_PER], "gpu"))
		buf_printf(out, "gres:gpu:%s", job[JOB_MEMORY_MB]);
}

JOB_CELL(cpus_per_gpu)
{
	if (cell_number(job, JOB_CPUS_PER_GPU))
		buf_printf(out, "gres:gpu:%s", job[JOB_CPUS_PER_GPU]);
}

JOB_CELL(gpus)
{
	job_add_gpus(job, field->reads[0], out);
}

JOB_CELL(min_cpus)
{
	buf_printf(out, "%" PRId64, job_min_cpus(job));
}

JOB_CELL(at_least_one)
{
	buf_printf(out, "%" PRId64, MAX(cell_number(job, field->reads[0]), 1));
}

JOB_CELL(sharing)
{
	buf_add_str(out, cell_number(job, JOB_EXCLUSIVE) ? "NO" : "OK");
}

JOB_CELL(priority_fraction)
{
	buf_printf(out, "%16.14f", (double)cell_number(job, JOB_PRIORITY) / UINT32_MAX);
}

/* As wait() gives it. */
JOB_CELL(wait_status)
{
	int64_t signal = cell_number(job, field->reads[1]);
	buf_printf(out, "%" PRId64, signal ? signal : (cell_number(job, field->reads[0]) & 0xff) << 8);
}

/* As in Slurm, only the default name has its id filled in. */
JOB_CELL(path)
{
	int column = field->reads[0];
	bool standard = !*job[column] && !*job[JOB_STDOUT] && !job_in_array(job);
	(standard ? job_add_path : job_add_pattern)(job, column, out);
}

#define NONE "(null)"
#define MOMENT(column) FROM(moment, column), "N/A", order_time
#define DURATION(column) FROM(duration, column), .order = order_limit, .overflow = OVERFLOW_KEEP
#define GPUS(column) FROM(gpus, column, JOB_GPU_TYPE, JOB_GPU_COUNT_IMPLIED), .absent = "N/A"
#define PATH(column) FROM(path, column, READS_JOB_PATH)
#define NAMED FROM(job_cell_id, READS_JOB_NAMED), .order = order_natural

/* clang-format off */
const struct table_field squeue_job_fields[] = {
	{ "Account", 'a', "ACCOUNT", TEXT(JOB_ACCOUNT, NONE) },
	{ "AccrueTime", 0, "ACCRUE_TIME", MOMENT(JOB_ELIGIBLE_MS) },
	{ "admin_comment", 0, "ADMIN_COMMENT", FIXED(NONE) },
	{ "AllocNodes", 0, "ALLOC_NODES", TEXT(JOB_SUBMIT_HOST, NONE) },
	{ "AllocSID", 0, "ALLOC_SID", FIXED("0") },
	{ "ArrayJobID", 'F', "ARRAY_JOB_ID", FROM(either, JOB_ARRAY_ID, JOB_ID), .order = order_natural },
	{ "ArrayTaskID", 'K', "ARRAY_TASK_ID", FROM(job_cell_tasks, READS_JOB_NAMED), "N/A", order_natural },
	{ "AssocID", 0, "ASSOC_ID", FIXED("0") },
	{ "BatchFlag", 0, "BATCH_FLAG", NUMBER(JOB_BATCH) },
	{ "BatchHost", 'B', "EXEC_HOST", FROM(batch_host, JOB_BATCH, JOB_BATCH_HOST, JOB_SUBMIT_HOST), "n/a", order_natural },
	{ "BoardsPerNode", 0, "BOARDS_PER_NODE", FIXED("0") },
	{ "BurstBuffer", 0, "BURST_BUFFER", FIXED(NONE) },
	{ "BurstBufferState", 0, "BURST_BUFFER_STATE", FIXED(NONE) },
	{ "Cluster", 0, "CLUSTER", .cell = cluster },
	{ "ClusterFeature", 0, "CLUSTER_FEATURES", FIXED(NONE) },
	{ "Command", 'o', "COMMAND", TEXT(JOB_COMMAND, NONE) },
	{ "Comment", 'k', "COMMENT", TEXT(JOB_COMMENT, NONE) },
	{ "Container", 0, "CONTAINER", FIXED(NONE) },
	{ "Contiguous", 'O', "CONTIGUOUS", FIXED("0") },
	{ "Cores", 'I', "CORES_PER_SOCKET", FIXED("*") },
	{ "CoreSpec", 'X', "CORE_SPEC", FIXED("N/A") },
	{ "cpus-per-task", 0, "CPUS_PER_TASK", FROM(at_least_one, JOB_CPUS_PER_TASK), .order = order_number },
	{ "cpus-per-tres", 0, "CPUS_PER_TRES", FROM(cpus_per_gpu, JOB_CPUS_PER_GPU), .absent = "N/A" },
	{ "Deadline", 0, "DEADLINE", MOMENT(JOB_DEADLINE_MS) },
	{ "DelayBoot", 0, "DELAY_BOOT", FIXED("0:00") },
	{ "Dependency", 'E', "DEPENDENCY", TEXT(JOB_DEPENDENCY, NONE) },
	{ "DerivedEC", 0, "DERIVED_EC", FROM(wait_status, JOB_DERIVED_EXIT_CODE, JOB_DERIVED_SIGNAL) },
	{ "EligibleTime", 0, "ELIGIBLE_TIME", MOMENT(JOB_ELIGIBLE_MS) },
	{ "EndTime", 'e', "END_TIME", FROM(end_time, READS_JOB_TIMES), "N/A", order_end },
	{ "ExcNodes", 'x', "EXC_NODES", TEXT(JOB_EXCLUDED, "") },
	{ "exit_code", 0, "EXIT_CODE", FROM(wait_status, JOB_EXIT_CODE, JOB_SIGNAL) },
	{ "Feature", 'f', "FEATURES", TEXT(JOB_CONSTRAINT, NONE) },
	{ "Gres", 0, "TRES_PER_NODE", GPUS(JOB_GPUS_PER_NODE) },
	{ "GroupID", 'G', "GROUP", NUMBER(JOB_GID) },
	{ "GroupName", 'g', "GROUP", FROM(group, JOB_GID) },
	{ "HetJobID", 0, "HET_JOB_ID", FIXED("N/A") },
	{ "HetJobIDSet", 0, "HET_JOB_ID_SET", FIXED("N/A") },
	{ "HetJobOffset", 0, "HET_JOB_OFFSET", FIXED("N/A") },
	{ "JobArrayID", 'i', "JOBID", NAMED },
	{ "JobID", 'A', "JOBID", NUMBER(JOB_ID) },
	{ "LastSchedEval", 0, "LAST_SCHED_EVAL", FIXED("N/A") },
	{ "Licenses", 'W', "LICENSES", TEXT(JOB_LICENCES, NONE) },
	{ "MaxCPUs", 0, "MAX_CPUS", NUMBER(JOB_CPUS) },
	{ "MaxNodes", 0, "MAX_NODES", FROM(either, JOB_MAX_NODES, JOB_NODE_COUNT), .order = order_natural },
	{ "MCSLabel", 0, "MCSLABEL", FIXED(NONE) },
	{ "mem-per-tres", 0, "MEM_PER_TRES", FROM(memory_per_gpu, JOB_MEMORY_MB, JOB_MEMORY_PER), .absent = "N/A" },
	{ "MinCpus", 'c', "MIN_CPUS", FROM(min_cpus, READS_JOB_MIN_CPUS), .order = order_natural },
	{ "MinMemory", 'm', "MIN_MEMORY", FROM(memory, JOB_MEMORY_MB, JOB_MEMORY_PER), .order = order_number },
	{ "MinTime", 0, "TIME_MIN", DURATION(JOB_TIME_MIN_S) },
	{ "MinTmpDisk", 'd', "MIN_TMP_DISK", FIXED("0") },
	{ "Name", 'j', "NAME", TEXT(JOB_NAME, "") },
	{ "Network", 0, "NETWORK", FIXED(NONE) },
	{ "Nice", 'y', "NICE", NUMBER(JOB_NICE) },
	{ "NodeList", 'N', "NODELIST", TEXT(JOB_NODES, ""), .order = order_natural },
	{ "NTPerBoard", 0, "NTASKS_PER_BOARD", FIXED("0") },
	{ "NTPerCore", 0, "NTASKS_PER_CORE", FIXED("N/A") },
	{ "NTPerNode", 0, "NTASKS_PER_NODE", NUMBER(JOB_TASKS_PER_NODE) },
	{ "NTPerSocket", 0, "NTASKS_PER_SOCKET", FIXED("N/A") },
	{ "NumCPUs", 'C', "CPUS", NUMBER(JOB_CPUS) },
	{ "NumNodes", 'D', "NODES", NUMBER(JOB_NODE_COUNT) },
	{ "NumTasks", 0, "TASKS", NUMBER(JOB_TASKS) },
	{ "Origin", 0, "ORIGIN", FIXED("NA") },
	{ "OriginRaw", 0, "ORIGIN_RAW", FIXED("NA") },
	{ "OverSubscribe", 'h', "OVER_SUBSCRIBE", FROM(sharing, JOB_EXCLUSIVE) },
	{ "Partition", 'P', "PARTITION", TEXT(JOB_PARTITION, "") },
	{ "PendingTime", 0, "PENDING_TIME", FROM(pending_time, JOB_SUBMIT_MS, JOB_START_MS, JOB_END_MS, JOB_STATE), .order = order_natural },
	{ "PreemptTime", 0, "PREEMPT_TIME", FIXED("N/A") },
	{ "Prefer", 0, "PREFER", FIXED(NONE) },
	{ "Priority", 'p', "PRIORITY", FROM(priority_fraction, JOB_PRIORITY), .order = order_number },
	{ "PriorityLong", 'Q', "PRIORITY", NUMBER(JOB_PRIORITY) },
	{ "Profile", 0, "PROFILE", FIXED("NotSet") },
	{ "QOS", 'q', "QOS", TEXT(JOB_QOS, NONE) },
	{ "Reason", 'r', "REASON", TEXT(JOB_REASON, "None") },
	{ "ReasonList", 'R', "NODELIST(REASON)", FROM(nodes_or_reason, JOB_NODES, JOB_REASON), .order = order_natural },
	{ "Reboot", 0, "REBOOT", FIXED("0") },
	{ "ReqNodes", 'n', "REQ_NODES", TEXT(JOB_REQUIRED, "") },
	{ "ReqSwitch", 0, "REQ_SWITCH", FIXED("0") },
	{ "Requeue", 0, "REQUEUE", NUMBER(JOB_REQUEUE) },
	{ "Reservation", 'v', "RESERVATION", TEXT(JOB_RESERVATION, NONE) },
	{ "ResizeTime", 0, "RESIZE_TIME", FIXED("N/A") },
	{ "RestartCnt", 0, "RESTART_COUNT", NUMBER(JOB_RESTARTS) },
	{ "SchedNodes", 'Y', "SCHEDNODES", FIXED(NONE) },
	{ "SCT", 'z', "S:C:T", FIXED("*:*:*") },
	{ "SelectJobInfo", 's', "", FIXED("") },
	{ "SiblingsActive", 0, "ACTIVE_SIBLINGS", FIXED("NA") },
	{ "SiblingsActiveRaw", 0, "ACTIVE_SIBLINGS_RAW", FIXED("NA") },
	{ "SiblingsViable", 0, "VIABLE_SIBLINGS", FIXED("NA") },
	{ "SiblingsViableRaw", 0, "VIABLE_SIBLINGS_RAW", FIXED("NA") },
	{ "Sockets", 'H', "SOCKETS_PER_NODE", FIXED("*") },
	{ "SPerBoard", 0, "SOCKETS_PER_BOARD", FIXED("0") },
	{ "StartTime", 'S', "START_TIME", FROM(start_time, READS_JOB_TIMES), "N/A", order_start },
	{ "State", 'T', "STATE", TEXT(JOB_STATE, "") },
	{ "StateCompact", 't', "ST", FROM(state_code, JOB_STATE) },
	{ "STDERR", 0, "STDERR", PATH(JOB_STDERR) },
	{ "STDIN", 0, "STDIN", PATH(JOB_STDIN) },
	{ "STDOUT", 0, "STDOUT", PATH(JOB_STDOUT) },
	{ "SubmitTime", 'V', "SUBMIT_TIME", MOMENT(JOB_SUBMIT_MS) },
	{ "system_comment", 0, "SYSTEM_COMMENT", FIXED(NONE) },
	{ "Threads", 'J', "THREADS_PER_CORE", FIXED("*") },
	{ "TimeLeft", 'L', "TIME_LEFT", FROM(time_left, JOB_LIMIT_S, JOB_ELAPSED_S), .order = order_left, .overflow = OVERFLOW_KEEP },
	{ "TimeLimit", 'l', "TIME_LIMIT", DURATION(JOB_LIMIT_S) },
	{ "TimeUsed", 'M', "TIME", DURATION(JOB_ELAPSED_S) },
	{ "tres", 0, "TRES_ALLOC", FROM(job_cell_tres, READS_JOB_TRES) },
	{ "tres-alloc", 0, "TRES_ALLOC", FROM(job_cell_tres, READS_JOB_TRES) },
	{ "tres-bind", 0, "TRES_BIND", FIXED("N/A") },
	{ "tres-freq", 0, "TRES_FREQ", FIXED("N/A") },
	{ "tres-per-job", 0, "TRES_PER_JOB", GPUS(JOB_GPUS_PER_JOB) },
	{ "tres-per-node", 'b', "TRES_PER_NODE", GPUS(JOB_GPUS_PER_NODE) },
	{ "tres-per-socket", 0, "TRES_PER_SOCKET", FIXED("N/A") },
	{ "tres-per-task", 0, "TRES_PER_TASK", GPUS(JOB_GPUS_PER_TASK) },
	{ "UserID", 'U', "UID", NUMBER(JOB_UID) },
	{ "UserName", 'u', "USER", TEXT(JOB_USER, "") },
	{ "WCKey", 'w', "WCKEY", TEXT(JOB_WCKEY, NONE) },
	{ "WorkDir", 'Z', "WORK_DIR", TEXT(JOB_DIRECTORY, NONE) },
	{ 0 },
};

const struct table_field squeue_step_fields[] = {
	{ "ArrayJobID", 0, "ARRAY_JOB_ID", NUMBER(JOB_ARRAY_ID) },
	{ "ArrayTaskID", 0, "ARRAY_TASK_ID", TEXT(JOB_ARRAY_TASKS, "N/A") },
	{ "Cluster", 0, "CLUSTER", .cell = cluster },
	{ "Container", 0, "CONTAINER", FIXED(NONE) },
	{ "JobID", 0, "JOB_ID", NUMBER(JOB_ID) },
	{ "Network", 0, "NETWORK", FIXED(NONE) },
	{ "Nodes", 'N', "NODELIST", TEXT(JOB_NODES, ""), .order = order_natural },
	{ "NumCPUs", 0, "NUM_CPUS", NUMBER(JOB_CPUS) },
	{ "NumTasks", 'A', "TASKS", NUMBER(JOB_TASKS) },
	{ "Partition", 'P', "PARTITION", TEXT(JOB_PARTITION, "") },
	{ "StartTime", 'S', "START_TIME", MOMENT(JOB_START_MS) },
	{ "StepID", 'i', "STEPID", NAMED },
	{ "StepName", 'j', "NAME", TEXT(JOB_NAME, "") },
	{ "StepState", 0, "STATE", TEXT(JOB_STATE, "") },
	{ "TimeLimit", 'l', "TIME_LIMIT", DURATION(JOB_LIMIT_S) },
	{ "TimeUsed", 'M', "TIME", DURATION(JOB_ELAPSED_S) },
	{ "tres-per-node", 'b', "TRES_PER_JOB", FIXED(NONE) },
	{ "UserID", 'U', "UID", NUMBER(JOB_UID) },
	{ "UserName", 'u', "USER", TEXT(JOB_USER, "") },
	{ 0 },
};
/* clang-format on */
