/* Reads the formats and sort orders that users write. */
#include <ctype.h>
#include <sys/param.h>

#include "cli/slurm/report/table.h"

#define NAMED_WIDTH 20

const struct table_field *field_named(const struct table_field *fields, const char *name)
{
	for (; fields->name; fields++)
		if (strcasecmp(fields->name, name) == 0)
			return fields;
	return NULL;
}

static const struct table_field *field_lettered(const struct table_field *fields, char letter)
{
	for (; fields->name; fields++)
		if (letter && fields->letter == letter)
			return fields;
	return NULL;
}

static int refuse_letter(char letter, const struct table_field *fields, struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	for (int other = 'A'; other <= 'z'; other++)
		if (field_lettered(fields, other))
			buf_printf(&known, "%c", other);
	return err_set(err, -EINVAL, "Invalid format specification '%%%.1s'; the letters are %s", &letter,
		       buf_str(&known));
}

static const char *parse_width(const char *text, struct format_item *item)
{
	item->right = *text == '.';
	text += item->right;
	item->widen = *text == '#';
	text += item->widen;
	for (item->width = 0; isdigit((unsigned char)*text); text++)
		item->width = MIN(item->width * 10 + *text - '0', WIDTH_MAX);
	return text;
}

int format_parse_letters(const char *text, const struct table_field *fields, const char *all,
			 struct format *ret, struct err *err)
{
	text = strcasecmp(text, "%all") == 0 ? all : text;
	while (*text && strcmp(text, "%") != 0) {
		struct format_item item = { 0 };
		bool percent = text[0] == '%' && text[1] == '%';
		if (*text == '%' && !percent) {
			/* printf's way to ask for what is the default here. */
			text = parse_width(text + 1 + (text[1] == '-'), &item);
			item.field = field_lettered(fields, *text);
			if (!item.field)
				return refuse_letter(*text, fields, err);
			text++;
		}
		text += percent;
		item.after = (struct span){ text, percent + strcspn(text + percent, "%") };
		text += item.after.len;
		VEC_PUSH(&ret->items, item);
	}
	return 0;
}

int format_parse_names(const char *text, const struct table_field *fields, struct format *ret,
		       struct err *err)
{
	while (*(text += strspn(text, ", "))) {
		const char *end = text + strcspn(text, ","), *colon = text + strcspn(text, ":,");
		AUTO(freep) char *name = xmemdup(text, colon - text);
		struct format_item item = { field_named(fields, name), .width = NAMED_WIDTH };
		if (!item.field)
			return err_set(err, -EINVAL,
				       "Invalid format specification: %s; --helpFormat lists the names",
				       name);
		if (colon < end) {
			item.after.data = parse_width(colon + 1, &item);
			item.after.len = end - item.after.data;
		}
		VEC_PUSH(&ret->items, item);
		text = end;
	}
	return 0;
}

int format_parse_order(const char *text, const struct table_field *fields, struct format *ret,
		       struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	for (char *rest = copy, *key; (key = strsep(&rest, ", "));) {
		size_t signs = strspn(key, "+-#%");
		struct format_item item = { .right = memchr(key, '-', signs),
					    .widen = memchr(key, '#', signs) };
		key += signs;
		if (!*key)
			continue;
		item.field = key[1] ? field_named(fields, key) : field_lettered(fields, *key);
		if (!item.field)
			return err_set(
				err, -EINVAL,
				"Invalid sort specification: %s; expected letters of --format, as in P,-t",
				key);
		VEC_PUSH(&ret->items, item);
	}
	return 0;
}

void format_free(struct format *format)
{
	VEC_FREE(&format->items);
}

void want_column(json_t *want, int column)
{
	for (size_t i = 0; i < json_array_size(want); i++)
		if (json_integer_value(json_array_get(want, i)) == column)
			return;
	json_array_append_new(want, json_integer(column));
}

void format_want(const struct format *format, json_t *want)
{
	VEC_EACH(item, &format->items)
		for (size_t i = 0; item->field && i < ARRAY_SIZE(item->field->reads); i++)
			want_column(want, item->field->reads[i]);
}
