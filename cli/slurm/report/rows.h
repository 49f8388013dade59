/*
 * rows.h - listings from the head node. A row has the cells of lib/columns.h.
 *
 * Cells are safe to print: control characters in them have become '?'.
 */
#pragma once

#include "cli/slurm/slurm.h"
#include "lib/digits.h"

typedef const char *const *row_t;
typedef VEC(row_t) row_list;

/* Owns the reply that its rows point into. Zero it to start. */
struct rows {
	struct msg reply;
	const char **cells;
	size_t columns, count;
};

/*
 * Takes over @query, which may be NULL. Columns that an older head node lacks read as empty, and so does one
 * more after the last, which is the caller's to use in copies of a row.
 */
int rows_fetch(const char *method, json_t *query, size_t columns, struct rows *ret, struct err *err);
/* Replaces @rows with the next page, and moves @query on. Returns 1 while more pages follow. */
int rows_fetch_page(const char *method, json_t *query, size_t columns, struct rows *rows, struct err *err);
void rows_free(struct rows *rows);

/* Reads a long listing a row at a time, where struct rows would spend most of its time on cells' pointers. */
struct row_cursor {
	const char **cells; /* of the row that was read last */
	VEC(size_t) places; /* among them, of each cell that is sent */
	char *next, *end;
};

/* It points into @reply, and changes it. */
void row_cursor_start(struct row_cursor *cursor, struct msg *reply, size_t columns);
/* The row lasts until the next call; NULL at the end. */
row_t row_cursor_next(struct row_cursor *cursor);
void row_cursor_free(struct row_cursor *cursor);

static inline row_t rows_at(const struct rows *rows, size_t i)
{
	return rows->cells + i * rows->columns;
}

static inline int64_t cell_number(row_t row, int column)
{
	return digits_get(row[column]);
}

static inline void row_list_free(row_list *list)
{
	VEC_FREE(list);
}

/* Reports a failed fetch in Slurm's words, which tools look for, such as "slurm_load_jobs". Returns 1. */
int complain_of_load(const char *call, int code, const struct err *err);

/* These ask the head node once, and keep the answer. They give "" where there is none. */
NONNULL_RESULT const char *cluster_name(void);
NONNULL_RESULT const char *cluster_setting(const char *name);
