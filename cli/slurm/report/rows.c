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
	for (; *s; s++)
		if (*s < ' ' || *s == 0x7f)
			*s = '?';
		else if (*s == 0xc2 && (s[1] & 0xe0) == 0x80)
			s[0] = s[1] = '?';
	return (char *)s + 1;
}

static void split(struct rows *rows, size_t columns)
{
	const struct buf *payload = &rows->reply.payload;
	size_t sent = js_int(rows->reply.header, "columns"), ends = 0;
	rows->columns = columns + 1;
	for (size_t i = 0; i < payload->len; i++)
		ends += !payload->data[i];
	rows->count = sent ? ends / sent : 0;
	rows->cells = xcalloc(rows->count + 1, rows->columns * sizeof(char *));
	char *next = payload->data;
	for (size_t row = 0; row < rows->count; row++) {
		const char **cells = rows->cells + row * rows->columns;
		for (size_t i = 0; i < sent; i++, next = pass_cell(next))
			if (i < columns)
				cells[i] = next;
		for (size_t i = MIN(sent, columns); i <= columns; i++)
			cells[i] = "";
	}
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
