#include "cli/slurm/report/sacct/fields.h"
#include "lib/units.h"

static void add_item(struct format *format, const struct table_field *field, int64_t width)
{
	width = width ? width : field->width;
	VEC_PUSH(&format->items, (struct format_item){ field, labs(width), .right = width > 0 });
}

static const struct table_field *find(const char *name)
{
	const struct table_field *field = field_named(sacct_fields, name);
	for (const struct table_field *other = sacct_fields; !field && *name && other->name; other++)
		if (strncasecmp(other->name, name, strlen(name)) == 0)
			field = other;
	return field;
}

int sacct_format_parse(const char *text, struct format *ret, struct err *err)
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
			for (const struct table_field *field = sacct_fields; field->name; field++)
				add_item(ret, field, width);
		else if (find(name))
			add_item(ret, find(name), width);
		else
			return err_set(err, -EINVAL,
				       "Invalid field requested: \"%s\"; --helpformat lists them", name);
	}
	return ret->items.count ? 0 : err_set(err, -EINVAL, "the format names no field");
}
