/* Arrays: what their jobs have in common, and splitting tasks off. */
#include <sys/param.h>

#include "headnode/jobs/job.h"

static const struct field array_fields[] = {
	FIELD(struct array, count),  FIELD(struct array, first),  FIELD(struct array, last),
	FIELD(struct array, stride), FIELD(struct array, failed), FIELD(struct array, exit_code),
	FIELD(struct array, signal), FIELD(struct array, begun),  { 0 },
};

static void save(struct step *step, const struct array *array)
{
	batch_put(&step->out->batch, RECORD_ARRAY, array->id, fields_write(array_fields, array));
}

static struct array *add(struct jobs *jobs, int64_t id)
{
	struct array *array = xcalloc(1, sizeof(*array));
	array->id = id;
	VEC_PUSH(&jobs->arrays, array);
	return array;
}

void array_new(struct step *step, const struct job *first)
{
	const struct indexes *indexes = &first->indexes;
	struct array *array = add(jobs_of(step->cluster), first->array_id);
	array->count = indexes->count;
	array->first = job_task(first);
	array->last = indexes->runs.items[indexes->runs.count - 1].last;
	array->stride = indexes->runs.count == 1 ? indexes->runs.items[0].step : 1;
	save(step, array);
}

int array_load(struct jobs *jobs, int64_t id, const json_t *body, struct err *err)
{
	return fields_read(array_fields, body, add(jobs, id), err);
}

void array_free(struct array *array)
{
	VEC_FREE(&array->jobs);
	VEC_FREE(&array->dependants);
	free(array);
}

static int compare_to_array(const void *key, const void *element)
{
	int64_t wanted = *(const int64_t *)key, id = (*(struct array *const *)element)->id;
	return (wanted > id) - (wanted < id);
}

struct array *array_find(const struct jobs *jobs, int64_t id)
{
	struct array **found = jobs->arrays.count ? bsearch(&id, jobs->arrays.items, jobs->arrays.count,
							    sizeof(struct array *), compare_to_array)
						  : NULL;
	return found ? *found : NULL;
}

static void count_tasks(struct array *array, enum job_state state, int64_t tasks)
{
	array->waiting += state == STATE_PENDING ? tasks : 0;
	array->throttle.running += state == STATE_RUNNING || state == STATE_COMPLETING ? tasks : 0;
	array->unfinished += state < STATE_COMPLETED ? tasks : 0;
}

void array_join(struct array *array, struct job *job)
{
	job->array = array;
	job->sched.throttle = &array->throttle;
	array->throttle.most = job->throttle;
	count_tasks(array, job->state, job->indexes.count);
	VEC_PUSH(&array->jobs, job);
}

void array_change_state(struct step *step, struct job *job, enum job_state state)
{
	struct array *array = job->array;
	int64_t tasks = job->indexes.count;
	count_tasks(array, job->state, -tasks);
	count_tasks(array, state, tasks);
	bool was_failure = job->state > STATE_COMPLETED, is_failure = state > STATE_COMPLETED;
	bool begins = state == STATE_RUNNING && !array->begun;
	array->begun |= begins;
	array->failed += (is_failure - was_failure) * tasks;
	if (is_failure) {
		array->exit_code = MAX(array->exit_code, job_run(job)->result.exit_code);
		array->signal = MAX(array->signal, job_run(job)->result.signal);
	} else if (!array->failed) {
		array->exit_code = array->signal = 0;
	}
	if (begins || was_failure || is_failure)
		save(step, array);
}

/* Takes over @taken, which has left @job's indexes. */
static struct job *split_off(struct step *step, struct job *job, struct indexes taken)
{
	struct jobs *jobs = jobs_of(step->cluster);
	struct job *part = job_copy(job);
	part->sched.id = ++jobs->last_id;
	part->indexes = taken;
	job->sched.copies = job->indexes.count;
	count_tasks(job->array, job->state, -(int64_t)taken.count);
	job_add(jobs, part);
	job_changed(step, job);
	job_changed(step, part);
	return part;
}

struct job *array_split(struct step *step, struct job *job, const struct indexes *wanted)
{
	struct indexes taken = { 0 };
	indexes_take(&job->indexes, wanted, &taken);
	if (!taken.count)
		return NULL;
	if (!job->indexes.count) {
		indexes_free(&job->indexes);
		job->indexes = taken;
		return job;
	}
	struct job *part = split_off(step, job, taken);
	part->wake_ms = 0;
	depend_register(step, part);
	if (job->sched.line) {
		part->sched.copies = taken.count;
		sched_enqueue(jobs_of(step->cluster)->sched, &part->sched);
	}
	if (job->wake_ms)
		job_wake_at(step, part, job->wake_ms);
	return part;
}

struct job *array_next_task(struct step *step, struct job *job)
{
	if (job->indexes.count <= 1)
		return job;
	struct indexes first = { 0 };
	indexes_append(&first, job_task(job));
	indexes_remove(&job->indexes, job_task(job));
	return split_off(step, job, first);
}

void arrays_sweep(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	size_t kept = 0;
	VEC_EACH(each, &jobs->arrays) {
		struct array *array = *each;
		if (array->jobs.count) {
			jobs->arrays.items[kept++] = array;
			continue;
		}
		batch_add(&step->out->batch, CHANGE_DELETE, array->id, (struct span){ 0 })->kind =
			RECORD_ARRAY;
		batch_add(&step->out->batch, CHANGE_RELEASE_BLOBS, array->id, (struct span){ 0 });
		array_free(array);
	}
	jobs->arrays.count = kept;
}
