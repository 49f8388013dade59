/* Reading a job's record, at a restart or from the history. */
#include "headnode/jobs/record.h"

static void extras_free(struct extras *extras)
{
	free(extras->indexes);
}

/* The list's new last item, all zero. */
#define APPEND(list)                                                                                         \
	({                                                                                                   \
		VEC_PUSH(list, (__typeof__(*(list)->items)){ 0 });                                           \
		&(list)->items[(list)->count - 1];                                                           \
	})
#define SCAN(rest, err, ...) fields_scan(rest, (const struct field_target[]){ __VA_ARGS__, { 0 } }, err)
#define FLAT(to, fields)                                                                                     \
	{                                                                                                    \
		to, .table = (fields)                                                                        \
	}
#define NESTED(to, name, function)                                                                           \
	{                                                                                                    \
		to, .key = (name), .scan = (function)                                                        \
	}

static int scan_step_part(struct span *rest, void *job_step, struct err *err)
{
	struct step_part *part = APPEND(&((struct job_step *)job_step)->parts);
	AUTO(extras_free) struct extras extras = { 0 };
	int r = SCAN(rest, err, FLAT(&part->share, stored_share), FLAT(&extras, stored_extra));
	part->share.gpus = (uint64_t)extras.gpus;
	part->running = extras.running;
	return r;
}

static int scan_step(struct span *rest, void *run, struct err *err)
{
	struct job_step *job_step = APPEND(&((struct run *)run)->steps);
	return SCAN(rest, err, FLAT(job_step, stored_step), FLAT(&job_step->result, result_fields),
		    NESTED(job_step, "parts", scan_step_part));
}

/* Format 1 kept no steps, only a mark on the nodes where the job's own one ran. Those go into @lead. */
struct run_reading {
	struct run run;
	struct job_step lead;
};

static int scan_part(struct span *rest, void *to, struct err *err)
{
	struct run_reading *reading = to;
	struct part *part = APPEND(&reading->run.parts);
	AUTO(extras_free) struct extras extras = { 0 };
	int r = SCAN(rest, err, FLAT(&part->share, stored_share), FLAT(part, stored_part),
		     FLAT(&extras, stored_extra));
	part->share.gpus = (uint64_t)extras.gpus;
	if (extras.lead_running)
		VEC_PUSH(&reading->lead.parts, (struct step_part){ part->share, true, 0 });
	return r;
}

static int scan_shape(struct span *rest, void *shape, struct err *err)
{
	return SCAN(rest, err, FLAT(shape, shape_fields));
}

static int scan_term(struct span *rest, void *job, struct err *err)
{
	struct term *term = APPEND(&((struct job *)job)->terms);
	return SCAN(rest, err, FLAT(term, stored_term));
}

static void take_run(struct job *job, struct run_reading *reading)
{
	struct run *run = &reading->run;
	if (reading->lead.parts.count) {
		reading->lead.number = job->interactive ? 0 : STEP_BATCH;
		reading->lead.attempt = job->attempt;
		reading->lead.state = STATE_RUNNING;
		reading->lead.start_ms = run->start_ms;
		run->ready = true;
		VEC_PUSH(&run->steps, reading->lead);
	}
	if (job->state == STATE_PENDING)
		run_free(run);
	else
		*job_own_run(job) = *run;
}

int job_read(int64_t id, struct span record, struct job **ret_job, struct err *err)
{
	AUTO(job_freep) struct job *job = xcalloc(1, sizeof(*job));
	AUTO(extras_free) struct extras extras = { .task = -1 };
	struct run_reading reading = { 0 };
	job->sched.id = id;
	int r = SCAN(&record, err, FLAT(job, job_text_fields), FLAT(job, stored_job),
		     NESTED(&job->sched.request, "shape", scan_shape), FLAT(&extras, stored_extra),
		     NESTED(job, "terms", scan_term), FLAT(&reading.run, stored_run),
		     FLAT(&reading.run.result, result_fields), NESTED(&reading, "parts", scan_part),
		     NESTED(&reading.run, "steps", scan_step));
	take_run(job, &reading);
	if (r >= 0 && extras.task >= 0)
		indexes_append(&job->indexes, extras.task);
	else if (r >= 0 && job->array_id)
		r = indexes_parse(&job->indexes, extras.indexes ? extras.indexes : "", err);
	if (r < 0)
		return r;
	if (!job->name || !job->user || !job->partition)
		return err_set(err, -EBADMSG, "it lacks its name, user or partition");
	*ret_job = TAKE(job);
	return 0;
}

static int by_step_number(const void *pa, const void *pb)
{
	int64_t a = ((const struct job_step *)pa)->number, b = ((const struct job_step *)pb)->number;
	return (a > b) - (a < b);
}

/* Keeps it only if it is of the job's present run. */
static int read_ended_step(const char *text, struct job *job, struct err *err)
{
	struct run *run = job_own_run(job);
	int r = scan_step(&(struct span){ text, strlen(text) }, run, err);
	if (run->steps.items[run->steps.count - 1].attempt != job->attempt || !run->start_ms)
		job_step_free(&run->steps.items[--run->steps.count]);
	return r;
}

int job_read_history(struct span *rest, struct job **ret_job, struct err *err)
{
	const char *id = span_next_field(rest), *text = span_next_field(rest);
	AUTO(job_freep) struct job *job = NULL;
	int r = job_read(id ? strtoll(id, NULL, 10) : 0, (struct span){ text, text ? strlen(text) : 0 }, &job,
			 err);
	while (r >= 0 && rest->len && !rest->data[0] && span_next_field(rest) &&
	       (text = span_next_field(rest)))
		r = read_ended_step(text, job, err);
	if (r < 0)
		return err_prefix(err, r, "the history has a damaged record of job %s", id ? id : "?");
	const step_list *steps = &job_run(job)->steps;
	if (steps->count)
		qsort(steps->items, steps->count, sizeof(struct job_step), by_step_number);
	*ret_job = TAKE(job);
	return 0;
}
