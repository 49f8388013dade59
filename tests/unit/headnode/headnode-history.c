/* What squeue, sacct and drover usage are told. */
#include "tests/unit/headnode/world.h"

static PRINTF(2, 3) void assert_finds(const char *expected, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *filter = xvasprintf(fmt, ap);
	va_end(ap);
	struct exchange *rows = ask(as_user(BOB), "job.history", "{%s}", filter);
	AUTO(buf_free) struct buf ids = { 0 };
	for (size_t i = 0; *listed(rows, i, JOB_ID) != '('; i++)
		buf_printf(&ids, "%s%s", i ? " " : "", listed(rows, i, JOB_ID));
	assert_string_equal(buf_str(&ids), expected);
}

TEST(jobs_are_found_by_id_user_name_and_time_whether_live_or_archived)
{
	struct machine *machine = machine_ready("");
	machine_end_step(machine, submit(ALICE, "'name': 'old'"), STEP_BATCH, 0);
	submit(BOB, "'name': 'long'");
	long long then_ms = world.now_ms + SECOND_MS;
	world_wait(11 * MINUTE_MS);
	submit(ALICE, "'name': 'x; --', 'array': '1-9', 'throttle': 1");
	assert_finds("1 2 3 4", "'want': [0]");
	assert_finds("1 3 4", "'jobs': [3, '1']");
	assert_finds("4", "'jobs': ['3_1']");
	assert_finds("3", "'jobs': ['3_[5-6]']");
	assert_finds("2", "'uids': [1001]");
	assert_finds("1 2", "'uids': [1000, 1001], 'until_ms': %lld", then_ms);
	assert_finds("1 3 4", "'names': ['old', 'x; --']");
	assert_finds("2 3 4", "'since_ms': %lld", then_ms);
	assert_finds("3 4", "'since_ms': %lld, 'uids': [1000]", then_ms);
	assert_finds("", "'jobs': [99]");
	assert_finds("", "'names': 5, 'uids': 'x'");
}

TEST(usage_adds_up_over_nodes_and_a_killed_child_makes_it_out_of_memory)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	first->keeper_result = "'job_usage': {'user_ms': 100, 'peak_bytes': 9000}";
	second->keeper_result =
		"'job_usage': {'user_ms': 20, 'system_ms': 3, 'peak_bytes': 5000, 'oom_kills': 1}";
	int64_t job = submit(ALICE, "'shape': {'min_nodes': 2}");
	machine_report_step(first, job, STEP_BATCH, "'usage': {'user_ms': 7, 'peak_bytes': -1}");
	struct exchange *rows = admin("job.history", "{'steps': true}");
	assert_string_equal(listed(rows, 0, JOB_STATE), "OUT_OF_MEMORY");
	assert_string_equal(listed(rows, 0, JOB_USER_MS), "120");
	assert_string_equal(listed(rows, 0, JOB_PEAK_NODE), "n2");
	assert_string_equal(listed(rows, 1, JOB_STEP), "batch");
	assert_string_equal(listed(rows, 1, JOB_USER_MS), "7");
	assert_string_equal(listed(rows, 1, JOB_PEAK_BYTES), "");
}

TEST(old_jobs_are_pruned_only_if_the_site_asks_and_never_one_that_runs)
{
	struct machine *machine = machine_ready("");
	machine_end_step(machine, submit(ALICE, ""), STEP_BATCH, 0);
	submit(ALICE, "");
	world_wait(1500 * MINUTE_MS);
	machine_end_step(machine, submit(ALICE, ""), STEP_BATCH, 0);
	world_wait(20 * MINUTE_MS);
	assert_finds("1 1 2 2 3 3", "'steps': true");
	world_configure("[jobs]\nkeep_history = 1d\n");
	world_wait(MINUTE_MS);
	assert_finds("2 2 3 3", "'steps': true");
	static const char slip[] = "[jobs]\nkeep_history = 3650\n";
	struct err err;
	assert_true(config_parse("f", (struct span){ slip, strlen(slip) }, &(struct config *){ NULL }, &err) <
		    0);
	assert_contains(err.text, "such as 365d");
}

TEST(a_long_history_comes_in_pages_with_no_job_lost)
{
	machine_ready("");
	AUTO(freep)
	char *fields = xasprintf("'held': true, 'directory': '%04000d', 'command': '%04000d'", 0, 0);
	for (int i = 0; i < 200; i++)
		submit(ALICE, fields);
	int seen = 0, pages = 0;
	for (int after = 0; after || !pages; pages++) {
		struct exchange *page = admin("job.history", "{'after': %d, 'want': [0]}", after);
		for (size_t i = 0; *listed(page, i, JOB_ID) != '('; i++)
			assert_int_equal(strtol(listed(page, i, JOB_ID), NULL, 10), ++seen);
		after = (int)js_int(page->reply.header, "after");
	}
	assert_int_equal(seen, 200);
	assert_int_equal(pages, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(jobs_are_found_by_id_user_name_and_time_whether_live_or_archived),
		WORLD_TEST(usage_adds_up_over_nodes_and_a_killed_child_makes_it_out_of_memory),
		WORLD_TEST(old_jobs_are_pruned_only_if_the_site_asks_and_never_one_that_runs),
		WORLD_TEST(a_long_history_comes_in_pages_with_no_job_lost),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
