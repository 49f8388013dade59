/* Reservations, licences and switches, with Slurm's keys in Slurm's order. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/report/scontrol/scontrol.h"
#include "cli/slurm/report/sinfo/reservations.h"
#include "lib/units.h"

struct kind {
	const char *what, *title, *none;
	void (*print)(const struct scontrol *scontrol, const json_t *item);
};

static int show(const struct scontrol *scontrol, const char *name, struct kind kind)
{
	AUTO_JSON *list = NULL;
	struct err err;
	if (access_fetch(kind.what, &list, &err) < 0)
		return complain(1, "%s", err.text);
	size_t i, count = 0;
	json_t *item;
	json_array_foreach(list, i, item)
		if (!name || strcasecmp(name, js_str_or_empty(item, "name")) == 0) {
			kind.print(scontrol, item);
			count++;
		}
	if (name && !count)
		printf("%s %s not found\n", kind.title, name);
	else if (!count && !scontrol->quiet)
		puts(kind.none);
	return name && !count;
}

static void print_reservation(const struct scontrol *scontrol, const json_t *item)
{
	struct record record = { .scontrol = scontrol }, *r = &record;
	record_line(r, "ReservationName=%s", js_str_or_empty(item, "name"));
	record_time(r, "StartTime", js_int(item, "start_s") * SECOND_MS, "Unknown");
	record_time(r, "EndTime", js_int(item, "end_s") * SECOND_MS, "Unknown");
	record_clock(r, "Duration", js_int(item, "end_s") - js_int(item, "start_s"));
	record_line(r, "Nodes=%s NodeCnt=%" PRId64 " CoreCnt=%" PRId64, js_str_or_empty(item, "nodes"),
		    js_int(item, "node_count"), js_int(item, "cores"));
	record_text(r, "Features", js_str_or_empty(item, "features"));
	record_text(r, "PartitionName", js_str_or_empty(item, "partition"));
	buf_printf(&r->text, " Flags=%s", js_str_or_empty(item, "flags"));
	record_line(r, "TRES=cpu=%" PRId64, js_int(item, "cpus"));
	record_break(r);
	record_audience(r, item);
	buf_printf(&r->text, " Licenses=(null) State=%s BurstBuffer=(null) Watts=n/a",
		   js_bool(item, "active") ? "ACTIVE" : "INACTIVE");
	record_line(r, "MaxStartDelay=(null)");
	if (js_str(item, "comment"))
		record_line(r, "Comment=%s", js_str(item, "comment"));
	record_end(r);
}

int show_reservations(const struct scontrol *scontrol, char **words)
{
	return show(scontrol, words[0],
		    (struct kind){ "reservations", "Reservation", "No reservations in the system",
				   print_reservation });
}

static void print_licence(const struct scontrol *scontrol, const json_t *item)
{
	int64_t total = js_int(item, "total"), used = js_int(item, "used");
	printf("LicenseName=%s%sTotal=%" PRId64 " Used=%" PRId64 " Free=%" PRId64 " Reserved=0 Remote=no\n",
	       js_str_or_empty(item, "name"), scontrol->one_line ? " " : "\n    ", total, used,
	       MAX(total - used, 0));
}

int show_licenses(const struct scontrol *scontrol, char **words)
{
	return show(
		scontrol, words[0],
		(struct kind){ "licences", "License", "No licenses configured in Slurm.", print_licence });
}

static void print_switch(UNUSED const struct scontrol *scontrol, const json_t *item)
{
	printf("SwitchName=%s Level=0 LinkSpeed=1 Nodes=%s\n", js_str_or_empty(item, "name"),
	       js_str_or_empty(item, "nodes"));
}

int show_topology(const struct scontrol *scontrol, char **words)
{
	return show(scontrol, words[0],
		    (struct kind){ "switches", "Switch", "No topology information available", print_switch });
}
