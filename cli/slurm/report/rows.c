#include "cli/slurm/report/rows.h"

#include <inttypes.h>
#include <sys/param.h>

/*
 * Returns where the next cell starts. Users choose names and comments, and other users' terminals show them,
 * so this also replaces control characters.
 */
static char *pass_cell(char *cell)
{
	unsigned char *s = (unsigned char *)cell;
	for (;; s++) {
		if (*s >= ' ' && *s < 0x7f)
			continue;
		if (!*s)
			return (char *)s + 1;
		if (*s <= 0x7f)
			*s = '?';
		else if (*s == 0xc2 && (s[1] & 0xe0) == 0x80)
			s[0] = s[1] = '?';
	}
}

void row_cursor_start(struct row_cursor *cursor, struct msg *reply, size_t columns)
{
	/* The last is for the columns of a newer head node, which nobody reads. */
	*cursor = (struct row_cursor){ xcalloc(columns + 2, sizeof(char *)), .next = reply->payload.data };
	cursor->end = cursor->next ? cursor->next + reply->payload.len : NULL;
	for (size_t i = 0; i <= columns; i++)
		cursor->cells[i] = "";
	const json_t *packed = json_object_get(reply->header, "packed");
	size_t sent = packed ? json_array_size(packed) : (size_t)js_int(reply->header, "columns");
	for (size_t i = 0; i < MIN(sent, reply->payload.len); i++) {
		size_t column = packed ? (size_t)json_integer_value(json_array_get(packed, i)) : i;
		VEC_PUSH(&cursor->places, column < columns ? column : columns + 1);
	}
}

row_t row_cursor_next(struct row_cursor *cursor)
{
	char *next = cursor->next;
	/* Copies, or each store to a cell would have them read again. */
	const char **cells = cursor->cells, *end = cursor->end;
	const size_t *places = cursor->places.items;
	for (size_t left = cursor->places.count; left; left--, next = pass_cell(next)) {
		if (next >= end)
			return NULL;
		cells[*places++] = next;
	}
	cursor->next = next;
	return cursor->places.count ? cursor->cells : NULL;
}

void row_cursor_free(struct row_cursor *cursor)
{
	free(TAKE(cursor->cells));
	VEC_FREE(&cursor->places);
}

static void split(struct rows *rows, size_t columns)
{
	AUTO(row_cursor_free) struct row_cursor cursor;
	row_cursor_start(&cursor, &rows->reply, columns);
	size_t ends = 0;
	for (size_t i = 0; i < rows->reply.payload.len; i++)
		ends += !rows->reply.payload.data[i];
	size_t most = ends ? ends / MAX(cursor.places.count, 1) : 0;
	rows->columns = columns + 1;
	rows->cells = xcalloc(most + 1, rows->columns * sizeof(char *));
	for (rows->count = 0; rows->count < most && row_cursor_next(&cursor); rows->count++)
		memcpy(rows->cells + rows->count * rows->columns, cursor.cells,
		       rows->columns * sizeof(char *));
}

int rows_fetch(const char *method, json_t *query, size_t columns, struct rows *ret, struct err *err)
{
	int r = client_list(method, query, &ret->reply, err);
	if (r >= 0)
		split(ret, columns);
	return r;
}

int rows_fetch_page(const char *method, json_t *query, size_t columns, struct rows *rows, struct err *err)
{
	rows_free(rows);
	int r = client_ask(method, json_copy(query), &rows->reply, err);
	if (r < 0)
		return r;
	split(rows, columns);
	js_set_int(query, "after", js_int(rows->reply.header, "after"));
	return js_int(query, "after") != 0;
}

void rows_free(struct rows *rows)
{
	msg_free(&rows->reply);
	free(TAKE(rows->cells));
	rows->count = 0;
}

int complain_of_load(const char *call, int code, const struct err *err)
{
	bool unreachable = code == -ECONNREFUSED || code == -ECONNRESET || code == -ENOENT;
	fprintf(stderr,
		unreachable ? "%s error: Unable to contact slurm controller (%s)\n" : "%s error: %s\n", call,
		err->text);
	return 1;
}

static const json_t *ask_once(const char *method, struct msg *kept)
{
	struct err err;
	if (!kept->header && client_ask(method, NULL, kept, &err) < 0)
		kept->header = json_object();
	return kept->header;
}

const char *cluster_name(void)
{
	static struct msg reply;
	return js_str_or_empty(ask_once("cluster.ping", &reply), "cluster");
}

const char *cluster_setting(const char *name)
{
	static struct msg reply;
	json_t *settings = json_object_get(ask_once("job.settings", &reply), "settings");
	if (json_is_integer(json_object_get(settings, name)))
		json_object_set_new(settings, name, json_sprintf("%" PRId64, js_int(settings, name)));
	return js_str_or_empty(settings, name);
}
