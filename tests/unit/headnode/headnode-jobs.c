/* Batch jobs while all goes well: submitting, running, holding, cancelling and forgetting them. */
#include "tests/unit/headnode/world.h"

#define WHOLE_NODE "'shape': {'exclusive': true}"

TEST(the_exit_status_decides_how_a_job_ends)
{
	struct machine *machine = machine_ready("");
	int64_t good = submit(ALICE, ""), bad = submit(ALICE, "");
	machine_end_step(machine, good, STEP_BATCH, 0);
	machine_end_step(machine, bad, STEP_BATCH, 3);
	assert_string_equal(state_of(good), "COMPLETED");
	assert_json(ask(as_user(ALICE), "job.watch", "{'job': 2}")->reply.header,
		    "{'state': 'FAILED', 'reason': 'NonZeroExitCode', 'exit_code': 3, 'signal': 0, "
		    "'failure': null}");
	assert_int_equal(machine->core.steps.count, 0);
}

TEST(a_script_runs_on_the_first_node_and_learns_of_the_others)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	submit(ALICE, "'shape': {'tasks': 7}");
	assert_string_equal(launched_with(first, "SLURM_JOB_NODELIST"), "n[1-2]");
	assert_string_equal(launched_with(first, "SLURM_TASKS_PER_NODE"), "4,3");
	assert_string_equal(launched_with(first, "SLURM_MEM_PER_NODE"), "8192");
	assert_int_equal(second->launches, 0);
}

TEST(jobs_get_gpus_of_their_own_also_after_a_restart)
{
	struct machine *machine = machine_ready("'gpus': [{}, {}, {}]");
	submit(ALICE, "'shape': {'gpus_per_node': 1}");
	world_crash();
	submit(BOB, "'shape': {'gpus_per_node': 2}");
	assert_json(json_object_get(machine->last_launch, "gpus"), "[1, 2]");
	assert_string_equal(state_of(submit(BOB, "'shape': {'gpus_per_node': 1}")), "PENDING");
}

TEST(a_request_id_makes_one_job_for_each_user)
{
	machine_ready("");
	assert_int_equal(submit(ALICE, "'request': 'x'"), 1);
	assert_int_equal(submit(ALICE, "'request': 'x'"), 1);
	assert_int_equal(submit(BOB, "'request': 'x'"), 2);
	world_crash();
	assert_int_equal(submit(ALICE, "'request': 'x'"), 1);
}

TEST(a_bad_submission_is_refused_and_takes_no_id)
{
	static const struct {
		const char *fields, *text;
		int code;
	} cases[] = {
		{ "'request': ''", "request id", -EINVAL },
		{ "'name': null", "needs a name", -EINVAL },
		{ "'name': 5", "'name' has a value of the wrong type", -EINVAL },
		{ "'partition': 'x'", "expected one of batch, standard", -ENOENT },
		{ "'required': 'n9'", "no node 'n9'", -ENOENT },
		{ "'excluded': 'n['", "brackets do not match", -EINVAL },
		{ "'excluded': 'n1'", "check --nodelist and --exclude", -ENODEV },
		{ "'time_limit_s': 9223372036854775807", "out of range", -ERANGE },
		{ "'shape': {'tasks': -1}", "'tasks'", -EINVAL },
		{ "'shape': {'tasks': 4294967295}", "over the limit", -ERANGE },
		{ "'shape': {'memory_per_cpu_mb': 9223372036854775807}", "out of range", -ERANGE },
		{ "'shape': {'cpus_per_task': 5}",
		  "5 CPUs on a node (--cpus-per-task, --ntasks, --nodes), and in partition batch the most is "
		  "4",
		  -ENODEV },
		{ "'shape': {'gpus_per_node': 1}", "1 GPUs on a node", -ENODEV },
		{ "'shape': {'memory_per_node_mb': 9000}", "8.8 GiB of memory on a node (--mem)", -ENODEV },
		{ "'shape': {'memory_per_gpu_mb': 1}", "--mem-per-gpu needs a GPU", -EINVAL },
		{ "'shape': {'gpus_per_job': 1, 'min_nodes': 2}", "less than one for each", -EINVAL },
		{ "'shape': {'gpus_per_job': 1, 'gpu_type': '1g.10gb'}", "is a MIG instance", -ENOTSUP },
		{ "'required': 'n1', 'excluded': 'n1', 'held': true", "n1 is in both", -EINVAL },
		{ "'array': '9-1'", "runs backwards", -EINVAL },
		{ "'array': '1', 'interactive': true", "use sbatch", -EINVAL },
		{ "'nice': -1", "only an admin", -EACCES },
		{ "'mail_types': 'END,DONE'", "'DONE'", -EINVAL },
		{ "'time_limit_s': 60, 'time_min_s': 120", "--time-min", -EINVAL },
		{ "'time_limit_s': 60, 'deadline_ms': 1", "--deadline", -ETIME },
		{ "'begin_ms': -5", "out of range", -ERANGE },
		{ "'warn_signal': 99", "no signal 99", -EINVAL },
	};
	machine_ready("");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(try_submit(as_user(ALICE), cases[i].fields), cases[i].code, cases[i].text);
	assert_refused(ask(as_user(ALICE), "job.submit", "{'name': 'x'}"), -EPROTO, "cut short");
	assert_int_equal(submit(ALICE, ""), 1);
}

TEST(the_largest_shape_is_queued_and_listed)
{
	machine_ready("");
	submit(ALICE, "'held': true, 'shape': {'min_nodes': 10000000, 'tasks_per_node': 10000000, "
		      "'cpus_per_task': 10000000}");
	assert_success(ask(as_user(ALICE), "job.hold", "{'job': 1, 'release': true}"));
	assert_string_equal(listed(admin("job.list", "{}"), 0, JOB_REASON), "PartitionNodeLimit");
}

TEST(a_node_list_with_line_breaks_still_loads_after_a_restart)
{
	machine_ready("");
	machine_ready("");
	int64_t job = submit(ALICE, "'required': 'n1\\nn2\\n', 'held': true");
	world_crash();
	assert_int_equal(job_of(job)->sched.request.required.count, 2);
}

TEST(a_listing_carries_no_control_characters)
{
	machine_ready("");
	submit(ALICE, "'name': 'a\\u001b[2J', 'directory': '/b\\u001b[2J'");
	struct exchange *list = ask(as_user(BOB), "job.list", "{}");
	assert_string_equal(listed(list, 0, JOB_NAME), "a?[2J");
	assert_string_equal(listed(list, 0, JOB_DIRECTORY), "/b?[2J");
}

TEST(a_long_listing_comes_in_pages)
{
	machine_ready("");
	AUTO(freep) char *fields = xasprintf("'held': true, 'directory': '%04000d'", 0);
	for (int i = 0; i < 70; i++)
		submit(ALICE, fields);
	int64_t after = js_int(admin("job.list", "{}")->reply.header, "after");
	assert_in_range(after, 60, 69);
	struct exchange *rest = admin("job.list", "{'after': %d}", (int)after);
	assert_int_equal(strtol(listed(rest, 0, JOB_ID), NULL, 10), after + 1);
	assert_int_equal(js_int(rest->reply.header, "after"), 0);
}

TEST(a_user_cannot_release_what_an_admin_holds)
{
	machine_ready("");
	int64_t job = submit(ALICE, "'held': true");
	assert_string_equal(job_reason(job_of(job)), "JobHeldUser");
	assert_success(admin("job.hold", "{'job': 1}"));
	world_crash();
	assert_refused(ask(as_user(ALICE), "job.hold", "{'job': 1, 'release': true}"), -EACCES,
		       "an admin holds");
	assert_refused(ask(as_user(ALICE), "job.hold", "{'job': 1}"), -EACCES, "an admin holds");
	assert_success(admin("job.hold", "{'job': 1, 'release': true}"));
	assert_string_equal(state_of(job), "RUNNING");
}

TEST(cancelling_ends_a_job_and_frees_its_node)
{
	struct machine *machine = machine_ready("");
	int64_t running = submit(ALICE, WHOLE_NODE), pending = submit(ALICE, ""), next = submit(BOB, "");
	assert_success(ask(as_user(ALICE), "job.cancel", "{'jobs': [2, 1]}"));
	assert_string_equal(state_of(running), "CANCELLED");
	assert_string_equal(state_of(pending), "CANCELLED");
	assert_string_equal(state_of(next), "RUNNING");
	assert_int_equal(machine_running_steps(machine), 1);
}

TEST(a_job_named_many_times_is_signalled_once)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "");
	assert_success(ask(as_user(ALICE), "job.cancel", "{'jobs': [1, 1, 1], 'signal': 10, 'batch': true}"));
	assert_int_equal(machine->signals, 1);
	assert_string_equal(state_of(job), "RUNNING");
	submit(ALICE, "'held': true");
	assert_json(
		json_object_get(admin("job.cancel", "{'jobs': [2], 'signal': 10}")->reply.header, "waiting"),
		"[2]");
	assert_string_equal(listed(admin("job.history", "{'jobs': [2]}"), 0, JOB_REASON), "JobHeldUser");
	assert_refused(ask(as_user(ALICE), "job.cancel", "{'jobs': [1], 'signal': 999}"), -EINVAL,
		       "no signal 999");
}

TEST(a_job_ends_at_its_partitions_default_time)
{
	world_configure("[partition batch]\nmax_time = 1h\ndefault_time = 100s\n");
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "");
	world_wait(99 * SECOND_MS);
	assert_string_equal(state_of(job), "RUNNING");
	world_wait(SECOND_MS);
	assert_string_equal(state_of(job), "TIMEOUT");
	assert_int_equal(machine_running_steps(machine), 0);

	assert_non_null(js_str(try_submit(as_user(ALICE), "'time_limit_s': -1")->reply.header, "warning"));
	assert_string_equal(job_reason(job_of(2)), "PartitionTimeLimit");
}

TEST(an_ended_job_is_archived_with_its_script_released_and_its_id_never_used_again)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "");
	struct history_query script = job_script_query(job_of(job));
	machine_end_step(machine, job, STEP_BATCH, 0);
	world_wait(9 * MINUTE_MS);
	assert_string_equal(listed(admin("job.list", "{'ended': true}"), 0, JOB_STATE), "COMPLETED");
	assert_int_equal(admin("job.list", "{}")->reply.payload.len, 0);
	world_wait(2 * MINUTE_MS);
	world_crash();
	assert_int_equal(store_history(world.store, &script, &(struct buf){ 0 }, NULL), -ENOENT);
	assert_refused(admin("job.watch", "{'job': 1}"), -ESRCH, "Invalid job id");
	assert_int_equal(submit(ALICE, ""), job + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_exit_status_decides_how_a_job_ends),
		WORLD_TEST(a_script_runs_on_the_first_node_and_learns_of_the_others),
		WORLD_TEST(jobs_get_gpus_of_their_own_also_after_a_restart),
		WORLD_TEST(a_request_id_makes_one_job_for_each_user),
		WORLD_TEST(a_bad_submission_is_refused_and_takes_no_id),
		WORLD_TEST(the_largest_shape_is_queued_and_listed),
		WORLD_TEST(a_node_list_with_line_breaks_still_loads_after_a_restart),
		WORLD_TEST(a_listing_carries_no_control_characters),
		WORLD_TEST(a_long_listing_comes_in_pages),
		WORLD_TEST(a_user_cannot_release_what_an_admin_holds),
		WORLD_TEST(cancelling_ends_a_job_and_frees_its_node),
		WORLD_TEST(a_job_named_many_times_is_signalled_once),
		WORLD_TEST(a_job_ends_at_its_partitions_default_time),
		WORLD_TEST(an_ended_job_is_archived_with_its_script_released_and_its_id_never_used_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
