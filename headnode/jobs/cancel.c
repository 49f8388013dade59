/*
 * Cancelling and signalling jobs. Names of one job or array are acted on together, so that a long list
 * neither breaks an array into single tasks nor goes through it once for each.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"
#include "lib/units.h"

/* What came of a name: the first of these that is true of any of its jobs. */
enum fate {
	FATE_DONE,
	FATE_WAITING,
	FATE_ENDED,
	FATE_UNKNOWN,
	FATE_DENIED,
};

static const char *const fate_names[] = {
	[FATE_WAITING] = "waiting",
	[FATE_ENDED] = "ended",
	[FATE_UNKNOWN] = "unknown",
	[FATE_DENIED] = "denied",
};

struct cancelling {
	struct step *step;
	const struct request *request;
	json_t *signalled;
	job_refs refs;
	enum fate *fates; /* one for each of @refs */
};

void job_cancel(struct step *step, const struct request *request, struct job *job)
{
	if (job->state == STATE_COMPLETING && job->outcome != STATE_PENDING)
		return;
	job_own_run(job)->cancelled = true;
	job_own_run(job)->cancelled_by = request->uid;
	job->outcome = STATE_CANCELLED;
	job_changed(step, job);
	if (job->state != STATE_COMPLETING)
		job_end(step, job, STATE_CANCELLED);
}

static void send_signal(struct step *step, const json_t *header, const struct job *job,
			const struct job_ref *ref)
{
	bool batch = js_bool(header, "batch") || (ref->has_step && ref->step == STEP_BATCH);
	json_t *fields = js_pack("{s:I, s:b, s:b}", "signal", (json_int_t)js_int(header, "signal"), "batch",
				 batch, "full", js_bool(header, "full"));
	if (ref->has_step)
		js_set_int(fields, "step", ref->step);
	order_signal(step, job, fields);
}

/* A job has several names, and must get the signal once. */
static bool first_mention(json_t *seen, int64_t job, const struct job_ref *ref)
{
	AUTO(freep)
	char *key = xasprintf("%" PRId64 " %" PRId64, job, ref->has_step ? ref->step : STEP_EXTERN);
	bool first = !js_bool(seen, key);
	js_set_bool(seen, key, true);
	return first;
}

static enum fate act_on(struct cancelling *c, struct job *job, const struct job_ref *ref)
{
	struct job_step *job_step = ref->has_step ? job_find_step(job, ref->step) : NULL;
	if (job_ended(job) || (ref->has_step && !job_step))
		return FATE_ENDED;
	if (js_int(c->request->header, "signal")) {
		if (job->state == STATE_PENDING)
			return FATE_WAITING;
		if (first_mention(c->signalled, job->sched.id, ref))
			send_signal(c->step, c->request->header, job, ref);
	} else if (job_step && ref->step != STEP_BATCH) {
		job_stop_step(c->step, job, job_step, STATE_CANCELLED);
	} else {
		job_cancel(c->step, c->request, job);
	}
	return FATE_DONE;
}

/* Where @ref names tasks, each goes into the one of @ret_tasks that is its fate's. */
static enum fate act_on_all(struct cancelling *c, const struct job_ref *ref, struct indexes *ret_tasks)
{
	AUTO(job_list_free) job_list named = { 0 };
	int r = ref->has_step || js_int(c->request->header, "signal")
			? jobs_allowed(c->step, c->request, ref, &named, NULL)
			: jobs_select(c->step, c->request, ref, &named, NULL);
	if (r == -EACCES)
		return FATE_DENIED;
	enum fate best = FATE_UNKNOWN;
	VEC_EACH(job, &named) {
		enum fate fate = act_on(c, *job, ref);
		best = MIN(best, fate);
		if (ref->tasks.count)
			indexes_pile(&ret_tasks[fate], &(*job)->indexes);
	}
	return best;
}

/* @places are those of names that differ only in their tasks. */
static void act_on_group(struct cancelling *c, const size_t *places, size_t count)
{
	AUTO(job_ref_free) struct job_ref all = c->refs.items[places[0]];
	all.tasks = (struct indexes){ 0 };
	for (size_t i = 0; i < count; i++)
		indexes_pile(&all.tasks, &c->refs.items[places[i]].tasks);
	indexes_sort(&all.tasks);

	struct indexes tasks[FATE_UNKNOWN] = { 0 };
	enum fate best = act_on_all(c, &all, tasks);
	for (size_t i = 0; i < count; i++)
		c->fates[places[i]] = all.tasks.count ? MAX(best, FATE_UNKNOWN) : best;
	for (enum fate fate = FATE_UNKNOWN; fate-- > FATE_DONE;) {
		indexes_sort(&tasks[fate]);
		for (size_t i = 0; i < count; i++)
			if (indexes_overlap(&tasks[fate], &c->refs.items[places[i]].tasks))
				c->fates[places[i]] = fate;
		indexes_free(&tasks[fate]);
	}
}

static int by_group(const void *pa, const void *pb, void *refs)
{
	const struct job_ref *a = (struct job_ref *)refs + *(const size_t *)pa;
	const struct job_ref *b = (struct job_ref *)refs + *(const size_t *)pb;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	if (a->step != b->step)
		return a->step < b->step ? -1 : 1;
	return a->has_step != b->has_step ? a->has_step - b->has_step : !a->tasks.count - !b->tasks.count;
}

static void act_on_groups(struct cancelling *c)
{
	size_t count = c->refs.count;
	AUTO(freep) size_t *places = xcalloc(count + 1, sizeof(*places));
	for (size_t i = 0; i < count; i++)
		places[i] = i;
	qsort_r(places, count, sizeof(*places), by_group, c->refs.items);
	for (size_t first = 0, next = 1; first < count; first = next++) {
		while (next < count && !by_group(&places[first], &places[next], c->refs.items))
			next++;
		act_on_group(c, &places[first], next - first);
	}
}

int method_job_cancel(struct step *step, const struct request *request, struct err *err)
{
	const json_t *names = json_object_get(request->header, "jobs");
	int64_t signal = js_int(request->header, "signal");
	if (signal < 0 || signal >= NSIG)
		return err_set(err, -EINVAL, "there is no signal %" PRId64, signal);
	/* The reply may repeat them all. */
	if (json_dumpb(names, NULL, 0, JSON_COMPACT) > FRAME_HEADER_MAX - KIB)
		return err_set(err, -E2BIG, "too many jobs are named at once");
	AUTO(job_refs_free) job_refs refs = { 0 };
	int r = job_refs_read(request->header, &refs, err);
	if (r < 0)
		return r;
	AUTO_JSON *signalled = json_object();
	AUTO(freep) enum fate *fates = xcalloc(refs.count + 1, sizeof(*fates));
	act_on_groups(&(struct cancelling){ step, request, signalled, refs, fates });

	json_t *faults = js_pack("{s:[], s:[], s:[], s:[]}", "denied", "unknown", "ended", "waiting");
	for (size_t i = 0; i < refs.count; i++)
		if (fates[i] != FATE_DONE)
			json_array_append(json_object_get(faults, fate_names[fates[i]]),
					  json_array_get(names, i));
	return reply(step, request->ticket, faults, NULL);
}
