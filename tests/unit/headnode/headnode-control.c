/* Changing, requeueing and releasing jobs, and how steps share one. */
#include "tests/unit/headnode/world.h"

#define ONE_TASK ", 'shape': {'tasks': 1}"

TEST(another_user_can_do_nothing_to_a_job)
{
	static const char *const methods[] = { "job.hold",   "job.requeue", "job.release", "job.update",
					       "job.script", "job.watch",   "step.await" };
	machine_ready("");
	submit(ALICE, "");
	submit(ALICE, "'array': '1-9', 'held': true");
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		assert_refused(ask(as_user(BOB), methods[i], "{'job': 1}"), -EACCES, "belongs to u1000");
		assert_refused(ask(as_user(BOB), methods[i], "{'job': '2_5'}"), -EACCES, "belongs to u1000");
	}
	assert_refused(ask(as_user(BOB), "job.watch", "{'job': 2, 'array': true}"), -EACCES, "belongs");
	assert_int_equal(jobs_of(world.cluster)->last_id, 2);
	assert_success(ask(as_user(ALICE), "job.script", "{'job': '2_5'}"));
}

TEST(a_waiting_job_can_be_made_to_fit_and_a_refused_change_leaves_it_alone)
{
	machine_ready("");
	submit(ALICE, "");
	int64_t job = submit(ALICE, "'shape': {'cpus_per_task': 4}");
	assert_refused(
		ask(as_user(ALICE), "job.update", "{'job': 2, 'name': 'x', 'shape': {'cpus_per_task': 9}}"),
		-ENODEV, "9 CPUs");
	assert_string_not_equal(job_of(job)->name, "x");
	assert_success(
		ask(as_user(ALICE), "job.update", "{'job': 2, 'shape': {'cpus_per_task': 3}, 'uid': 0}"));
	assert_string_equal(state_of(job), "RUNNING");
	assert_int_equal(job_of(job)->uid, ALICE);
	assert_refused(ask(as_user(ALICE), "job.update", "{'job': 2, 'partition': 'batch'}"), -EALREADY,
		       "no longer pending");
}

TEST(only_an_admin_gives_a_running_job_more_time_and_a_repeat_gives_none)
{
	machine_ready("");
	int64_t job = submit(ALICE, "'time_limit_s': 600");
	assert_refused(ask(as_user(ALICE), "job.update", "{'job': 1, 'time_limit_s': -1}"), -EACCES,
		       "more time");
	assert_refused(ask(as_user(ALICE), "job.update", "{'job': 1, 'time_change_s': 60}"), -EACCES,
		       "more time");
	assert_success(ask(as_user(ALICE), "job.update", "{'job': 1, 'time_limit_s': 60}"));
	for (int i = 0; i < 2; i++)
		assert_success(admin("job.update", "{'job': 1, 'time_change_s': 60, 'request': 'x'}"));
	assert_int_equal(job_of(job)->sched.time_limit_s, 120);
}

TEST(a_nicer_job_gives_way_and_a_job_takes_whichever_partition_has_room)
{
	world_configure("[partition a]\nnodes = n1\n[partition b]\nnodes = n2\nmax_time = 10\n");
	struct machine *first = machine_ready("");
	machine_ready("");
	submit(ALICE, "'partition': 'a', 'shape': {'exclusive': true}");
	int64_t nice = submit(ALICE, "'partition': 'a', 'nice': 1, 'shape': {'exclusive': true}");
	int64_t later =
		submit(ALICE, "'partition': 'a,b', 'time_limit_s': 3600, 'shape': {'exclusive': true}");
	int64_t flexible = submit(ALICE, "'partition': 'A,b', 'time_limit_s': 3600, 'time_min_s': 60");
	assert_string_equal(job_of(flexible)->partition, "b");
	assert_int_equal(job_of(flexible)->sched.time_limit_s, 600);
	machine_end_step(first, 1, STEP_BATCH, 0);
	assert_string_equal(state_of(later), "RUNNING");
	assert_string_equal(state_of(nice), "PENDING");
}

TEST(a_job_can_be_requeued_while_it_runs_or_after_it_has_ended)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "");
	for (int i = 0; i < 2; i++)
		assert_success(ask(as_user(ALICE), "job.requeue", "{'job': 1, 'request': 'x'}"));
	assert_string_equal(launched_with(machine, "SLURM_RESTART_COUNT"), "1");
	machine_end_step(machine, job, STEP_BATCH, 1);
	assert_success(ask(as_user(ALICE), "job.requeue", "{'job': 1, 'hold': true}"));
	assert_string_equal(job_reason(job_of(job)), "JobHeldUser");
	submit(ALICE, "'no_requeue': true");
	assert_refused(ask(as_user(ALICE), "job.requeue", "{'job': 2}"), -EPERM, "--no-requeue");
}

TEST(an_allocation_outlasts_its_steps_until_it_is_released)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "'interactive': true, 'allocation': true");
	struct exchange *watch = ask(as_user(ALICE), "job.watch", "{'job': 1, 'owner': true}");
	assert_string_equal(js_str(json_object_get(json_array_get(watch->partials, 0), "variables"),
				   "SLURM_JOB_NODELIST"),
			    "n1");
	assert_success(start_step(as_user(ALICE), job, ""));
	machine_end_step(machine, job, 0, 3);
	world_crash();
	world_wait(5 * MINUTE_MS);
	assert_success(ask(as_user(ALICE), "job.release", "{'job': 1}"));
	assert_string_equal(js_str(watch->reply.header, "state"), "COMPLETED");
	assert_int_equal(job_run(job_of(job))->derived_exit_code, 3);
}

TEST(steps_wait_for_each_others_cpus_and_are_woken_one_at_a_time)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "'shape': {'tasks': 2}");
	assert_success(start_step(as_user(ALICE), job, ONE_TASK ", 'request': 'x'"));
	assert_int_equal(
		js_int(start_step(as_user(ALICE), job, ONE_TASK ", 'request': 'x'")->reply.header, "step"),
		0);
	assert_refused(start_step(as_user(ALICE), job, ""), -EBUSY, "busy");
	assert_success(start_step(as_user(ALICE), job, ONE_TASK));
	assert_success(start_step(as_user(ALICE), job, ", 'overlap': true"));
	struct exchange *first = ask(as_user(ALICE), "step.await", "{'job': 1" ONE_TASK "}");
	struct exchange *second = ask(as_user(ALICE), "step.await", "{'job': 1" ONE_TASK "}");
	assert_false(first->answered);
	machine_end_step(machine, job, 0, 0);
	assert_true(first->answered && !second->answered);
	machine_end_step(machine, job, STEP_BATCH, 0);
	assert_true(second->answered);
}

TEST(steps_that_ask_for_gpus_get_different_ones_of_the_jobs)
{
	struct machine *machine =
		machine_ready("'gpus': [{'integrated': true}, {'mig_enabled': true}, {}, {}, {}]");
	submit(BOB, "'shape': {'gpus_per_job': 1}");
	int64_t job = submit(ALICE, "'shape': {'tasks': 3, 'gpus_per_job': 2}");
	assert_success(start_step(as_user(ALICE), job, ", 'shape': {'tasks': 1, 'gpus_per_node': 1}"));
	assert_json(json_object_get(machine->last_launch, "step_gpus"), "[3]");
	assert_success(start_step(as_user(ALICE), job, ", 'shape': {'tasks': 1, 'gpus_per_job': 1}"));
	assert_json(json_object_get(machine->last_launch, "step_gpus"), "[4]");
	assert_refused(start_step(as_user(ALICE), job, ", 'shape': {'tasks': 1, 'gpus_per_task': 1}"), -EBUSY,
		       "busy");
	assert_success(start_step(as_user(ALICE), job, ONE_TASK));
	assert_json(json_object_get(machine->last_launch, "step_gpus"), "[3, 4]");
	assert_refused(try_submit(as_user(BOB), "'shape': {'gpus_per_node': 4}"), -ENODEV, "MIG mode");
}

TEST(a_step_can_be_cancelled_or_run_out_of_time_while_its_job_goes_on)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "'shape': {'tasks': 2}");
	assert_success(start_step(as_user(ALICE), job, ONE_TASK));
	assert_success(start_step(as_user(ALICE), job, ONE_TASK ", 'time_limit_s': 60"));
	machine_plug(machine, false);
	assert_success(ask(as_user(ALICE), "job.cancel", "{'jobs': ['1.0']}"));
	machine_plug(machine, true);
	world_wait(MINUTE_MS);
	struct exchange *rows = admin("job.history", "{'steps': true}");
	assert_string_equal(listed(rows, 1, JOB_STATE), "RUNNING");
	assert_string_equal(listed(rows, 2, JOB_STATE), "CANCELLED");
	assert_string_equal(listed(rows, 3, JOB_STATE), "TIMEOUT");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(another_user_can_do_nothing_to_a_job),
		WORLD_TEST(a_waiting_job_can_be_made_to_fit_and_a_refused_change_leaves_it_alone),
		WORLD_TEST(only_an_admin_gives_a_running_job_more_time_and_a_repeat_gives_none),
		WORLD_TEST(a_nicer_job_gives_way_and_a_job_takes_whichever_partition_has_room),
		WORLD_TEST(a_job_can_be_requeued_while_it_runs_or_after_it_has_ended),
		WORLD_TEST(an_allocation_outlasts_its_steps_until_it_is_released),
		WORLD_TEST(steps_wait_for_each_others_cpus_and_are_woken_one_at_a_time),
		WORLD_TEST(steps_that_ask_for_gpus_get_different_ones_of_the_jobs),
		WORLD_TEST(a_step_can_be_cancelled_or_run_out_of_time_while_its_job_goes_on),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
