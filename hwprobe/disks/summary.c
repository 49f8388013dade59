#include <inttypes.h>

#include "hwprobe/line.h"

static void add_measure(struct line *line, int64_t value, const char *unit)
{
	AUTO(freep) char *text = xasprintf("%" PRId64 "%s", value, unit);
	line_add(line, "", value > 0 ? text : NULL);
}

static void add_health(struct line *line, const json_t *smart)
{
	if (json_is_boolean(json_object_get(smart, "passed")))
		line_add(line, "SMART ", js_bool(smart, "passed") ? "passed" : "FAILED");
	else
		line_add(line, "health unknown: ", js_str(smart, "note"));
	line_add_count(line, js_int(smart, "bad_sectors"), "bad sector");
	line_add_count(line, js_int(smart, "media_errors"), "media error");
	add_measure(line, js_int(smart, "percent_used"), "% worn");
	add_measure(line, js_int(smart, "temperature_c"), " C");
}

static void show_disk(const json_t *disk, struct buf *out)
{
	LINE(line, out, "Disk");
	line_add(&line, "", js_str(disk, "name"));
	line_add_size(&line, js_int(disk, "size_bytes"));
	line_add(&line, "", js_str(disk, "kind"));
	line_add(&line, "", js_str(disk, "model"));
	line_add(&line, "serial ", js_str(disk, "serial"));
	line_add(&line, "WWN ", js_str(disk, "wwn"));
	line_add_flag(&line, disk, "removable", "removable");
	line_add_flag(&line, disk, "read_only", "read-only");
	line_add(&line, "at ", js_str(disk, "by_path"));
	size_t paths = json_array_size(json_object_get(disk, "paths"));
	line_add_count(&line, paths > 1 ? (int64_t)paths : 0, "path");
	add_health(&line, json_object_get(disk, "smart"));
	line_add_flag(&line, disk, "blank", "blank");
	line_add(&line, json_is_false(json_object_get(disk, "blank")) ? "has " : "",
		 js_str(disk, "contents"));
}

void disks_summary(const json_t *report, struct buf *out)
{
	show_each(report, "disks", show_disk, out);
}
