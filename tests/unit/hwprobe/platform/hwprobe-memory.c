#include "tests/unit/hwprobe/platform/keys.h"

#define MC "sys/devices/system/edac/mc/mc0"
#define DDR4 0x1a
#define END_MARKER "\x7f\x04\0\0\0\0"

static void add_dimm(struct buf *table, const char *bank, const char *slot, uint16_t size, uint8_t type)
{
	const unsigned char fields[0x22] = {
		17,         sizeof(fields), [0x0c] = size & 0xff, size >> 8, [0x10] = 2,
		1,          type,           [0x15] = 0x80,        0x0c,      [0x18] = 3,
		[0x1a] = 4, [0x1e] = 1,     [0x20] = 0x60,        0x09
	};
	buf_add(table, fields, sizeof(fields));
	const char *const strings[] = { bank, slot, "SerNum03", "M393\xff  ", "" };
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		buf_add_field(table, strings[i]);
}

static json_t *probe_table(const struct buf *table)
{
	put_bytes("sys/firmware/dmi/tables", "DMI", table->data, table->len);
	return hwprobe_run(tree);
}

TEST(only_fitted_dimms_are_listed)
{
	AUTO(buf_free) struct buf table = { 0 };
	buf_add(&table, "\x20\x04\0\0\0\0", 6); /* of another type, without strings */
	add_dimm(&table, "P0", "A1", 16384, DDR4);
	add_dimm(&table, "P0", "empty", 0, 0x02);
	add_dimm(&table, "P0", "A3", 0x7fff, DDR4);
	add_dimm(&table, "P0", "A4", 0x8000 | 512, DDR4);
	add_dimm(&table, "P0", "A5", 0xffff, DDR4);
	add_dimm(&table, "P0", "ROM", 4, 0x09);
	put("proc", "meminfo", "MemTotal:       16331824 kB\nMemFree: 1 kB");
	AUTO_JSON *report = probe_table(&table);
	const json_t *memory = json_object_get(report, "memory");
	assert_keys(memory, "total_bytes", "[16723787776]");
	assert_column(memory, "dimms", "slot", "['A1','A3','A4','A5']");
	assert_column(memory, "dimms", "size_bytes", "[17179869184,68719476736,524288,null]");
	assert_keys(json_array_get(json_object_get(memory, "dimms"), 0),
		    "type speed_mts rated_speed_mts part serial", "['DDR4',2400,3200,'M393?',null]");
}

TEST(slots_are_unique_and_keep_their_names_when_another_is_empty)
{
	AUTO(buf_free) struct buf table = { 0 };
	add_dimm(&table, "P0", "DIMM 0", 0, DDR4);
	add_dimm(&table, "P1", "DIMM 0", 1024, DDR4);
	add_dimm(&table, "P2", "X", 0, DDR4);
	add_dimm(&table, "P2", "X", 1024, DDR4);
	add_dimm(&table, " ", " ", 1024, DDR4);
	AUTO_JSON *report = probe_table(&table);
	assert_column(json_object_get(report, "memory"), "dimms", "slot", "['P1 DIMM 0','P2 X #2','#1']");
}

TEST(a_table_cut_anywhere_costs_only_the_dimms)
{
	AUTO(buf_free) struct buf table = { 0 };
	add_dimm(&table, "P0", "A1", 16384, DDR4);
	put("proc", "meminfo", "MemTotal: 1 kB");
	while (--table.len) {
		AUTO_JSON *report = probe_table(&table);
		assert_keys(json_object_get(report, "memory"), "total_bytes dimms", "[1024,null]");
		assert_contains(error_of(report, "dimms"), "cut short");
	}
}

/* The whole of @saved gives its DIMM, and no shorter part of it gives a report. */
static void expect_saved_table(const void *head, size_t head_len)
{
	AUTO(buf_free) struct buf saved = { 0 };
	buf_add(&saved, head, head_len);
	add_dimm(&saved, "P0", "A1", 1024, DDR4);
	buf_add(&saved, END_MARKER, sizeof(END_MARKER) - 1);
	struct capture file = { "saved", buf_span(&saved) };
	AUTO_JSON *report = NULL;
	assert_int_equal(hwprobe_from("smbios", &file, 1, &report, NULL), 0);
	assert_column(json_object_get(report, "memory"), "dimms", "slot", "['A1']");
	while (file.bytes.len--)
		assert_int_equal(hwprobe_from("smbios", &file, 1, &report, NULL), -EBADMSG);
}

TEST(a_saved_table_is_read_with_or_without_an_entry_point)
{
	expect_saved_table("", 0);
	expect_saved_table((char[32]){ '_', 'S', 'M', '_', [0x18] = 32 }, 32);
	expect_saved_table((char[32]){ '_', 'S', 'M', '3', '_', [0x10] = 32 }, 32);
	expect_saved_table((char[24]){ '_', 'S', 'M', '3', '_', [0x13] = 0x6f }, 24);
}

static void put_module(const char *dir, const char *label, const char *corrected)
{
	put(dir, "dimm_label", label);
	put(dir, "dimm_ce_count", corrected);
	put(dir, "dimm_ue_count", "0");
}

TEST(ecc_counts_go_to_a_dimm_only_by_its_name)
{
	AUTO(buf_free) struct buf table = { 0 };
	add_dimm(&table, "P0", "A1", 1024, DDR4);
	add_dimm(&table, "P0", "B", 1024, DDR4);
	add_dimm(&table, "P1", "B", 1024, DDR4);
	put(MC, "ce_count", "15");
	put_module(MC "/rank0", "A1", "1");
	put_module(MC "/rank1", "P0 A1", "2");
	put_module(MC "/rank2", "B", "4");
	put_module(MC "/rank3", "P1 B", "8");
	put(MC "/csrow0", "ch0_ce_count", "15");
	AUTO_JSON *report = probe_table(&table);
	const json_t *memory = json_object_get(report, "memory");
	assert_keys(memory, "ecc_corrected ecc_uncorrected", "[15,null]");
	assert_column(memory, "dimms", "ecc_corrected", "[3,null,8]");
	assert_column(memory, "edac", "label", "['B']");
	assert_column(memory, "edac", "ecc_corrected", "[4]");
}

TEST(an_old_kernel_counts_by_row_and_channel)
{
	put(MC "/csrow0", "ch0_ce_count", "3");
	put(MC "/csrow0", "ch0_dimm_label", "mc#0csrow#0channel#0");
	put(MC "/csrow0", "ce_count", "3");
	put(MC "/csrow0", "ue_count", "1");
	AUTO_JSON *report = hwprobe_run(tree);
	const json_t *memory = json_object_get(report, "memory");
	assert_column(memory, "edac", "label", "['mc#0csrow#0channel#0','mc0/csrow0']");
	assert_column(memory, "edac", "ecc_corrected", "[3,null]");
	assert_column(memory, "edac", "ecc_uncorrected", "[null,1]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(only_fitted_dimms_are_listed),
		tree_test(slots_are_unique_and_keep_their_names_when_another_is_empty),
		tree_test(a_table_cut_anywhere_costs_only_the_dimms),
		tree_test(a_saved_table_is_read_with_or_without_an_entry_point),
		tree_test(ecc_counts_go_to_a_dimm_only_by_its_name),
		tree_test(an_old_kernel_counts_by_row_and_channel),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
