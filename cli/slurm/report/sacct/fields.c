#include "cli/slurm/report/sacct/fields.h"

#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/report/job.h"
#include "cli/slurm/report/values.h"
#include "lib/account-columns.h"

/* Defines a cell that is empty in a step's row. */
#define JOB_ONLY(name, inner)                                                                                \
	JOB_CELL(name)                                                                                       \
	{                                                                                                    \
		if (!job_is_step(job))                                                                       \
			inner(field, job, out);                                                              \
	}

/* Whether it was ever given nodes. */
static bool ran(row_t job)
{
	return cell_number(job, JOB_START_MS) && !job_is(job, "PENDING");
}

JOB_CELL(raw_id)
{
	buf_printf(out, "%s%s%s", job[JOB_ID], job_is_step(job) ? "." : "", job[JOB_STEP]);
}

JOB_CELL(state)
{
	/* To Slurm's accounts, a job runs from its allocation to its end. */
	bool running = job_is(job, "CONFIGURING") || job_is(job, "COMPLETING");
	if (*job[JOB_CANCELLED_BY] && !job_is_step(job) &&
	    (job_is(job, "CANCELLED") || job_is(job, "COMPLETING")))
		buf_printf(out, "CANCELLED by %s", job[JOB_CANCELLED_BY]);
	else
		buf_add_str(out, running ? "RUNNING" : job[JOB_STATE]);
}

JOB_CELL(exit_code)
{
	buf_printf(out, "%" PRId64 ":%" PRId64, cell_number(job, field->reads[0]),
		   cell_number(job, field->reads[1]));
}

/* A step's life starts at once. */
JOB_CELL(moment_before_start)
{
	add_time(out, cell_number(job, job_is_step(job) ? JOB_START_MS : field->reads[0]));
}

JOB_CELL(start_time)
{
	add_time(out, job_is(job, "PENDING") ? 0 : job_start_ms(job));
}

JOB_CELL(end_time)
{
	add_time(out, cell_number(job, JOB_END_MS));
}

static int64_t waited_s(row_t job)
{
	int64_t eligible_ms = cell_number(job, JOB_ELIGIBLE_MS);
	int64_t until_ms = job_is(job, "PENDING") ? clock_wall_ms() : job_start_ms(job);
	return eligible_ms ? MAX(until_ms / SECOND_MS - eligible_ms / SECOND_MS, 0) : 0;
}

/* A field's flags, for span(). */
enum {
	RAW = 1 << 0,
	PER_CPU = 1 << 1,
	WAITING = 1 << 2,
};

JOB_CELL(span)
{
	if ((field->flags & WAITING) && job_is_step(job))
		return;
	int64_t seconds = field->flags & WAITING ? waited_s(job) : cell_number(job, JOB_ELAPSED_S);
	seconds *= field->flags & PER_CPU ? cell_number(job, JOB_CPUS) : 1;
	if (field->flags & RAW)
		buf_printf(out, "%" PRId64, seconds);
	else
		add_clock(out, seconds);
}

JOB_CELL(time_limit)
{
	int64_t seconds = cell_number(job, JOB_LIMIT_S);
	if (job_is_step(job))
		return;
	if ((field->flags & RAW) && seconds >= 0)
		buf_printf(out, "%" PRId64, seconds / 60);
	else
		add_clock(out, seconds);
}

/* The sum of the field's columns. */
JOB_CELL(cpu_time)
{
	add_cpu_time(out, cell_number(job, field->reads[0]) +
				  (field->reads[1] ? cell_number(job, field->reads[1]) : 0));
}

JOB_CELL(cpu_time_per_task)
{
	if (job_is_step(job) && *job[JOB_USER_MS])
		add_clock(out, (cell_number(job, JOB_USER_MS) + cell_number(job, JOB_SYSTEM_MS)) / SECOND_MS /
				       MAX(cell_number(job, JOB_TASKS), 1));
}

JOB_CELL(peak_memory)
{
	if (cell_number(job, JOB_PEAK_BYTES))
		add_size(out, howmany(cell_number(job, JOB_PEAK_BYTES), KIB), 'K');
}

JOB_CELL(memory)
{
	add_size(out, cell_number(job, JOB_TOTAL_MEMORY_MB), 'M');
}

JOB_CELL(tres)
{
	if (!job_is_step(job))
		buf_printf(out, "billing=%s,", job[JOB_CPUS]);
	buf_printf(out, "cpu=%s", job[JOB_CPUS]);
	if (cell_number(job, JOB_GPUS))
		buf_printf(out, ",gres/gpu=%s", job[JOB_GPUS]);
	/* Steps share their job's. */
	if (!job_is_step(job))
		job_add_licences(job, out);
	if (!job_is_step(job) && cell_number(job, JOB_TOTAL_MEMORY_MB)) {
		buf_add_str(out, ",mem=");
		memory(field, job, out);
	}
	buf_printf(out, ",node=%s", job[JOB_NODE_COUNT]);
}

JOB_CELL(tres_given)
{
	if (ran(job))
		tres(field, job, out);
}

JOB_CELL(nodes_given)
{
	buf_add_str(out, ran(job) ? job[JOB_NODE_COUNT] : "0");
}

JOB_CELL(step_text)
{
	if (job_is_step(job))
		cell_text(field, job, out);
}

JOB_CELL(group)
{
	buf_add_str(out, group_name(job[JOB_GID]));
}

JOB_CELL(qos)
{
	if (!job_is_step(job))
		buf_add_str(out, *job[JOB_QOS] ? job[JOB_QOS] : NORMAL_QOS);
}

JOB_CELL(cluster)
{
	buf_add_str(out, cluster_name());
}

JOB_CELL(pattern)
{
	if (!job_is_step(job) && cell_number(job, JOB_BATCH))
		job_add_pattern(job, field->reads[0], out);
}

JOB_ONLY(job_text, cell_text)
JOB_ONLY(job_exit_code, exit_code)
JOB_ONLY(job_group, group)
JOB_ONLY(job_memory, memory)
JOB_ONLY(job_tres, tres)

#define WORDS(w) .width = (w), .overflow = OVERFLOW_MARK
#define FIGURE(w) .width = (w), .overflow = OVERFLOW_KEEP
#define DATE .absent = "Unknown", .width = 19
#define READS_RAN JOB_START_MS, JOB_STATE
#define SPAN(how) FROM(span, JOB_ELAPSED_S, JOB_CPUS, READS_JOB_TIMES), FIGURE(10), .flags = (how)
#define PATH(column) FROM(pattern, column, JOB_BATCH, READS_JOB_PATH), WORDS(20)

/* clang-format off */
const struct table_field sacct_fields[] = {
	{ "Account", FROM(cell_text, JOB_ACCOUNT), WORDS(10) },
	{ "AdminComment", WORDS(15) },
	{ "AllocCPUS", FROM(cell_text, JOB_CPUS), FIGURE(10) },
	{ "AllocNodes", FROM(nodes_given, JOB_NODE_COUNT, READS_RAN), WORDS(10) },
	{ "AllocTRES", FROM(tres_given, READS_JOB_TRES, READS_RAN), WORDS(10) },
	{ "AssocID", WORDS(7) },
	{ "AveCPU", FROM(cpu_time_per_task, JOB_USER_MS, JOB_SYSTEM_MS, JOB_TASKS), WORDS(10) },
	{ "AveCPUFreq", WORDS(10) },
	{ "AveDiskRead", WORDS(14) },
	{ "AveDiskWrite", WORDS(14) },
	{ "AvePages", WORDS(10) },
	{ "AveRSS", WORDS(10) },
	{ "AveVMSize", WORDS(10) },
	{ "BlockID", WORDS(16) },
	{ "Cluster", .cell = cluster, WORDS(10) },
	{ "Comment", FROM(job_text, JOB_COMMENT), WORDS(14) },
	{ "Constraints", FROM(job_text, JOB_CONSTRAINT), WORDS(19) },
	{ "ConsumedEnergy", WORDS(14) },
	{ "ConsumedEnergyRaw", WORDS(17) },
	{ "Container", WORDS(19) },
	{ "CPUTime", SPAN(PER_CPU) },
	{ "CPUTimeRAW", SPAN(PER_CPU | RAW) },
	{ "DBIndex", WORDS(10) },
	{ "DerivedExitCode", FROM(job_exit_code, JOB_DERIVED_EXIT_CODE, JOB_DERIVED_SIGNAL), WORDS(15) },
	{ "Elapsed", SPAN(0) },
	{ "ElapsedRaw", SPAN(RAW) },
	{ "Eligible", FROM(moment_before_start, JOB_ELIGIBLE_MS, JOB_START_MS), DATE },
	{ "End", FROM(end_time, JOB_END_MS), DATE },
	{ "ExitCode", FROM(exit_code, JOB_EXIT_CODE, JOB_SIGNAL), WORDS(8) },
	{ "Flags", WORDS(19) },
	{ "GID", FROM(job_text, JOB_GID), FIGURE(6) },
	{ "Group", FROM(job_group, JOB_GID), WORDS(9) },
	{ "JobID", FROM(job_cell_id, READS_JOB_NAMED), WORDS(-12) },
	{ "JobIDRaw", FROM(raw_id, JOB_STEP), WORDS(-12) },
	{ "JobName", FROM(cell_text, JOB_NAME), WORDS(10) },
	{ "Layout", WORDS(9) },
	{ "MaxDiskRead", WORDS(12) },
	{ "MaxDiskReadNode", WORDS(15) },
	{ "MaxDiskReadTask", WORDS(15) },
	{ "MaxDiskWrite", WORDS(12) },
	{ "MaxDiskWriteNode", WORDS(16) },
	{ "MaxDiskWriteTask", WORDS(16) },
	{ "MaxPages", WORDS(8) },
	{ "MaxPagesNode", WORDS(12) },
	{ "MaxPagesTask", WORDS(14) },
	{ "MaxRSS", FROM(peak_memory, JOB_PEAK_BYTES), WORDS(10) },
	{ "MaxRSSNode", FROM(cell_text, JOB_PEAK_NODE), WORDS(10) },
	{ "MaxRSSTask", WORDS(10) },
	{ "MaxVMSize", WORDS(10) },
	{ "MaxVMSizeNode", WORDS(14) },
	{ "MaxVMSizeTask", WORDS(14) },
	{ "McsLabel", WORDS(12) },
	{ "MinCPU", WORDS(10) },
	{ "MinCPUNode", WORDS(10) },
	{ "MinCPUTask", WORDS(10) },
	{ "NCPUS", FROM(cell_text, JOB_CPUS), FIGURE(10) },
	{ "NNodes", FROM(cell_text, JOB_NODE_COUNT), WORDS(8) },
	{ "NodeList", TEXT(JOB_NODES, "None assigned"), WORDS(15) },
	{ "NTasks", FROM(step_text, JOB_TASKS), FIGURE(8) },
	{ "Partition", FROM(job_text, JOB_PARTITION), WORDS(10) },
	{ "Priority", FROM(job_text, JOB_PRIORITY), FIGURE(10) },
	{ "QOS", FROM(qos, JOB_QOS), WORDS(10) },
	{ "QOSRAW", WORDS(6) },
	{ "Reason", FROM(job_text, JOB_REASON), WORDS(22) },
	{ "ReqCPUFreq", FIXED("Unknown"), WORDS(10) },
	{ "ReqCPUFreqGov", FIXED("Unknown"), WORDS(13) },
	{ "ReqCPUFreqMax", FIXED("Unknown"), WORDS(13) },
	{ "ReqCPUFreqMin", FIXED("Unknown"), WORDS(13) },
	{ "ReqCPUS", FROM(cell_text, JOB_CPUS), FIGURE(8) },
	{ "ReqMem", FROM(job_memory, JOB_TOTAL_MEMORY_MB), WORDS(10) },
	{ "ReqNodes", FROM(cell_text, JOB_NODE_COUNT), WORDS(8) },
	{ "ReqTRES", FROM(job_tres, READS_JOB_TRES), WORDS(10) },
	{ "Reservation", FROM(job_text, JOB_RESERVATION), WORDS(20) },
	{ "ReservationId", WORDS(8) },
	{ "Reserved", SPAN(WAITING) },
	{ "ResvCPU", SPAN(WAITING | PER_CPU) },
	{ "ResvCPURAW", SPAN(WAITING | PER_CPU | RAW) },
	{ "Start", FROM(start_time, READS_JOB_TIMES), DATE },
	{ "State", FROM(state, JOB_STATE, JOB_CANCELLED_BY), WORDS(10) },
	{ "Submit", FROM(moment_before_start, JOB_SUBMIT_MS, JOB_START_MS), DATE },
	{ "SubmitLine", WORDS(20) },
	{ "Suspended", FIXED("00:00:00"), WORDS(10) },
	{ "SystemComment", WORDS(15) },
	{ "SystemCPU", FROM(cpu_time, JOB_SYSTEM_MS), WORDS(10) },
	{ "Timelimit", FROM(time_limit, JOB_LIMIT_S), WORDS(10) },
	{ "TimelimitRaw", FROM(time_limit, JOB_LIMIT_S), WORDS(10), .flags = RAW },
	{ "TotalCPU", FROM(cpu_time, JOB_USER_MS, JOB_SYSTEM_MS), WORDS(10) },
	{ "TRESUsageInAve", WORDS(14) },
	{ "TRESUsageInMax", WORDS(14) },
	{ "TRESUsageInMaxNode", WORDS(18) },
	{ "TRESUsageInMaxTask", WORDS(18) },
	{ "TRESUsageInMin", WORDS(14) },
	{ "TRESUsageInMinNode", WORDS(18) },
	{ "TRESUsageInMinTask", WORDS(18) },
	{ "TRESUsageInTot", WORDS(14) },
	{ "TRESUsageOutAve", WORDS(15) },
	{ "TRESUsageOutMax", WORDS(15) },
	{ "TRESUsageOutMaxNode", WORDS(19) },
	{ "TRESUsageOutMaxTask", WORDS(19) },
	{ "TRESUsageOutMin", WORDS(15) },
	{ "TRESUsageOutMinNode", WORDS(19) },
	{ "TRESUsageOutMinTask", WORDS(19) },
	{ "TRESUsageOutTot", WORDS(15) },
	{ "UID", FROM(job_text, JOB_UID), FIGURE(6) },
	{ "User", FROM(job_text, JOB_USER), WORDS(9) },
	{ "UserCPU", FROM(cpu_time, JOB_USER_MS), WORDS(10) },
	{ "WCKey", FROM(job_text, JOB_WCKEY), WORDS(10) },
	{ "WCKeyID", WORDS(10) },
	{ "WorkDir", FROM(job_text, JOB_DIRECTORY), WORDS(20) },
	/* From later releases of Slurm. */
	{ "Licenses", FROM(job_text, JOB_LICENCES), WORDS(10) },
	{ "Planned", SPAN(WAITING) },
	{ "Restarts", FROM(job_text, JOB_RESTARTS), FIGURE(8) },
	{ "StdErr", PATH(JOB_STDERR) },
	{ "StdIn", PATH(JOB_STDIN) },
	{ "StdOut", PATH(JOB_STDOUT) },
	{ 0 },
};
/* clang-format on */
