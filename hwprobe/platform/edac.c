/*
 * ECC error counts from the kernel's EDAC drivers.
 *
 * A count goes to a DIMM only if EDAC's label is that DIMM's name in SMBIOS. Matching by position would
 * sooner or later have somebody pull the wrong one.
 */
#include <ctype.h>

#include "hwprobe/platform/platform.h"
#include "lib/text.h"

#define EDAC "sys/devices/system/edac/mc"

static bool is_numbered(const char *name, const char *prefix)
{
	const char *number = text_after(name, prefix);
	return number && isdigit((unsigned char)*number);
}

static void add_count(json_t *object, const char *key, int64_t count)
{
	int64_t sum;
	if (count >= 0 && !__builtin_add_overflow(js_int(object, key), count, &sum))
		js_set_int(object, key, sum);
}

/* A negative count is not known. */
static void add_counts(json_t *object, int64_t corrected, int64_t uncorrected)
{
	add_count(object, "ecc_corrected", corrected);
	add_count(object, "ecc_uncorrected", uncorrected);
}

/* The firmware-first driver labels a DIMM with its bank and its locator. */
static json_t *find_dimm(const json_t *memory, const char *label)
{
	size_t i, matches = 0;
	json_t *dimm, *found = NULL;
	json_array_foreach(json_object_get(memory, "dimms"), i, dimm) {
		const char *slot = js_str_or_empty(dimm, "slot");
		AUTO(freep) char *full = xasprintf("%s %s", js_str_or_empty(dimm, "bank"), slot);
		if (streq(label, slot) || streq(label, full)) {
			found = dimm;
			matches++;
		}
	}
	return matches == 1 ? found : NULL;
}

/* The ranks of one DIMM share a label, so their counts add up. @place stands in for a missing label. */
static void record(json_t *memory, const char *place, const char *label, int64_t corrected,
		   int64_t uncorrected)
{
	if (corrected < 0 && uncorrected < 0)
		return;
	json_t *owner = find_dimm(memory, label);
	if (!owner) {
		owner = js_pack("{so so sn sn}", "label", js_text(label ? label : place), "location",
				js_text(place), "ecc_corrected", "ecc_uncorrected");
		json_array_append_new(json_object_get(memory, "edac"), owner);
	}
	add_counts(owner, corrected, uncorrected);
}

/* False if it has no counters, as before Linux 4.11. */
static bool read_module(int root_fd, const char *place, json_t *memory)
{
	AUTO(freep) char *label = sysfs_text(root_fd, EDAC "/%s/dimm_label", place);
	int64_t corrected = sysfs_number(root_fd, EDAC "/%s/dimm_ce_count", place);
	record(memory, place, label, corrected, sysfs_number(root_fd, EDAC "/%s/dimm_ue_count", place));
	return corrected >= 0;
}

/* The older layout counts by row and channel. Most drivers place uncorrected errors only by row. */
static void read_row(int root_fd, const char *row, json_t *memory)
{
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, EDAC "/%s", row);
	bool has_corrected = false, has_uncorrected = false;
	VEC_EACH(name, &names.list) {
		const char *suffix = strchr(*name, '_');
		if (!is_numbered(*name, "ch") || !streq(suffix, "_ce_count"))
			continue;
		AUTO(freep) char *place = xasprintf("%s/%.*s", row, (int)(suffix - *name), *name);
		AUTO(freep) char *label = sysfs_text(root_fd, EDAC "/%s_dimm_label", place);
		int64_t uncorrected = sysfs_number(root_fd, EDAC "/%s_ue_count", place);
		record(memory, place, label, sysfs_number(root_fd, EDAC "/%s_ce_count", place), uncorrected);
		has_corrected = true;
		has_uncorrected |= uncorrected >= 0;
	}
	record(memory, row, NULL, has_corrected ? -1 : sysfs_number(root_fd, EDAC "/%s/ce_count", row),
	       has_uncorrected ? -1 : sysfs_number(root_fd, EDAC "/%s/ue_count", row));
}

static int read_controller(int root_fd, const char *controller, json_t *memory, struct err *err)
{
	/* These include the errors that the controller could not place. */
	add_counts(memory, sysfs_number(root_fd, EDAC "/%s/ce_count", controller),
		   sysfs_number(root_fd, EDAC "/%s/ue_count", controller));

	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(root_fd, &names, err, EDAC "/%s", controller);
	bool has_modules = false;
	VEC_EACH(name, &names.list) {
		AUTO(freep) char *place = xasprintf("%s/%s", controller, *name);
		if (is_numbered(*name, "dimm") || is_numbered(*name, "rank"))
			has_modules |= read_module(root_fd, place, memory);
	}
	/* Where there are both layouts, they count the same errors. */
	VEC_EACH(name, &names.list) {
		AUTO(freep) char *place = xasprintf("%s/%s", controller, *name);
		if (!has_modules && is_numbered(*name, "csrow"))
			read_row(root_fd, place, memory);
	}
	return r;
}

int probe_edac(struct probe *probe, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	int result = sysfs_list(probe->root_fd, &names, err, EDAC);
	if (result == -ENOENT)
		return 0;
	json_t *memory = probe_key(probe, "memory");
	VEC_EACH(name, &names.list) {
		if (!is_numbered(*name, "mc"))
			continue;
		if (!json_is_array(json_object_get(memory, "edac")))
			json_object_set_new(memory, "edac", json_array());
		int r = read_controller(probe->root_fd, *name, memory, err);
		if (r < 0)
			result = r;
	}
	return result;
}
