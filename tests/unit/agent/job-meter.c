/* What is made of a job's samples. */
#include "bmc-agent/jobs/meter.h"
#include "tests/unit/unit.h"

TEST(the_page_cache_does_not_count_as_need)
{
	struct meter reader = { .held_bytes = 30, .cache_bytes = 990, .largest_process_bytes = 20 };
	assert_int_equal(meter_peak_bytes(&reader, 1000, false), 30);
	assert_int_equal(meter_peak_bytes(&reader, 1000, true), 1000);
}

TEST(a_spike_between_samples_counts)
{
	struct meter many = { .held_bytes = 30, .cache_bytes = 10, .largest_process_bytes = 100 };
	assert_int_equal(meter_peak_bytes(&many, 800, false), 790);
	struct meter one_then_reading = { .held_bytes = 30,
					  .cache_bytes = 990,
					  .largest_process_bytes = 700 };
	assert_int_equal(meter_peak_bytes(&one_then_reading, 1000, false), 700);
}

TEST(libraries_that_others_loaded_do_not_raise_the_peak)
{
	struct meter small = { .largest_process_bytes = 50 };
	assert_int_equal(meter_peak_bytes(&small, 8, false), 8);
	assert_int_equal(meter_peak_bytes(&small, -1, false), 50);
}

TEST(busy_threads_is_the_median_over_time)
{
	int64_t busy_ms[] = { 100, 300, 0, 0, 500 };
	struct meter meter = { .samples = 9, .busy_ms = { .items = busy_ms, .count = ARRAY_SIZE(busy_ms) } };
	assert_int_equal(meter_busy_threads(&meter), 4);
	busy_ms[1] = 600;
	assert_int_equal(meter_busy_threads(&meter), 1);
}

TEST(too_few_samples_accuse_nobody)
{
	int64_t busy_ms[] = { 500 };
	struct meter meter = { .samples = 2,
			       .gpus_opened = 0x3,
			       .busy_ms = { .items = busy_ms, .count = 1 } };
	assert_int_equal(meter_busy_threads(&meter), -1);
	assert_int_equal(meter_idle_gpus(&meter, 0xe), -1);
	meter.samples++;
	assert_int_equal(meter_busy_threads(&meter), 0);
	assert_int_equal(meter_idle_gpus(&meter, 0xe), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_page_cache_does_not_count_as_need),
		cmocka_unit_test(a_spike_between_samples_counts),
		cmocka_unit_test(libraries_that_others_loaded_do_not_raise_the_peak),
		cmocka_unit_test(busy_threads_is_the_median_over_time),
		cmocka_unit_test(too_few_samples_accuse_nobody),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
