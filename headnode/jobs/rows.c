/* A job or a step as a row of lib/columns.h. It needs no cluster, so it serves for the history too. */
#include "headnode/jobs/rows.h"

#include <inttypes.h>
#include <sys/param.h>

#include "lib/buf-short.h"
#include "lib/digits.h"
#include "lib/units.h"

/* Small enough to be returned in registers. */
struct cell {
	enum {
		CELL_TEXT,
		CELL_NUMBER,
	} type;
	union {
		const char *text; /* NULL for none */
		int64_t number;
	};
};

#define TEXT(value) ((struct cell){ CELL_TEXT, .text = (value) })
#define NUMBER(value) ((struct cell){ CELL_NUMBER, .number = (value) })
#define NUMBER_IF(known, value) ((known) ? NUMBER(value) : TEXT(NULL))
#define GIVEN(value) NUMBER_IF((value) != 0, value)

/* A row that is being written, with what several of its cells share. */
struct row {
	struct row_writer *writer;
	const struct row_subject *subject;
	const struct job *job;
	bool sized, ranked;
	struct job_size size;
	struct sched_priority priority;
};

json_t *row_writer_start(struct row_writer *writer, const json_t *asked, int64_t now_ms)
{
	const json_t *want = json_object_get(asked, "want");
	*writer = (struct row_writer){ .now_ms = now_ms, .packed = js_bool(asked, "packed") };
	bool wanted[JOB_COLUMNS] = { [JOB_ID] = writer->packed };
	size_t i;
	json_t *item, *packed = writer->packed ? json_array() : NULL;
	json_array_foreach(want, i, item)
		if ((uint64_t)json_integer_value(item) < JOB_COLUMNS)
			wanted[json_integer_value(item)] = true;
	for (int column = 0; column < JOB_COLUMNS; column++)
		if (wanted[column] || !json_is_array(want))
			writer->wanted[writer->count++] = column;
	for (i = 0; packed && i < writer->count; i++)
		json_array_append_new(packed, json_integer(writer->wanted[i]));
	return js_pack("{s:i, s:o*}", "columns", JOB_COLUMNS, "packed", packed);
}

static int64_t elapsed_s(int64_t start_ms, int64_t end_ms, int64_t now_ms)
{
	return start_ms ? MAX((end_ms ? end_ms : now_ms) / SECOND_MS - start_ms / SECOND_MS, 0) : 0;
}

int64_t job_elapsed_s(const struct job *job, int64_t now_ms)
{
	return elapsed_s(job_run(job)->start_ms, job_run(job)->end_ms, now_ms);
}

static const struct job_size *size_of(struct row *row)
{
	const struct job_step *job_step = row->subject->step;
	if (!row->sized)
		row->size = job_size(row->job);
	if (!row->sized && job_step) {
		row->size = (struct job_size){ .nodes = (int64_t)job_step->parts.count,
					       .memory_mb = row->size.memory_mb };
		VEC_EACH(part, &job_step->parts) {
			row->size.tasks += part->share.tasks;
			row->size.cpus += part->share.cpus;
			row->size.gpus += __builtin_popcountll(part->share.gpus);
		}
	}
	row->sized = true;
	return &row->size;
}

static const struct sched_priority *priority_of(struct row *row)
{
	const struct sched_job *job = &row->job->sched;
	if (!row->ranked && job->line) {
		row->priority = sched_priority_of(row->writer->sched, job);
	} else if (!row->ranked) {
		struct sched_job as_if_waiting = *job;
		as_if_waiting.since_s = row->writer->now_ms / SECOND_MS;
		row->priority = sched_priority_of(row->writer->sched, &as_if_waiting);
	}
	row->ranked = true;
	return &row->priority;
}

static struct cell expected_start(struct row *row)
{
	if (!row->job->sched.line)
		return TEXT(NULL);
	if (!row->writer->foreseen)
		sched_foresee_all(row->writer->sched);
	row->writer->foreseen = true;
	return GIVEN(row->job->sched.expected_s * SECOND_MS);
}

#define POINTS(part) NUMBER_IF(job->sched.line, priority_of(row)->part)

/* clang-format off */
static struct cell job_cell(struct row *row, enum job_column column)
{
	const struct job *job = row->job;
	const struct run *run = job_run(job);
	const struct sched_request *shape = &job->sched.request;
	const struct result *result = row->subject->step ? &row->subject->step->result : &run->result;
	switch (column) {
	case JOB_ID:                 return NUMBER(job->sched.id);
	case JOB_NAME:               return TEXT(job->name);
	case JOB_USER:               return TEXT(job->user);
	case JOB_UID:                return NUMBER(job->uid);
	case JOB_GID:                return NUMBER(job->gid);
	case JOB_ACCOUNT:            return TEXT(job->account);
	case JOB_QOS:                return TEXT(job->qos);
	case JOB_COMMENT:            return TEXT(job->comment);
	case JOB_WCKEY:              return TEXT(job->wckey);
	case JOB_DIRECTORY:          return TEXT(job->directory);
	case JOB_COMMAND:            return TEXT(job->command);
	case JOB_STDIN:              return TEXT(job->streams[0]);
	case JOB_STDOUT:             return TEXT(job->streams[1]);
	case JOB_STDERR:             return TEXT(job->streams[2]);
	case JOB_MAIL_USER:          return TEXT(job->mail_user);
	case JOB_MAIL_TYPES:         return TEXT(job->mail_types);
	case JOB_SUBMIT_HOST:        return TEXT(job->submit_host);
	case JOB_ARRAY_ID:           return GIVEN(job->array_id);
	case JOB_ARRAY_THROTTLE:     return GIVEN(job->array_id ? job->throttle : 0);

	case JOB_MEMORY_MB:          return NUMBER(MAX(MAX(shape->memory_per_node_mb, shape->memory_per_cpu_mb), shape->memory_per_gpu_mb));
	case JOB_MEMORY_PER:         return TEXT(shape->memory_per_cpu_mb ? "cpu" : shape->memory_per_gpu_mb ? "gpu" : "node");
	case JOB_MIN_NODES:          return GIVEN(shape->min_nodes);
	case JOB_MAX_NODES:          return GIVEN(shape->max_nodes);
	case JOB_TASKS_PER_NODE:     return GIVEN(shape->tasks_per_node);
	case JOB_CPUS_PER_TASK:      return GIVEN(shape->cpus_per_task);
	case JOB_MIN_CPUS:           return NUMBER(MAX(shape->min_cpus, (int64_t)MAX(shape->cpus_per_task, 1) * MAX(shape->tasks_per_node, 1)));
	case JOB_EXCLUSIVE:          return NUMBER(shape->exclusive);
	case JOB_GPU_TYPE:           return TEXT(shape->gpu_type);
	case JOB_GPUS_PER_JOB:       return GIVEN(shape->gpus_per_job);
	case JOB_GPUS_PER_NODE:      return GIVEN(shape->gpus_per_node);
	case JOB_GPUS_PER_TASK:      return GIVEN(shape->gpus_per_task);
	case JOB_CPUS_PER_GPU:       return GIVEN(shape->cpus_per_gpu);
	case JOB_GPU_COUNT_IMPLIED:  return GIVEN(job->gpu_count_implied);
	case JOB_CONSTRAINT:         return TEXT(shape->constraint);
	case JOB_REQUIRED:           return TEXT(job->required);
	case JOB_EXCLUDED:           return TEXT(job->excluded);
	case JOB_PARTITION:          return TEXT(job->partition);
	case JOB_RESERVATION:        return TEXT(job->reservation);
	case JOB_LICENCES:           return TEXT(job->licences);
	case JOB_LIMIT_S:            return NUMBER(job->sched.time_limit_s);
	case JOB_TIME_MIN_S:         return GIVEN(job->time_min_s);
	case JOB_DEADLINE_MS:        return GIVEN(job->deadline_ms);
	case JOB_NICE:               return NUMBER(job->sched.nice);
	case JOB_REQUEUE:            return NUMBER(!job->no_requeue);
	case JOB_BATCH:              return NUMBER(!job->interactive);

	case JOB_STATE:              return TEXT(job_state_names[job->state]);
	case JOB_REASON:             return TEXT(job_reason(job));
	case JOB_SUBMIT_MS:          return NUMBER(job->submit_ms);
	case JOB_ELIGIBLE_MS:        return GIVEN(job->eligible_ms);
	case JOB_START_MS:           return NUMBER(run->start_ms);
	case JOB_END_MS:             return GIVEN(run->end_ms);
	case JOB_ELAPSED_S:          return NUMBER(job_elapsed_s(job, row->writer->now_ms));
	case JOB_NODES:              return TEXT(row->subject->nodes ? row->subject->nodes : run->nodes);
	case JOB_BATCH_HOST:         return TEXT(run->first_node);
	case JOB_RESTARTS:           return NUMBER(job->restarts);
	case JOB_CANCELLED_BY:       return NUMBER_IF(run->cancelled, run->cancelled_by);
	case JOB_DERIVED_EXIT_CODE:  return NUMBER(run->derived_exit_code);
	case JOB_DERIVED_SIGNAL:     return NUMBER(run->derived_signal);
	case JOB_NODE_COUNT:         return NUMBER(size_of(row)->nodes);
	case JOB_TASKS:              return NUMBER(size_of(row)->tasks);
	case JOB_CPUS:               return NUMBER(size_of(row)->cpus);
	case JOB_GPUS:               return NUMBER(size_of(row)->gpus);
	case JOB_TOTAL_MEMORY_MB:    return NUMBER(size_of(row)->memory_mb);
	case JOB_EXIT_CODE:          return NUMBER(result->exit_code);
	case JOB_SIGNAL:             return NUMBER(result->signal);
	case JOB_PEAK_BYTES:         return GIVEN(result->peak_bytes);
	case JOB_PEAK_NODE:          return TEXT(result->peak_node);
	case JOB_USER_MS:            return NUMBER_IF(result->measured, result->user_ms);
	case JOB_SYSTEM_MS:          return NUMBER_IF(result->measured, result->system_ms);

	case JOB_PRIORITY:           return NUMBER_IF(row->writer->sched, job->held ? 0 : MAX(priority_of(row)->total, 1));
	case JOB_FAIR_SHARE_POINTS:  return POINTS(fair_share);
	case JOB_AGE_POINTS:         return POINTS(age);
	case JOB_BREVITY_POINTS:     return POINTS(brevity);
	case JOB_SIZE_POINTS:        return POINTS(size);
	case JOB_QOS_POINTS:         return POINTS(qos);
	case JOB_OVERDUE_POINTS:     return POINTS(overdue);
	case JOB_EXPECTED_MS:        return expected_start(row);
	default:                    return TEXT(NULL);
	}
}

static struct cell step_cell(struct row *row, enum job_column column)
{
	const struct job_step *step = row->subject->step;
	switch (column) {
	case JOB_STEP:      return step->number == STEP_BATCH ? TEXT("batch") : NUMBER(step->number);
	case JOB_NAME:      return TEXT(step->name);
	case JOB_STATE:     return TEXT(job_state_names[step->end_ms ? step->state : STATE_RUNNING]);
	case JOB_REASON:    return TEXT(step->result.failure);
	case JOB_NODES:     return TEXT(step->nodes);
	case JOB_START_MS:  return NUMBER(step->start_ms);
	case JOB_END_MS:    return GIVEN(step->end_ms);
	case JOB_ELAPSED_S: return NUMBER(elapsed_s(step->start_ms, step->end_ms, row->writer->now_ms));
	case JOB_LIMIT_S:   return NUMBER(step->time_limit_s ? step->time_limit_s : TIME_UNLIMITED);
	default:            return job_cell(row, column);
	}
}
/* clang-format on */

static void write_cell(struct row *row, enum job_column column, struct buf *out)
{
	const struct row_subject *subject = row->subject;
	if (column == JOB_ARRAY_TASKS && row->job->array_id)
		indexes_format(subject->tasks ? subject->tasks : &row->job->indexes, out);
	else if (column == JOB_DEPENDENCY)
		depend_format(row->job, out);
	struct cell cell = subject->step ? step_cell(row, column) : job_cell(row, column);
	if (cell.type == CELL_NUMBER)
		buf_end_at(out, digits_put(buf_reserve(out, DIGITS_MAX), cell.number));
	else if (cell.text)
		buf_add_short(out, cell.text);
	buf_add_char(out, '\0');
}

static void write_empty_cells(size_t count, struct row_writer *writer)
{
	if (count && !writer->packed)
		memset(buf_extend(&writer->rows, count), 0, count);
}

void row_write(struct row_writer *writer, const struct row_subject *subject)
{
	struct row row = { writer, subject, .job = subject->job };
	size_t next = 0;
	for (const uint8_t *column = writer->wanted; column < writer->wanted + writer->count; column++) {
		write_empty_cells(*column - next, writer);
		write_cell(&row, *column, &writer->rows);
		next = *column + 1;
	}
	write_empty_cells(JOB_COLUMNS - next, writer);
}

/* A frame that is too long would cost the connection, which may be a node's. */
int row_write_steps(struct row_writer *writer, const struct job *job, struct err *err)
{
	for (size_t i = 0; i < job_run(job)->steps.count && writer->rows.len <= FRAME_PAYLOAD_MAX; i++)
		row_write(writer, &(struct row_subject){ job, .step = &job_run(job)->steps.items[i] });
	if (writer->rows.len <= FRAME_PAYLOAD_MAX)
		return 0;
	buf_free(&writer->rows);
	return err_set(err, -E2BIG,
		       "job %" PRId64
		       " has too many steps for so many fields; ask for fewer, or for no steps",
		       job->sched.id);
}
