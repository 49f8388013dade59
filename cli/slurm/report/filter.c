#include "cli/slurm/report/filter.h"

#include "cli/slurm/report/pager.h"
#include "cli/slurm/report/values.h"
#include "lib/account-columns.h"
#include "lib/hostlist.h"

json_t *job_name_json(const char *text)
{
	int64_t id;
	return parse_int(text, 1, INT64_MAX, &id, NULL) < 0 ? js_text(text) : json_integer(id);
}

int node_set_parse(const char *text, json_t **ret_set, struct err *err)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	int r = hostlist_parse(&list, text, err);
	*ret_set = json_object();
	VEC_EACH(name, &list.names)
		js_set_bool(*ret_set, *name, true);
	return r;
}

static int by_id(const void *pa, const void *pb)
{
	const struct job_ref *a = pa, *b = pb;
	return (a->id > b->id) - (a->id < b->id);
}

static int prepare_ids(struct job_filter *filter, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(filter->ids);
	json_t *jobs = json_array();
	json_object_set_new(filter->query, "jobs", jobs);
	for (char *rest = copy, *word; (word = job_ref_next(&rest));) {
		VEC_PUSH(&filter->refs, (struct job_ref){ 0 });
		struct job_ref *ref = &filter->refs.items[filter->refs.count - 1];
		if (job_ref_parse(ref, word, NULL) < 0)
			return err_set(
				err, -EINVAL,
				"Invalid job id: %.60s; expected a form such as 44, 44_5, 44_[1-9] or 44.0",
				word);
		filter->names_tasks |= ref->tasks.count > 0;
		filter->names_steps |= ref->has_step;
		json_array_append_new(jobs, job_name_json(strsep(&word, ".")));
	}
	/* From an empty variable, perhaps. It must not come to mean every job. */
	if (!filter->refs.count)
		return err_set(err, -EINVAL, "Invalid job id: the list is empty");
	qsort(filter->refs.items, filter->refs.count, sizeof(struct job_ref), by_id);
	return 0;
}

/* NULL if any user is given by name. */
static json_t *uids_of(const struct job_filter *filter)
{
	AUTO_JSON *uids = json_array();
	if (filter->mine)
		json_array_append_new(uids, json_integer(filter->own_uid));
	AUTO(freep) char *copy = filter->users && !filter->mine ? xstrdup(filter->users) : NULL;
	for (char *rest = copy, *user; (user = strsep(&rest, ","));) {
		int64_t uid;
		if (parse_int(user, 0, UINT32_MAX, &uid, NULL) < 0)
			return NULL;
		json_array_append_new(uids, json_integer(uid));
	}
	return json_array_size(uids) ? TAKE(uids) : NULL;
}

static json_t *columns_needed(const struct job_filter *f)
{
	const struct {
		bool needed;
		int column;
	} needs[] = {
		{ true, JOB_ID },
		{ true, JOB_STATE },
		{ true, JOB_STEP },
		{ true, JOB_ARRAY_ID },
		{ true, JOB_ARRAY_TASKS },
		{ true, JOB_RESTARTS },
		{ f->users, JOB_USER },
		{ f->users || f->mine, JOB_UID },
		{ f->groups, JOB_GID },
		{ f->names, JOB_NAME },
		{ f->partitions, JOB_PARTITION },
		{ f->nodes, JOB_NODES },
		{ f->accounts, JOB_ACCOUNT },
		{ f->qos, JOB_QOS },
		{ f->wckeys, JOB_WCKEY },
		{ f->reservations, JOB_RESERVATION },
		{ f->licenses, JOB_LICENCES },
	};
	json_t *want = json_array();
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (needs[i].needed)
			want_column(want, needs[i].column);
	return want;
}

static json_t *words_of(const char *list)
{
	json_t *words = json_array();
	AUTO(freep) char *copy = xstrdup(list);
	for (char *rest = copy, *word; (word = strsep(&rest, ","));)
		json_array_append_new(words, js_text(word));
	return words;
}

static json_t *query_of(const struct job_filter *f)
{
	json_t *uids = uids_of(f);
	const char *const lists[][2] = {
		{ "names", f->names },
		{ "users", uids ? NULL : f->users },
		{ "partitions", f->partitions },
		{ "accounts", f->accounts },
		{ "qos", f->qos },
		{ "reservations", f->reservations },
		{ "licences", f->licenses },
	};
	json_t *query = js_pack("{s:o, s:b, s:o*}", "want", columns_needed(f), "packed", true, "uids", uids);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (lists[i][1])
			json_object_set_new(query, lists[i][0], words_of(lists[i][1]));
	/* A comma parts names, but may also be in one. */
	if (f->names && strchr(f->names, ','))
		json_array_append_new(json_object_get(query, "names"), js_text(f->names));
	return query;
}

int job_filter_prepare(struct job_filter *filter, struct err *err)
{
	filter->own_uid = getuid();
	filter->query = query_of(filter);
	int r = job_states_parse(filter->states ? filter->states : "PD,R,CG,CF,S", &filter->state_bits, err);
	if (r >= 0 && filter->ids)
		r = prepare_ids(filter, err);
	if (r >= 0 && filter->nodes)
		r = node_set_parse(filter->nodes, &filter->node_set, err);
	return r;
}

void job_filter_free(struct job_filter *filter)
{
	VEC_EACH(ref, &filter->refs)
		job_ref_free(ref);
	VEC_FREE(&filter->refs);
	json_decref(TAKE(filter->node_set));
	json_decref(TAKE(filter->query));
}

bool job_ref_names(const struct job_ref *ref, row_t job)
{
	bool of_array = cell_number(job, JOB_ARRAY_ID) == ref->id;
	if (!ref->tasks.count)
		return of_array || cell_number(job, JOB_ID) == ref->id;
	AUTO(indexes_free) struct indexes own = { 0 };
	AUTO(indexes_free) struct indexes both = { 0 };
	if (of_array && indexes_parse(&own, job[JOB_ARRAY_TASKS], NULL) >= 0)
		indexes_take(&own, &ref->tasks, &both);
	return both.count;
}

static bool names_step(const struct job_ref *ref, row_t row)
{
	int64_t step = streq(row[JOB_STEP], "batch") ? STEP_BATCH : cell_number(row, JOB_STEP);
	return !ref->has_step || (job_is_step(row) && step == ref->step);
}

static bool named_under(const struct job_filter *filter, int64_t id, row_t row)
{
	const struct job_ref *refs = filter->refs.items, *end = refs + filter->refs.count;
	const struct job_ref *ref =
		bsearch(&(struct job_ref){ .id = id }, refs, filter->refs.count, sizeof(*refs), by_id);
	while (ref && ref > refs && ref[-1].id == id)
		ref--;
	for (; ref && ref < end && ref->id == id; ref++)
		if (names_step(ref, row) && job_ref_names(ref, row))
			return true;
	return false;
}

bool job_filter_names(const struct job_filter *filter, row_t row)
{
	return !filter->refs.count || named_under(filter, cell_number(row, JOB_ID), row) ||
	       named_under(filter, cell_number(row, JOB_ARRAY_ID), row);
}

static bool runs_on(row_t job, const json_t *node_set)
{
	AUTO(hostlist_free) struct hostlist own = { 0 };
	hostlist_parse(&own, job[JOB_NODES], NULL);
	VEC_EACH(name, &own.names)
		if (js_bool(node_set, *name))
			return true;
	return false;
}

static bool allows(const char *list, const char *word)
{
	return !list || (*word && text_list_has_any_case(list, word));
}

bool job_filter_matches(const struct job_filter *f, row_t job)
{
	return allows(f->reservations, job[JOB_RESERVATION]) &&
	       (!f->licenses || text_lists_meet(f->licenses, job[JOB_LICENCES])) &&
	       (!f->mine || cell_number(job, JOB_UID) == f->own_uid) &&
	       (!f->users || text_list_has(f->users, job[JOB_USER]) ||
		text_list_has(f->users, job[JOB_UID])) &&
	       (allows(f->groups, job[JOB_GID]) || text_list_has(f->groups, group_name(job[JOB_GID]))) &&
	       (!f->names || streq(f->names, job[JOB_NAME]) || text_list_has(f->names, job[JOB_NAME])) &&
	       (!f->partitions || text_lists_meet(f->partitions, job[JOB_PARTITION])) &&
	       allows(f->accounts, job[JOB_ACCOUNT]) &&
	       allows(f->qos, *job[JOB_QOS] ? job[JOB_QOS] : NORMAL_QOS) &&
	       allows(f->wckeys, job[JOB_WCKEY]) && (!f->nodes || runs_on(job, f->node_set));
}

static json_t *live_query(const struct job_filter *filter)
{
	json_t *query = json_copy(filter->query);
	js_set_bool(query, "ended", filter->states || filter->ids);
	if (filter->state_bits != UINT32_MAX)
		json_object_set_new(query, "states", job_state_list(filter->state_bits));
	return query;
}

/* A step goes with its job, whose row comes first. */
static bool is_chosen(const struct job_filter *filter, row_t row, bool *job_matches)
{
	if (!job_is_step(row))
		*job_matches = (filter->state_bits == UINT32_MAX ||
				(job_state_bit(row[JOB_STATE]) & filter->state_bits)) &&
			       job_filter_matches(filter, row);
	return *job_matches && job_filter_names(filter, row);
}

int jobs_select(const struct job_filter *filter, struct rows *ret_all, row_list *ret_chosen, struct err *err)
{
	int r = rows_fetch("job.list", live_query(filter), JOB_COLUMNS, ret_all, err);
	bool job_matches = false;
	for (size_t i = 0; r >= 0 && i < ret_all->count; i++)
		if (is_chosen(filter, rows_at(ret_all, i), &job_matches))
			VEC_PUSH(ret_chosen, rows_at(ret_all, i));
	return r;
}

int jobs_visit(const struct job_filter *filter, job_visitor *visit, void *context, struct err *err)
{
	AUTO(pager_free) struct pager pager;
	pager_start(&pager, "job.list", live_query(filter));
	bool job_matches = false;
	int r;
	while ((r = pager_next(&pager, err)) > 0) {
		AUTO(row_cursor_free) struct row_cursor cursor;
		row_cursor_start(&cursor, &pager.page, JOB_COLUMNS);
		while (row_cursor_next(&cursor))
			if (is_chosen(filter, cursor.cells, &job_matches))
				visit(context, cursor.cells);
	}
	return r;
}

bool job_filter_array_is_known(const struct job_filter *filter)
{
	AUTO(msg_free) struct msg reply = { 0 };
	struct err err;
	if (!filter->refs.count)
		return false;
	json_t *query = js_pack("{s:[I], s:[], s:b, s:b}", "jobs", (json_int_t)filter->refs.items[0].id,
				"want", "packed", true, "ended", true);
	return client_ask("job.list", query, &reply, &err) >= 0 && reply.payload.len;
}
