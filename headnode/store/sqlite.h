/* sqlite.h - what the files of the SQLite store share. */
#pragma once

#include <sqlite3.h>

#include "headnode/store/store.h"

enum statement {
	SQL_BEGIN,
	SQL_COMMIT,
	SQL_NEW_TERM,
	SQL_TERM,
	SQL_RECORDS,
	SQL_PUT,
	SQL_DELETE,
	SQL_LIVE_JOBS,
	SQL_PUT_JOB,
	SQL_ARCHIVE,
	SQL_ADD_STEP,
	SQL_PRUNE_STEPS,
	SQL_PRUNE_JOBS,
	SQL_ADD_BLOB,
	SQL_USE_BLOB,
	SQL_DELETE_BLOBS,
	SQL_DELETE_USES,
	SQL_NOTE,
	SQL_COUNT,
};

struct store {
	char *path;
	sqlite3 *db;
	sqlite3_stmt *prepared[SQL_COUNT];
};

/* The columns by which jobs are found, out of a record. One that has not ended ends last of all. */
#define JOB_KEYS(body)                                                                                       \
	"coalesce(" body " ->> 'uid', 0), " body " ->> 'name', " body " ->> 'array', " body                  \
	" ->> 'task', " body " ->> 'submit_ms', coalesce(" body " ->> 'end_ms', 9223372036854775807)"

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

int sqlite_fail(const struct store *store, struct err *err);

/* sqlite-schema.c: makes the tables, or brings them up to date. */
int sqlite_check_format(struct store *store, bool create, struct err *err);
