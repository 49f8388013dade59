/* Jobs and steps, with Slurm's keys in Slurm's order. Keys for what Drover lacks have Slurm's defaults. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/scontrol/scontrol.h"
#include "cli/slurm/report/values.h"

static void add_identity(struct record *r, row_t job)
{
	record_line(r, "JobId=%s", job[JOB_ID]);
	if (job_in_array(job)) {
		record_text(r, "ArrayJobId", job[JOB_ARRAY_ID]);
		record_key(r, "ArrayTaskId");
		job_cell_tasks(NULL, job, &r->text);
		if (cell_number(job, JOB_ARRAY_THROTTLE))
			record_text(r, "ArrayTaskThrottle", job[JOB_ARRAY_THROTTLE]);
	}
	record_text(r, "JobName", job[JOB_NAME]);
	record_line(r, "UserId=%s(%s) GroupId=%s(%s) MCS_label=N/A", job[JOB_USER], job[JOB_UID],
		    group_name(job[JOB_GID]), job[JOB_GID]);
	record_line(r, "Priority=%" PRId64 " Nice=%" PRId64, cell_number(job, JOB_PRIORITY),
		    cell_number(job, JOB_NICE));
	record_text(r, "Account", job[JOB_ACCOUNT]);
	record_text(r, "QOS", job[JOB_QOS]);
	if (*job[JOB_WCKEY])
		record_text(r, "WCKey", job[JOB_WCKEY]);
}

static void add_state(struct record *r, row_t job)
{
	/* Scripts split this line at blanks. */
	AUTO(freep) char *reason = xstrdup(*job[JOB_REASON] ? job[JOB_REASON] : "None");
	for (char *blank = reason; (blank = strchr(blank, ' '));)
		*blank = '_';
	record_line(r, "JobState=%s Reason=%s", job[JOB_STATE], reason);
	record_text(r, "Dependency", job[JOB_DEPENDENCY]);
	record_line(r, "Requeue=%d Restarts=%d BatchFlag=%d Reboot=0 ExitCode=%d:%d",
		    (int)cell_number(job, JOB_REQUEUE), (int)cell_number(job, JOB_RESTARTS),
		    (int)cell_number(job, JOB_BATCH), (int)cell_number(job, JOB_EXIT_CODE),
		    (int)cell_number(job, JOB_SIGNAL));
	if (r->scontrol->details)
		record_line(r, "DerivedExitCode=%d:%d", (int)cell_number(job, JOB_DERIVED_EXIT_CODE),
			    (int)cell_number(job, JOB_DERIVED_SIGNAL));
}

static void add_times(struct record *r, row_t job)
{
	record_break(r);
	record_clock(r, "RunTime", cell_number(job, JOB_ELAPSED_S));
	record_clock(r, "TimeLimit", cell_number(job, JOB_LIMIT_S));
	if (cell_number(job, JOB_TIME_MIN_S))
		record_clock(r, "TimeMin", cell_number(job, JOB_TIME_MIN_S));
	else
		record_text(r, "TimeMin", "N/A");
	record_break(r);
	record_time(r, "SubmitTime", cell_number(job, JOB_SUBMIT_MS), "Unknown");
	record_time(r, "EligibleTime", cell_number(job, JOB_ELIGIBLE_MS), "Unknown");
	record_break(r);
	record_time(r, "AccrueTime", cell_number(job, JOB_ELIGIBLE_MS), "Unknown");
	record_break(r);
	record_time(r, "StartTime", job_start_ms(job), "Unknown");
	record_time(r, "EndTime", job_end_ms(job), "Unknown");
	record_time(r, "Deadline", cell_number(job, JOB_DEADLINE_MS), "N/A");
	record_line(r, "SuspendTime=None SecsPreSuspend=0");
	record_time(r, "LastSchedEval", MAX(cell_number(job, JOB_START_MS), cell_number(job, JOB_SUBMIT_MS)),
		    "Unknown");
	record_text(r, "Scheduler", "Main");
}

static void add_place(struct record *r, row_t job)
{
	record_line(r, "Partition=%s AllocNode:Sid=%s:0", job[JOB_PARTITION], job[JOB_SUBMIT_HOST]);
	record_break(r);
	record_text(r, "ReqNodeList", job[JOB_REQUIRED]);
	record_text(r, "ExcNodeList", job[JOB_EXCLUDED]);
	record_line(r, "NodeList=%s", job[JOB_NODES]);
	if (*job[JOB_BATCH_HOST])
		record_line(r, "BatchHost=%s", job[JOB_BATCH_HOST]);
}

static void add_memory(struct record *r, row_t job)
{
	int64_t mb = job_min_memory_mb(job);
	bool per_cpu = mb && !streq(job[JOB_MEMORY_PER], "node");
	record_key(r, per_cpu ? "MinMemoryCPU" : "MinMemoryNode");
	add_whole_size(&r->text, mb);
}

/* Slurm's own guesses for a job that waits. They are rougher than the head node's, which squeue shows. */
static void guess_like_slurm(row_t job, int64_t *nodes, int64_t *cpus)
{
	int64_t tasks = cell_number(job, JOB_TASKS),
		cpus_per_task = MAX(cell_number(job, JOB_CPUS_PER_TASK), 1);
	if (tasks <= *cpus / cpus_per_task)
		*cpus = tasks * cpus_per_task;
	if (cpus_per_task > 1 && !cell_number(job, JOB_MIN_NODES) && !cell_number(job, JOB_TASKS_PER_NODE))
		*nodes = howmany(tasks, MAX(tasks / cpus_per_task, 1));
}

/* The listing has the job's totals, and not each node's part. */
static void add_holdings(struct record *r, row_t job)
{
	const char *type = job[JOB_GPU_TYPE];
	if (cell_number(job, JOB_GPUS))
		record_line(r, "JOB_GRES=gpu:%s%s%s", type, *type ? ":" : "", job[JOB_GPUS]);
	else
		record_line(r, "JOB_GRES=(null)");
}

static void add_shape(struct record *r, row_t job)
{
	int64_t most_nodes = MAX(cell_number(job, JOB_MIN_NODES), cell_number(job, JOB_MAX_NODES));
	int64_t nodes = cell_number(job, JOB_NODE_COUNT), cpus = cell_number(job, JOB_CPUS);
	if (job_is(job, "PENDING"))
		guess_like_slurm(job, &nodes, &cpus);
	if (job_is(job, "PENDING") && most_nodes)
		record_line(r, "NumNodes=%" PRId64 "-%" PRId64, MIN(nodes, most_nodes), most_nodes);
	else
		record_line(r, "NumNodes=%" PRId64, nodes);
	buf_printf(&r->text, " NumCPUs=%" PRId64 " NumTasks=%s CPUs/Task=%" PRId64 " ReqB:S:C:T=0:0:*:*",
		   cpus, job[JOB_TASKS], MAX(cell_number(job, JOB_CPUS_PER_TASK), 1));
	record_line(r, "TRES=");
	job_cell_tres(NULL, job, &r->text);
	record_line(r, "Socks/Node=* NtasksPerN:B:S:C=%" PRId64 ":0:*:* CoreSpec=*",
		    cell_number(job, JOB_TASKS_PER_NODE));
	if (r->scontrol->details && *job[JOB_NODES])
		add_holdings(r, job);
	record_line(r, "MinCPUsNode=%" PRId64, job_min_cpus(job));
	add_memory(r, job);
	record_text(r, "MinTmpDiskNode", "0");
	record_break(r);
	record_text(r, "Features", job[JOB_CONSTRAINT]);
	record_clock(r, "DelayBoot", 0);
	if (*job[JOB_RESERVATION])
		record_line(r, "Reservation=%s", job[JOB_RESERVATION]);
	record_line(r, "OverSubscribe=%s Contiguous=0 Licenses=%s Network=(null)",
		    cell_number(job, JOB_EXCLUSIVE) ? "NO" : "OK",
		    *job[JOB_LICENCES] ? job[JOB_LICENCES] : "(null)");
}

struct keyed_column {
	const char *key;
	int column;
};

static void add_files(struct record *r, row_t job)
{
	static const struct keyed_column streams[] = { { "StdErr", JOB_STDERR },
						       { "StdIn", JOB_STDIN },
						       { "StdOut", JOB_STDOUT } };
	record_break(r);
	record_text(r, "Command", job[JOB_COMMAND]);
	record_line(r, "WorkDir=%s", job[JOB_DIRECTORY]);
	if (*job[JOB_COMMENT])
		record_line(r, "Comment=%s ", job[JOB_COMMENT]);
	for (size_t i = 0; cell_number(job, JOB_BATCH) && i < ARRAY_SIZE(streams); i++) {
		record_line(r, "%s=", streams[i].key);
		job_add_path(job, streams[i].column, &r->text);
	}
	record_line(r, "Power=");
}

static void add_gpus(struct record *r, row_t job)
{
	static const struct keyed_column counts[] = { { "TresPerJob", JOB_GPUS_PER_JOB },
						      { "TresPerNode", JOB_GPUS_PER_NODE },
						      { "TresPerTask", JOB_GPUS_PER_TASK } };
	if (cell_number(job, JOB_CPUS_PER_GPU))
		record_line(r, "CpusPerTres=gres:gpu:%s", job[JOB_CPUS_PER_GPU]);
	if (streq(job[JOB_MEMORY_PER], "gpu"))
		record_line(r, "MemPerTres=gres:gpu:%s", job[JOB_MEMORY_MB]);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		if (cell_number(job, counts[i].column)) {
			record_line(r, "%s=", counts[i].key);
			job_add_gpus(job, counts[i].column, &r->text);
		}
}

static void add_mail(struct record *r, row_t job)
{
	static const struct {
		const char *name;
		bool in_all;
	} events[] = {
		{ "ARRAY_TASKS", false },   { "INVALID_DEPEND", true },
		{ "BEGIN", true },          { "END", true },
		{ "FAIL", true },           { "REQUEUE", true },
		{ "STAGE_OUT", true },      { "TIME_LIMIT_50", false },
		{ "TIME_LIMIT_80", false }, { "TIME_LIMIT_90", false },
		{ "TIME_LIMIT", false },
	};
	AUTO(buf_free) struct buf types = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (text_list_has_any_case(job[JOB_MAIL_TYPES], events[i].name) ||
		    (events[i].in_all && text_list_has_any_case(job[JOB_MAIL_TYPES], "ALL")))
			buf_printf(&types, ",%s", events[i].name);
	if (types.len)
		record_line(r, "MailUser=%s MailType=%s", job[*job[JOB_MAIL_USER] ? JOB_MAIL_USER : JOB_USER],
			    types.data + 1);
}

static void print_job(const void *scontrol, row_t job)
{
	static void (*const parts[])(struct record *, row_t) = { add_identity, add_state, add_times,
								 add_place,    add_shape, add_files,
								 add_gpus,     add_mail };
	struct record record = { .scontrol = scontrol };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i](&record, job);
	record_break(&record);
	record_end(&record);
}

static void print_step(const void *scontrol, row_t step)
{
	struct record record = { .scontrol = scontrol }, *r = &record;
	record_line(r, "StepId=");
	job_cell_id(NULL, step, &r->text);
	record_text(r, "UserId", step[JOB_UID]);
	record_time(r, "StartTime", cell_number(step, JOB_START_MS), "Unknown");
	record_clock(r, "TimeLimit", cell_number(step, JOB_LIMIT_S));
	record_line(r, "State=%s Partition=%s NodeList=%s", step[JOB_STATE], step[JOB_PARTITION],
		    step[JOB_NODES]);
	record_line(r, "Nodes=%s CPUs=%s Tasks=%s Name=%s Network=(null)", step[JOB_NODE_COUNT],
		    step[JOB_CPUS], step[JOB_TASKS], step[JOB_NAME]);
	record_line(r, "TRES=cpu=%s,node=%s", step[JOB_CPUS], step[JOB_NODE_COUNT]);
	if (cell_number(step, JOB_GPUS))
		buf_printf(&r->text, ",gres/gpu=%s", step[JOB_GPUS]);
	record_line(r, "ResvPorts=(null)");
	record_line(r, "CPUFreqReq=Default");
	record_line(r, "SrunHost:Pid=(null):0");
	record_end(r);
}

static void print_completing(UNUSED const void *scontrol, row_t job)
{
	printf("JobId=%s Nodes(COMPLETING)=%s\n", job[JOB_ID], job[JOB_NODES]);
}

/* Returns how many it printed, or -1 once it has complained. */
static ssize_t print_each(const struct scontrol *scontrol, struct job_filter given, bool steps,
			  void (*print)(const void *scontrol, row_t job))
{
	AUTO(job_filter_free) struct job_filter filter = given;
	AUTO(rows_free) struct rows all = { 0 };
	AUTO(row_list_free) row_list rows = { 0 };
	struct err err;
	int r = job_filter_prepare(&filter, &err);
	json_object_del(filter.query, "want");
	js_set_bool(filter.query, "steps", steps);
	if (r >= 0)
		r = jobs_select(&filter, &all, &rows, &err);
	if (r >= 0 && filter.ids && !all.count && !job_filter_array_is_known(&filter))
		r = err_set(&err, -ESRCH, "Invalid job id specified");
	if (r < 0)
		return -complain_of_load(steps ? "slurm_get_job_steps" : "slurm_load_jobs", r, &err);

	ssize_t count = 0;
	VEC_EACH(row, &rows) {
		if (job_is_step(*row) != steps)
			continue;
		if (filter.names_tasks && !steps)
			job_each_task(*row, print, scontrol);
		else
			print(scontrol, *row);
		count++;
	}
	return count;
}

static int show(const struct scontrol *scontrol, const char *ids, bool steps)
{
	ssize_t count = print_each(scontrol, (struct job_filter){ .ids = ids, .states = "all" }, steps,
				   steps ? print_step : print_job);
	if (!count && ids)
		printf("Job %s%s not found\n", steps ? "step " : "", ids);
	else if (!count && !scontrol->quiet)
		printf("No %s in the system\n", steps ? "job steps" : "jobs");
	return count < 0 || (!count && ids);
}

int show_jobs(const struct scontrol *scontrol, char **words)
{
	return show(scontrol, words[0], false);
}

int show_steps(const struct scontrol *scontrol, char **words)
{
	return show(scontrol, words[0], true);
}

int show_completing(const struct scontrol *scontrol, UNUSED char **words)
{
	return print_each(scontrol, (struct job_filter){ .states = "CG" }, false, print_completing) < 0;
}
