#include <inttypes.h>

#include "hwprobe/line.h"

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
	const json_t *smart = json_object_get(disk, "smart");
	if (json_is_boolean(json_object_get(smart, "passed")))
		line_add(&line, "SMART ", js_bool(smart, "passed") ? "passed" : "FAILED");
	line_add_count(&line, js_int(smart, "bad_sectors"), "bad sector");
	line_add_flag(&line, disk, "blank", "blank");
	line_add(&line, json_is_false(json_object_get(disk, "blank")) ? "has " : "",
		 js_str(disk, "contents"));
}

void disks_summary(const json_t *report, struct buf *out)
{
	show_each(report, "disks", show_disk, out);
}
