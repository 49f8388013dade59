/* table.h - rows from the head node, and Slurm's "%.9P" formats for printing them. */
#pragma once

#include "cli/slurm/slurm.h"

/* Owns the reply that its rows point into. */
struct rows {
	struct msg reply;
	VEC(const char *) cells;
	size_t columns, count;
};

/* Takes over @query. A head node may send more than @columns, but not fewer. */
int rows_fetch(const char *method, json_t *query, size_t columns, struct rows *ret, struct err *err);
void rows_free(struct rows *rows);

typedef const char *const *row_t;

static inline row_t rows_at(const struct rows *rows, size_t i)
{
	return rows->cells.items + i * rows->columns;
}

static inline int64_t cell_number(row_t row, int column)
{
	return strtoll(row[column], NULL, 10);
}

struct column_kind {
	char letter; /* 0 ends the table */
	const char *heading;
};

struct format_item {
	struct span before;             /* literal text */
	const struct column_kind *kind; /* NULL for the last item */
	int width;                      /* 0 for as wide as it is */
	bool right;
};

/* Points into the text that it was parsed from. */
struct format {
	VEC(struct format_item) items;
};

int format_parse(const char *text, const struct column_kind *kinds, struct format *ret, struct err *err);
void format_free(struct format *format);

/* Appends the value of one letter for one row. */
typedef void cell_fn(char letter, const void *row, struct buf *out);

/* With @cell NULL, prints the headings. As in Slurm, what is too wide is cut. */
void format_print(const struct format *format, cell_fn *cell, const void *row);
