/* The jobs in the store, for sacct and drover usage. Records are read on the history's thread. */
#include <inttypes.h>

#include "headnode/jobs/listing/sieve.h"
#include "headnode/jobs/listing/totals.h"
#include "headnode/jobs/methods.h"
#include "headnode/jobs/rows.h"

#define NAMED_TASKS_MAX 100

static int write_past(struct row_writer *writer, const struct sieve *sieve, const struct job *job, bool steps,
		      struct err *err)
{
	AUTO(indexes_free) struct indexes tasks = { 0 };
	if (!sieve_passes(sieve, job) || !sieve_names(sieve, job, &tasks))
		return 0;
	row_write(writer, &(struct row_subject){ job, .tasks = tasks.count ? &tasks : NULL });
	return steps ? row_write_steps(writer, job, err) : 0;
}

static int digest_rows(struct msg *msg, bool more, struct err *err)
{
	AUTO_JSON *asked = TAKE(msg->header);
	AUTO(buf_free) struct buf records = msg->payload;
	AUTO(sieve_free) struct sieve sieve = { 0 };
	struct row_writer writer;
	msg->header = row_writer_start(&writer, asked, js_int(asked, "now_ms"));
	int r = sieve_read(&sieve, asked, UINT32_MAX, err);
	int64_t last = 0;
	for (struct span rest = buf_span(&records); r >= 0 && rest.len;) {
		AUTO(job_freep) struct job *job = NULL;
		r = job_read_history(&rest, &job, err);
		if (r < 0)
			break;
		/* The runs of one job share its id, so a page cannot end among them. */
		if (job->sched.id != last && writer.rows.len >= 4 * PAGE_BYTES) {
			more = true;
			break;
		}
		last = job->sched.id;
		r = write_past(&writer, &sieve, job, js_bool(asked, "steps"), err);
	}
	if (more)
		js_set_int(msg->header, "after", last);
	msg->payload = writer.rows;
	return r;
}

static int digest_totals(struct msg *msg, bool more, struct err *err)
{
	AUTO_JSON *asked = TAKE(msg->header);
	AUTO(buf_free) struct buf records = msg->payload;
	AUTO(sieve_free) struct sieve sieve = { 0 };
	AUTO(totals_freep) struct totals *totals = totals_new(asked);
	msg->header = js_pack("{s:i}", "columns", TOTAL_COLUMNS);
	msg->payload = (struct buf){ 0 };
	int r = sieve_read(&sieve, asked, UINT32_MAX, err);
	for (struct span rest = buf_span(&records); r >= 0 && rest.len;) {
		AUTO(job_freep) struct job *job = NULL;
		r = job_read_history(&rest, &job, err);
		if (r >= 0 && sieve_passes(&sieve, job))
			totals_add(totals, job);
		if (r >= 0 && more && !rest.len)
			js_set_int(msg->header, "after", job->sched.id);
	}
	totals_write(totals, &msg->payload);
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
	static const char *const keys[] = { "jobs",     "uids", "users",    "names",    "partitions",
					    "accounts", "qos",  "since_ms", "until_ms", "steps",
					    "runs",     "want", "packed",   "totals" };
	AUTO(job_refs_free) job_refs refs = { 0 };
	int r = job_refs_read(request->header, &refs, err);
	if (r < 0)
		return r;
	/* A copy of its own, as it goes to another thread. */
	json_t *filter = js_pack("{s:I}", "now_ms", (json_int_t)step->now_ms);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const json_t *value = json_object_get(request->header, keys[i]);
		if (value && !json_is_null(value))
			json_object_set_new(filter, keys[i], json_deep_copy(value));
	}
	if (json_object_get(filter, "totals"))
		js_set_bool(filter, "started", true);
	VEC_EACH(ref, &refs)
		history_filter_add(filter, json_array_size(json_object_get(filter, "tasks")) < 100000
						   ? ref
						   : &(struct job_ref){ .id = ref->id });
	struct msg msg = { .kind = MSG_REPLY, .id = request->ticket.id, .header = filter };
	step_act(step, ACTION_HISTORY, request->ticket.peer, msg)->inquiry =
		(struct inquiry){ { HISTORY_JOBS, .after = js_int(request->header, "after") },
				  json_object_get(filter, "totals") ? digest_totals : digest_rows };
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
	step_act(step, ACTION_HISTORY, request->ticket.peer, msg)->inquiry.query = job_script_query(job);
	return 0;
}
