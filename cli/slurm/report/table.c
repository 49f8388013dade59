/* Prints and sorts rows. */
#include "cli/slurm/report/table.h"

#include <endian.h>
#include <sys/param.h>

void cell_text(const struct table_field *field, row_t row, struct buf *out)
{
	buf_add_short(out, row[field->reads[0]]);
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
	while (len < (size_t)most && (signed char)value[len] > 0)
		len++;
	int characters = (int)len;
	for (; value[len] && characters < most; characters++)
		while ((value[++len] & 0xc0) == 0x80)
			continue;
	*ret_characters = characters;
	return len;
}

/* Pads or cuts the value that @line has from @start on. */
static void fit(struct buf *line, size_t start, const struct format_item *item, enum overflow overflow)
{
	int shown;
	size_t len = measure(buf_str(line) + start, item->width, &shown);
	if (shown < item->width) {
		size_t padding = item->width - shown;
		char *cell = buf_reserve(line, padding) - len;
		for (size_t i = len; item->right && i-- > 0;)
			cell[i + padding] = cell[i];
		memset(item->right ? cell : cell + len, ' ', padding);
		buf_end_at(line, cell + len + padding);
	} else if (start + len < line->len && overflow == OVERFLOW_MARK) {
		buf_truncate(line, start + measure(line->data + start, item->width - 1, &shown));
		buf_add_str(line, "+");
	} else if (start + len < line->len && overflow == OVERFLOW_CUT) {
		buf_truncate(line, start + len);
	}
}

void format_line(const struct format *format, row_t row, struct buf *line)
{
	VEC_EACH(item, &format->items) {
		const struct table_field *field = item->field;
		size_t start = line->len;
		if (field && row)
			field_print(field, row, line);
		else if (field)
			buf_add_str(line, field->heading ? field->heading : field->name);
		if (field && item->width)
			fit(line, start, item, row ? field->overflow : OVERFLOW_CUT);
		if (item->after.len == 1)
			buf_add_char(line, *item->after.data);
		else if (item->after.len)
			buf_add(line, item->after.data, item->after.len);
	}
}

void format_print(const struct format *format, row_t row)
{
	static struct buf line;
	buf_truncate(&line, 0);
	format_line(format, row, &line);
	buf_add_char(&line, '\n');
	fwrite_unlocked(line.data, 1, line.len, stdout);
}

void output_in_bulk(void)
{
	static char room[64 << 10];
	setvbuf(stdout, room, _IOFBF, sizeof(room));
}

static void add_unsigned(uint64_t value, struct buf *key)
{
	value = htobe64(value);
	buf_end_at(key, mempcpy(buf_reserve(key, sizeof(value)), &value, sizeof(value)));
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
		buf_add_char(keys, '\0');
	}
	if (item->right)
		for (char *byte = keys->data + start, *end = keys->data + keys->len; byte < end; byte++)
			*byte = ~*byte;
}

void sorter_add(struct sorter *sorter, const struct format *order, row_t row)
{
	size_t start = sorter->keys.len;
	VEC_EACH(item, &order->items)
		add_key(item, row, &sorter->keys);
	VEC_PUSH(&sorter->entries, (struct sorter_entry){ start, sorter->keys.len - start });
}

static bool in_order(const char *keys, const struct sorter_entry *a, const struct sorter_entry *b)
{
	return memcmp(keys + a->start, keys + b->start, MIN(a->len, b->len)) <= 0;
}

/* Of two sorted runs, one after the other. */
static void merge(const char *keys, struct sorter_entry *to, size_t first, size_t count,
		  struct sorter_entry *spare)
{
	const struct sorter_entry *a = spare, *b = to + first, *end = to + count;
	if (in_order(keys, b - 1, b))
		return;
	memcpy(spare, to, first * sizeof(*to));
	while (a < spare + first)
		*to++ = b == end || in_order(keys, a, b) ? *a++ : *b++;
}

/* A queue comes nearly in order. Unlike qsort(), this then has almost nothing to do. */
void sorter_sort(struct sorter *sorter)
{
	size_t count = sorter->entries.count;
	AUTO(freep) struct sorter_entry *spare = xcalloc(count + 1, sizeof(*spare));
	for (size_t run = 1; run < count; run *= 2)
		for (size_t i = 0; i + run < count; i += 2 * run)
			merge(buf_str(&sorter->keys), sorter->entries.items + i, run, MIN(2 * run, count - i),
			      spare);
}

void sorter_free(struct sorter *sorter)
{
	buf_free(&sorter->keys);
	VEC_FREE(&sorter->entries);
}

void format_sort(const struct format *order, row_list *rows)
{
	AUTO(sorter_free) struct sorter sorter = { 0 };
	VEC_EACH(row, rows) {
		sorter_add(&sorter, order, *row);
		buf_add(&sorter.keys, row, sizeof(*row));
	}
	sorter_sort(&sorter);
	for (size_t i = 0; i < sorter.entries.count; i++)
		memcpy(&rows->items[i], sorter_at(&sorter, i), sizeof(row_t));
}
