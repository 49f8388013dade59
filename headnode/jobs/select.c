/* The jobs that a request names. */
#include <inttypes.h>

#include "headnode/jobs/job.h"

int job_ref_read(struct job_ref *ref, const json_t *value, struct err *err)
{
	if (json_is_string(value))
		return job_ref_parse(ref, json_string_value(value), err);
	ref->id = json_integer_value(value);
	return 0;
}

bool job_holds_any(const struct job *job, const struct indexes *wanted)
{
	bool fewer = job->indexes.count < wanted->count;
	INDEXES_EACH(index, fewer ? &job->indexes : wanted)
		if (indexes_has(fewer ? wanted : &job->indexes, index))
			return true;
	return false;
}

void jobs_named(const struct jobs *jobs, const struct job_ref *ref, job_list *ret_jobs)
{
	const struct array *array = array_find(jobs, ref->id);
	if (array && (ref->tasks.count || !ref->has_step)) {
		VEC_EACH(job, &array->jobs)
			if (!ref->tasks.count || job_holds_any(*job, &ref->tasks))
				VEC_PUSH(ret_jobs, *job);
		return;
	}
	struct job *job = ref->tasks.count ? NULL : job_find(jobs, ref->id);
	if (job)
		VEC_PUSH(ret_jobs, job);
}

int job_check_access(const struct request *request, const struct job *job, struct err *err)
{
	if (!request->admin && request->uid != job->uid)
		return err_set(err, -EACCES, "Access/permission denied: job %" PRId64 " belongs to %s",
			       job->sched.id, job->user);
	return 0;
}

int jobs_allowed(const struct step *step, const struct request *request, const struct job_ref *ref,
		 job_list *ret_jobs, struct err *err)
{
	jobs_named(jobs_of(step->cluster), ref, ret_jobs);
	if (!ret_jobs->count)
		return err_set(err, -ESRCH, "Invalid job id specified (%" PRId64 "%s)", ref->id,
			       ref->tasks.count ? " has no such task" : "");
	return job_check_access(request, ret_jobs->items[0], err);
}

int jobs_select(struct step *step, const struct request *request, const struct job_ref *ref,
		job_list *ret_jobs, struct err *err)
{
	int r = jobs_allowed(step, request, ref, ret_jobs, err);
	VEC_EACH(job, ret_jobs)
		if (r >= 0 && ref->tasks.count && (*job)->state == STATE_PENDING)
			*job = array_split(step, *job, &ref->tasks);
	return r;
}

int jobs_requested(struct step *step, const struct request *request, job_list *ret_jobs, struct err *err)
{
	AUTO(job_ref_free) struct job_ref ref = { 0 };
	int r = job_ref_read(&ref, json_object_get(request->header, "job"), err);
	return r < 0 ? r : jobs_select(step, request, &ref, ret_jobs, err);
}

int job_requested(const struct step *step, const struct request *request, struct job **ret_job,
		  struct err *err)
{
	AUTO(job_ref_free) struct job_ref ref = { 0 };
	AUTO(job_list_free) job_list found = { 0 };
	int r = job_ref_read(&ref, json_object_get(request->header, "job"), err);
	/* A step belongs to one job, so this keeps the id from standing for its array. */
	ref.has_step = true;
	r = r < 0 ? r : jobs_allowed(step, request, &ref, &found, err);
	if (r >= 0)
		*ret_job = found.items[0];
	return r;
}
