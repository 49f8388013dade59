#include "cli/slurm/report/values.h"

#include <grp.h>
#include <inttypes.h>
#include <time.h>

#include "cli/slurm/slurm.h"
#include "lib/text.h"

#define STANDARD_TIME "%Y-%m-%dT%H:%M:%S"

struct size_style size_style;

static const char *relative_form(const struct tm *then)
{
	struct tm now;
	localtime_r(&(time_t){ time(NULL) }, &now);
	int days = (then->tm_year - now.tm_year) * 365 + then->tm_yday - now.tm_yday;
	if (days >= -1 && days <= 1)
		return days < 0 ? "Ystday %H:%M" : days ? "Tomorr %H:%M" : "%H:%M:%S";
	if (then->tm_year != now.tm_year)
		return "%-d %b %Y";
	return days < 0 || days > 6 ? "%-d %b %H:%M" : "%a %H:%M";
}

static const char *time_form(const struct tm *then)
{
	static const char *form;
	if (!form) {
		form = getenv("SLURM_TIME_FORMAT");
		bool standard = !form || !*form || streq(form, "standard");
		if (!standard && !strchr(form, '%') && !streq(form, "relative"))
			standard = complain(1, "invalid SLURM_TIME_FORMAT = '%s'", form);
		form = standard ? STANDARD_TIME : form;
	}
	return streq(form, "relative") ? relative_form(then) : form;
}

void add_time(struct buf *out, int64_t epoch_ms)
{
	/* Jobs that stand together were mostly submitted in the same second. */
	static char text[256];
	static size_t len;
	static time_t shown = -1;
	time_t when = epoch_ms / SECOND_MS;
	struct tm then;
	if (!epoch_ms || (when != shown && !localtime_r(&when, &then)))
		return;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* any form is safe for strftime() */
	if (when != shown)
		len = strftime(text, sizeof(text), time_form(&then), &then);
#pragma GCC diagnostic pop
	shown = when;
	buf_add(out, text, len);
}

void add_clock(struct buf *out, int64_t seconds)
{
	if (seconds < 0 || seconds >= 86400)
		buf_add_str(out, format_duration(seconds).s);
	else
		buf_printf(out, "%02d:%02d:%02d", (int)seconds / 3600, (int)seconds / 60 % 60,
			   (int)seconds % 60);
}

void add_cpu_time(struct buf *out, int64_t ms)
{
	if (ms <= 0 || ms >= 60 * MINUTE_MS)
		add_clock(out, ms / SECOND_MS);
	else
		buf_printf(out, "%02d:%02d.%03d", (int)ms / 60000, (int)ms / 1000 % 60, (int)ms % 1000);
}

static void add_scaled(struct buf *out, double value, char unit)
{
	buf_printf(out, "%.*f%.*s", value == (double)(int64_t)value ? 0 : 2, value, value != 0, &unit);
}

void add_size(struct buf *out, int64_t value, char unit)
{
	const char *units = SIZE_UNITS, *at = strchr(units, unit);
	const char *chosen = size_style.unit ? strchr(units, size_style.unit) : NULL;
	double scaled = value;
	for (; chosen && at < chosen; at++)
		scaled /= 1024;
	for (; chosen && at > chosen; at--)
		scaled *= 1024;
	for (; !chosen && !size_style.as_stored && at[1] && scaled >= 1024 && (int64_t)scaled % 512 == 0;
	     at++)
		scaled /= 1024;
	add_scaled(out, scaled, *at);
}

void add_whole_size(struct buf *out, int64_t mb)
{
	const char *unit = "MGTP";
	for (; mb && mb % 1024 == 0 && unit[1]; unit++)
		mb /= 1024;
	add_scaled(out, mb, *unit);
}

const char *group_name(const char *gid)
{
	static json_t *names;
	if (!names) {
		names = json_object();
		AUTO(fclosep) FILE *file = fopen("/etc/group", "re");
		for (const struct group *group; file && (group = fgetgrent(file));) {
			AUTO(freep) char *number = xasprintf("%u", group->gr_gid);
			if (!js_str(names, number))
				js_set_text(names, number, group->gr_name);
		}
	}
	const char *name = js_str(names, gid);
	return name ? name : gid;
}
