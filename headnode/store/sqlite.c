/* The store on SQLite: opening, loading and committing. */
#include <fcntl.h>
#include <inttypes.h>

#include "headnode/store/sqlite.h"

static const char *const kind_names[RECORD_KINDS] = {
	[RECORD_IMAGES] = "images",
	[RECORD_NODE] = "node",
	[RECORD_INVENTORY] = "inventory",
	[RECORD_BASELINE] = "baseline",
	[RECORD_OPERATION] = "operation",
	[RECORD_JOB_COUNTER] = "job-counter",
	[RECORD_QOS] = "qos",
	[RECORD_ACCOUNT] = "account",
	[RECORD_RESERVATION] = "reservation",
	[RECORD_USAGE] = "usage",
	[RECORD_ARRAY] = "array",
	[RECORD_JOB] = "job",
};

#define OLD_JOBS "(SELECT id FROM jobs WHERE end_ms < ?4 AND NOT live ORDER BY end_ms, id LIMIT ?1)"

/* ?1 is always a number, ?2 a short text, ?3 the body and ?4 a time. */
static const char *const statements[SQL_COUNT] = {
	[SQL_BEGIN] = "BEGIN IMMEDIATE",
	[SQL_COMMIT] = "COMMIT",
	[SQL_NEW_TERM] = "UPDATE leader SET term = term + 1",
	[SQL_TERM] = "SELECT term FROM leader",
	[SQL_RECORDS] = "SELECT number, body FROM records WHERE kind = ?2 ORDER BY number",
	[SQL_PUT] = "INSERT OR REPLACE INTO records VALUES (?2, ?1, ?3)",
	[SQL_DELETE] = "DELETE FROM records WHERE kind = ?2 AND number = ?1",
	[SQL_LIVE_JOBS] = "SELECT id, body FROM jobs WHERE live ORDER BY id",
	[SQL_PUT_JOB] = ("INSERT INTO jobs VALUES (?1, 1, " JOB_KEYS(
		"?3") ", ?3) ON CONFLICT (id) DO UPDATE SET"
		      " name = excluded.name, task = excluded.task, end_ms = excluded.end_ms, body = "
		      "excluded.body"),
	[SQL_ARCHIVE] = "UPDATE jobs SET live = 0 WHERE id = ?1",
	[SQL_ADD_STEP] = "INSERT INTO steps (job, body) VALUES (?1, ?3)",
	[SQL_PRUNE_STEPS] = ("DELETE FROM steps WHERE job IN " OLD_JOBS),
	[SQL_PRUNE_JOBS] = ("DELETE FROM jobs WHERE id IN " OLD_JOBS),
	[SQL_ADD_BLOB] = "INSERT OR IGNORE INTO blobs VALUES (?2, ?3)",
	[SQL_USE_BLOB] = "INSERT OR IGNORE INTO blob_uses VALUES (?1, ?2)",
	[SQL_DELETE_BLOBS] =
		("DELETE FROM blobs WHERE hash IN (SELECT hash FROM blob_uses WHERE job = ?1)"
		 " AND NOT EXISTS (SELECT 1 FROM blob_uses u WHERE u.hash = blobs.hash AND u.job != ?1)"),
	[SQL_DELETE_USES] = "DELETE FROM blob_uses WHERE job = ?1",
	[SQL_NOTE] = "INSERT INTO timeline (node, time_ms, text) VALUES (?1, ?4, ?3)",
};

int sqlite_fail(const struct store *store, struct err *err)
{
	return err_set(err, -EIO, "the store %s: %s", store->path, sqlite3_errmsg(store->db));
}

static sqlite3_stmt *bound(struct store *store, enum statement which, const struct change *with,
			   const char *text)
{
	/* Binding a parameter that the statement lacks does nothing. */
	sqlite3_stmt *statement = store->prepared[which];
	sqlite3_bind_int64(statement, 1, with->number);
	sqlite3_bind_text(statement, 2, text, -1, SQLITE_STATIC);
	if (which == SQL_ADD_BLOB)
		sqlite3_bind_blob(statement, 3, buf_str(&with->body), with->body.len, SQLITE_STATIC);
	else
		sqlite3_bind_text(statement, 3, buf_str(&with->body), with->body.len, SQLITE_STATIC);
	sqlite3_bind_int64(statement, 4, with->time_ms);
	return statement;
}

static const struct change nothing;

static bool run(struct store *store, enum statement which, const struct change *with, const char *text)
{
	AUTO(sqlite3_resetp) sqlite3_stmt *statement = bound(store, which, with, text);
	return sqlite3_step(statement) == SQLITE_DONE;
}

int store_open(const char *path, bool create, struct store **ret_store, struct err *err)
{
	/* It holds BMC passwords. SQLite gives its side files the mode of this one. */
	if (create && access(path, F_OK) < 0) {
		AUTO(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		if (fd < 0)
			return err_sys(err, "cannot create the store %s", path);
	}
	AUTO(store_closep) struct store *store = xcalloc(1, sizeof(*store));
	store->path = xstrdup(path);
	if (sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
	    sqlite3_busy_timeout(store->db, 10000) ||
	    sqlite3_exec(store->db, "PRAGMA synchronous = FULL", NULL, NULL, NULL))
		return sqlite_fail(store, err);
	int r = sqlite_check_format(store, create, err);
	if (r < 0)
		return r;
	for (int i = 0; i < SQL_COUNT; i++)
		if (sqlite3_prepare_v3(store->db, statements[i], -1, SQLITE_PREPARE_PERSISTENT,
				       &store->prepared[i], NULL))
			return sqlite_fail(store, err);
	*ret_store = TAKE(store);
	return 0;
}

void store_close(struct store *store)
{
	for (int i = 0; i < SQL_COUNT; i++)
		sqlite3_finalize(store->prepared[i]);
	sqlite3_close(store->db);
	free(store->path);
	free(store);
}

static int read_term(struct store *store, int64_t *ret_term, struct err *err)
{
	AUTO(sqlite3_resetp) sqlite3_stmt *statement = store->prepared[SQL_TERM];
	if (sqlite3_step(statement) != SQLITE_ROW)
		return sqlite_fail(store, err);
	*ret_term = sqlite3_column_int64(statement, 0);
	return 0;
}

/* Commits if @r is no error. Whatever happens, no transaction stays open. */
static int finish(struct store *store, int r, struct err *err)
{
	if (r >= 0 && !run(store, SQL_COMMIT, &nothing, NULL))
		r = sqlite_fail(store, err);
	if (!sqlite3_get_autocommit(store->db))
		sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

static int load_kind(struct store *store, enum record_kind kind, record_visitor *visit, void *context,
		     struct err *err)
{
	AUTO(sqlite3_resetp)
	sqlite3_stmt *rows =
		bound(store, kind == RECORD_JOB ? SQL_LIVE_JOBS : SQL_RECORDS, &nothing, kind_names[kind]);
	int status;
	while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
		int64_t number = sqlite3_column_int64(rows, 0);
		AUTO_JSON *body = json_loads((const char *)sqlite3_column_text(rows, 1), 0, NULL);
		int r = json_is_object(body) ? visit(context, kind, number, body, err)
					     : err_set(err, -EBADMSG, "it is not a JSON object");
		if (r < 0)
			return err_prefix(err, r, "the store %s has a damaged record (%s %" PRId64 ")",
					  store->path, kind_names[kind], number);
	}
	return status == SQLITE_DONE ? 0 : sqlite_fail(store, err);
}

int store_load(struct store *store, record_visitor *visit, void *context, int64_t *ret_term, struct err *err)
{
	bool began = run(store, SQL_BEGIN, &nothing, NULL) && run(store, SQL_NEW_TERM, &nothing, NULL);
	int r = began ? read_term(store, ret_term, err) : sqlite_fail(store, err);
	for (int kind = 0; r >= 0 && kind < RECORD_KINDS; kind++)
		r = load_kind(store, kind, visit, context, err);
	return finish(store, r, err);
}

static bool apply(struct store *store, const struct change *change)
{
	switch (change->type) {
	case CHANGE_PUT:
		return run(store, change->kind == RECORD_JOB ? SQL_PUT_JOB : SQL_PUT, change,
			   kind_names[change->kind]);
	case CHANGE_DELETE:
		return run(store, SQL_DELETE, change, kind_names[change->kind]);
	case CHANGE_ADD_STEP:
		return run(store, SQL_ADD_STEP, change, NULL);
	case CHANGE_ARCHIVE_JOB:
		return run(store, SQL_ARCHIVE, change, NULL);
	case CHANGE_PRUNE_JOBS:
		return run(store, SQL_PRUNE_STEPS, change, NULL) && run(store, SQL_PRUNE_JOBS, change, NULL);
	case CHANGE_KEEP_BLOB:
		return run(store, SQL_ADD_BLOB, change, change->hash) &&
		       run(store, SQL_USE_BLOB, change, change->hash);
	case CHANGE_RELEASE_BLOBS:
		return run(store, SQL_DELETE_BLOBS, change, NULL) &&
		       run(store, SQL_DELETE_USES, change, NULL);
	case CHANGE_TIMELINE:
		return run(store, SQL_NOTE, change, NULL);
	}
	return false;
}

int store_commit(struct store *store, int64_t term, const struct batch *batch, struct err *err)
{
	int64_t current = 0;
	int r = run(store, SQL_BEGIN, &nothing, NULL) ? read_term(store, &current, err)
						      : sqlite_fail(store, err);
	if (r >= 0 && current != term)
		r = err_set(err, -ESTALE, "term %" PRId64 " has ended; the store is in term %" PRId64, term,
			    current);
	VEC_EACH(change, &batch->changes)
		if (r >= 0 && !apply(store, change))
			r = sqlite_fail(store, err);
	return finish(store, r, err);
}
