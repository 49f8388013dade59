/* Listings of jobs: those in memory for squeue, and those in the store for sacct. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/jobs/methods.h"
#include "headnode/jobs/rows.h"

#define NAMED_TASKS_MAX 100

static int by_ref_id(const void *pa, const void *pb)
{
	int64_t a = ((const struct job_ref *)pa)->id, b = ((const struct job_ref *)pb)->id;
	return (a > b) - (a < b);
}

/* The jobs that a listing names, by id. */
static int read_refs(const json_t *header, job_refs *refs, struct err *err)
{
	int r = job_refs_read(header, refs, err);
	if (refs->count)
		qsort(refs->items, refs->count, sizeof(struct job_ref), by_ref_id);
	return r;
}

static const struct job_ref *first_ref(const job_refs *refs, int64_t id)
{
	const struct job_ref *ref =
		bsearch(&(struct job_ref){ .id = id }, refs->items, refs->count, sizeof(*ref), by_ref_id);
	while (ref && ref > refs->items && ref[-1].id == id)
		ref--;
	return ref;
}

#define EACH_REF(ref, refs, wanted)                                                                          \
	for (const struct job_ref *(ref) = first_ref(refs, wanted);                                          \
	     (ref) && (ref) < (refs)->items + (refs)->count && (ref)->id == (wanted); (ref)++)

/* If only some of the job's tasks are named, they go into @ret_tasks. */
static bool is_named(const job_refs *refs, const struct job *job, struct indexes *ret_tasks)
{
	if (!refs->count || (job->sched.id != job->array_id && first_ref(refs, job->sched.id)))
		return true;
	AUTO(buf_free) struct buf text = { 0 };
	EACH_REF(ref, refs, job->array_id) {
		if (!ref->tasks.count || (job->indexes.count == 1 && indexes_has(&ref->tasks, job_task(job))))
			return true;
		AUTO(indexes_free) struct indexes both = { 0 };
		if (job->indexes.count > 1)
			INDEXES_EACH(index, &ref->tasks)
				if (indexes_has(&job->indexes, index))
					indexes_append(&both, index);
		buf_add_str(&text, text.len && both.count ? "," : "");
		indexes_format(&both, &text);
	}
	return text.len && indexes_parse(ret_tasks, text.data, NULL) == 0;
}

static bool has_uid(const json_t *uids, uint32_t uid)
{
	size_t i;
	json_t *each;
	json_array_foreach(uids, i, each)
		if (json_integer_value(each) == uid)
			return true;
	return !uids;
}

/* A frame that is too long would cost the connection, which may be a node's. */
static int write_steps(struct row_writer *writer, const struct job *job, bool wanted, struct err *err)
{
	for (size_t i = 0; wanted && i < job->steps.count && writer->rows.len <= FRAME_PAYLOAD_MAX; i++)
		row_write(writer, &(struct row_subject){ job, .step = &job->steps.items[i] });
	if (writer->rows.len <= FRAME_PAYLOAD_MAX)
		return 0;
	buf_free(&writer->rows);
	return err_set(err, -E2BIG,
		       "job %" PRId64
		       " has too many steps for so many fields; ask for fewer, or for no steps",
		       job->sched.id);
}

static int write_live(const struct cluster *cluster, struct row_writer *writer, struct row_subject subject,
		      bool steps, struct err *err)
{
	AUTO(freep) char *held = NULL;
	if (subject.job->state == STATE_COMPLETING) {
		AUTO(sched_shares_free) sched_shares shares = job_shares(subject.job);
		subject.nodes = held = shares_nodes(cluster, &shares);
	}
	row_write(writer, &subject);
	return write_steps(writer, subject.job, steps, err);
}

/* The highest id that a listing of @refs can hold. */
static int64_t last_named(const struct jobs *jobs, const job_refs *refs)
{
	int64_t last = refs->count ? refs->items[refs->count - 1].id : INT64_MAX;
	VEC_EACH(ref, refs) {
		const struct array *array = array_find(jobs, ref->id);
		if (array)
			last = MAX(last, array->jobs.items[array->jobs.count - 1]->sched.id);
	}
	return last;
}

/* Lists the jobs with ids over "after" and, if it is given, up to "last". */
int method_job_list(struct step *step, const struct request *request, struct err *err)
{
	const struct jobs *jobs = jobs_of(step->cluster);
	const json_t *asked = request->header, *uids = json_object_get(asked, "uids");
	AUTO(job_refs_free) job_refs refs = { 0 };
	int r = json_array_size(uids) > 1000 ? err_set(err, -E2BIG, "too many users are named")
					     : read_refs(asked, &refs, err);
	if (r < 0)
		return r;
	int64_t first =
		MAX(MIN(js_int(asked, "after"), INT64_MAX - 1) + 1, refs.count ? refs.items[0].id : 0);
	int64_t last = js_int(asked, "last") ? js_int(asked, "last") : last_named(jobs, &refs);
	bool ended_too = js_bool(asked, "ended"), steps = js_bool(asked, "steps");
	AUTO_JSON *header = js_pack("{s:i}", "columns", JOB_COLUMNS);
	struct row_writer writer;
	row_writer_start(&writer, json_object_get(asked, "want"), step->now_ms);
	writer.sched = jobs->sched;
	for (size_t i = job_position(jobs, first);
	     i < jobs->all.count && jobs->all.items[i]->sched.id <= last; i++) {
		const struct job *job = jobs->all.items[i];
		AUTO(indexes_free) struct indexes tasks = { 0 };
		if ((ended_too || !job_ended(job)) && has_uid(uids, job->uid) && is_named(&refs, job, &tasks))
			r = write_live(step->cluster, &writer,
				       (struct row_subject){ job, .tasks = tasks.count ? &tasks : NULL },
				       steps, err);
		if (r < 0)
			return r;
		if (writer.rows.len >= PAGE_BYTES) {
			js_set_int(header, "after", job->sched.id);
			break;
		}
	}
	return reply(step, request->ticket, TAKE(header), &writer.rows);
}

static int by_step_number(const void *pa, const void *pb)
{
	int64_t a = ((const struct job_step *)pa)->number, b = ((const struct job_step *)pb)->number;
	return (a > b) - (a < b);
}

int job_read_history(struct span *rest, struct job **ret_job, struct err *err)
{
	const char *id = span_next_field(rest), *text = span_next_field(rest);
	AUTO_JSON *body = text ? json_loads(text, 0, NULL) : NULL;
	AUTO(job_freep) struct job *job = NULL;
	int r = job_read(id ? strtoll(id, NULL, 10) : 0, body, &job, err);
	while (r >= 0 && rest->len && !rest->data[0] && span_next_field(rest) &&
	       (text = span_next_field(rest))) {
		AUTO_JSON *record = json_loads(text, 0, NULL);
		if (js_int(record, "attempt") != job->attempt || job->state == STATE_PENDING)
			continue;
		VEC_PUSH(&job->steps, (struct job_step){ 0 });
		r = job_step_read(record, &job->steps.items[job->steps.count - 1], err);
	}
	if (r < 0)
		return err_prefix(err, r, "the history has a damaged record of job %s", id ? id : "?");
	if (job->steps.count)
		qsort(job->steps.items, job->steps.count, sizeof(struct job_step), by_step_number);
	*ret_job = TAKE(job);
	return 0;
}

static int digest_history(struct msg *msg, bool more, struct err *err)
{
	AUTO_JSON *asked = TAKE(msg->header);
	AUTO(buf_free) struct buf records = msg->payload;
	AUTO(job_refs_free) job_refs refs = { 0 };
	struct row_writer writer;
	row_writer_start(&writer, json_object_get(asked, "want"), js_int(asked, "now_ms"));
	msg->header = js_pack("{s:i}", "columns", JOB_COLUMNS);
	int r = read_refs(asked, &refs, err);
	for (struct span rest = buf_span(&records); r >= 0 && rest.len && writer.rows.len < 4 * PAGE_BYTES;) {
		AUTO(job_freep) struct job *job = NULL;
		AUTO(indexes_free) struct indexes tasks = { 0 };
		r = job_read_history(&rest, &job, err);
		if (r < 0)
			break;
		json_object_del(msg->header, "after");
		if (more || rest.len)
			js_set_int(msg->header, "after", job->sched.id);
		if (!is_named(&refs, job, &tasks))
			continue;
		row_write(&writer, &(struct row_subject){ job, .tasks = tasks.count ? &tasks : NULL });
		r = write_steps(&writer, job, js_bool(asked, "steps"), err);
	}
	msg->payload = writer.rows;
	return r;
}

void history_filter_add(json_t *filter, const struct job_ref *ref)
{
	bool by_task = ref->tasks.count && ref->tasks.count <= NAMED_TASKS_MAX;
	const char *key = by_task ? "tasks" : "ids";
	if (!json_object_get(filter, key))
		json_object_set_new(filter, key, json_array());
	if (!by_task) {
		json_array_append_new(json_object_get(filter, key), json_integer(ref->id));
		return;
	}
	INDEXES_EACH(index, &ref->tasks)
		json_array_append_new(json_object_get(filter, key),
				      js_pack("[I, I]", (json_int_t)ref->id, (json_int_t)index));
}

int method_job_history(struct step *step, const struct request *request, struct err *err)
{
	static const char *const keys[] = {
		"jobs", "uids", "names", "since_ms", "until_ms", "steps", "want"
	};
	AUTO(job_refs_free) job_refs refs = { 0 };
	int r = read_refs(request->header, &refs, err);
	if (r < 0)
		return r;
	/* A copy of its own, as it goes to another thread. */
	json_t *filter = js_pack("{s:I}", "now_ms", (json_int_t)step->now_ms);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const json_t *value = json_object_get(request->header, keys[i]);
		if (value && !json_is_null(value))
			json_object_set_new(filter, keys[i], json_deep_copy(value));
	}
	VEC_EACH(ref, &refs)
		history_filter_add(filter, json_array_size(json_object_get(filter, "tasks")) < 100000
						   ? ref
						   : &(struct job_ref){ .id = ref->id });
	struct msg msg = { .kind = MSG_REPLY, .id = request->ticket.id, .header = filter };
	step_act(step, ACTION_HISTORY, request->ticket.peer, msg)->inquiry =
		(struct inquiry){ { HISTORY_JOBS, .after = js_int(request->header, "after") },
				  digest_history };
	return 0;
}

int method_job_script(struct step *step, const struct request *request, struct err *err)
{
	AUTO(job_ref_free) struct job_ref ref = { 0 };
	AUTO(job_list_free) job_list named = { 0 };
	int r = job_ref_read(&ref, json_object_get(request->header, "job"), err);
	r = r < 0 ? r : jobs_allowed(step, request, &ref, &named, err);
	if (r < 0)
		return r;
	const struct job *job = named.items[0];
	if (job->interactive)
		return err_set(err, -ENOENT, "job %" PRId64 " has no script", job->sched.id);
	struct msg msg = { .kind = MSG_REPLY, .id = request->ticket.id };
	struct history_query *query =
		&step_act(step, ACTION_HISTORY, request->ticket.peer, msg)->inquiry.query;
	query->type = HISTORY_BLOB;
	snprintf(query->hash, sizeof(query->hash), "%s", job->script);
	return 0;
}
