/* Prints and sorts rows. */
#include "cli/slurm/report/table.h"

#include <sys/param.h>

void cell_text(const struct table_field *field, row_t row, struct buf *out)
{
	buf_add_str(out, row[field->reads[0]]);
}

void field_print(const struct table_field *field, row_t row, struct buf *out)
{
	size_t before = out->len;
	if (field->cell)
		field->cell(field, row, out);
	if (out->len == before && field->absent)
		buf_add_str(out, field->absent);
}

/* How many bytes the first @most characters take. A name is never cut inside one. */
static size_t measure(const char *value, int most, int *ret_characters)
{
	size_t len = 0;
	for (*ret_characters = 0; value[len] && *ret_characters < most; ++*ret_characters)
		while ((value[++len] & 0xc0) == 0x80)
			continue;
	return len;
}

static void add_fitted(struct buf *line, const char *value, const struct format_item *item,
		       enum overflow overflow)
{
	int shown;
	size_t len = measure(value, item->width, &shown);
	if (!item->width || (value[len] && overflow == OVERFLOW_KEEP)) {
		buf_add_str(line, value);
	} else if (value[len] && overflow == OVERFLOW_MARK) {
		buf_add(line, value, measure(value, item->width - 1, &shown));
		buf_add_str(line, "+");
	} else {
		size_t padding = item->width - shown;
		char *cell = memset(buf_extend(line, len + padding), ' ', len + padding);
		memcpy(cell + (item->right ? padding : 0), value, len);
	}
}

void format_line(const struct format *format, row_t row, struct buf *line)
{
	static struct buf value;
	VEC_EACH(item, &format->items) {
		const struct table_field *field = item->field;
		buf_truncate(&value, 0);
		if (field && row) {
			field_print(field, row, &value);
			add_fitted(line, buf_str(&value), item, field->overflow);
		} else if (field) {
			add_fitted(line, field->heading ? field->heading : field->name, item, OVERFLOW_CUT);
		}
		buf_add(line, item->after.data, item->after.len);
	}
}

void format_print(const struct format *format, row_t row)
{
	static struct buf line;
	buf_truncate(&line, 0);
	format_line(format, row, &line);
	puts(buf_str(&line));
}

static void add_unsigned(uint64_t value, struct buf *key)
{
	buf_add_u32(key, value >> 32);
	buf_add_u32(key, value);
}

void order_number(const struct table_field *field, row_t row, struct buf *out)
{
	add_unsigned((uint64_t)cell_number(row, field->reads[0]) ^ (uint64_t)1 << 63, out);
}

void order_limit(const struct table_field *field, row_t row, struct buf *out)
{
	add_unsigned(cell_number(row, field->reads[0]), out);
}

void order_time(const struct table_field *field, row_t row, struct buf *out)
{
	add_unsigned((uint64_t)cell_number(row, field->reads[0]) - 1, out);
}

void order_natural(const struct table_field *field, row_t row, struct buf *out)
{
	static struct buf text;
	buf_truncate(&text, 0);
	field_print(field, row, &text);
	for (const char *s = buf_str(&text); *s;) {
		s += *s == '[';
		size_t digits = strspn(s, "0123456789"), len = digits ? digits : *s != '\0';
		if (digits)
			buf_add(out, (char[]){ '0', (char)MIN(digits, 127) }, 2);
		buf_add(out, s, len);
		s += len;
	}
	buf_add_field(out, "");
}

static void add_key(const struct format_item *item, row_t row, struct buf *keys)
{
	size_t start = keys->len;
	if (item->field->order) {
		item->field->order(item->field, row, keys);
	} else {
		field_print(item->field, row, keys);
		buf_add_field(keys, "");
	}
	for (size_t i = start; item->right && i < keys->len; i++)
		keys->data[i] = ~keys->data[i];
}

struct keyed_row {
	size_t start, len;
	row_t row;
};

static int by_key(const void *pa, const void *pb, void *keys)
{
	const struct keyed_row *a = pa, *b = pb;
	int r = memcmp((char *)keys + a->start, (char *)keys + b->start, MIN(a->len, b->len));
	return r ? r : (a->start > b->start) - (a->start < b->start);
}

/* Each row's values are worked out once, into bytes that compare as the row does. */
void format_sort(const struct format *order, row_list *rows)
{
	if (!order->items.count || rows->count < 2)
		return;
	AUTO(buf_free) struct buf keys = { 0 };
	AUTO(freep) struct keyed_row *keyed = xcalloc(rows->count, sizeof(*keyed));
	for (size_t i = 0; i < rows->count; i++) {
		size_t start = keys.len;
		VEC_EACH(item, &order->items)
			add_key(item, rows->items[i], &keys);
		keyed[i] = (struct keyed_row){ start, keys.len - start, rows->items[i] };
	}
	qsort_r(keyed, rows->count, sizeof(*keyed), by_key, keys.data);
	for (size_t i = 0; i < rows->count; i++)
		rows->items[i] = keyed[i].row;
}
