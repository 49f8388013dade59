/* The DIMMs that the firmware's SMBIOS table says are fitted. */
#include <inttypes.h>

#include "hwprobe/platform/platform.h"
#include "hwprobe/platform/smbios.h"
#include "lib/text.h"
#include "lib/units.h"

#define DMI "sys/firmware/dmi/"

/* Offsets in a memory device's structure. */
enum {
	AT_SIZE = 0x0c,
	AT_LOCATOR = 0x10,
	AT_BANK = 0x11,
	AT_MEMORY_TYPE = 0x12,
	AT_RATED_SPEED = 0x15,
	AT_VENDOR = 0x17,
	AT_SERIAL = 0x18,
	AT_PART = 0x1a,
	AT_EXTENDED_SIZE = 0x1c,
	AT_SPEED = 0x20,
	AT_EXTENDED_RATED_SPEED = 0x54,
	AT_EXTENDED_SPEED = 0x58,
};

static bool is_slot(const struct smbios_entry *entry)
{
	/* Some boards list the firmware's own chip: ROM, flash, EEPROM, FEPROM or EPROM. */
	uint32_t memory_type = smbios_number(entry, AT_MEMORY_TYPE, 1);
	bool is_rom = memory_type >= 0x08 && memory_type <= 0x0c;
	return entry->fields[0] == SMBIOS_MEMORY_DEVICE && !is_rom;
}

static int64_t size_bytes(const struct smbios_entry *entry)
{
	uint32_t size = smbios_number(entry, AT_SIZE, 2);
	if (size == 0xffff)
		return -1;
	if (size == 0x7fff)
		return (smbios_number(entry, AT_EXTENDED_SIZE, 4) & 0x7fffffff) * MIB;
	return (size & 0x7fff) * (size & 0x8000 ? KIB : MIB);
}

static int64_t speed_mts(const struct smbios_entry *entry, size_t offset, size_t extended_offset)
{
	uint32_t speed = smbios_number(entry, offset, 2);
	return speed == 0xffff ? smbios_number(entry, extended_offset, 4) & 0x7fffffff : speed;
}

static const char *type_name(const struct smbios_entry *entry)
{
	static const char *const names[] = {
		[0x12] = "DDR",  [0x13] = "DDR2",   [0x14] = "DDR2",   [0x18] = "DDR3",
		[0x1a] = "DDR4", [0x1d] = "LPDDR3", [0x1e] = "LPDDR4", [0x1f] = "non-volatile",
		[0x20] = "HBM",  [0x21] = "HBM2",   [0x22] = "DDR5",   [0x23] = "LPDDR5",
		[0x24] = "HBM3",
	};
	uint32_t type = smbios_number(entry, AT_MEMORY_TYPE, 1);
	return type < ARRAY_SIZE(names) ? names[type] : NULL;
}

static void set_string(json_t *dimm, const char *key, const struct smbios_entry *entry, size_t offset)
{
	AUTO(freep) char *text = smbios_string(entry, offset);
	set_unless_placeholder(dimm, key, text);
}

static json_t *describe(const struct smbios_entry *entry)
{
	AUTO(freep) char *locator = smbios_string(entry, AT_LOCATOR);
	AUTO(freep) char *bank = smbios_string(entry, AT_BANK);
	int64_t rated = speed_mts(entry, AT_RATED_SPEED, AT_EXTENDED_RATED_SPEED);
	int64_t speed = speed_mts(entry, AT_SPEED, AT_EXTENDED_SPEED);
	json_t *dimm =
		js_pack("{so so so so so so}", "slot", js_text(locator), "bank", js_text(bank), "size_bytes",
			positive_or_null(size_bytes(entry)), "type", js_text(type_name(entry)), "speed_mts",
			positive_or_null(speed ? speed : rated), "rated_speed_mts", positive_or_null(rated));
	set_string(dimm, "vendor", entry, AT_VENDOR);
	set_string(dimm, "part", entry, AT_PART);
	set_string(dimm, "serial", entry, AT_SERIAL);
	json_object_update_new(dimm, js_pack("{sn sn}", "ecc_corrected", "ecc_uncorrected"));
	return dimm;
}

/* Counts one more use of @name, and returns the new count. */
static int64_t tally(json_t *counts, const char *name)
{
	int64_t count = js_int(counts, name) + 1;
	js_set_int(counts, name, count);
	return count;
}

static char *with_bank(const json_t *slot, UNUSED int64_t nth)
{
	const char *name = js_str_or_empty(slot, "slot"), *bank = js_str_or_empty(slot, "bank");
	return xasprintf("%s %s", bank, name);
}

static char *with_number(const json_t *slot, int64_t nth)
{
	return xasprintf("%s #%" PRId64, js_str_or_empty(slot, "slot"), nth);
}

/* Gives a longer name to each slot that has none, or shares one. */
static void rename_repeats(json_t *slots, char *(*longer)(const json_t *slot, int64_t nth))
{
	AUTO_JSON *uses = json_object();
	AUTO_JSON *seen = json_object();
	size_t i;
	json_t *slot;
	json_array_foreach(slots, i, slot)
		tally(uses, js_str_or_empty(slot, "slot"));
	json_array_foreach(slots, i, slot) {
		const char *name = js_str_or_empty(slot, "slot");
		if (*name && js_int(uses, name) == 1)
			continue;
		AUTO(freep) char *renamed = longer(slot, tally(seen, name));
		js_set_text(slot, "slot", text_trim(renamed));
	}
}

void memory_from_smbios(const struct smbios *table, json_t *memory)
{
	/* Empty slots take part in the naming, so that losing one DIMM does not rename another. */
	AUTO_JSON *slots = json_array();
	json_t *dimms = json_array();
	VEC_EACH(entry, &table->entries) {
		if (!is_slot(entry))
			continue;
		json_t *slot = describe(entry);
		if (smbios_number(entry, AT_SIZE, 2))
			json_array_append(dimms, slot);
		json_array_append_new(slots, slot);
	}
	rename_repeats(slots, with_bank);
	rename_repeats(slots, with_number);
	json_object_set_new(memory, "dimms", dimms);
}

/* Some copies of /sys have only the folder with a file for each structure. */
static int read_entries(int root_fd, struct buf *bytes)
{
	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(root_fd, &names, NULL, DMI "entries");
	VEC_EACH(name, &names.list)
		if (r >= 0 && text_after(*name, "17-"))
			r = sysfs_read(root_fd, bytes, DMI "entries/%s/raw", *name);
	return r >= 0 && !bytes->len ? -ENOENT : r;
}

int probe_dimms(struct probe *probe, struct err *err)
{
	AUTO(buf_free) struct buf bytes = { 0 };
	int r = sysfs_read(probe->root_fd, &bytes, DMI "tables/DMI");
	if (r == -ENOENT)
		r = read_entries(probe->root_fd, &bytes);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return err_set(err, r, "cannot read the SMBIOS table in /" DMI ": %s", strerror(-r));

	/* Half a list would look like lost DIMMs, so it is all or nothing. */
	AUTO(smbios_free) struct smbios table = { 0 };
	r = smbios_split(buf_span(&bytes), &table, err);
	if (r == 0)
		memory_from_smbios(&table, probe_key(probe, "memory"));
	return r;
}
