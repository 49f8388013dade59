#include <inttypes.h>

#include "hwprobe/line.h"
#include "lib/units.h"

static void add_number(struct line *line, const json_t *object, const char *key, const char *unit)
{
	AUTO(freep) char *text = xasprintf("%" PRId64 "%s", js_int(object, key), unit);
	line_add(line, "", json_is_integer(json_object_get(object, key)) ? text : NULL);
}

static void add_state(struct line *line, const json_t *object)
{
	if (js_str(object, "state"))
		line_add(line, "", js_str(object, "state"));
	else
		line_add(line, "unknown state ", js_str_or_empty(object, "state_text"));
	add_number(line, object, "progress_percent", "% done");
}

static void show_unit(const json_t *unit, struct buf *out)
{
	LINE(line, out, "  Unit");
	line_add(&line, "", js_str(unit, "name"));
	line_add(&line, "level ", js_str(unit, "level"));
	line_add_size(&line, js_int(unit, "size_bytes"));
	add_state(&line, unit);
	line_add(&line, "cache ", js_str(unit, "cache"));
}

static void show_drive(const json_t *drive, struct buf *out)
{
	LINE(line, out, "  Drive");
	line_add(&line, "", js_str(drive, "slot"));
	line_add(&line, "", js_str(drive, "model"));
	line_add(&line, "serial ", js_str(drive, "serial"));
	line_add_size(&line, js_int(drive, "size_bytes"));
	add_state(&line, drive);
}

static void show_heading(const json_t *controller, struct buf *out)
{
	LINE(line, out, "RAID");
	line_add(&line, "controller ", js_str(controller, "id"));
	line_add(&line, "", js_str(controller, "model"));
	line_add(&line, "serial ", js_str(controller, "serial"));
	line_add(&line, "", js_bool(controller, "monitored") ? NULL : "unmonitored");
	line_add(&line, "install ", js_str(controller, "missing_tool"));
	line_add(&line, "battery ", js_str(controller, "bbu"));
	add_number(&line, controller, "bbu_temperature_c", " C");
	line_add_count(&line, js_int(controller, "bad_drives"), "bad drive");
}

static void show_controller(const json_t *controller, struct buf *out)
{
	show_heading(controller, out);
	show_each(controller, "units", show_unit, out);
	show_each(controller, "drives", show_drive, out);
}

static void show_event(const json_t *event, struct buf *out)
{
	LINE(line, out, "Event");
	if (js_int(event, "time_ms") > 0)
		line_add(&line, "", format_time(js_int(event, "time_ms")).s);
	else
		add_number(&line, event, "uptime_ms", " ms after boot");
	line_add(&line, "", js_str(event, "driver"));
	line_add(&line, "", js_str(event, "host"));
	line_add(&line, "", js_str(event, "severity"));
	line_add(&line, "", js_str(event, "code"));
	line_add(&line, "", js_str(event, "text"));
}

void raid_summary(const json_t *report, struct buf *out)
{
	show_each(report, "raid", show_controller, out);
	show_each(report, "raid_events", show_event, out);
}
