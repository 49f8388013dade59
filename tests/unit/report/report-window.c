/* The span of time that sacct looks at. */
#include <time.h>

#include "cli/slurm/report/job.h"
#include "cli/slurm/report/sacct/window.h"
#include "lib/units.h"
#include "tests/unit/unit.h"

/* 2030-06-15T12:00:00 */
#define NOW_MS 1907755200000

static struct err err;

static const char *bound(int64_t ms)
{
	static struct unit_text text;
	text = format_time(ms);
	return ms ? text.s : NULL;
}

TEST(a_time_without_a_day_or_year_lies_in_the_past)
{
	static const char *const cases[][2] = {
		{ "09:30", "2030-06-15T09:30:00" },      { "midnight", "2030-06-15T00:00:00" },
		{ "03/01", "2030-03-01T00:00:00" },      { "now-2days", "2030-06-13T12:00:00" },
		{ "Yesterday", "2030-06-14T00:00:00" },  { "tomorrow", "2030-06-16T00:00:00" },
		{ "2031-01-01", "2031-01-01T00:00:00" }, { "2030-06-13T07:00", "2030-06-13T07:00:00" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t ms = 0;
		assert_int_equal(parse_past_moment(cases[i][0], NOW_MS, &ms, &err), 0);
		assert_string_equal(format_time(ms).s, cases[i][1]);
	}
}

TEST(the_default_window_depends_on_ids_and_states)
{
	static const struct {
		const char *since;
		bool by_id, by_state;
		const char *from, *to;
	} cases[] = {
		{ NULL, false, false, "2030-06-15T00:00:00", NULL },
		{ NULL, true, false, NULL, NULL },
		{ NULL, false, true, "2030-06-15T12:00:00", NULL },
		{ NULL, true, true, NULL, NULL },
		{ "09:00", false, false, "2030-06-15T09:00:00", NULL },
		{ "09:00", false, true, "2030-06-15T09:00:00", "2030-06-15T09:00:00" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct window window;
		assert_int_equal(window_choose(cases[i].since, NULL, cases[i].by_id, cases[i].by_state,
					       NOW_MS, &window, &err),
				 0);
		assert_true(streq(bound(window.since_ms), cases[i].from));
		assert_true(streq(bound(window.until_ms), cases[i].to));
	}
}

TEST(a_job_has_each_state_that_it_was_in_during_the_window)
{
	const char *job[JOB_CELLS] = {
		[JOB_STATE] = "FAILED", [JOB_SUBMIT_MS] = "10", [JOB_START_MS] = "20", [JOB_END_MS] = "30"
	};
	static const struct {
		struct window window;
		const char *states;
	} cases[] = { { { 1, 9 }, "" },
		      { { 15, 15 }, "PD" },
		      { { 25, 25 }, "R" },
		      { { 25, 0 }, "R,F" },
		      { { 31, 0 }, "" } };
	static const char *const states[] = { "PD", "R", "F", "CD" };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (size_t j = 0; j < ARRAY_SIZE(states); j++)
			assert_int_equal(window_has_state(&cases[i].window, job, job_state_bit(states[j])),
					 text_list_has(cases[i].states, states[j]));
}

int main(void)
{
	setenv("TZ", "UTC0", true);
	tzset();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_without_a_day_or_year_lies_in_the_past),
		cmocka_unit_test(the_default_window_depends_on_ids_and_states),
		cmocka_unit_test(a_job_has_each_state_that_it_was_in_during_the_window),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
