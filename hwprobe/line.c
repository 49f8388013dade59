#include "hwprobe/line.h"

#include <inttypes.h>

#include "lib/text.h"
#include "lib/units.h"

void line_end(struct line *line)
{
	AUTO(freep) char *facts = text_printable(buf_str(&line->facts), line->facts.len);
	buf_printf(line->out, "%-9s%s\n", line->label, *facts ? facts : "unknown");
	buf_free(&line->facts);
}

void line_add(struct line *line, const char *prefix, const char *text)
{
	if (text)
		buf_printf(&line->facts, "%s%s%s", line->facts.len ? ", " : "", prefix, text);
}

void line_add_flag(struct line *line, const json_t *object, const char *key, const char *text)
{
	line_add(line, "", js_bool(object, key) ? text : NULL);
}

void line_add_size(struct line *line, int64_t bytes)
{
	if (bytes > 0)
		line_add(line, "", format_size(bytes).s);
}

void line_add_count(struct line *line, int64_t count, const char *noun)
{
	AUTO(freep) char *text = xasprintf("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
	line_add(line, "", count > 0 ? text : NULL);
}

void show_each(const json_t *report, const char *key, void (*show)(const json_t *object, struct buf *out),
	       struct buf *out)
{
	const json_t *part = json_object_get(report, key);
	if (json_is_object(part))
		show(part, out);
	for (size_t i = 0; i < json_array_size(part); i++)
		show(json_array_get(part, i), out);
}
