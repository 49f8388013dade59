/* What squeue, sacct and drover usage are told. */
#include "tests/unit/headnode/world.h"

static PRINTF(3, 4) void assert_gives(const char *method, const char *expected, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *filter = xvasprintf(fmt, ap);
	va_end(ap);
	struct exchange *rows = ask(as_user(BOB), method, "{%s}", filter);
	assert_success(rows);
	AUTO(buf_free) struct buf ids = { 0 };
	for (size_t i = 0; *listed(rows, i, JOB_ID) != '('; i++)
		buf_printf(&ids, "%s%s", i ? " " : "", listed(rows, i, JOB_ID));
	assert_string_equal(buf_str(&ids), expected);
}

#define assert_finds(...) assert_gives("job.history", __VA_ARGS__)
#define assert_lists(...) assert_gives("job.list", __VA_ARGS__)

/* Each is followed by a '|'. */
static void assert_cells(const struct exchange *rows, const char *expected)
{
	AUTO(buf_free) struct buf cells = { 0 };
	for (struct span rest = buf_span(&rows->reply.payload); rest.len;)
		buf_printf(&cells, "%s|", span_next_field(&rest));
	assert_string_equal(buf_str(&cells), expected);
}

TEST(the_queue_is_narrowed_by_each_filter_and_by_several)
{
	machine_ready("");
	machine_ready("");
	submit(ALICE, "'name': 'a', 'account': 'chem', 'shape': {'min_nodes': 2}");
	submit(BOB, "'name': 'a,b', 'held': true");
	submit(BOB, "'name': 'b'");
	assert_success(
		admin("job.cancel", "{'jobs': [%d]}", (int)submit(ALICE, "'name': 'b', 'held': true")));
	assert_lists("1 3", "'states': ['RUNNING', 'COMPLETING']");
	assert_lists("3", "'states': ['RUNNING'], 'after': 1");
	assert_lists("2 4", "'states': ['PENDING', 'CANCELLED', 'SUSPENDED']");
	assert_lists("2", "'names': ['a,b', 'A']");
	assert_lists("3 4", "'names': ['b'], 'ended': true");
	assert_lists("1", "'users': ['u1000']");
	assert_lists("2 3", "'users': ['1001', '1000x']");
	assert_lists("1", "'accounts': ['CHEM']");
	assert_lists("1 2", "'partitions': ['Batch'], 'last': 2");
	assert_lists("3", "'jobs': [3, 4, 3, 1], 'uids': [1001]");
	static const char *const lists[] = { "states",   "names", "users",        "partitions",
					     "accounts", "qos",   "reservations", "licences" };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		assert_lists("", "'%s': ['bat', '', 7]", lists[i]);
		assert_lists("", "'%s': []", lists[i]);
	}
}

TEST(packed_rows_have_only_the_id_and_the_wanted_cells)
{
	machine_ready("");
	submit(ALICE, "'name': 'x', 'held': true, 'nice': 5");
	struct exchange *rows = admin("job.list", "{'packed': true, 'want': [%d, %d, %d, 999, -1]}", JOB_NICE,
				      JOB_NAME, JOB_COMMENT);
	assert_cells(rows, "1|x||5|");
	assert_int_equal(json_array_size(json_object_get(rows->reply.header, "packed")), 4);
}

TEST(starts_are_foreseen_only_for_a_listing_that_wants_them)
{
	machine_ready("");
	submit(ALICE, "'time_limit_s': 600, 'shape': {'exclusive': true}");
	submit(ALICE, "'time_limit_s': 600, 'shape': {'exclusive': true}");
	int64_t last = submit(ALICE, "'time_limit_s': 600, 'shape': {'exclusive': true}");
	admin("job.list", "{'want': [%d, %d]}", JOB_PRIORITY, JOB_REASON);
	assert_int_equal(job_of(last)->sched.expected_s, 0);
	assert_string_not_equal(
		listed(admin("job.list", "{'want': [%d]}", JOB_EXPECTED_MS), 2, JOB_EXPECTED_MS), "");
}

TEST(a_page_ends_after_so_much_work_even_if_it_has_found_nothing)
{
	machine_ready("");
	for (int i = 1; i <= 30; i++)
		submit(ALICE, i == 30 ? "'name': 'last', 'held': true" : "'held': true");
	AUTO(buf_free) struct buf names = { 0 };
	for (int i = 0; i < 10000; i++)
		buf_printf(&names, "'n%d', ", i);
	int after = 0, pages = 0;
	struct exchange *page;
	do {
		page = admin("job.list", "{'after': %d, 'names': [%s'last']}", after, names.data);
		after = (int)js_int(page->reply.header, "after");
		assert_int_equal(!page->reply.payload.len, after != 0);
	} while (++pages < 30 && after);
	assert_in_range(pages, 2, 10);
	assert_string_equal(listed(page, 0, JOB_ID), "30");
	assert_int_equal(js_int(admin("job.list", "{'most': 7}")->reply.header, "after"), 7);
}

TEST(named_arrays_come_in_pages_with_no_task_lost)
{
	machine_ready("");
	submit(ALICE, "'array': '1-150', 'held': true");
	for (int task = 1; task < 150; task++)
		assert_success(admin("job.cancel", "{'jobs': ['1_%d']}", task));
	int64_t last = submit(ALICE, "'held': true");
	AUTO(buf_free) struct buf names = { 0 };
	for (int id = 1000; id < 1100; id++)
		buf_printf(&names, "%d, ", id);
	int seen = 0, pages = 0;
	for (int after = 0; after || !pages; pages++) {
		struct exchange *page =
			admin("job.list", "{'after': %d, 'ended': true, 'jobs': [%s1, 5, %d]}", after,
			      names.data, (int)last);
		for (size_t i = 0; *listed(page, i, JOB_ID) != '('; i++)
			assert_int_equal(strtol(listed(page, i, JOB_ID), NULL, 10), ++seen);
		after = (int)js_int(page->reply.header, "after");
	}
	assert_int_equal(seen, last);
	assert_int_equal(pages, 2);
}

static void assert_totals(const char *by, int64_t since_ms, int64_t until_ms, const char *expected)
{
	assert_cells(admin("job.history",
			   "{'runs': true, 'totals': [%s], 'since_ms': %lld, 'until_ms': %lld}", by,
			   (long long)since_ms, (long long)until_ms),
		     expected);
}

TEST(totals_cut_jobs_at_the_edges_and_count_those_that_still_run)
{
	struct machine *machine = machine_ready("");
	int64_t began_ms = world.now_ms;
	submit(ALICE, "'shape': {'cpus_per_task': 2, 'memory_per_node_mb': 100}");
	submit(BOB, "'account': 'chem', 'shape': {'memory_per_node_mb': 10}");
	submit(BOB, "'held': true");
	world_wait(10 * SECOND_MS);
	machine_end_step(machine, 1, STEP_BATCH, 0);
	world_wait(5 * SECOND_MS);
	assert_totals("0", 0, 0, "u1000|||1|20000|0|1000000|u1001|||1|15000|0|150000|");
	assert_totals("2", began_ms + 9000, began_ms + 11000, "||batch|2|4000|0|120000|");
	assert_totals("1, 0", began_ms + 10000, began_ms + 99000, "u1001|chem||1|5000|0|50000|");
	assert_totals("0", began_ms - 5000, began_ms, "");
}

TEST(every_run_of_a_requeued_job_is_added_up_and_the_job_counts_once)
{
	struct machine *machine = machine_ready("");
	int64_t began_ms = world.now_ms, job = submit(ALICE, "'shape': {'memory_per_node_mb': 1}");
	world_wait(4 * SECOND_MS);
	assert_success(admin("job.requeue", "{'job': 1, 'hold': true}"));
	world_wait(100 * SECOND_MS);
	assert_success(admin("job.hold", "{'job': 1, 'release': true}"));
	assert_string_equal(state_of(job), "RUNNING");
	world_wait(3 * SECOND_MS);
	machine_end_step(machine, job, STEP_BATCH, 0);
	assert_totals("0", 0, 0, "u1000|||1|7000|0|7000|");
	assert_totals("0", began_ms + 1000, began_ms + 50000, "u1000|||1|3000|0|3000|");
	assert_finds("1 1", "'runs': true");
	assert_finds("1", "'jobs': [1]");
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
		WORLD_TEST(the_queue_is_narrowed_by_each_filter_and_by_several),
		WORLD_TEST(packed_rows_have_only_the_id_and_the_wanted_cells),
		WORLD_TEST(starts_are_foreseen_only_for_a_listing_that_wants_them),
		WORLD_TEST(a_page_ends_after_so_much_work_even_if_it_has_found_nothing),
		WORLD_TEST(named_arrays_come_in_pages_with_no_task_lost),
		WORLD_TEST(totals_cut_jobs_at_the_edges_and_count_those_that_still_run),
		WORLD_TEST(every_run_of_a_requeued_job_is_added_up_and_the_job_counts_once),
		WORLD_TEST(jobs_are_found_by_id_user_name_and_time_whether_live_or_archived),
		WORLD_TEST(usage_adds_up_over_nodes_and_a_killed_child_makes_it_out_of_memory),
		WORLD_TEST(old_jobs_are_pruned_only_if_the_site_asks_and_never_one_that_runs),
		WORLD_TEST(a_long_history_comes_in_pages_with_no_job_lost),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
