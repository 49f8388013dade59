#include <time.h>

#include "cli/slurm/submit/moment.h"
#include "lib/units.h"
#include "tests/unit/unit.h"

/* 2030-03-30T14:20:10 in Berlin, the day before its clocks go forward. */
#define NOW_MS (1901107210 * SECOND_MS)

TEST(each_form_means_the_next_such_moment)
{
	static const char *const cases[][2] = {
		{ "now", "2030-03-30T14:20:10" },
		{ "now+90", "2030-03-30T14:21:40" },
		{ "NOW+1hour", "2030-03-30T15:20:10" },
		{ "now + 5 minutes", "2030-03-30T14:25:10" },
		{ "now-2days", "2030-03-28T14:20:10" },
		{ "now+1w", "2030-04-06T15:20:10" },
		{ "16:00", "2030-03-30T16:00:00" },
		{ "14:20:09", "2030-03-31T14:20:09" },
		{ "4:30 PM", "2030-03-30T16:30:00" },
		{ "12am", "2030-03-31T00:00:00" },
		{ "noon", "2030-03-31T12:00:00" },
		{ "teatime", "2030-03-30T16:00:00" },
		{ "tomorrow", "2030-03-31T00:00:00" },
		{ "9:00 tomorrow", "2030-03-31T09:00:00" },
		{ "today 9:00", "2030-03-30T09:00:00" },
		{ "2031-01-02", "2031-01-02T00:00:00" },
		{ "2031-01-02T03:04:05", "2031-01-02T03:04:05" },
		{ "2031-01-02 03:04", "2031-01-02T03:04:00" },
		{ "010231", "2031-01-02T00:00:00" },
		{ "0401", "2030-04-01T00:00:00" },
		{ "01.02", "2031-01-02T00:00:00" },
		{ "01/02/31-10:00", "2031-01-02T10:00:00" },
		{ "uts1924992000", "2031-01-01T01:00:00" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t ms = 0;
		assert_int_equal(parse_moment(cases[i][0], NOW_MS, &ms, NULL), 0);
		assert_string_equal(format_time(ms).s, cases[i][1]);
	}
}

TEST(what_is_no_moment_is_refused_by_name)
{
	static const char *const cases[] = { "",      "60",         "25:00",       "10:60",
					     "13pm",  "now+",       "now+1x",      "now+1mo",
					     "13/01", "2031-02-30", "10:00 11:00", "2031-01-",
					     "soon" };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct err err;
		assert_int_equal(parse_moment(cases[i], NOW_MS, &(int64_t){ 0 }, &err), -EINVAL);
		assert_contains(err.text, cases[i]);
	}
}

int main(void)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_means_the_next_such_moment),
		cmocka_unit_test(what_is_no_moment_is_refused_by_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
