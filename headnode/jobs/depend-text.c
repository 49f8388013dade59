/* Dependencies as Slurm's users write and read them. */
#include <ctype.h>
#include <inttypes.h>

#include "headnode/jobs/job.h"
#include "lib/text.h"
#include "lib/units.h"

#define TERMS_MAX 50000

const char *const term_names[TERM_KINDS] = {
	[TERM_AFTER] = "after",
	[TERM_AFTER_ANY] = "afterany",
	[TERM_AFTER_OK] = "afterok",
	[TERM_AFTER_NOT_OK] = "afternotok",
	[TERM_AFTER_CORRESPONDING] = "aftercorr",
	[TERM_SINGLETON] = "singleton",
};

/* A gap within an array's indexes is not noticed, as only its first and last are remembered. */
static bool never_was(const struct jobs *jobs, const struct job_ref *ref, struct buf *warnings)
{
	const struct array *array = array_find(jobs, ref->id);
	uint32_t task = ref->tasks.count ? ref->tasks.runs.items[0].first : 0;
	bool no_task = ref->tasks.count &&
		       (array ? task < array->first || task > array->last : job_find(jobs, ref->id) != NULL);
	if (!no_task && ref->id <= jobs->last_id)
		return false;
	if (warnings->len >= KIB)
		return true;
	if (no_task)
		buf_printf(warnings, "job %" PRId64 " has no task %u", ref->id, task);
	else
		buf_printf(warnings, "there has never been a job %" PRId64, ref->id);
	buf_add_str(warnings, ", so this one will not wait for it\n");
	return true;
}

static int add_term(const struct jobs *jobs, struct job *job, enum term_kind kind, char *text,
		    struct buf *warnings, struct err *err)
{
	char *delay = text, *target = strsep(&delay, "+");
	/* What sbatch --parsable prints may end in the cluster's name. */
	target[strcspn(target, ";")] = '\0';
	AUTO(job_ref_free) struct job_ref ref = { 0 };
	int64_t minutes = 0;
	if (job_ref_parse(&ref, target, NULL) < 0 || ref.has_step || ref.tasks.count > 1)
		return err_set(err, -EINVAL, "expected a job id after '%s:', not '%.40s'%s", term_names[kind],
			       target,
			       !*target              ? "; is a variable empty?"
			       : strchr(target, '$') ? "; variables are not expanded in #SBATCH lines"
						     : "");
	if (delay && parse_int(delay, 0, INT32_MAX, &minutes, NULL) < 0)
		return err_set(err, -EINVAL, "expected minutes after '+', not '%.40s'", delay);
	if (job->terms.count >= TERMS_MAX)
		return err_set(err, -E2BIG, "a job may wait for at most %d others", TERMS_MAX);
	if (never_was(jobs, &ref, warnings))
		return 1;
	VEC_PUSH(&job->terms, (struct term){ kind, ref.id, .of_task = ref.tasks.count,
					     .of_array = !ref.tasks.count && array_find(jobs, ref.id),
					     .task = ref.tasks.count ? ref.tasks.runs.items[0].first : 0,
					     .delay_s = kind == TERM_AFTER ? minutes * 60 : 0 });
	return 0;
}

/* Returns 1 if something in it is fulfilled from the start. */
static int add_clause(const struct jobs *jobs, struct job *job, char *text, struct buf *warnings,
		      struct err *err)
{
	if (isdigit((unsigned char)*text) && !strchr(text, ':'))
		return add_term(jobs, job, TERM_AFTER_ANY, text, warnings, err);
	char *rest = text, *name = strsep(&rest, ":");
	int kind =
		text_index(term_names, TERM_KINDS, strcasecmp(name, "afterburstbuffer") ? name : "afterany");
	if (kind < 0)
		return err_set(
			err, -EINVAL,
			"'%.40s' is no kind of dependency; expected after, afterany, afterok, afternotok, "
			"aftercorr or singleton",
			name);
	if (kind == TERM_SINGLETON) {
		VEC_PUSH(&job->terms, (struct term){ .kind = TERM_SINGLETON });
		return rest ? err_set(err, -EINVAL, "singleton takes no job id") : 0;
	}
	if (!rest)
		return err_set(err, -EINVAL, "expected a job id after '%s', as in %s:1234", name, name);
	int fulfilled = 0;
	for (char *target; fulfilled >= 0 && (target = strsep(&rest, ":"));) {
		int r = add_term(jobs, job, kind, text_trim(target), warnings, err);
		fulfilled = r ? r : fulfilled;
	}
	return fulfilled;
}

/* Each term may cost a search of all jobs, or of an array's tasks. */
static void drop_repeats(struct job *job)
{
	AUTO_JSON *seen = json_object();
	size_t kept = 0;
	VEC_EACH(term, &job->terms) {
		AUTO(freep)
		char *key = xasprintf("%d %" PRId64 " %d %u %" PRId64, term->kind, term->job, term->of_task,
				      term->task, term->delay_s);
		if (!js_bool(seen, key))
			job->terms.items[kept++] = *term;
		js_set_bool(seen, key, true);
	}
	job->terms.count = kept;
}

int depend_parse(const struct jobs *jobs, struct job *job, const char *text, struct buf *warnings,
		 struct err *err)
{
	VEC_FREE(&job->terms);
	job->any_term = strchr(text, '?');
	if (!*text || streq(text, "0"))
		return 0;
	int r = job->any_term && strchr(text, ',')
			? err_set(err, -EINVAL, "',' (and) and '?' (or) cannot be mixed")
			: 0;
	bool fulfilled = false;
	AUTO(freep) char *copy = xstrdup(text);
	for (char *rest = copy, *clause; r >= 0 && (clause = strsep(&rest, ",?"));) {
		/* A list that a loop has built often ends in its separator. */
		r = *text_trim(clause) || !job->terms.count
			    ? add_clause(jobs, job, text_trim(clause), warnings, err)
			    : 0;
		fulfilled |= r > 0;
	}
	if (r < 0)
		return err_prefix(err, r, "Job dependency problem in --dependency=%.80s", text);
	if (fulfilled && job->any_term)
		VEC_FREE(&job->terms);
	drop_repeats(job);
	return 0;
}

void depend_format(const struct job *job, struct buf *out)
{
	VEC_EACH(term, &job->terms) {
		buf_printf(out, "%s%s",
			   term == job->terms.items ? ""
			   : job->any_term          ? "?"
						    : ",",
			   term_names[term->kind]);
		if (term->kind != TERM_SINGLETON)
			buf_printf(out, ":%" PRId64 "%s", term->job, term->of_array ? "_*" : "");
		if (term->of_task)
			buf_printf(out, "_%u", term->task);
		if (term->delay_s)
			buf_printf(out, "+%" PRId64, term->delay_s / 60);
		buf_add_str(out, term->failed ? "(failed)" : "(unfulfilled)");
	}
}
