#include "cli/slurm/report/ledger.h"

#include "lib/units.h"

static void add_item(struct format *format, const struct table_field *field, int64_t width)
{
	width = width ? width : field->width;
	VEC_PUSH(&format->items, (struct format_item){ field, labs(width), .right = width > 0 });
}

static const struct table_field *find(const struct table_field *fields, const char *name)
{
	const struct table_field *field = field_named(fields, name);
	for (const struct table_field *other = fields; !field && *name && other->name; other++)
		if (strncasecmp(other->name, name, strlen(name)) == 0)
			field = other;
	return field;
}

int ledger_parse(const char *text, const struct table_field *fields, struct format *ret, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, ", \t\r\n"));) {
		if (!*word)
			continue;
		const char *name = strsep(&word, "%");
		int64_t width = 0;
		if (word && *word && parse_int(word, -WIDTH_MAX, WIDTH_MAX, &width, NULL) < 0)
			return err_set(err, -EINVAL,
				       "Invalid width '%s' for %s; expected such as %%20 or %%-20", word,
				       name);
		if (strcasecmp(name, "all") == 0)
			for (const struct table_field *field = fields; field->name; field++)
				add_item(ret, field, width);
		else if (find(fields, name))
			add_item(ret, find(fields, name), width);
		else
			return err_set(err, -EINVAL,
				       "Invalid field requested: \"%s\"; --helpformat lists them", name);
	}
	return ret->items.count ? 0 : err_set(err, -EINVAL, "the format names no field");
}

void ledger_set_style(struct format *format, const struct ledger_style *style)
{
	bool parsable = style->parsable || style->parsable2;
	const char *between = parsable ? style->delimiter : " ";
	VEC_EACH(item, &format->items) {
		bool last = item + 1 == format->items.items + format->items.count;
		item->after = (struct span){ between, last && style->parsable2 ? 0 : strlen(between) };
		item->width = parsable ? 0 : item->width;
	}
}

void ledger_print_headings(const struct format *format, const struct ledger_style *style)
{
	format_print(format, NULL);
	if (style->parsable || style->parsable2)
		return;
	VEC_EACH(item, &format->items) {
		for (int i = 0; i < item->width; i++)
			putchar('-');
		putchar(' ');
	}
	putchar('\n');
}
