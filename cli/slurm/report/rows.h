/*
 * rows.h - listings from the head node. A row has the cells of lib/columns.h.
 *
 * Cells are safe to print: control characters in them have become '?'.
 */
#pragma once

#include "cli/slurm/slurm.h"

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

static inline row_t rows_at(const struct rows *rows, size_t i)
{
	return rows->cells + i * rows->columns;
}

static inline int64_t cell_number(row_t row, int column)
{
	return *row[column] ? strtoll(row[column], NULL, 10) : 0;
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
