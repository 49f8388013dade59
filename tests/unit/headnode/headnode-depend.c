/* Jobs that wait for other jobs, or for a time. */
#include "tests/unit/headnode/world.h"

static int64_t after(const char *dependency)
{
	AUTO(freep) char *fields = xasprintf("'dependency': '%s'", dependency);
	return submit(ALICE, fields);
}

static const char *left_of(int64_t job)
{
	return listed(admin("job.list", "{'jobs': [%d]}", (int)job), 0, JOB_DEPENDENCY);
}

#define ROOMY HARDWARE(64, 64)

TEST(each_kind_is_judged_by_how_its_target_ends)
{
	struct machine *machine = machine_ready(ROOMY);
	submit(ALICE, "");
	submit(ALICE, "");
	int64_t ok = after("afterok:1:2"), not_ok = after("AfterNotOk:2"), any = after("1,2");
	int64_t either = after("afterok:2?afterok:1"), neither = after("afternotok:1?afterok:2");
	assert_string_equal(state_of(after("after:1")), "RUNNING");
	machine_end_step(machine, 2, STEP_BATCH, 1);
	world_crash();
	assert_string_equal(left_of(ok), "afterok:1(unfulfilled),afterok:2(failed)");
	assert_string_equal(job_reason(job_of(ok)), "DependencyNeverSatisfied");
	assert_string_equal(state_of(not_ok), "RUNNING");
	assert_string_equal(left_of(any), "afterany:1(unfulfilled)");
	assert_string_equal(job_reason(job_of(neither)), "Dependency");
	machine_end_step(machine, 1, STEP_BATCH, 0);
	assert_string_equal(state_of(any), "RUNNING");
	assert_string_equal(state_of(either), "RUNNING");
	assert_string_equal(job_reason(job_of(neither)), "DependencyNeverSatisfied");
}

TEST(a_target_that_has_left_memory_is_judged_by_the_history)
{
	struct machine *machine = machine_ready(ROOMY);
	submit(ALICE, "");
	submit(ALICE, "'array': '1-2'");
	machine_end_step(machine, 1, STEP_BATCH, 1);
	machine_end_step(machine, 3, STEP_BATCH, 0);
	machine_end_step(machine, 2, STEP_BATCH, 1);
	world_wait(11 * MINUTE_MS);
	assert_string_equal(left_of(after("afterok:1")), "afterok:1(failed)");
	assert_string_equal(left_of(after("afterok:2")), "afterok:2(failed)");
	assert_string_equal(left_of(after("afterok:2_2")), "afterok:2_2(failed)");
	assert_string_equal(state_of(after("afterok:2_1")), "RUNNING");
	assert_string_equal(state_of(after("afternotok:1")), "RUNNING");
	submit(ALICE, "'array': '1-2', 'dependency': 'aftercorr:2'");
	assert_string_equal(launched_with(machine, "SLURM_ARRAY_TASK_ID"), "1");
	assert_int_equal(machine_running_steps(machine), 3);
}

TEST(a_job_that_never_was_is_not_waited_for_but_warned_of)
{
	machine_ready("");
	assert_contains(
		js_str(try_submit(as_user(ALICE), "'dependency': 'afterok:9'")->reply.header, "warning"),
		"never been a job 9");
	assert_string_equal(state_of(1), "RUNNING");
}

TEST(bad_text_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "afterok:", "is a variable empty" }, { "after_ok:1", "no kind of dependency" },
		{ "afterok", "as in afterok:1234" },   { "afterok:$J", "not expanded" },
		{ "1,2?3", "cannot be mixed" },        { "after:1+x", "minutes" },
		{ "singleton:1", "takes no job id" },  { "afterok:1.0", "expected a job id" },
	};
	machine_ready("");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(freep) char *fields = xasprintf("'dependency': '%s'", cases[i][0]);
		assert_refused(try_submit(as_user(ALICE), fields), -EINVAL, cases[i][1]);
	}
}

TEST(an_array_counts_as_a_whole_or_task_by_task)
{
	struct machine *machine = machine_ready(ROOMY);
	submit(ALICE, "'array': '1-3'");
	machine_end_step(machine, 2, STEP_BATCH, 0);
	int64_t whole = after("afterany:1"), third = after("afterok:1_3");
	assert_string_equal(left_of(whole), "afterany:1_*(unfulfilled)");
	assert_int_equal(submit(ALICE, "'array': '1-3', 'dependency': 'aftercorr:1'"), 6);
	assert_int_equal(machine->launches, 4);
	machine_end_step(machine, 1, STEP_BATCH, 0);
	assert_string_equal(state_of(third), "RUNNING");
	assert_string_equal(state_of(whole), "PENDING");
	assert_int_equal(machine->launches, 6);
	machine_end_step(machine, 3, STEP_BATCH, 1);
	assert_string_equal(state_of(whole), "RUNNING");
	assert_string_equal(listed(admin("job.list", "{'jobs': ['6_2']}"), 0, JOB_DEPENDENCY),
			    "aftercorr:1_*(failed)");
}

TEST(singletons_run_one_at_a_time_for_each_user_and_name)
{
	struct machine *machine = machine_ready(ROOMY);
	int64_t first = after("singleton"), second = after("singleton"), third = after("singleton");
	assert_string_equal(state_of(submit(BOB, "'dependency': 'singleton'")), "RUNNING");
	assert_success(admin("job.cancel", "{'jobs': [%d]}", (int)second));
	assert_string_equal(left_of(third), "singleton(unfulfilled)");
	machine_end_step(machine, first, STEP_BATCH, 0);
	assert_string_equal(state_of(third), "RUNNING");
}

TEST(a_failure_cancels_a_whole_chain_that_asked_for_it)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "");
	for (int job = 1; job <= 50; job++) {
		AUTO(freep)
		char *fields =
			xasprintf("'dependency': 'afterok:%d', 'kill_on_invalid_dependency': true", job);
		submit(ALICE, fields);
	}
	machine_end_step(machine, 1, STEP_BATCH, 1);
	assert_string_equal(state_of(51), "CANCELLED");
}

TEST(an_update_can_drop_a_dependency_but_not_close_a_ring)
{
	machine_ready("");
	submit(ALICE, "'held': true");
	after("afterok:1");
	int64_t last = after("afterok:2");
	assert_refused(admin("job.update", "{'job': 1, 'dependency': 'afterany:3'}"), -ELOOP, "Circular");
	assert_string_equal(left_of(1), "");
	assert_success(admin("job.update", "{'job': 3, 'dependency': ''}"));
	assert_string_equal(state_of(last), "RUNNING");
}

TEST(delays_begin_times_and_deadlines_outlast_a_restart)
{
	machine_ready("");
	submit(ALICE, "");
	int64_t delayed = after("after:1+2");
	AUTO(freep) char *begin = xasprintf("'begin_ms': %lld", (long long)world.now_ms + 60000);
	AUTO(freep)
	char *deadline = xasprintf("'shape': {'exclusive': true}, 'time_limit_s': 60, 'deadline_ms': %lld",
				   (long long)world.now_ms + 100000);
	int64_t late = submit(ALICE, begin), hurried = submit(ALICE, deadline);
	world_crash();
	world_wait(59 * SECOND_MS);
	assert_string_equal(job_reason(job_of(late)), "BeginTime");
	assert_string_equal(state_of(hurried), "DEADLINE");
	world_wait(60 * SECOND_MS);
	assert_string_equal(state_of(late), "RUNNING");
	assert_string_equal(state_of(delayed), "PENDING");
	world_wait(SECOND_MS);
	assert_string_equal(state_of(delayed), "RUNNING");
}

TEST(a_task_that_news_splits_off_hears_all_of_that_news)
{
	struct machine *machine = machine_ready(ROOMY);
	submit(ALICE, "'array': '1-2'");
	submit(ALICE, "'array': '1-2', 'dependency': 'afterok:1_1,aftercorr:1'");
	machine_end_step(machine, 2, STEP_BATCH, 0);
	assert_int_equal(machine->launches, 3);
}

TEST(a_condition_that_is_repeated_counts_once)
{
	machine_ready("");
	submit(ALICE, "");
	assert_string_equal(left_of(after("singleton,afterok:1:1,singleton,afterany:1,afterok:1")),
			    "singleton(unfulfilled),afterok:1(unfulfilled),afterany:1(unfulfilled)");
}

TEST(a_task_that_never_was_is_not_waited_for_but_warned_of)
{
	machine_ready(ROOMY);
	submit(ALICE, "");
	submit(ALICE, "'array': '1-2', 'held': true");
	assert_contains(
		js_str_or_empty(try_submit(as_user(ALICE), "'dependency': 'afterok:1_1'")->reply.header,
				"warning"),
		"job 1 has no task 1");
	assert_contains(
		js_str_or_empty(try_submit(as_user(ALICE), "'dependency': 'afterok:2_3'")->reply.header,
				"warning"),
		"job 2 has no task 3");
}

static size_t stored_terms(int64_t id)
{
	AUTO_JSON *filter = literal("{'ids': [%d]}", (int)id);
	AUTO(buf_free) struct buf record = { 0 };
	AUTO(job_freep) struct job *job = NULL;
	store_history(world.store, &(struct history_query){ .type = HISTORY_JOBS, .filter = filter }, &record,
		      NULL);
	struct span rest = buf_span(&record);
	assert_int_equal(job_read_history(&rest, &job, NULL), 0);
	return job->terms.count;
}

TEST(a_long_list_is_not_stored_again_for_each_job_that_ends)
{
	machine_ready("");
	AUTO(buf_free) struct buf list = { 0 };
	buf_add_str(&list, "afterany");
	for (int job = 1; job <= 120; job++)
		buf_printf(&list, ":%d", (int)submit(ALICE, "'held': true"));
	int64_t last = after(list.data);
	for (int job = 1; job <= 120; job++) {
		assert_string_equal(state_of(last), "PENDING");
		assert_success(admin("job.cancel", "{'jobs': [%d]}", job));
		if (job != 10)
			continue;
		assert_int_equal(stored_terms(last), 120);
		world_wait(11 * MINUTE_MS);
		world_crash();
	}
	assert_string_equal(state_of(last), "RUNNING");
}

TEST(a_singleton_waits_for_a_later_namesake_only_while_that_runs)
{
	machine_ready("");
	submit(ALICE, "'held': true");
	submit(ALICE, "");
	assert_success(admin("job.update", "{'job': 1, 'dependency': 'singleton'}"));
	assert_success(admin("job.hold", "{'job': 1, 'release': true}"));
	assert_string_equal(state_of(1), "PENDING");
	assert_success(admin("job.requeue", "{'job': 2, 'hold': true}"));
	assert_string_equal(state_of(1), "RUNNING");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(each_kind_is_judged_by_how_its_target_ends),
		WORLD_TEST(a_target_that_has_left_memory_is_judged_by_the_history),
		WORLD_TEST(a_job_that_never_was_is_not_waited_for_but_warned_of),
		WORLD_TEST(bad_text_is_refused_with_its_cause),
		WORLD_TEST(an_array_counts_as_a_whole_or_task_by_task),
		WORLD_TEST(singletons_run_one_at_a_time_for_each_user_and_name),
		WORLD_TEST(a_failure_cancels_a_whole_chain_that_asked_for_it),
		WORLD_TEST(an_update_can_drop_a_dependency_but_not_close_a_ring),
		WORLD_TEST(delays_begin_times_and_deadlines_outlast_a_restart),
		WORLD_TEST(a_task_that_news_splits_off_hears_all_of_that_news),
		WORLD_TEST(a_condition_that_is_repeated_counts_once),
		WORLD_TEST(a_task_that_never_was_is_not_waited_for_but_warned_of),
		WORLD_TEST(a_long_list_is_not_stored_again_for_each_job_that_ends),
		WORLD_TEST(a_singleton_waits_for_a_later_namesake_only_while_that_runs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
