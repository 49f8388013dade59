/* A job or a step as a row of lib/columns.h. It needs no cluster, so it serves for the history too. */
#include "headnode/jobs/rows.h"

#include <sys/param.h>

#include "lib/units.h"

struct cell {
	const char *text;
	int64_t number;
	enum {
		CELL_TEXT,
		CELL_NUMBER,
		CELL_GIVEN, /* a number that is left out if it is 0 */
	} type;
};

#define TEXT(value) ((struct cell){ .text = (value) })
#define NUMBER(value) ((struct cell){ .number = (value), .type = CELL_NUMBER })
#define GIVEN(value) ((struct cell){ .number = (value), .type = CELL_GIVEN })
#define NUMBER_IF(known, value) ((known) ? NUMBER(value) : TEXT(NULL))

void row_writer_start(struct row_writer *writer, const json_t *want, int64_t now_ms)
{
	*writer = (struct row_writer){ .now_ms = now_ms };
	memset(writer->wanted, !json_is_array(want), sizeof(writer->wanted));
	size_t i;
	json_t *column;
	json_array_foreach(want, i, column)
		if ((uint64_t)json_integer_value(column) < JOB_COLUMNS)
			writer->wanted[json_integer_value(column)] = true;
}

static int64_t elapsed_s(int64_t start_ms, int64_t end_ms, int64_t now_ms)
{
	return start_ms ? MAX((end_ms ? end_ms : now_ms) / SECOND_MS - start_ms / SECOND_MS, 0) : 0;
}

int64_t job_elapsed_s(const struct job *job, int64_t now_ms)
{
	return elapsed_s(job->run.start_ms, job->run.end_ms, now_ms);
}

static void fill_result(struct cell *row, const struct result *result)
{
	row[JOB_EXIT_CODE] = NUMBER(result->exit_code);
	row[JOB_SIGNAL] = NUMBER(result->signal);
	row[JOB_PEAK_BYTES] = GIVEN(result->peak_bytes);
	row[JOB_PEAK_NODE] = TEXT(result->peak_node);
	row[JOB_USER_MS] = NUMBER_IF(result->measured, result->user_ms);
	row[JOB_SYSTEM_MS] = NUMBER_IF(result->measured, result->system_ms);
}

static void fill_size(struct cell *row, struct job_size size)
{
	row[JOB_NODE_COUNT] = NUMBER(size.nodes);
	row[JOB_TASKS] = NUMBER(size.tasks);
	row[JOB_CPUS] = NUMBER(size.cpus);
	row[JOB_GPUS] = NUMBER(size.gpus);
}

static void fill_request(struct cell *row, const struct job *job)
{
	const struct sched_request *shape = &job->sched.request;
	row[JOB_MEMORY_MB] = NUMBER(
		MAX(MAX(shape->memory_per_node_mb, shape->memory_per_cpu_mb), shape->memory_per_gpu_mb));
	row[JOB_MEMORY_PER] = TEXT(shape->memory_per_cpu_mb   ? "cpu"
				   : shape->memory_per_gpu_mb ? "gpu"
							      : "node");
	row[JOB_MIN_NODES] = GIVEN(shape->min_nodes);
	row[JOB_MAX_NODES] = GIVEN(shape->max_nodes);
	row[JOB_TASKS_PER_NODE] = GIVEN(shape->tasks_per_node);
	row[JOB_CPUS_PER_TASK] = GIVEN(shape->cpus_per_task);
	row[JOB_MIN_CPUS] = NUMBER(
		MAX(shape->min_cpus, (int64_t)MAX(shape->cpus_per_task, 1) * MAX(shape->tasks_per_node, 1)));
	row[JOB_EXCLUSIVE] = NUMBER(shape->exclusive);
	row[JOB_GPU_TYPE] = TEXT(shape->gpu_type);
	row[JOB_GPUS_PER_JOB] = GIVEN(shape->gpus_per_job);
	row[JOB_GPUS_PER_NODE] = GIVEN(shape->gpus_per_node);
	row[JOB_GPUS_PER_TASK] = GIVEN(shape->gpus_per_task);
	row[JOB_CPUS_PER_GPU] = GIVEN(shape->cpus_per_gpu);
	row[JOB_GPU_COUNT_IMPLIED] = GIVEN(job->gpu_count_implied);
	row[JOB_CONSTRAINT] = TEXT(shape->constraint);
	row[JOB_REQUIRED] = TEXT(job->required);
	row[JOB_EXCLUDED] = TEXT(job->excluded);
	row[JOB_PARTITION] = TEXT(job->partition);
	row[JOB_LIMIT_S] = NUMBER(job->sched.time_limit_s);
	row[JOB_TIME_MIN_S] = GIVEN(job->time_min_s);
	row[JOB_DEADLINE_MS] = GIVEN(job->deadline_ms);
	row[JOB_NICE] = NUMBER(job->sched.nice);
	row[JOB_REQUEUE] = NUMBER(!job->no_requeue);
	row[JOB_BATCH] = NUMBER(!job->interactive);
}

static void fill_labels(struct cell *row, const struct job *job)
{
	row[JOB_ID] = NUMBER(job->sched.id);
	row[JOB_NAME] = TEXT(job->name);
	row[JOB_USER] = TEXT(job->user);
	row[JOB_UID] = NUMBER(job->uid);
	row[JOB_GID] = NUMBER(job->gid);
	row[JOB_ACCOUNT] = TEXT(job->account);
	row[JOB_QOS] = TEXT(job->qos);
	row[JOB_RESERVATION] = TEXT(job->reservation);
	row[JOB_LICENCES] = TEXT(job->licences);
	row[JOB_COMMENT] = TEXT(job->comment);
	row[JOB_WCKEY] = TEXT(job->wckey);
	row[JOB_DIRECTORY] = TEXT(job->directory);
	row[JOB_COMMAND] = TEXT(job->command);
	for (int i = 0; i < 3; i++)
		row[JOB_STDIN + i] = TEXT(job->streams[i]);
	row[JOB_MAIL_USER] = TEXT(job->mail_user);
	row[JOB_MAIL_TYPES] = TEXT(job->mail_types);
	row[JOB_SUBMIT_HOST] = TEXT(job->submit_host);
	row[JOB_ARRAY_ID] = GIVEN(job->array_id);
	row[JOB_ARRAY_THROTTLE] = GIVEN(job->array_id ? job->throttle : 0);
}

static void fill_progress(struct cell *row, const struct job *job, int64_t now_ms)
{
	const struct run *run = &job->run;
	struct job_size size = job_size(job);
	row[JOB_STATE] = TEXT(job_state_names[job->state]);
	row[JOB_REASON] = TEXT(job_reason(job));
	row[JOB_SUBMIT_MS] = NUMBER(job->submit_ms);
	row[JOB_ELIGIBLE_MS] = GIVEN(job->eligible_ms);
	row[JOB_START_MS] = NUMBER(run->start_ms);
	row[JOB_END_MS] = GIVEN(run->end_ms);
	row[JOB_ELAPSED_S] = NUMBER(job_elapsed_s(job, now_ms));
	row[JOB_NODES] = TEXT(run->nodes);
	row[JOB_RESTARTS] = NUMBER(job->restarts);
	row[JOB_CANCELLED_BY] = NUMBER_IF(run->cancelled, run->cancelled_by);
	row[JOB_DERIVED_EXIT_CODE] = NUMBER(run->derived_exit_code);
	row[JOB_DERIVED_SIGNAL] = NUMBER(run->derived_signal);
	row[JOB_TOTAL_MEMORY_MB] = NUMBER(size.memory_mb);
	row[JOB_BATCH_HOST] = TEXT(run->first_node);
	fill_size(row, size);
	fill_result(row, &run->result);
}

static void fill_prospects(struct cell *row, const struct row_writer *writer, const struct job *job)
{
	struct sched_job as_if_waiting = job->sched;
	if (!job->sched.line)
		as_if_waiting.since_s = writer->now_ms / SECOND_MS;
	struct sched_priority priority = sched_priority_of(writer->sched, &as_if_waiting);
	row[JOB_PRIORITY] = NUMBER(job->held ? 0 : MAX(priority.total, 1));
	if (!job->sched.line)
		return;
	row[JOB_FAIR_SHARE_POINTS] = NUMBER(priority.fair_share);
	row[JOB_AGE_POINTS] = NUMBER(priority.age);
	row[JOB_BREVITY_POINTS] = NUMBER(priority.brevity);
	row[JOB_SIZE_POINTS] = NUMBER(priority.size);
	row[JOB_QOS_POINTS] = NUMBER(priority.qos);
	row[JOB_OVERDUE_POINTS] = NUMBER(priority.overdue);
	if (writer->wanted[JOB_EXPECTED_MS])
		sched_foresee_all(writer->sched);
	row[JOB_EXPECTED_MS] = GIVEN(job->sched.expected_s * SECOND_MS);
}

static void fill_step(struct cell *row, const struct job_step *job_step, int64_t now_ms)
{
	struct job_size size = { .nodes = (int64_t)job_step->parts.count };
	VEC_EACH(part, &job_step->parts) {
		size.tasks += part->share.tasks;
		size.cpus += part->share.cpus;
		size.gpus += __builtin_popcountll(part->share.gpus);
	}
	row[JOB_STEP] = job_step->number == STEP_BATCH ? TEXT("batch") : NUMBER(job_step->number);
	row[JOB_NAME] = TEXT(job_step->name);
	row[JOB_STATE] = TEXT(job_state_names[job_step->end_ms ? job_step->state : STATE_RUNNING]);
	row[JOB_REASON] = TEXT(job_step->result.failure);
	row[JOB_NODES] = TEXT(job_step->nodes);
	row[JOB_START_MS] = NUMBER(job_step->start_ms);
	row[JOB_END_MS] = GIVEN(job_step->end_ms);
	row[JOB_ELAPSED_S] = NUMBER(elapsed_s(job_step->start_ms, job_step->end_ms, now_ms));
	row[JOB_LIMIT_S] = NUMBER(job_step->time_limit_s ? job_step->time_limit_s : TIME_UNLIMITED);
	fill_size(row, size);
	fill_result(row, &job_step->result);
}

/* snprintf() would take most of the time of a long listing. */
static void write_number(struct buf *out, int64_t number)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;
	uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
	do
		*--first = (char)('0' + left % 10);
	while (left /= 10);
	if (number < 0)
		*--first = '-';
	buf_add(out, first, end - first);
}

static void write_cell(struct buf *out, const struct row_subject *subject, int column, struct cell cell)
{
	if (column == JOB_ARRAY_TASKS)
		indexes_format(subject->tasks ? subject->tasks : &subject->job->indexes, out);
	else if (column == JOB_DEPENDENCY)
		depend_format(subject->job, out);
	else if (cell.type == CELL_NUMBER || cell.number)
		write_number(out, cell.number);
	else if (cell.text)
		buf_add_str(out, cell.text);
}

void row_write(struct row_writer *writer, const struct row_subject *subject)
{
	const struct job *job = subject->job;
	struct cell row[JOB_COLUMNS] = { 0 };
	fill_labels(row, job);
	fill_request(row, job);
	fill_progress(row, job, writer->now_ms);
	if (writer->sched)
		fill_prospects(row, writer, job);
	if (subject->nodes)
		row[JOB_NODES] = TEXT(subject->nodes);
	if (subject->step)
		fill_step(row, subject->step, writer->now_ms);
	size_t ends = 0;
	for (int column = 0; column < JOB_COLUMNS; column++, ends++) {
		if (!writer->wanted[column])
			continue;
		memset(buf_extend(&writer->rows, ends), 0, ends);
		write_cell(&writer->rows, subject, column, row[column]);
		ends = 0;
	}
	memset(buf_extend(&writer->rows, ends), 0, ends);
}
