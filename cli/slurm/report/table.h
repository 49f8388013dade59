/* table.h - one table of fields drives a command's formats, its sort orders, and what it asks the head node.
 */
#pragma once

#include "cli/slurm/report/rows.h"
#include "lib/buf-short.h"

struct table_field;

/* Appends a field's value for one row. */
typedef void cell_fn(const struct table_field *field, row_t row, struct buf *out);
/* Starts the definition of one, which calls its row @row_name. */
#define CELL_OF(row_name, name)                                                                              \
	static void name(UNUSED const struct table_field *field, UNUSED row_t row_name, struct buf *out)

/* What becomes of a value that is wider than its column. */
enum overflow {
	OVERFLOW_CUT,
	OVERFLOW_MARK, /* it is cut, and ends in '+' */
	OVERFLOW_KEEP,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the tables' rows */
struct table_field {
	const char *name; /* for -O; NULL ends the table */
	char letter;      /* for -o, or 0 */
	const char *heading;
	cell_fn *cell;      /* NULL for what Drover does not have */
	uint8_t reads[10];  /* the columns that @cell needs, besides column 0 */
	const char *absent; /* printed when @cell gives nothing */
	cell_fn *order;     /* appends bytes to sort by; NULL sorts by the printed text */
	int width;          /* for sacct; negative for left-aligned */
	enum overflow overflow;
	unsigned flags; /* the command's own */
};

/* The ends of a table's rows. */
#define FIXED(text) .absent = (text)
#define FROM(fn, ...) .cell = (fn), .reads = { __VA_ARGS__ }
#define TEXT(column, otherwise) FROM(cell_text, column), .absent = (otherwise)
#define NUMBER(column) TEXT(column, "0"), .order = order_number

/* These use the field's first column. Where a limit is -1 or a time is not set, it sorts last. */
cell_fn cell_text, order_number, order_limit, order_time;
/* By the printed text, but with n2 before n10. */
cell_fn order_natural;

/* Ignores case. Gives NULL if there is none. */
const struct table_field *field_named(const struct table_field *fields, const char *name);
void field_print(const struct table_field *field, row_t row, struct buf *out);

struct format_item {
	const struct table_field *field; /* NULL for only the text */
	int width;                       /* 0 for as wide as it is */
	bool right;
	bool widen;        /* "%#P": the command is to fit the width to the values */
	struct span after; /* literal text */
};

/* Points into the text that it was parsed from. */
struct format {
	VEC(struct format_item) items;
};

#define WIDTH_MAX 65536

/* "%.9P %j". "%all" stands for @all. */
int format_parse_letters(const char *text, const struct table_field *fields, const char *all,
			 struct format *ret, struct err *err);
/* "Partition:.9,Name:|" */
int format_parse_names(const char *text, const struct table_field *fields, struct format *ret,
		       struct err *err);
/* "P,-t" or "Partition,-State". An item has @right for a '-', and @widen for a '#'. */
int format_parse_order(const char *text, const struct table_field *fields, struct format *ret,
		       struct err *err);
void format_free(struct format *format);

/* With @row NULL, these give the headings. */
void format_line(const struct format *format, row_t row, struct buf *line);
void format_print(const struct format *format, row_t row);
/* Call it before any output. Lines then leave in few writes, and only at a flush or when there are many. */
void output_in_bulk(void);

struct sorter_entry {
	size_t start, len; /* of its key */
};

/* Each row's values are worked out once, into bytes that compare as the row does. Zero it to start. */
struct sorter {
	struct buf keys;
	VEC(struct sorter_entry) entries;
};

/* The row is not kept. What is to stand for it, the caller then appends to @keys. */
void sorter_add(struct sorter *sorter, const struct format *order, row_t row);
/* Where that is, for the entry at @place. */
static inline const char *sorter_at(const struct sorter *sorter, size_t place)
{
	return sorter->keys.data + sorter->entries.items[place].start + sorter->entries.items[place].len;
}

void sorter_sort(struct sorter *sorter);
void sorter_free(struct sorter *sorter);
/* Here and there, rows that tie keep their order. */
void format_sort(const struct format *order, row_list *rows);
/* Adds the columns that @format needs to @want, a list for the head node. */
void format_want(const struct format *format, json_t *want);
void want_column(json_t *want, int column);
