#include <nvme/types.h>

#include "hwprobe/disks/smart.h"
#include "tests/unit/hwprobe/platform/keys.h"

static void add_part(struct buf *blob, const char *tag, const void *data, uint32_t len)
{
	buf_add_str(blob, tag);
	buf_add_u32(blob, len);
	buf_add(blob, data, len);
}

/* Of a disk that has SMART and has it switched on. */
static void add_identify(struct buf *blob)
{
	static const uint8_t identify[512] = { [164] = 1, [170] = 1 };
	add_part(blob, "IDFY", identify, sizeof(identify));
}

static void expect(const struct buf *blob, int code, const char *expected)
{
	AUTO_JSON *smart = json_object();
	assert_int_equal(smart_parse_blob(buf_span(blob), smart, NULL), code);
	assert_json(smart, expected);
}

TEST(reallocated_and_pending_sectors_are_bad)
{
	/* Twelve bytes to an attribute: its id, two of flags, the value, the worst value, then the count. */
	static const uint8_t attributes[512] = { [2] = 5, 0, 0, 90, 90, 7, [14] = 197, 0, 0, 90, 90, 2 };
	AUTO(buf_free) struct buf blob = { 0 };
	add_identify(&blob);
	add_part(&blob, "SMST", "\0\0\0\0", 4);
	add_part(&blob, "SMDT", attributes, sizeof(attributes));
	expect(&blob, 0, "{'passed':false,'bad_sectors':9}");
	blob.len--;
	expect(&blob, -EBADMSG, "{}");
}

TEST(a_saved_blob_without_attributes_is_not_healthy)
{
	AUTO(buf_free) struct buf blob = { 0 };
	add_identify(&blob);
	add_part(&blob, "SMST", "\0\0\0\1", 4);
	add_part(&blob, "SMDT", (uint8_t[512]){ 0 }, 512);
	struct capture file = { "saved", buf_span(&blob) };
	AUTO_JSON *report = NULL;
	assert_int_equal(hwprobe_from("atasmart", &file, 1, &report, NULL), 0);
	while (file.bytes.len--)
		assert_int_equal(hwprobe_from("atasmart", &file, 1, &report, NULL), -EBADMSG);
}

TEST(an_nvme_warning_fails_the_disk)
{
	struct nvme_smart_log log = { .temperature = { 0x39, 0x01 },
				      .percent_used = 7,
				      .media_errors = { 2, 1 } };
	AUTO_JSON *smart = json_object();
	smart_parse_nvme(&log, smart);
	assert_keys(smart, "passed temperature_c percent_used media_errors", "[true,40,7,258]");
	log.critical_warning = 4;
	smart_parse_nvme(&log, smart);
	assert_keys(smart, "passed critical_warning", "[false,4]");
}

TEST(what_the_disk_did_not_say_stays_unknown)
{
	AUTO(buf_free) struct buf blob = { 0 };
	add_identify(&blob);
	expect(&blob, 0, "{}");
	add_part(&blob, "SMST", "\0\0\0\1", 4);
	expect(&blob, 0, "{'passed':true}");
}

#define STATUS(...) smart_parse_status((uint8_t[SMART_SENSE_BYTES]){ __VA_ARGS__ })

TEST(the_verdict_is_read_from_both_sense_formats)
{
	assert_int_equal(STATUS(0x72, [8] = 0x09, [17] = 0x4f, [19] = 0xc2), 1);
	assert_int_equal(STATUS(0x72, [8] = 0x09, [17] = 0xf4, [19] = 0x2c), 0);
	assert_int_equal(STATUS(0xf0, [10] = 0x4f, 0xc2), 1);
	assert_int_equal(STATUS(0x70, [10] = 0xf4, 0x2c), 0);
	assert_int_equal(STATUS(0x70), -EBADMSG);
	assert_int_equal(STATUS(0, [10] = 0x4f, 0xc2), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reallocated_and_pending_sectors_are_bad),
		cmocka_unit_test(a_saved_blob_without_attributes_is_not_healthy),
		cmocka_unit_test(an_nvme_warning_fails_the_disk),
		cmocka_unit_test(what_the_disk_did_not_say_stays_unknown),
		cmocka_unit_test(the_verdict_is_read_from_both_sense_formats),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
