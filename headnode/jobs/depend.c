/*
 * Jobs that wait for others. A term is judged when it is made, and again at each piece of news of its target.
 * One whose target has left memory is judged by the history, so an old failure still stops "afterok".
 */
#include <inttypes.h>

#include "headnode/jobs/job.h"
#include "lib/text.h"
#include "lib/units.h"

/* Storing a longer list for each verdict would take quadratic time. A restart judges its terms again. */
#define TERMS_KEPT_FRESH_MAX 100

enum verdict {
	VERDICT_OPEN,
	VERDICT_FULFILLED,
	VERDICT_FAILED,
};

struct progress {
	bool started, ended, succeeded;
	int64_t start_ms; /* 0 for just now */
};

static struct progress progress_of_job(const struct job *job)
{
	bool started = job_run(job)->ready || job_ended(job);
	return (struct progress){ started, job_ended(job), job->state == STATE_COMPLETED,
				  job_run(job)->start_ms ? job_run(job)->start_ms : job_run(job)->end_ms };
}

static struct progress progress_of_array(const struct array *array)
{
	return (struct progress){ !array->waiting, !array->unfinished, !array->failed, 0 };
}

static enum verdict judge(const struct step *step, struct term *term, struct progress target)
{
	if (term->kind == TERM_AFTER) {
		if (target.started && !term->due_ms)
			term->due_ms = (target.start_ms ? target.start_ms : step->now_ms) +
				       term->delay_s * SECOND_MS;
		return VERDICT_OPEN;
	}
	if (!target.ended)
		return VERDICT_OPEN;
	if (term->kind == TERM_AFTER_ANY || term->kind == TERM_SINGLETON)
		return VERDICT_FULFILLED;
	return target.succeeded == (term->kind != TERM_AFTER_NOT_OK) ? VERDICT_FULFILLED : VERDICT_FAILED;
}

/* This may remove the term, or all of them, so callers go through a job's terms backwards. */
static void decide(struct step *step, struct job *job, struct term *term, enum verdict verdict)
{
	bool last = verdict == VERDICT_FULFILLED && job->any_term;
	if ((verdict != VERDICT_OPEN || term->due_ms) && (last || job->terms.count <= TERMS_KEPT_FRESH_MAX))
		job_changed(step, job);
	term->failed |= verdict == VERDICT_FAILED;
	if (last)
		job->terms.count = 0;
	else if (verdict == VERDICT_FULFILLED)
		VEC_REMOVE(&job->terms, term);
}

#define EACH_OPEN_TERM(term, job)                                                                            \
	for (size_t i_ = (job)->terms.count; i_-- > 0 && (job)->terms.count;)                                \
		for (struct term * (term) = &(job)->terms.items[i_];                                         \
		     (term) && !(term)->failed && !(term)->due_ms; (term) = NULL)

/* Each of its tasks waits for the target's task of the same index. */
static bool by_task(const struct job *job, const struct term *term)
{
	return term->kind == TERM_AFTER_CORRESPONDING && job->array && !term->of_task;
}

static job_ids *dependants_of(const struct jobs *jobs, int64_t id)
{
	struct array *array = array_find(jobs, id);
	struct job *job = array ? NULL : job_find(jobs, id);
	array = job ? job->array : array;
	return array ? &array->dependants : job ? &job->dependants : NULL;
}

static void listen_to(struct step *step, const struct job *job, int64_t target)
{
	job_ids *ids = dependants_of(jobs_of(step->cluster), target);
	if (ids && !(ids->count && ids->items[ids->count - 1] == job->sched.id))
		VEC_PUSH(ids, job->sched.id);
}

static void recall(struct step *step, struct job *job, const struct term *term)
{
	job->recalling++;
	struct msg question = { .header = js_pack("{s:I, s:I}", "dependant", (json_int_t)job->sched.id,
						  "target", (json_int_t)term->job) };
	step_act(step, ACTION_RECALL, 0, question)->inquiry.query =
		(struct history_query){ .type = HISTORY_OUTCOME, .job_id = term->job };
}

/* False if the target is not in memory. */
static bool look_up(const struct jobs *jobs, const struct term *term, struct progress *ret)
{
	const struct array *array = array_find(jobs, term->job);
	const struct job *job = array || term->of_task ? NULL : job_find(jobs, term->job);
	for (size_t i = 0; array && term->of_task && !job && i < array->jobs.count; i++)
		if (indexes_has(&array->jobs.items[i]->indexes, term->task))
			job = array->jobs.items[i];
	if (!job && (!array || term->of_task))
		return false;
	*ret = job ? progress_of_job(job) : progress_of_array(array);
	return true;
}

static bool holds_up(const struct job *other, const struct job *job)
{
	return other->uid == job->uid && !job_ended(other) && other->sched.arrival != job->sched.arrival &&
	       (other->sched.arrival < job->sched.arrival || other->state != STATE_PENDING) &&
	       streq(other->name, job->name);
}

/* Among the first @count of @list, from the last. */
static int64_t namesake_among(const job_list *list, size_t count, const struct job *job)
{
	while (count-- > 0)
		if (holds_up(list->items[count], job))
			return list->items[count]->sched.arrival;
	return 0;
}

/* One of the user's jobs of that name that is ahead of this one, or runs. Later ones that wait are not read.
 */
static int64_t find_namesake(const struct jobs *jobs, const struct job *job)
{
	if (job_name_is_unique(job))
		return 0;
	int64_t found = namesake_among(&jobs->all, job_position(jobs, job->sched.id), job);
	VEC_EACH(array, &jobs->arrays)
		if (!found && (*array)->waiting && (*array)->id < job->sched.arrival)
			found = namesake_among(&(*array)->jobs, (*array)->jobs.count, job);
	VEC_EACH(there, &jobs->nodes)
		if (!found)
			found = namesake_among(&there->jobs, there->jobs.count, job);
	return found;
}

/* @heard is a job or array that it listens to already, or 0. */
static enum verdict link_singleton(struct step *step, const struct job *job, struct term *term, int64_t heard)
{
	term->job = find_namesake(jobs_of(step->cluster), job);
	if (term->job != heard)
		listen_to(step, job, term->job);
	return term->job ? VERDICT_OPEN : VERDICT_FULFILLED;
}

void depend_link(struct step *step, struct job *job)
{
	const struct jobs *jobs = jobs_of(step->cluster);
	EACH_OPEN_TERM(term, job) {
		struct progress target;
		if (term->kind == TERM_SINGLETON) {
			decide(step, job, term, link_singleton(step, job, term, 0));
			continue;
		}
		listen_to(step, job, term->job);
		if (look_up(jobs, term, &target) && !(by_task(job, term) && term->of_array))
			decide(step, job, term, judge(step, term, target));
		else
			recall(step, job, term);
	}
}

void depend_register(struct step *step, struct job *job)
{
	/* The answers that its twin is waiting for will not come to this one. */
	bool ask = job->recalling;
	job->recalling = 0;
	EACH_OPEN_TERM(term, job) {
		listen_to(step, job, term->job);
		if (ask && term->kind != TERM_SINGLETON)
			recall(step, job, term);
	}
}

/* Settles the term for those of the job's tasks that are in @tasks. */
static void decide_tasks(struct step *step, struct job *job, size_t place, const struct indexes *tasks,
			 enum verdict verdict)
{
	struct job *part = tasks->count ? array_split(step, job, tasks) : NULL;
	if (!part)
		return;
	decide(step, part, &part->terms.items[place], verdict);
	if (part != job)
		job_queue(step, part);
}

static bool concerns(const struct term *term, const struct job *about)
{
	if (term->job == about->array_id)
		return !term->of_task || indexes_has(&about->indexes, term->task);
	return term->job == about->sched.id;
}

/* A namesake that came later counts only while it runs. */
static bool gives_way(const struct job *namesake, const struct job *job)
{
	return namesake->sched.arrival > job->sched.arrival &&
	       (namesake->array ? !namesake->array->throttle.running : namesake->state == STATE_PENDING);
}

static void hear(struct step *step, struct job *job, const struct job *about)
{
	EACH_OPEN_TERM(term, job) {
		if (!concerns(term, about))
			continue;
		bool whole = about->array && term->job == about->array_id && !term->of_task;
		struct progress target = whole ? progress_of_array(about->array) : progress_of_job(about);
		if (whole && by_task(job, term) && job_ended(about))
			decide_tasks(step, job, term - job->terms.items, &about->indexes,
				     about->state == STATE_COMPLETED ? VERDICT_FULFILLED : VERDICT_FAILED);
		else if (term->kind == TERM_SINGLETON && (target.ended || gives_way(about, job)))
			decide(step, job, term, link_singleton(step, job, term, term->job));
		else if (!(whole && by_task(job, term)))
			decide(step, job, term, judge(step, term, target));
	}
}

static bool waits_for(const struct job *job, const struct job *about)
{
	EACH_OPEN_TERM(term, job)
		if (about->array || term->job == about->sched.id)
			return true;
	return false;
}

void depend_tell(struct step *step, struct job *about)
{
	job_ids *ids = about->array ? &about->array->dependants : &about->dependants;
	size_t kept = 0;
	/* Tasks that are split off on the way join the end of the list. */
	for (size_t i = 0; i < ids->count; i++) {
		struct job *job = job_find(jobs_of(step->cluster), ids->items[i]);
		if (!job || job->state != STATE_PENDING)
			continue;
		if (job->terms.count) {
			hear(step, job, about);
			job_queue(step, job);
		}
		if (waits_for(job, about))
			ids->items[kept++] = job->sched.id;
	}
	ids->count = kept;
}

/* The tasks of @job whose counterparts have nothing left to do, or never existed. */
static void finished_counterparts(const struct job *job, const struct array *array, struct indexes *ret)
{
	AUTO(freep) bool *busy = xcalloc(INDEX_MAX + 1, sizeof(bool));
	for (size_t i = 0; array && i < array->jobs.count; i++)
		if (!job_ended(array->jobs.items[i]))
			INDEXES_EACH(index, &array->jobs.items[i]->indexes)
				busy[index] = true;
	INDEXES_EACH(index, &job->indexes)
		if (!busy[index])
			indexes_append(ret, index);
}

static void judge_by_history(struct step *step, struct job *job, struct term *term, bool any_failed,
			     const struct indexes *failed)
{
	const struct jobs *jobs = jobs_of(step->cluster);
	struct progress target;
	if (by_task(job, term) && (term->of_array || failed->count)) {
		size_t place = term - job->terms.items;
		decide_tasks(step, job, place, failed, VERDICT_FAILED);
		AUTO(indexes_free) struct indexes finished = { 0 };
		finished_counterparts(job, array_find(jobs, term->job), &finished);
		if (!term->failed)
			decide_tasks(step, job, place, &finished, VERDICT_FULFILLED);
	} else if (!look_up(jobs, term, &target)) {
		target = (struct progress){ true, true,
					    term->of_task ? !indexes_has(failed, term->task) : !any_failed,
					    1 };
		decide(step, job, term, judge(step, term, target));
	}
}

void depend_recalled(struct step *step, const struct msg *answer)
{
	struct job *job = job_find(jobs_of(step->cluster), js_int(answer->header, "dependant"));
	if (!job || job->state != STATE_PENDING)
		return;
	if (js_str(answer->header, "failure")) {
		step_log(step, "job %" PRId64 " waits until the next reload: %s", job->sched.id,
			 js_str(answer->header, "failure"));
		return;
	}
	bool any_failed = false;
	AUTO(buf_free) struct buf list = { 0 };
	struct span rest = buf_span(&answer->payload);
	for (const char *field; (field = span_next_field(&rest));) {
		any_failed |= field[0] == '-';
		if (field[0] == '-' && field[1])
			buf_printf(&list, "%s%s", list.len ? "," : "", field + 1);
	}
	AUTO(indexes_free) struct indexes failed = { 0 };
	if (list.len)
		indexes_parse(&failed, list.data, NULL);
	job->recalling--;
	EACH_OPEN_TERM(term, job)
		if (term->job == js_int(answer->header, "target") && term->kind != TERM_SINGLETON)
			judge_by_history(step, job, term, any_failed, &failed);
	job_queue(step, job);
}

bool depend_can_be_met(struct step *step, struct job *job)
{
	for (size_t i = job->terms.count; i-- > 0 && job->terms.count;) {
		struct term *term = &job->terms.items[i];
		if (term->due_ms && term->due_ms <= step->now_ms)
			decide(step, job, term, VERDICT_FULFILLED);
		else if (term->due_ms)
			job_wake_at(step, job, term->due_ms);
	}
	size_t failed = 0;
	VEC_EACH(term, &job->terms)
		failed += term->failed;
	return !failed || (job->any_term && failed < job->terms.count);
}

bool depend_is_circular(const struct jobs *jobs, const struct job *job)
{
	AUTO_JSON *seen = json_object();
	AUTO(job_list_free) job_list todo = { 0 };
	for (const struct job *at = job; at; at = todo.count ? todo.items[--todo.count] : NULL)
		VEC_EACH(term, &at->terms) {
			if (term->kind != TERM_SINGLETON && !term->of_task &&
			    (term->job == job->sched.id || term->job == job->array_id))
				return true;
			AUTO(freep) char *key = xasprintf("%" PRId64, term->job);
			if (term->kind != TERM_SINGLETON && !js_bool(seen, key))
				jobs_named(jobs, &(struct job_ref){ .id = term->job }, &todo);
			js_set_bool(seen, key, true);
		}
	return false;
}
