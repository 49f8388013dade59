/* A report as lines for people. */
#include "hwprobe/hwprobe.h"
#include "hwprobe/line.h"

static void show_errors(const json_t *errors, struct buf *out)
{
	const char *section;
	json_t *sentence;
	json_object_foreach((json_t *)errors, section, sentence) {
		LINE(line, out, "Error");
		buf_printf(&line.facts, "%s: %s", section, js_str_or_empty(errors, section));
	}
}

void hwprobe_summary(const json_t *report, struct buf *out)
{
	platform_summary(report, out);
	devices_summary(report, out);
	disks_summary(report, out);
	raid_summary(report, out);
	show_each(report, "errors", show_errors, out);
}
