/* The store, on SQLite. */
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>

#include "headnode/store/store.h"

#define APPLICATION_ID 0x44525652 /* "DRVR" */

static const char schema[] =
	"CREATE TABLE leader (term INTEGER NOT NULL);"
	"INSERT INTO leader VALUES (0);"
	"CREATE TABLE records (kind TEXT, number INTEGER, body TEXT NOT NULL, PRIMARY KEY (kind, number))"
	" WITHOUT ROWID;"
	"CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);"
	"CREATE TABLE blob_uses (job INTEGER, hash TEXT, PRIMARY KEY (job, hash)) WITHOUT ROWID;"
	"CREATE INDEX blob_users ON blob_uses (hash);"
	"CREATE TABLE job_history (job INTEGER PRIMARY KEY, body TEXT NOT NULL);"
	"CREATE TABLE timeline (sequence INTEGER PRIMARY KEY, node INTEGER NOT NULL,"
	" time_ms INTEGER NOT NULL, text TEXT NOT NULL);"
	"CREATE INDEX timeline_by_node ON timeline (node, sequence);";

static const char *const kind_names[RECORD_KINDS] = {
	[RECORD_IMAGES] = "images",
	[RECORD_NODE] = "node",
	[RECORD_INVENTORY] = "inventory",
	[RECORD_BASELINE] = "baseline",
	[RECORD_OPERATION] = "operation",
	[RECORD_JOB_COUNTER] = "job-counter",
	[RECORD_JOB] = "job",
};

enum statement {
	SQL_BEGIN,
	SQL_COMMIT,
	SQL_NEW_TERM,
	SQL_TERM,
	SQL_RECORDS,
	SQL_PUT,
	SQL_ARCHIVE,
	SQL_DELETE_JOB,
	SQL_ADD_BLOB,
	SQL_USE_BLOB,
	SQL_DELETE_BLOBS,
	SQL_DELETE_USES,
	SQL_NOTE,
	SQL_BLOB,
	SQL_TIMELINE,
	SQL_NODE_TIMELINE,
	SQL_COUNT,
};

/* ?1 is always a number, ?2 a short text, ?3 the body and ?4 a time. */
static const char *const statements[SQL_COUNT] = {
	[SQL_BEGIN] = "BEGIN IMMEDIATE",
	[SQL_COMMIT] = "COMMIT",
	[SQL_NEW_TERM] = "UPDATE leader SET term = term + 1",
	[SQL_TERM] = "SELECT term FROM leader",
	[SQL_RECORDS] = "SELECT number, body FROM records WHERE kind = ?2 ORDER BY number",
	[SQL_PUT] = "INSERT OR REPLACE INTO records VALUES (?2, ?1, CAST(?3 AS TEXT))",
	[SQL_ARCHIVE] =
		"INSERT INTO job_history SELECT number, body FROM records WHERE kind = 'job' AND number = ?1",
	[SQL_DELETE_JOB] = "DELETE FROM records WHERE kind = 'job' AND number = ?1",
	[SQL_ADD_BLOB] = "INSERT OR IGNORE INTO blobs VALUES (?2, ?3)",
	[SQL_USE_BLOB] = "INSERT OR IGNORE INTO blob_uses VALUES (?1, ?2)",
	[SQL_DELETE_BLOBS] =
		("DELETE FROM blobs WHERE hash IN (SELECT hash FROM blob_uses WHERE job = ?1)"
		 " AND NOT EXISTS (SELECT 1 FROM blob_uses u WHERE u.hash = blobs.hash AND u.job != ?1)"),
	[SQL_DELETE_USES] = "DELETE FROM blob_uses WHERE job = ?1",
	[SQL_NOTE] = "INSERT INTO timeline (node, time_ms, text) VALUES (?1, ?4, CAST(?3 AS TEXT))",
	[SQL_BLOB] = "SELECT data FROM blobs WHERE hash = ?2",
	[SQL_TIMELINE] = "SELECT * FROM timeline WHERE sequence > ?1 AND time_ms >= ?4 ORDER BY sequence",
	[SQL_NODE_TIMELINE] = ("SELECT * FROM timeline WHERE node = ?5 AND sequence > ?1 AND time_ms >= ?4"
			       " ORDER BY sequence"),
};

struct store {
	char *path;
	sqlite3 *db;
	sqlite3_stmt *prepared[SQL_COUNT];
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static int fail(const struct store *store, struct err *err)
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
	sqlite3_bind_blob(statement, 3, buf_str(&with->body), with->body.len, SQLITE_STATIC);
	sqlite3_bind_int64(statement, 4, with->time_ms);
	return statement;
}

static const struct change nothing;

static bool run(struct store *store, enum statement which, const struct change *with, const char *text)
{
	AUTO(sqlite3_resetp) sqlite3_stmt *statement = bound(store, which, with, text);
	return sqlite3_step(statement) == SQLITE_DONE;
}

static bool ask_number(struct store *store, const char *sql, int64_t *ret)
{
	AUTO(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) || sqlite3_step(statement) != SQLITE_ROW)
		return false;
	*ret = sqlite3_column_int64(statement, 0);
	return true;
}

static int check_format(struct store *store, bool create, struct err *err)
{
	int64_t application = 0, format = 0, tables = 0;
	if (!ask_number(store, "PRAGMA application_id", &application) ||
	    !ask_number(store, "PRAGMA user_version", &format) ||
	    !ask_number(store, "SELECT count(*) FROM sqlite_master", &tables))
		return fail(store, err);
	if (create && !tables) {
		AUTO(freep)
		char *sql = xasprintf("PRAGMA journal_mode = WAL; BEGIN; %s PRAGMA application_id = %d;"
				      "PRAGMA user_version = %d; COMMIT",
				      schema, APPLICATION_ID, STORE_FORMAT);
		return sqlite3_exec(store->db, sql, NULL, NULL, NULL) ? fail(store, err) : 0;
	}
	if (application != APPLICATION_ID)
		return err_set(err, -EBADMSG, "%s is empty or is not a Drover store", store->path);
	if (format != STORE_FORMAT)
		return err_set(err, -ENOTSUP,
			       "%s has format %" PRId64 ", but this Drover knows only %d; upgrade it",
			       store->path, format, STORE_FORMAT);
	return 0;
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
		return fail(store, err);
	int r = check_format(store, create, err);
	if (r < 0)
		return r;
	for (int i = 0; i < SQL_COUNT; i++)
		if (sqlite3_prepare_v3(store->db, statements[i], -1, SQLITE_PREPARE_PERSISTENT,
				       &store->prepared[i], NULL))
			return fail(store, err);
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
		return fail(store, err);
	*ret_term = sqlite3_column_int64(statement, 0);
	return 0;
}

/* Commits if @r is no error. Whatever happens, no transaction stays open. */
static int finish(struct store *store, int r, struct err *err)
{
	if (r >= 0 && !run(store, SQL_COMMIT, &nothing, NULL))
		r = fail(store, err);
	if (!sqlite3_get_autocommit(store->db))
		sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

static int load_kind(struct store *store, enum record_kind kind, record_visitor *visit, void *context,
		     struct err *err)
{
	AUTO(sqlite3_resetp) sqlite3_stmt *rows = bound(store, SQL_RECORDS, &nothing, kind_names[kind]);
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
	return status == SQLITE_DONE ? 0 : fail(store, err);
}

int store_load(struct store *store, record_visitor *visit, void *context, int64_t *ret_term, struct err *err)
{
	bool began = run(store, SQL_BEGIN, &nothing, NULL) && run(store, SQL_NEW_TERM, &nothing, NULL);
	int r = began ? read_term(store, ret_term, err) : fail(store, err);
	for (int kind = 0; r >= 0 && kind < RECORD_KINDS; kind++)
		r = load_kind(store, kind, visit, context, err);
	return finish(store, r, err);
}

static bool apply(struct store *store, const struct change *change)
{
	switch (change->type) {
	case CHANGE_PUT:
		return run(store, SQL_PUT, change, kind_names[change->kind]);
	case CHANGE_ARCHIVE_JOB:
		return run(store, SQL_ARCHIVE, change, NULL) && run(store, SQL_DELETE_JOB, change, NULL);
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
	int r = run(store, SQL_BEGIN, &nothing, NULL) ? read_term(store, &current, err) : fail(store, err);
	if (r >= 0 && current != term)
		r = err_set(err, -ESTALE, "term %" PRId64 " has ended; the store is in term %" PRId64, term,
			    current);
	VEC_EACH(change, &batch->changes)
		if (r >= 0 && !apply(store, change))
			r = fail(store, err);
	return finish(store, r, err);
}

static int read_blob(struct store *store, const char *hash, struct buf *out, struct err *err)
{
	AUTO(sqlite3_resetp) sqlite3_stmt *row = bound(store, SQL_BLOB, &nothing, hash);
	int status = sqlite3_step(row);
	if (status == SQLITE_DONE)
		return err_set(err, -ENOENT, "the store has no blob %s", hash);
	if (status != SQLITE_ROW)
		return fail(store, err);
	const void *data = sqlite3_column_blob(row, 0);
	buf_add(out, data, sqlite3_column_bytes(row, 0));
	return 0;
}

static int read_timeline(struct store *store, const struct history_query *query, struct buf *out,
			 struct err *err)
{
	struct change with = { .number = query->after, .time_ms = query->since_ms };
	AUTO(sqlite3_resetp)
	sqlite3_stmt *rows = bound(store, query->node_id ? SQL_NODE_TIMELINE : SQL_TIMELINE, &with, NULL);
	sqlite3_bind_int64(rows, 5, query->node_id);
	int status = SQLITE_ROW;
	for (int count = 0; count < HISTORY_ROWS_MAX && (status = sqlite3_step(rows)) == SQLITE_ROW;
	     count++) {
		AUTO_JSON *row =
			js_pack("{s:I, s:I, s:I, s:o}", "sequence", sqlite3_column_int64(rows, 0), "node_id",
				sqlite3_column_int64(rows, 1), "time_ms", sqlite3_column_int64(rows, 2),
				"text", js_text((const char *)sqlite3_column_text(rows, 3)));
		js_dump(row, out);
		buf_add_str(out, "\n");
	}
	return status == SQLITE_ROW || status == SQLITE_DONE ? 0 : fail(store, err);
}

int store_history(struct store *store, const struct history_query *query, struct buf *out, struct err *err)
{
	return query->type == HISTORY_BLOB ? read_blob(store, query->hash, out, err)
					   : read_timeline(store, query, out, err);
}
