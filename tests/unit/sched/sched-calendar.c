/* Hours of the week, and daylight saving. */
#include "tests/unit/sched/cluster.h"

/* Central Europe in 2026: 2:00 becomes 3:00 on 29 March, and 3:00 becomes 2:00 on 25 October. */
#define SPRING_S ((int64_t)1774746000)
#define AUTUMN_S ((int64_t)1792890000)

static const zone_changes zone = {
	(struct zone_change[]){ { 0, 3600 }, { SPRING_S, 7200 }, { AUTUMN_S, 3600 } }, 3, 0
};

static void assert_next(const char *text, const zone_changes *in, int64_t from_s, int64_t open_s,
			int64_t close_s)
{
	struct week_hours hours = window(0, text).hours;
	assert_int_equal(hours_next_open(&hours, in, from_s) - from_s, open_s);
	assert_int_equal(hours_next_closed(&hours, in, from_s + open_s) - from_s, close_s);
}

TEST(hours_are_read_as_people_write_them)
{
	assert_next("mon-fri 7:00-19:00", NULL, MONDAY_S, 7 * HOUR_S, 19 * HOUR_S);
	assert_next(" Tuesday \u2013 WED  07:30 - 24 ,\r", NULL, MONDAY_S, DAY_S + 27000, 2 * DAY_S);
	assert_next("fri 19-7, sat-sun", NULL, MONDAY_S, 4 * DAY_S + 19 * HOUR_S, 7 * DAY_S);
	assert_next("sun 22-6", NULL, MONDAY_S + 1, 0, 6 * HOUR_S - 1);
	assert_next("sat-mon", NULL, MONDAY_S, 0, DAY_S);
	assert_next("mon,wed-thu,sat 7-19", NULL, MONDAY_S, 7 * HOUR_S, 19 * HOUR_S);
	assert_next("mon,wed-thu,sat 7-19", NULL, MONDAY_S + DAY_S, 31 * HOUR_S, 43 * HOUR_S);
	assert_next("tue 7-12,13-19", NULL, MONDAY_S, 31 * HOUR_S, 36 * HOUR_S);
	assert_next("tue 7-12,13-19", NULL, MONDAY_S + 36 * HOUR_S, HOUR_S, 7 * HOUR_S);
	assert_next("sat, sun", NULL, MONDAY_S, 5 * DAY_S, 7 * DAY_S);
	assert_next("sat-sun, mon 7-9", NULL, MONDAY_S + DAY_S, 4 * DAY_S, 6 * DAY_S);
	struct week_hours always = window(0, "0-24").hours;
	assert_true(hours_next_closed(&always, &zone, MONDAY_S) == INT64_MAX);
}

TEST(bad_hours_are_refused_with_the_cause)
{
	static const char *const cases[][2] = {
		{ " , ", "never opens" },
		{ "mon 7-7", "never opens" },
		{ "24-0", "never opens" },
		{ "mo 7-9", "a day" },
		{ "mon-", "a day" },
		{ "7-25", "a time" },
		{ "7:60-9", "a time" },
		{ "7:5-9", "a time" },
		{ "mon 7", "two times" },
		{ "7-9 tue", "a comma" },
		{ "mon, wed 7-19", "leave out the space" },
		{ "mon,wd 7-9", "a day" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct week_hours hours;
		struct err err;
		assert_int_equal(hours_parse(cases[i][0], &hours, &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
	}
}

TEST(hours_follow_the_wall_clock_both_ways)
{
	assert_next("1-7", &zone, SPRING_S - HOUR_S, 0, 5 * HOUR_S);
	assert_next("2:30-4", &zone, SPRING_S - HOUR_S, HOUR_S, 2 * HOUR_S);
	assert_next("2-3", &zone, SPRING_S - HOUR_S, DAY_S, DAY_S + HOUR_S);
	assert_next("1-7", &zone, AUTUMN_S - 2 * HOUR_S, 0, 7 * HOUR_S);
	assert_next("2-2:30", &zone, AUTUMN_S - 60, 60, 60 + 1800);
}

TEST(a_day_later_is_the_same_time_on_the_wall)
{
	assert_int_equal(zone_add_days(&zone, SPRING_S - HOUR_S, 1), SPRING_S + 22 * HOUR_S);
	assert_int_equal(zone_add_days(&zone, SPRING_S - DAY_S + 1800, 1), SPRING_S + 1800);
	assert_int_equal(zone_add_days(&zone, AUTUMN_S - DAY_S - 1800, 1), AUTUMN_S - 1800);
	assert_int_equal(zone_add_days(&zone, AUTUMN_S - DAY_S, 1), AUTUMN_S + HOUR_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(hours_are_read_as_people_write_them),
		SCHED_TEST(bad_hours_are_refused_with_the_cause),
		SCHED_TEST(hours_follow_the_wall_clock_both_ways),
		SCHED_TEST(a_day_later_is_the_same_time_on_the_wall),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
