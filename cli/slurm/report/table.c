#include "cli/slurm/report/table.h"

#include "lib/text.h"

#define WIDTH_MAX 4096

int rows_fetch(const char *method, json_t *query, size_t columns, struct rows *ret, struct err *err)
{
	int r = client_list(method, query, &ret->reply, err);
	if (r < 0)
		return r;
	ret->columns = js_int(ret->reply.header, "columns");
	if (ret->columns < columns)
		return err_set(err, -EPROTO, "the head node is older than this command");
	struct span rest = buf_span(&ret->reply.payload);
	for (const char *cell; (cell = span_next_field(&rest));)
		VEC_PUSH(&ret->cells, cell);
	ret->count = ret->cells.count / ret->columns;
	return 0;
}

void rows_free(struct rows *rows)
{
	msg_free(&rows->reply);
	VEC_FREE(&rows->cells);
}

static int refuse_letter(char letter, const struct column_kind *kinds, struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	for (; kinds->letter; kinds++)
		buf_printf(&known, " %%%c", kinds->letter);
	return err_set(err, -EINVAL, "Invalid format specification '%%%.1s'; this version knows%s", &letter,
		       known.data);
}

int format_parse(const char *text, const struct column_kind *kinds, struct format *ret, struct err *err)
{
	for (;;) {
		struct format_item item = { .before = { text, strcspn(text, "%") } };
		text += item.before.len;
		if (*text) {
			item.right = *++text == '.';
			text += item.right;
			size_t digits = strspn(text, "0123456789");
			long width = digits ? strtol(text, NULL, 10) : 0;
			item.width = width < WIDTH_MAX ? width : WIDTH_MAX;
			text += digits;
			for (item.kind = kinds; item.kind->letter && item.kind->letter != *text;)
				item.kind++;
			if (!item.kind->letter)
				return refuse_letter(*text, kinds, err);
			text++;
		}
		VEC_PUSH(&ret->items, item);
		if (!item.kind)
			return 0;
	}
}

void format_free(struct format *format)
{
	VEC_FREE(&format->items);
}

/* Counts characters, so that a name is never cut inside one. */
static void add_fitted(struct buf *line, const char *value, const struct format_item *item)
{
	size_t len = 0;
	int shown = 0;
	for (; value[len] && (!item->width || shown < item->width); shown++)
		while ((value[++len] & 0xc0) == 0x80)
			continue;
	size_t padding = item->width > shown ? item->width - shown : 0;
	char *cell = memset(buf_extend(line, len + padding), ' ', len + padding);
	memcpy(cell + (item->right ? padding : 0), value, len);
}

void format_print(const struct format *format, cell_fn *cell, const void *row)
{
	static struct buf line, value;
	buf_truncate(&line, 0);
	VEC_EACH(item, &format->items) {
		buf_add(&line, item->before.data, item->before.len);
		buf_truncate(&value, 0);
		if (item->kind && cell)
			cell(item->kind->letter, row, &value);
		if (item->kind)
			add_fitted(&line, cell ? buf_str(&value) : item->kind->heading, item);
	}
	puts(buf_str(&line));
}
