/* md.c - the kernel's software RAID, from /proc/mdstat. All arrays together are one controller. */
#include "hwprobe/raid/raid.h"
#include "lib/units.h"

static const struct word array_words[] = { { "active", "optimal" }, { "inactive|broken", "offline" }, { 0 } };

static const struct word member_words[] = {
	{ "*(F)*", "failed" }, { "*(S)*", "spare" }, { "*(R)*", "rebuilding" }, { "*", "ok" }, { 0 },
};

/* "sdb1[2](F)". A disk in an IMSM container is also a spare of the container, which says nothing. */
static void read_member(json_t *controller, json_t *unit, char *word)
{
	const char *state = word_meaning(member_words, word);
	word[strcspn(word, "[")] = '\0';
	json_t *drive = raid_drive(controller, word);
	const char *before = js_str(drive, "state");
	if (streq(before, "failed") || (before && streq(state, "spare")))
		return;
	js_set_text(drive, "state", state);
	js_set_text(drive, "state_text", state);
	js_set_text(drive, "_group", js_str(unit, "name"));
	if (streq(state, "failed") && like(js_str(unit, "level"), "0|span"))
		js_set_text(unit, "state", "offline");
}

static json_t *read_array(json_t *controller, const struct scan *scan)
{
	json_t *unit = raid_unit(controller, scan->key);
	js_set_text(unit, "_group", scan->key);
	AUTO(freep) char *words = xstrdup(scan->value);
	char *rest = words;
	set_state(unit, &(struct field){ .words = array_words }, strsep(&rest, " "));
	for (char *word; (word = strsep(&rest, " "));)
		if (strchr(word, '['))
			read_member(controller, unit, word);
		else if (*word && *word != '(')
			set_level(unit, &(struct field){ .key = "level" }, word);
	return unit;
}

/* "1024 blocks super 1.2 [3/2] [U_U]" */
static void read_geometry(json_t *unit, const char *text)
{
	int64_t blocks = strtoll(text, NULL, 10);
	if (blocks > 0 && blocks < INT64_MAX / KIB)
		js_set_int(unit, "size_bytes", blocks * KIB);
	const char *counts = strchr(text, '[');
	int wanted, working;
	if (counts && sscanf(counts, "[%6d/%6d]", &wanted, &working) == 2 && working < wanted &&
	    streq(js_str(unit, "state"), "optimal"))
		js_set_text(unit, "state", "degraded");
}

/* "[=>....]  recovery =  8.5% (...)". Other work does not hide that an array is degraded. */
static void read_progress(json_t *unit, const char *text)
{
	const char *state = js_str(unit, "state");
	if (streq(state, "optimal"))
		js_set_text(unit, "state", like(text, "*check*|*repair*") ? "verifying" : "initializing");
	else if (streq(state, "degraded") && like(text, "*recover*"))
		js_set_text(unit, "state", "rebuilding");
	set_percent(unit, &(struct field){ .key = "progress_percent" }, text);
}

static int read_mdstat(struct reading *reading, const struct capture *file, struct err *err)
{
	SCAN(scan, file);
	json_t *controller = NULL, *unit = NULL;
	bool begun = false, whole = false;
	while (scan_next(&scan)) {
		begun |= streq(scan.key, "Personalities");
		whole = streq(scan.key, "unused devices") || (whole && !like(scan.key, "md*"));
		if (like(scan.key, "md*") && !strchr(scan.key, ' ') && *scan.value) {
			controller = raid_controller(reading, "md");
			unit = read_array(controller, &scan);
			raid_drives_listed(controller);
		} else if (unit && like(scan.text, "*super external:[!/-]*")) {
			/* A container holds only metadata, and is always inactive. */
			json_t *units = json_object_get(controller, "units");
			json_array_remove(units, json_array_size(units) - 1);
			unit = NULL;
		} else if (unit && like(scan.text, "[0-9]* blocks*")) {
			read_geometry(unit, scan.text);
		} else if (unit && like(scan.text, "*=*%*")) {
			read_progress(unit, scan.text);
		}
	}
	if (!begun && !controller)
		return not_recognised(file, "mdstat", err);
	return whole ? 0 : cut_short(err, "it does not end with 'unused devices'");
}

const struct raid_tool md_tool = { "md", .read = read_mdstat };

int md_probe(struct probe *probe, struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	int r = sysfs_read(probe->root_fd, &text, "proc/mdstat");
	if (r < 0)
		return r == -ENOENT ? 0 : err_set(err, r, "cannot read /proc/mdstat: %s", strerror(-r));
	return raid_parse(&md_tool, &(struct capture){ "/proc/mdstat", buf_span(&text) }, 1, probe->report,
			  err);
}
