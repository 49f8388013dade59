/* job.h - what several commands work out from a job's row. Each macro lists the columns that its function
 * reads. */
#pragma once

#include "cli/slurm/report/table.h"
#include "lib/text.h"

enum {
	JOB_ONE_TASK = JOB_COLUMNS, /* set by job_each_task(); the head node has no such column */
	JOB_CELLS,
};

#define JOB_CELL(name) CELL_OF(job, name)

/* A bit for the state of this long or short name in any case, or 0. */
uint32_t job_state_bit(const char *name);
/* Takes a list with commas, or "all". */
int job_states_parse(const char *list, uint32_t *ret_bits, struct err *err);
/* Their long names, for the head node. */
NONNULL_RESULT json_t *job_state_list(uint32_t bits);
/* "PD" for "PENDING". */
NONNULL_RESULT const char *job_state_code(const char *name);

static inline bool job_is(row_t job, const char *state)
{
	return strcmp(job[JOB_STATE], state) == 0;
}

static inline bool job_is_step(row_t job)
{
	return *job[JOB_STEP];
}

static inline bool job_in_array(row_t job)
{
	return *job[JOB_ARRAY_TASKS];
}

#define READS_JOB_NAMED JOB_ARRAY_ID, JOB_ARRAY_TASKS, JOB_ARRAY_THROTTLE, JOB_STATE, JOB_RESTARTS, JOB_STEP
/* Whether the row stands for the tasks of an array that have not started. */
bool job_is_range(row_t job);
/* "44", "44_5", "44_[6-9%2]" or "44_5.batch"; and only the part after the '_', without brackets. */
cell_fn job_cell_id, job_cell_tasks;

/* A name for just this row, as an array's id would name its other tasks too. The caller frees it. */
NONNULL_RESULT char *job_exact_name(row_t job);

/* Calls @visit with a row for each task of a range in turn, or else with @job. */
void job_each_task(row_t job, void (*visit)(const void *context, row_t task), const void *context);
/* Prints a line for the row, or for each of its tasks. */
void job_print(const struct format *format, row_t job, bool each_task);

#define READS_JOB_TIMES JOB_START_MS, JOB_END_MS, JOB_ELIGIBLE_MS, JOB_EXPECTED_MS, JOB_LIMIT_S, JOB_STATE
/* Past or foreseen; 0 if unknown. */
int64_t job_start_ms(row_t job);
int64_t job_end_ms(row_t job);

#define READS_JOB_TRES JOB_CPUS, JOB_TOTAL_MEMORY_MB, JOB_NODE_COUNT, JOB_GPUS, JOB_LICENCES
/* "cpu=2,mem=4G,node=1,billing=2" */
cell_fn job_cell_tres;
/* ",license/matlab=2" for each. */
void job_add_licences(row_t job, struct buf *out);

/* "gres:gpu:a100:2", with the count of @column; nothing for 0. It also reads JOB_GPU_TYPE. */
void job_add_gpus(row_t job, int column, struct buf *out);

#define READS_JOB_MIN_CPUS JOB_MIN_CPUS, JOB_CPUS_PER_TASK, JOB_TASKS_PER_NODE
int64_t job_min_cpus(row_t job);

/* For each CPU or node. Like Slurm, it gives the default for a job that asks by the GPU. */
int64_t job_min_memory_mb(row_t job); /* reads JOB_MEMORY_MB and JOB_MEMORY_PER */

#define READS_JOB_PATH JOB_STDIN, JOB_STDOUT, JOB_STDERR, JOB_DIRECTORY, JOB_ARRAY_TASKS
/* The whole path for JOB_STDIN, JOB_STDOUT or JOB_STDERR, still as a pattern. */
void job_add_pattern(row_t job, int column, struct buf *out);
/* The same with %j, %A, %a, %u and %x filled in. As in Slurm, what depends on the node stays. */
void job_add_path(row_t job, int column, struct buf *out);
