/* What "drover why" says. */
#include "tests/unit/headnode/world.h"

#define TWO_SIZES "[partition batch]\nnodes = n1\nmax_time = 1h\n[partition big]\nnodes = n2\n"

static int64_t finish(struct machine *machine, const char *fields, int seconds, const char *result)
{
	int64_t job = submit(ALICE, fields);
	world_wait(seconds * SECOND_MS);
	machine_report_step(machine, job, STEP_BATCH, result);
	return job;
}

TEST(a_waiting_job_learns_who_is_in_its_way_when_it_starts_and_what_would_start_now)
{
	machine_ready("");
	submit(BOB, "'name': 'fold', 'time_limit_s': 3600, 'shape': {'cpus_per_task': 3}");
	submit(ALICE, "'name': 'next', 'time_limit_s': 600, 'shape': {'cpus_per_task': 4}");
	submit(ALICE, "");
	world_wait(10 * MINUTE_MS);
	assert_contains(why(ALICE, "2"),
			"It needs 4 CPUs on 1 node. The 1 node that suits it in partition batch has 1 CPU");
	assert_contains(why(ALICE, "2"), "Job 1 (fold, of u1001) holds 3 CPUs and 6.0 GiB of memory on n1, "
					 "for at most another 50:00.");
	assert_contains(why(ALICE, "2"), "(in 50:00) on n1");
	assert_contains(why(ALICE, "2"), "It would start now with --cpus-per-task=1.");
	assert_contains(why(ALICE, "3"),
			"1 job is ahead of it. Nodes are being kept for job 2 (next, of u1000)");
	assert_contains(why(ALICE, "3"), "(in 1:00:00)");
	assert_contains(why(ALICE, "3"), "It would start now with --time=49:00.");
}

TEST(the_smaller_request_does_start)
{
	machine_ready("");
	submit(BOB, "'shape': {'cpus_per_task': 2, 'memory_per_node_mb': 6000}");
	int64_t job = submit(ALICE, "'shape': {'cpus_per_task': 3, 'memory_per_node_mb': 4000}");
	assert_contains(why(ALICE, "2"), "jobs in its way have no time limit");
	assert_contains(why(ALICE, "2"), "start now with --cpus-per-task=2 --mem=2192M.");
	assert_success(
		admin("job.update", "{'job': 2, 'shape': {'cpus_per_task': 2, 'memory_per_node_mb': 2192}}"));
	assert_string_equal(state_of(job), "RUNNING");
}

TEST(every_other_wait_names_its_cause)
{
	world_configure(TWO_SIZES);
	machine_ready("");
	machine_ready("");
	submit(ALICE, "'held': true, 'name': 'first'");
	submit(ALICE, "'dependency': 'afterok:1'");
	submit(ALICE, "'time_limit_s': 7200");
	submit(ALICE, "'shape': {'min_nodes': 3}");
	admin("node.hold", "{'nodes': 'n1', 'reason': 'bad fan'}");
	submit(ALICE, "");
	submit(ALICE, "'partition': 'big', 'array': '1-9', 'throttle': 2");
	assert_contains(why(ALICE, "1"), "scontrol release 1");
	assert_contains(why(ALICE, "2"), "It needs job 1 (first) to succeed, and that job is PENDING.");
	assert_contains(why(ALICE, "3"),
			"over the 1:00:00 that partition batch allows; ask for less, or for --partition=big");
	assert_contains(why(ALICE, "4"), "it asks for 3 nodes, and partition batch has 1");
	assert_contains(why(ALICE, "5"), ": bad fan. It would start now with --partition=big");
	assert_contains(why(ALICE, "6"), "7 waiting, 2 running");
	assert_contains(why(ALICE, "6_9"), "only 2 tasks at once");
	admin("job.cancel", "{'jobs': [1]}");
	assert_contains(why(ALICE, "1"), "cancelled by an admin");
	assert_contains(why(ALICE, "2"), "will never start, because its dependency");
	assert_refused(admin("job.why", "{'job': '99'}"), -ESRCH, "no record of a job 99");
}

TEST(a_job_killed_for_memory_learns_what_to_ask_for_and_where_even_much_later)
{
	world_configure(TWO_SIZES);
	struct machine *machine = machine_ready("");
	machine_ready(HARDWARE(4, 64));
	finish(machine, "'shape': {'memory_per_node_mb': 6144}", 1,
	       "'job_usage': {'peak_bytes': 6442450944, 'oom_kills': 1}");
	world_wait(11 * MINUTE_MS);
	assert_contains(
		why(ALICE, "1"),
		"killed 1 of its processes on n1, where it reached 6.0 GiB and had asked for 6.0 GiB");
	assert_contains(why(ALICE, "1"), "exited with 0, so its results may be incomplete");
	assert_contains(why(ALICE, "1"),
			"Try --mem=12G. Partition batch cannot give that, so add --partition=big");
}

TEST(time_limits_lost_nodes_and_failures_are_told_apart)
{
	world_configure(TWO_SIZES);
	struct machine *machine = machine_ready("");
	machine_ready("");
	submit(ALICE, "");
	world_wait(61 * MINUTE_MS);
	assert_contains(why(ALICE, "1"),
			"time limit of 1:00:00. Try --time=2:00:00. Partition batch cannot give that");
	finish(machine, "", 1, "'exit_code': 1, 'failure': 'cannot open /x/y: Permission denied'");
	assert_contains(why(ALICE, "2"), "could not run: cannot open /x/y: Permission denied.");
	finish(machine, "", 1, "'exit_code': 139");
	assert_contains(why(ALICE, "3"), "killed by SIGSEGV");
	submit(ALICE, "'no_requeue': true");
	submit(ALICE, "");
	machine_restart(machine);
	world_run();
	assert_contains(why(ALICE, "4"), "because node n1 restarted");
	assert_contains(why(ALICE, "5"),
			"put back into the queue after an earlier start, because node n1 restarted");
}

TEST(waste_is_pointed_out_and_good_use_is_not)
{
	struct machine *machine = machine_ready("'gpus': [{}, {}]");
	finish(machine, "", 100, "'job_usage': {'user_ms': 100000, 'busy_threads': 16, 'contained': true}");
	assert_contains(why(ALICE, "1"),
			"16 threads busy on 1 CPU, so they had to take turns. Ask for --cpus-per-task=16");
	assert_contains(why(ALICE, "1"), "asked for no GPU");
	const char *two_gpus = "'shape': {'cpus_per_task': 4, 'gpus_per_job': 2}";
	finish(machine, two_gpus, 100,
	       "'job_usage': {'user_ms': 100000, 'idle_gpus': 1, 'peak_bytes': 104857600, 'contained': "
	       "true}");
	assert_contains(why(ALICE, "2"), "1.0 of its 4 CPUs busy");
	assert_contains(why(ALICE, "2"), "never used 1 of its 2 GPUs");
	assert_contains(why(ALICE, "2"), "--mem=200M");
	finish(machine, two_gpus, 100, "'job_usage': {'user_ms': 390000, 'busy_threads': 5}");
	assert_string_equal(why(ALICE, "3"), "Job 3 completed on n1 in 1:40. ");
}

TEST(the_time_that_is_advised_is_one_that_a_partition_allows)
{
	world_configure("[partition batch]\nnodes = n1\nmax_time = 90m\n[partition standard]\nnodes = "
			"n1\nmax_time = 1h\n");
	machine_ready("");
	submit(ALICE, "'time_limit_s': 3600");
	world_wait(61 * MINUTE_MS);
	assert_contains(why(ALICE, "1"), "Try --time=1:30:00, which partition batch allows.");
	submit(ALICE, "'time_limit_s': 5400");
	world_wait(91 * MINUTE_MS);
	assert_contains(why(ALICE, "2"), "No partition allows --time=3:00:00");
}

TEST(only_a_job_that_wants_the_same_nodes_is_blamed)
{
	machine_ready("");
	machine_ready("");
	for (int job = 1; job <= 5; job++)
		submit(ALICE, job == 1 || job == 3 ? "'required': 'n1', 'shape': {'exclusive': true}"
						   : "'required': 'n2', 'shape': {'exclusive': true}");
	assert_contains(why(ALICE, "5"), "Nodes are being kept for job 4 ");
}

TEST(what_is_said_of_some_tasks_is_not_about_the_whole_array)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-9', 'time_limit_s': 60");
	assert_contains(why(ALICE, "1_9"), "Its next task should start by");
	int64_t second = submit(ALICE, "'array': '1-9', 'dependency': 'aftercorr:1'");
	assert_int_equal(second, 6);
	machine_end_step(machine, 2, STEP_BATCH, 1);
	assert_success(admin("job.cancel", "{'jobs': ['1_9']}"));
	assert_contains(why(ALICE, "6_1"), "'scontrol update job=6_1 dependency='");
	assert_contains(why(ALICE, "6_1"),
			"needed job 1 (job) to succeed in the task of the same index, and it did not.");
}

TEST(a_job_that_broke_off_is_not_said_never_to_have_run)
{
	struct machine *machine = machine_ready("");
	machine_ready("");
	submit(ALICE, "'shape': {'min_nodes': 2}");
	world_wait(MINUTE_MS);
	machine_end_step(machine, 1, STEP_EXTERN, 0);
	assert_contains(why(ALICE, "1"), "Job 1 failed after 1:00: on n1, its keeper has ended.");
}

TEST(an_array_whose_failures_are_long_past_says_where_to_find_them)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-2'");
	machine_end_step(machine, 2, STEP_BATCH, 3);
	world_wait(11 * MINUTE_MS);
	assert_contains(why(ALICE, "1"), "1 running, 0 completed, and 1 failed or cancelled.");
	assert_contains(why(ALICE, "1"), "'sacct -X -j 1' lists");
	assert_contains(why(ALICE, "1_1"), "with exit status 3");
}

TEST(a_job_that_was_requeued_is_not_said_never_to_have_started)
{
	machine_ready("");
	submit(ALICE, "");
	admin("job.requeue", "{'job': 1, 'hold': true}");
	admin("job.cancel", "{'jobs': [1]}");
	assert_contains(why(ALICE, "1"), "before it started again.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_waiting_job_learns_who_is_in_its_way_when_it_starts_and_what_would_start_now),
		WORLD_TEST(the_smaller_request_does_start),
		WORLD_TEST(every_other_wait_names_its_cause),
		WORLD_TEST(a_job_killed_for_memory_learns_what_to_ask_for_and_where_even_much_later),
		WORLD_TEST(time_limits_lost_nodes_and_failures_are_told_apart),
		WORLD_TEST(waste_is_pointed_out_and_good_use_is_not),
		WORLD_TEST(the_time_that_is_advised_is_one_that_a_partition_allows),
		WORLD_TEST(only_a_job_that_wants_the_same_nodes_is_blamed),
		WORLD_TEST(what_is_said_of_some_tasks_is_not_about_the_whole_array),
		WORLD_TEST(a_job_that_broke_off_is_not_said_never_to_have_run),
		WORLD_TEST(an_array_whose_failures_are_long_past_says_where_to_find_them),
		WORLD_TEST(a_job_that_was_requeued_is_not_said_never_to_have_started),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
