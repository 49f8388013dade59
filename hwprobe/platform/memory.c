/* The memory that the kernel has, and the DIMMs that the firmware's SMBIOS table says are fitted. */
#include "hwprobe/platform/platform.h"
#include "lib/text.h"
#include "lib/units.h"

#define TABLE_PATH "sys/firmware/dmi/tables/DMI"

enum {
	TYPE_MEMORY_DEVICE = 17,
	TYPE_END = 127,
	HEADER_BYTES = 4,
};

/* Offsets in a memory device's structure. */
enum {
	AT_SIZE = 0x0c,
	AT_LOCATOR = 0x10,
	AT_MEMORY_TYPE = 0x12,
	AT_EXTENDED_SIZE = 0x1c,
};

struct structure {
	const unsigned char *fields; /* starting with its type and its length */
	size_t len;
	struct span strings;
};

int probe_memory(struct probe *probe, struct err *err)
{
	AUTO(buf_free) struct buf meminfo = { 0 };
	int r = sysfs_read(probe->root_fd, &meminfo, "proc/meminfo");
	if (r < 0)
		return err_set(err, r, "cannot read /proc/meminfo: %s", strerror(-r));

	static const char label[] = "MemTotal:";
	const char *line = strstr(buf_str(&meminfo), label);
	char *unit = NULL;
	int64_t kib = line ? strtoll(line + strlen(label), &unit, 10) : 0;
	if (kib <= 0 || kib > INT64_MAX / KIB || !text_after(unit, " kB"))
		return err_set(err, -EBADMSG, "/proc/meminfo has no valid MemTotal line");
	js_set_int(probe_key(probe, "memory"), "total_bytes", kib * KIB);
	return 0;
}

/* Takes one structure off the front of @table. False if there is no whole one. */
static bool next_structure(struct span *table, struct structure *ret)
{
	const unsigned char *fields = (const unsigned char *)table->data;
	if (table->len < HEADER_BYTES || fields[1] < HEADER_BYTES || fields[1] > table->len)
		return false;
	const char *strings = table->data + fields[1];
	const char *end = memmem(strings, table->len - fields[1], "\0\0", 2);
	if (!end)
		return false;
	*ret = (struct structure){ fields, fields[1], { strings, end + 1 - strings } };
	table->len -= end + 2 - table->data;
	table->data = end + 2;
	return true;
}

/* A little-endian number; 0 if the structure is from before that field was defined. */
static uint32_t field(const struct structure *s, size_t offset, size_t bytes)
{
	uint32_t value = 0;
	for (size_t i = 0; offset + bytes <= s->len && i < bytes; i++)
		value |= (uint32_t)s->fields[offset + i] << 8 * i;
	return value;
}

static char *string_field(const struct structure *s, size_t offset)
{
	struct span rest = s->strings;
	const char *text = NULL;
	for (uint32_t number = field(s, offset, 1); number > 0; number--)
		text = span_next_field(&rest);
	return text ? sysfs_clean(text, strlen(text)) : NULL;
}

static bool is_fitted_dimm(const struct structure *s)
{
	/* Some boards list the firmware's own chip: ROM, flash, EEPROM, FEPROM or EPROM. */
	uint32_t memory_type = field(s, AT_MEMORY_TYPE, 1);
	bool is_rom = memory_type >= 0x08 && memory_type <= 0x0c;
	return s->fields[0] == TYPE_MEMORY_DEVICE && field(s, AT_SIZE, 2) != 0 && !is_rom;
}

static int64_t dimm_bytes(const struct structure *s)
{
	uint32_t size = field(s, AT_SIZE, 2);
	if (size == 0xffff)
		return -1;
	if (size == 0x7fff)
		return (field(s, AT_EXTENDED_SIZE, 4) & 0x7fffffff) * MIB;
	return (size & 0x7fff) * (size & 0x8000 ? KIB : MIB);
}

static int parse_dimms(struct span table, json_t *dimms, struct err *err)
{
	while (table.len) {
		struct structure s;
		if (!next_structure(&table, &s))
			return err_set(err, -EBADMSG, "the SMBIOS table is cut short or damaged");
		if (s.fields[0] == TYPE_END)
			break;
		if (!is_fitted_dimm(&s))
			continue;
		AUTO(freep) char *slot = string_field(&s, AT_LOCATOR);
		json_array_append_new(dimms, js_pack("{so so}", "slot", js_text(slot), "size_bytes",
						     positive_or_null(dimm_bytes(&s))));
	}
	return 0;
}

int probe_dimms(struct probe *probe, struct err *err)
{
	AUTO(buf_free) struct buf table = { 0 };
	int r = sysfs_read(probe->root_fd, &table, TABLE_PATH);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return err_set(err, r, "cannot read /" TABLE_PATH ": %s", strerror(-r));

	/* Half a list would look like lost DIMMs, so it is all or nothing. */
	AUTO_JSON *dimms = json_array();
	r = parse_dimms(buf_span(&table), dimms, err);
	if (r < 0)
		return r;
	json_object_set(probe_key(probe, "memory"), "dimms", dimms);
	return 0;
}
