#include "headnode/drivers/redfish/redfish.h"
#include "tests/unit/unit.h"

TEST(a_time_is_read_with_its_offset)
{
	const char *const same[] = { "2026-03-01T11:00:00Z",      "2026-03-01T11:00:00",
				     "2026-03-01T12:00:00+01:00", "2026-03-01T05:30:00-05:30",
				     "2026-03-01T12:00:00+0100",  "2026-03-01T11:00:00.123456+00:00" };
	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		assert_int_equal(redfish_parse_time(same[i]), 1772362800);
}

TEST(anything_else_is_no_time)
{
	const char *const bad[] = { "",
				    "yesterday",
				    "0000-00-00T00:00:00Z",
				    "2026-03-01",
				    "2026-13-01T11:00:00Z",
				    "1969-01-01T00:00:00Z",
				    "2026-03-01T11:00:00 or so" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(redfish_parse_time(bad[i]), 0);
}

TEST(a_location_gives_only_its_path)
{
	assert_string_equal(redfish_path_of("/a/b"), "/a/b");
	assert_string_equal(redfish_path_of("https://bmc.invalid:443/a/b"), "/a/b");
	assert_string_equal(redfish_path_of("//bmc.invalid/a"), "/a");
	assert_null(redfish_path_of("https://bmc.invalid"));
	assert_null(redfish_path_of("a/b"));
	assert_null(redfish_path_of(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_is_read_with_its_offset),
		cmocka_unit_test(anything_else_is_no_time),
		cmocka_unit_test(a_location_gives_only_its_path),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
