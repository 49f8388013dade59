/* Questions about history. */
#include "headnode/store/sqlite.h"

#define JOB_PAGE_BYTES ((size_t)1 << 20)

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
	sqlite3_stmt *statement = NULL;
	sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
	return statement;
}

/* Both of these do nothing for a name that the statement lacks. */
static void bind_number(sqlite3_stmt *statement, const char *name, int64_t value)
{
	sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, name), value);
}

static void bind_text(sqlite3_stmt *statement, const char *name, const char *text)
{
	sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name), text, -1,
			  SQLITE_TRANSIENT);
}

static const char *column_text(sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);
	return text ? text : "";
}

static int read_blob(struct store *store, const char *hash, struct buf *out, struct err *err)
{
	AUTO(sqlite3_finalizep)
	sqlite3_stmt *row = prepare(store, "SELECT data FROM blobs WHERE hash = :hash");
	if (!row)
		return sqlite_fail(store, err);
	bind_text(row, ":hash", hash);
	int status = sqlite3_step(row);
	if (status == SQLITE_DONE)
		return err_set(err, -ENOENT, "the store has no blob %s", hash);
	if (status != SQLITE_ROW)
		return sqlite_fail(store, err);
	const void *data = sqlite3_column_blob(row, 0);
	buf_add(out, data, sqlite3_column_bytes(row, 0));
	return 0;
}

static int read_timeline(struct store *store, const struct history_query *query, struct buf *out,
			 struct err *err)
{
	AUTO(freep)
	char *sql = xasprintf("SELECT * FROM timeline WHERE %s sequence > :after AND time_ms >= :since"
			      " ORDER BY sequence LIMIT %d",
			      query->node_id ? "node = :node AND" : "", HISTORY_ROWS_MAX);
	AUTO(sqlite3_finalizep) sqlite3_stmt *rows = prepare(store, sql);
	if (!rows)
		return sqlite_fail(store, err);
	bind_number(rows, ":node", query->node_id);
	bind_number(rows, ":after", query->after);
	bind_number(rows, ":since", query->since_ms);
	int status;
	while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
		AUTO_JSON *row =
			js_pack("{s:I, s:I, s:I, s:o}", "sequence", sqlite3_column_int64(rows, 0), "node_id",
				sqlite3_column_int64(rows, 1), "time_ms", sqlite3_column_int64(rows, 2),
				"text", js_text(column_text(rows, 3)));
		js_dump(row, out);
		buf_add_str(out, "\n");
	}
	return status == SQLITE_DONE ? 0 : sqlite_fail(store, err);
}

#define LIST(name) "(SELECT value FROM json_each(:" name "))"

/* Left to itself, SQLite would often pick the wrong index. A '+' keeps it off a column's. */
static void write_job_query(const struct history_query *query, struct buf *sql)
{
	const json_t *filter = query->filter;
	bool by_id = json_object_get(filter, "ids") || json_object_get(filter, "tasks");
	bool by_name = json_object_get(filter, "names");
	/* Given two lower bounds, it would start from the first and read every job since. */
	bool from_oldest = !query->after && !by_id && !by_name && js_int(filter, "since_ms");
	buf_printf(sql, "SELECT id, body FROM jobs WHERE id %s",
		   from_oldest
			   ? ">= (SELECT min(+id) FROM jobs INDEXED BY jobs_by_end WHERE end_ms >= :since)"
			   : "> :after");
	if (by_id)
		buf_add_str(sql,
			    " AND id IN (SELECT value FROM json_each(:ids)"
			    " UNION ALL SELECT id FROM jobs WHERE array IN " LIST(
				    "ids") " AND +id > :after"
					   " UNION ALL SELECT j.id FROM json_each(:tasks) t CROSS JOIN jobs j"
					   "  ON j.array = t.value ->> 0 AND j.task = t.value ->> 1"
					   " UNION ALL SELECT id FROM jobs WHERE task IS NULL"
					   "  AND array IN (SELECT value ->> 0 FROM json_each(:tasks)))");
	if (by_name)
		buf_printf(sql, " AND %sname IN " LIST("names"), by_id ? "+" : "");
	if (json_array_size(json_object_get(filter, "uids")) == 1 && !by_id && !by_name)
		buf_add_str(sql, " AND uid = :uids ->> 0");
	else if (json_object_get(filter, "uids"))
		buf_add_str(sql, " AND +uid IN " LIST("uids"));
	buf_add_str(sql, " AND +end_ms >= :since AND submit_ms <= :until ORDER BY id");
}

static void bind_job_query(sqlite3_stmt *statement, const struct history_query *query)
{
	static const char *const lists[] = { ":ids", ":tasks", ":uids", ":names" };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const json_t *list = json_object_get(query->filter, lists[i] + 1);
		AUTO(freep) char *text = json_is_array(list) ? json_dumps(list, JSON_COMPACT) : NULL;
		bind_text(statement, lists[i], text ? text : "[]");
	}
	int64_t until_ms = js_int(query->filter, "until_ms");
	bind_number(statement, ":after", query->after);
	bind_number(statement, ":since", js_int(query->filter, "since_ms"));
	bind_number(statement, ":until", until_ms ? until_ms : INT64_MAX);
}

static bool add_steps(sqlite3_stmt *steps, int64_t job, struct buf *out)
{
	int status;
	sqlite3_reset(steps);
	bind_number(steps, ":job", job);
	while ((status = sqlite3_step(steps)) == SQLITE_ROW) {
		buf_add_field(out, "");
		buf_add_field(out, column_text(steps, 0));
	}
	return status == SQLITE_DONE;
}

static int read_jobs(struct store *store, const struct history_query *query, struct buf *out, struct err *err)
{
	AUTO(buf_free) struct buf sql = { 0 };
	write_job_query(query, &sql);
	AUTO(sqlite3_finalizep)
	sqlite3_stmt *steps = prepare(store, "SELECT body FROM steps WHERE job = :job ORDER BY sequence");
	AUTO(sqlite3_finalizep) sqlite3_stmt *jobs = steps ? prepare(store, sql.data) : NULL;
	if (!jobs)
		return sqlite_fail(store, err);
	bind_job_query(jobs, query);
	int status;
	while ((status = sqlite3_step(jobs)) == SQLITE_ROW) {
		if (out->len >= JOB_PAGE_BYTES)
			return 1;
		buf_add_field(out, column_text(jobs, 0));
		buf_add_field(out, column_text(jobs, 1));
		if (js_bool(query->filter, "steps") && !add_steps(steps, sqlite3_column_int64(jobs, 0), out))
			return sqlite_fail(store, err);
	}
	return status == SQLITE_DONE ? 0 : sqlite_fail(store, err);
}

static int read_outcome(struct store *store, int64_t job, struct buf *out, struct err *err)
{
	AUTO(sqlite3_finalizep)
	sqlite3_stmt *rows = prepare(
		store,
		"SELECT DISTINCT iif(body ->> 'state' IN ('PENDING', 'RUNNING', 'COMPLETING', 'COMPLETED'),"
		" '+', '-' || coalesce(task, body ->> 'indexes', '')) FROM jobs WHERE id = :job OR array = "
		":job");
	if (!rows)
		return sqlite_fail(store, err);
	bind_number(rows, ":job", job);
	int status;
	while ((status = sqlite3_step(rows)) == SQLITE_ROW)
		buf_add_field(out, column_text(rows, 0));
	return status == SQLITE_DONE ? 0 : sqlite_fail(store, err);
}

int store_history(struct store *store, const struct history_query *query, struct buf *out, struct err *err)
{
	switch (query->type) {
	case HISTORY_BLOB:
		return read_blob(store, query->hash, out, err);
	case HISTORY_TIMELINE:
		return read_timeline(store, query, out, err);
	case HISTORY_JOBS:
		return read_jobs(store, query, out, err);
	default:
		return read_outcome(store, query->job_id, out, err);
	}
}
