#include "cli/slurm/report/job.h"

#include <sys/param.h>

#include "cli/slurm/report/values.h"
#include "lib/indexes.h"

/* What Slurm puts for %a outside a task of an array. */
#define NO_TASK "4294967294"

/* The later ones are Slurm's alone. A script may ask for them, and finds none. */
static const char *const states[][2] = {
	{ "PENDING", "PD" },     { "RUNNING", "R" },       { "COMPLETING", "CG" },     { "COMPLETED", "CD" },
	{ "CANCELLED", "CA" },   { "FAILED", "F" },        { "TIMEOUT", "TO" },        { "NODE_FAIL", "NF" },
	{ "CONFIGURING", "CF" }, { "DEADLINE", "DL" },     { "OUT_OF_MEMORY", "OOM" }, { "REQUEUED", "RQ" },
	{ "PREEMPTED", "PR" },   { "SUSPENDED", "S" },     { "BOOT_FAIL", "BF" },      { "RESIZING", "RS" },
	{ "REVOKED", "RV" },     { "REQUEUE_HOLD", "RH" }, { "REQUEUE_FED", "RF" },    { "SIGNALING", "SI" },
	{ "STAGE_OUT", "SO" },   { "SPECIAL_EXIT", "SE" }, { "RESV_DEL_HOLD", "RD" },  { "STOPPED", "ST" },
};

static int state_index(const char *name)
{
	/* As a row has it. */
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (*name == *states[i][0] && strcmp(name, states[i][0]) == 0)
			return (int)i;
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (text_index(states[i], ARRAY_SIZE(states[i]), name) >= 0)
			return (int)i;
	return -1;
}

uint32_t job_state_bit(const char *name)
{
	int i = state_index(name);
	return i < 0 ? 0 : 1u << i;
}

const char *job_state_code(const char *name)
{
	int i = state_index(name);
	return i < 0 ? name : states[i][1];
}

json_t *job_state_list(uint32_t bits)
{
	json_t *names = js_pack("[]");
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (bits >> i & 1)
			json_array_append_new(names, json_string(states[i][0]));
	return names;
}

int job_states_parse(const char *list, uint32_t *ret_bits, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(list);
	for (char *rest = copy, *item; (item = strsep(&rest, ", "));) {
		uint32_t bits = strcasecmp(item, "all") == 0 ? UINT32_MAX : job_state_bit(item);
		if (!bits && *item)
			return err_set(err, -EINVAL,
				       "Invalid job state specified: %s; expected such as PENDING, R or all",
				       item);
		*ret_bits |= bits;
	}
	return 0;
}

bool job_is_range(row_t job)
{
	return strpbrk(job[JOB_ARRAY_TASKS], ",-") ||
	       (job_in_array(job) && !*job[JOB_ONE_TASK] && streq(job[JOB_ID], job[JOB_ARRAY_ID]) &&
		job_is(job, "PENDING") && !cell_number(job, JOB_RESTARTS));
}

void job_cell_tasks(UNUSED const struct table_field *field, row_t job, struct buf *out)
{
	buf_add_str(out, job[JOB_ARRAY_TASKS]);
	if (cell_number(job, JOB_ARRAY_THROTTLE) && job_is_range(job))
		buf_printf(out, "%%%s", job[JOB_ARRAY_THROTTLE]);
}

void job_cell_id(const struct table_field *field, row_t job, struct buf *out)
{
	buf_add_short(out, job[job_in_array(job) ? JOB_ARRAY_ID : JOB_ID]);
	if (job_in_array(job)) {
		bool range = job_is_range(job);
		buf_add_str(out, range ? "_[" : "_");
		job_cell_tasks(field, job, out);
		buf_add_str(out, range ? "]" : "");
	}
	if (job_is_step(job))
		buf_printf(out, ".%s", job[JOB_STEP]);
}

char *job_exact_name(row_t job)
{
	if (!job_in_array(job))
		return xstrdup(job[JOB_ID]);
	return xasprintf(job_is_range(job) ? "%s_[%s]" : "%s_%s", job[JOB_ARRAY_ID], job[JOB_ARRAY_TASKS]);
}

void job_each_task(row_t job, void (*visit)(const void *context, row_t task), const void *context)
{
	AUTO(indexes_free) struct indexes tasks = { 0 };
	if (!job_is_range(job) || indexes_parse(&tasks, job[JOB_ARRAY_TASKS], NULL) < 0) {
		visit(context, job);
		return;
	}
	char number[DIGITS_MAX + 1];
	const char *task[JOB_CELLS];
	memcpy(task, job, sizeof(task));
	task[JOB_ARRAY_TASKS] = number;
	task[JOB_ONE_TASK] = "1";
	INDEXES_EACH(index, &tasks) {
		*digits_put(number, index) = '\0';
		visit(context, task);
	}
}

static void print_task(const void *format, row_t task)
{
	format_print(format, task);
}

void job_print(const struct format *format, row_t job, bool each_task)
{
	if (each_task)
		job_each_task(job, print_task, format);
	else
		format_print(format, job);
}

int64_t job_start_ms(row_t job)
{
	int64_t start = cell_number(job, JOB_START_MS), eligible = cell_number(job, JOB_ELIGIBLE_MS);
	if (job_is(job, "PENDING"))
		return eligible > clock_wall_ms() ? eligible : cell_number(job, JOB_EXPECTED_MS);
	/* Slurm gives a job that never ran a life of no length. */
	return start ? start : cell_number(job, JOB_END_MS);
}

int64_t job_end_ms(row_t job)
{
	int64_t end = cell_number(job, JOB_END_MS), start = job_start_ms(job);
	int64_t limit = cell_number(job, JOB_LIMIT_S);
	return end ? end : start && limit > 0 ? start + limit * SECOND_MS : 0;
}

void job_add_licences(row_t job, struct buf *out)
{
	AUTO(freep) char *copy = *job[JOB_LICENCES] ? xstrdup(job[JOB_LICENCES]) : NULL;
	for (char *rest = copy, *count; (count = strsep(&rest, ","));) {
		const char *name = strsep(&count, ":");
		buf_printf(out, ",license/%s=%s", name, count ? count : "1");
	}
}

void job_cell_tres(UNUSED const struct table_field *field, row_t job, struct buf *out)
{
	buf_printf(out, "cpu=%s", job[JOB_CPUS]);
	if (cell_number(job, JOB_TOTAL_MEMORY_MB)) {
		buf_add_str(out, ",mem=");
		add_size(out, cell_number(job, JOB_TOTAL_MEMORY_MB), 'M');
	}
	buf_printf(out, ",node=%s,billing=%s", job[JOB_NODE_COUNT], job[JOB_CPUS]);
	if (cell_number(job, JOB_GPUS))
		buf_printf(out, ",gres/gpu=%s", job[JOB_GPUS]);
	job_add_licences(job, out);
}

void job_add_gpus(row_t job, int column, struct buf *out)
{
	if (!cell_number(job, column))
		return;
	buf_printf(out, "gres:gpu%s%s", *job[JOB_GPU_TYPE] ? ":" : "", job[JOB_GPU_TYPE]);
	if (cell_number(job, column) > 1 || !cell_number(job, JOB_GPU_COUNT_IMPLIED))
		buf_printf(out, ":%s", job[column]);
}

int64_t job_min_cpus(row_t job)
{
	return MAX(cell_number(job, JOB_MIN_CPUS), MAX(cell_number(job, JOB_CPUS_PER_TASK), 1) *
							   MAX(cell_number(job, JOB_TASKS_PER_NODE), 1));
}

int64_t job_min_memory_mb(row_t job)
{
	if (streq(job[JOB_MEMORY_PER], "gpu"))
		return strtoll(cluster_setting("DefMemPerCPU"), NULL, 10);
	return cell_number(job, JOB_MEMORY_MB);
}

static const char *pattern_of(row_t job, int column)
{
	if (*job[column])
		return job[column];
	if (column == JOB_STDIN)
		return "/dev/null";
	return *job[JOB_STDOUT] ? job[JOB_STDOUT] : job_in_array(job) ? "slurm-%A_%a.out" : "slurm-%j.out";
}

static const char *add_folder(row_t job, int column, struct buf *out)
{
	const char *pattern = pattern_of(job, column);
	if (*pattern != '/')
		buf_printf(out, "%s/", job[JOB_DIRECTORY]);
	return pattern;
}

void job_add_pattern(row_t job, int column, struct buf *out)
{
	buf_add_str(out, add_folder(job, column, out));
}

static const char *filling(row_t job, char letter)
{
	switch (letter) {
	case 'j':
		return job[JOB_ID];
	case 'A':
		return job[job_in_array(job) ? JOB_ARRAY_ID : JOB_ID];
	case 'a':
		return job_in_array(job) && !job_is_range(job) ? job[JOB_ARRAY_TASKS] : NO_TASK;
	case 'u':
		return job[JOB_USER];
	case 'x':
		return job[JOB_NAME];
	default:
		return NULL;
	}
}

void job_add_path(row_t job, int column, struct buf *out)
{
	for (const char *s = add_folder(job, column, out); *s; s++) {
		const char *value = *s == '%' ? filling(job, s[1]) : NULL;
		buf_add(out, value ? value : s, value ? strlen(value) : 1);
		s += value != NULL;
	}
}
