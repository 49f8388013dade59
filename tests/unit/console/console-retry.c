#include "headnode/console/retry.h"

#include "lib/units.h"
#include "tests/unit/unit.h"

#define NEVER_OPENED (-1)
#define HOUR_MS (60 * MINUTE_MS)

/* With the shortest pauses. */
static unsigned attempts_in_an_hour(enum console_end end, int64_t lasted_ms)
{
	struct console_retry retry = { 0 };
	unsigned count = 0;
	for (int64_t now_ms = 0; now_ms < HOUR_MS; count++) {
		struct console_retry copy = retry;
		int64_t longest = console_retry_after(&copy, end, lasted_ms, now_ms, 0);
		now_ms += console_retry_after(&retry, end, lasted_ms, now_ms, longest / 2);
	}
	return count;
}

TEST(no_fault_has_a_bmc_hammered)
{
	assert_int_equal(attempts_in_an_hour(END_WRONG_LOGIN, NEVER_OPENED), 2);
	assert_in_range(attempts_in_an_hour(END_UNREACHABLE, NEVER_OPENED), 60, 70);
	assert_in_range(attempts_in_an_hour(END_REFUSED, NEVER_OPENED), 12, 25);
	for (enum console_end end = END_UNREACHABLE; end < END_COUNT; end++)
		assert_in_range(attempts_in_an_hour(end, 100), 2, 250);
}

TEST(a_steady_session_comes_back_at_once_and_not_all_at_the_same_moment)
{
	struct console_retry a = { .failures = 100 }, b = a;
	assert_int_equal(console_retry_after(&a, END_UNREACHABLE, HOUR_MS, 0, 0), 500);
	assert_int_equal(console_retry_after(&b, END_UNREACHABLE, HOUR_MS, 0, 200), 300);
	assert_true(console_may_take(&a, 0));
}

TEST(a_thief_is_left_in_peace_and_for_longer_each_time)
{
	struct console_retry retry = { 0 };
	assert_true(console_may_take(&retry, 0));
	console_retry_after(&retry, END_STOLEN, MINUTE_MS, 0, 0);
	console_retry_after(&retry, END_IN_USE, NEVER_OPENED, 9 * MINUTE_MS, 0);
	assert_false(console_may_take(&retry, 9 * MINUTE_MS));
	assert_true(console_may_take(&retry, 10 * MINUTE_MS));
	console_retry_after(&retry, END_STOLEN, MINUTE_MS, HOUR_MS, 0);
	assert_false(console_may_take(&retry, HOUR_MS + 19 * MINUTE_MS));
	assert_true(console_may_take(&retry, HOUR_MS + 20 * MINUTE_MS));
}

TEST(silence_is_theft_only_if_another_turns_out_to_have_it)
{
	struct console_retry stolen = { 0 };
	console_retry_after(&stolen, END_UNHEARD, HOUR_MS, 0, 0);
	assert_false(console_may_take(&stolen, 0));
	struct console_retry cut_off = stolen;
	console_retry_after(&stolen, END_IN_USE, NEVER_OPENED, 0, 0);
	assert_false(console_may_take(&stolen, MINUTE_MS));
	console_retry_after(&cut_off, END_UNREACHABLE, NEVER_OPENED, 0, 0);
	assert_true(console_may_take(&cut_off, 0));
}

TEST(keepalives_stop_for_a_bmc_that_never_answers_one)
{
	struct console_retry deaf = { 0 }, rebooting = { 0 };
	for (int i = 0; i < 3; i++) {
		assert_false(console_ignores_keepalives(&deaf));
		console_retry_after(&deaf, END_UNHEARD, CONSOLE_SILENCE_MS + 4000, 0, 0);
		console_retry_after(&rebooting, END_UNHEARD, HOUR_MS, 0, 0);
	}
	console_retry_after(&deaf, END_UNREACHABLE, HOUR_MS, 0, 0);
	assert_true(console_ignores_keepalives(&deaf));
	assert_false(console_ignores_keepalives(&rebooting));
}

TEST(only_a_refusal_changes_the_way_of_asking)
{
	struct console_retry retry = { 0 };
	console_retry_after(&retry, END_REFUSED, NEVER_OPENED, 0, 0);
	console_retry_after(&retry, END_UNREACHABLE, NEVER_OPENED, 0, 0);
	console_retry_after(&retry, END_REFUSED, HOUR_MS, 0, 0);
	assert_int_equal(retry.way, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_fault_has_a_bmc_hammered),
		cmocka_unit_test(a_steady_session_comes_back_at_once_and_not_all_at_the_same_moment),
		cmocka_unit_test(a_thief_is_left_in_peace_and_for_longer_each_time),
		cmocka_unit_test(silence_is_theft_only_if_another_turns_out_to_have_it),
		cmocka_unit_test(keepalives_stop_for_a_bmc_that_never_answers_one),
		cmocka_unit_test(only_a_refusal_changes_the_way_of_asking),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
