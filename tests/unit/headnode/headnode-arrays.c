/* Arrays, which stay ranges until their tasks start. */
#include "tests/unit/headnode/world.h"

static const char *waiting(void)
{
	return listed(admin("job.list", "{'jobs': [1]}"), 0, JOB_ARRAY_TASKS);
}

static int64_t task_id(const char *name)
{
	return strtol(listed(admin("job.list", "{'jobs': ['%s'], 'ended': true}", name), 0, JOB_ID), NULL,
		      10);
}

TEST(a_million_tasks_are_one_job_and_start_as_the_throttle_allows)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-1000000', 'throttle': 2");
	assert_int_equal(jobs_of(world.cluster)->all.count, 3);
	assert_string_equal(job_reason(job_of(1)), "JobArrayTaskLimit");
	world_crash();
	machine_end_step(machine, task_id("1_1"), STEP_BATCH, 0);
	assert_string_equal(waiting(), "4-1000000");
	assert_string_equal(launched_with(machine, "SLURM_ARRAY_TASK_ID"), "3");
	assert_string_equal(launched_with(machine, "SLURM_ARRAY_TASK_COUNT"), "1000000");
	assert_success(ask(as_user(ALICE), "job.update", "{'job': 1, 'throttle': 4}"));
	assert_int_equal(machine_running_steps(machine), 4);
}

TEST(the_last_task_keeps_the_id_and_the_watcher_gets_the_worst_status)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '0-10:5'");
	struct exchange *watch = ask(as_user(ALICE), "job.watch", "{'job': 1, 'array': true}");
	assert_int_equal(task_id("1_10"), 1);
	assert_string_equal(launched_with(machine, "SLURM_ARRAY_TASK_STEP"), "5");
	machine_end_step(machine, 1, STEP_BATCH, 0);
	machine_end_step(machine, 2, STEP_BATCH, 7);
	world_wait(11 * MINUTE_MS);
	world_crash();
	world_run();
	assert_false(watch->answered);
	machine_end_step(machine, 3, STEP_BATCH, 2);
	assert_int_equal(js_int(watch->reply.header, "exit_code"), 7);
}

TEST(some_tasks_can_be_cancelled_or_held_apart_from_the_rest)
{
	machine_ready("");
	submit(ALICE, "'array': '1-10', 'throttle': 2");
	assert_json(ask(as_user(BOB), "job.cancel", "{'jobs': ['1_5']}")->reply.header,
		    "{'denied': ['1_5'], 'unknown': [], 'ended': [], 'waiting': []}");
	assert_json(ask(as_user(ALICE), "job.cancel", "{'jobs': ['1_5', '1_[7-8]', '1_99', '1_5']}")
			    ->reply.header,
		    "{'denied': [], 'unknown': ['1_99'], 'ended': [], 'waiting': []}");
	assert_json(admin("job.cancel", "{'jobs': ['1_5', '1_[4-5]', '1_[2-3]', '1_0'], 'signal': 10}")
			    ->reply.header,
		    "{'denied': [], 'unknown': ['1_0'], 'ended': ['1_5'], 'waiting': ['1_[4-5]']}");
	assert_string_equal(waiting(), "3-4,6,9-10");
	assert_string_equal(listed(admin("job.list", "{'jobs': ['1_[4-6]', '1_10']}"), 0, JOB_ARRAY_TASKS),
			    "4,6,10");
	assert_success(ask(as_user(ALICE), "job.hold", "{'job': '1_[3-4]'}"));
	assert_success(ask(as_user(ALICE), "job.cancel", "{'jobs': ['1_1']}"));
	assert_string_equal(state_of(task_id("1_6")), "RUNNING");
	assert_string_equal(job_reason(job_of(task_id("1_3"))), "JobHeldUser");
	assert_success(ask(as_user(ALICE), "job.cancel", "{'jobs': [1]}"));
	assert_int_equal(admin("job.list", "{}")->reply.payload.len, 0);
}

TEST(a_slow_array_keeps_its_script_until_its_last_task_is_archived)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-3', 'throttle': 1");
	struct history_query script = job_script_query(job_of(1));
	for (int task = 1; task <= 3; task++) {
		machine_end_step(machine, js_int(machine->last_launch, "job"), STEP_BATCH, 0);
		world_wait(11 * MINUTE_MS);
	}
	assert_int_equal(machine->launches, 3);
	assert_int_equal(store_history(world.store, &script, &(struct buf){ 0 }, NULL), -ENOENT);
	world_crash();
	assert_int_equal(jobs_of(world.cluster)->arrays.count, 0);
	assert_string_equal(listed(admin("job.history", "{'jobs': ['1_2']}"), 0, JOB_ID), "3");
}

static void run_array(unsigned fuse)
{
	struct machine *machine = machine_ready("");
	world.fuse = fuse;
	submit(ALICE, "'array': '1-5', 'throttle': 2");
	for (int ended = 0; ended < 5; ended++) {
		assert_in_range(machine_running_steps(machine), 1, 2);
		machine_end_step(machine, machine->core.steps.items[0].id.job, STEP_BATCH, 0);
	}
	assert_int_equal(machine->launches, 5);
	assert_int_equal(admin("job.list", "{}")->reply.payload.len, 0);
}

TEST(each_task_runs_once_wherever_the_head_node_crashes)
{
	crash_everywhere(run_array);
}

TEST(an_array_that_is_run_again_after_a_restart_keeps_its_throttle)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-4', 'throttle': 1");
	while (machine_running_steps(machine))
		machine_end_step(machine, js_int(machine->last_launch, "job"), STEP_BATCH, 1);
	world_crash();
	world_run();
	assert_success(admin("job.requeue", "{'job': 1}"));
	assert_int_equal(machine_running_steps(machine), 1);
}

TEST(tasks_that_are_cancelled_by_one_command_stay_one_job)
{
	submit(ALICE, "'array': '1-1000000', 'held': true");
	AUTO(buf_free) struct buf names = { 0 };
	for (int task = 2; task <= 2000; task++)
		buf_printf(&names, ", '1_%d'", task);
	assert_json(admin("job.cancel", "{'jobs': ['1_0'%s]}", names.data)->reply.header,
		    "{'denied': [], 'unknown': ['1_0'], 'ended': [], 'waiting': []}");
	assert_string_equal(waiting(), "1,2001-1000000");
	assert_int_equal(jobs_of(world.cluster)->all.count, 2);
	assert_refused(admin("job.cancel", "{'jobs': ['1_[1-999999]', '1_[1-999999]', '1_[1-999999]']}"),
		       -E2BIG, "name their arrays instead");
}

TEST(a_long_dependency_is_not_copied_into_any_number_of_tasks)
{
	submit(ALICE, "'held': true");
	submit(ALICE, "'array': '1-50', 'held': true");
	for (int task = 1; task < 50; task++)
		assert_success(admin("job.hold", "{'job': '2_%d'}", task));
	AUTO(buf_free) struct buf list = { 0 };
	for (int minutes = 1; minutes <= 20000; minutes++)
		buf_printf(&list, ":1+%d", minutes);
	assert_refused(admin("job.update", "{'job': 2, 'dependency': 'after%s'}", list.data), -E2BIG,
		       "name fewer tasks");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_million_tasks_are_one_job_and_start_as_the_throttle_allows),
		WORLD_TEST(the_last_task_keeps_the_id_and_the_watcher_gets_the_worst_status),
		WORLD_TEST(some_tasks_can_be_cancelled_or_held_apart_from_the_rest),
		WORLD_TEST(a_slow_array_keeps_its_script_until_its_last_task_is_archived),
		WORLD_TEST(each_task_runs_once_wherever_the_head_node_crashes),
		WORLD_TEST(an_array_that_is_run_again_after_a_restart_keeps_its_throttle),
		WORLD_TEST(tasks_that_are_cancelled_by_one_command_stay_one_job),
		WORLD_TEST(a_long_dependency_is_not_copied_into_any_number_of_tasks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
