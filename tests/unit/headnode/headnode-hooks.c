/* What surrounds a job: its keepers, prolog and epilog, warnings and mail. */
#include "tests/unit/headnode/world.h"

#define HOOKS "[jobs]\nprolog = /p\nepilog = /e\n"
#define BAD_PROLOG "'exit_code': 1, 'prolog': {'output': 'no scratch\\n', 'failure': 'it exited with 1'}"

TEST(a_script_starts_only_when_every_node_is_ready)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	second->slow_prolog = true;
	int64_t job = submit(ALICE, "'shape': {'min_nodes': 2}");
	assert_string_equal(job_reason(job_of(job)), "Prolog");
	assert_refused(start_step(as_user(ALICE), job, ""), -EAGAIN, "not ready");
	world_crash();
	machine_finish_prologs(second);
	assert_int_equal(first->launches, 1);
	assert_null(json_object_get(first->last_launch, "keeper"));
}

TEST(a_script_alone_on_a_node_is_its_own_keeper)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'shape': {'cpus_per_task': 2, 'memory_per_node_mb': 100}");
	assert_json(json_object_get(machine->last_launch, "keeper"), "{'cpus': 2, 'memory_mb': 100}");
	assert_int_equal(machine->core.steps.count, 1);
}

TEST(a_failed_prolog_holds_its_node_and_a_second_holds_the_job)
{
	world_configure(HOOKS);
	struct machine *machines[3];
	for (int i = 0; i < 3; i++)
		(machines[i] = machine_ready(""))->slow_prolog = true;
	int64_t job = submit(ALICE, "'no_requeue': true");
	machine_report_step(machines[0], job, STEP_EXTERN, BAD_PROLOG);
	assert_string_equal(hold_on(machines[0], HOLD_HOOK), "the prolog failed for job 1: it exited with 1");
	machine_report_step(machines[1], job, STEP_EXTERN, BAD_PROLOG);
	assert_string_equal(job_reason(job_of(job)), "JobHeldAdmin");
	assert_true(node_in_service(node_of(machines[2])));
	assert_contains(admin("node.timeline", "{'node_id': 1}")->reply.payload.data, "prolog: no scratch");
	assert_contains(why(0, "1"), "prolog on n2: no scratch");
	assert_null(strstr(why(ALICE, "1"), "no scratch"));
	assert_success(admin("node.hold", "{'nodes': 'n1', 'release': true}"));
	assert_true(node_in_service(node_of(machines[0])));
}

TEST(a_failed_epilog_holds_its_node_before_the_next_job_gets_it)
{
	world_configure(HOOKS);
	struct machine *machine = machine_ready("");
	machine->keeper_result = "'epilog': {'failure': 'it took too long'}";
	int64_t job = submit(ALICE, "'shape': {'exclusive': true}"), next = submit(ALICE, "");
	machine_end_step(machine, job, STEP_BATCH, 0);
	assert_string_equal(state_of(job), "COMPLETED");
	assert_string_equal(job_reason(job_of(next)), "ReqNodeNotAvail");
}

TEST(a_job_fails_when_its_keeper_does)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	int64_t job = submit(ALICE, "'shape': {'min_nodes': 2}");
	machine_report_step(second, job, STEP_EXTERN, "'failure': 'it was killed'");
	assert_string_equal(job_reason(job_of(job)), "on n2, it was killed");
	assert_int_equal(first->core.steps.count, 0);
}

static void run_wide_job(unsigned fuse)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	world.fuse = fuse;
	int64_t job = submit(ALICE, "'shape': {'min_nodes': 2}");
	machine_end_step(first, job, STEP_BATCH, 4);
	assert_int_equal(job_run(job_of(job))->result.exit_code, 4);
	assert_string_equal(state_of(job), "FAILED");
	assert_int_equal(first->launches, 1);
	assert_int_equal(first->core.steps.count + second->core.steps.count, 0);
}

TEST(a_job_with_keepers_runs_once_wherever_the_head_node_crashes)
{
	crash_everywhere(run_wide_job);
}

TEST(the_warning_signal_comes_once_and_on_time)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'time_limit_s': 120, 'warn_signal': 10, 'warn_s': 30, 'warn_batch': true");
	world_wait(89 * SECOND_MS);
	assert_int_equal(machine->signals, 0);
	world_wait(SECOND_MS);
	assert_int_equal(machine->signals, 1);
	world_crash();
	world_wait(20 * SECOND_MS);
	assert_int_equal(machine->signals, 1);
}

static int count_mails(const char *subject)
{
	int count = 0;
	for (const char *s = buf_str(&world.mail); (s = strstr(s, subject)); s++)
		count++;
	return count;
}

TEST(mail_goes_out_for_the_events_asked_for)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'name': 'a\\nBcc: x', 'mail_types': 'begin,fail,time_limit_50', 'mail_user': "
		      "'a@b.org', 'time_limit_s': 100");
	assert_contains(world.mail.data, "To: a@b.org\nSubject: Slurm Job_id=1 Name=a Bcc: x Began");
	world_wait(100 * SECOND_MS);
	assert_int_equal(count_mails("Reached 50% of time limit"), 1);
	assert_contains(world.mail.data, "Failed, Run time 1:40, TIMEOUT");
	assert_contains(world.mail.data, "Try --time=4:00");
	machine_end_step(machine, submit(ALICE, "'mail_types': 'FAIL'"), STEP_BATCH, 0);
	assert_int_equal(count_mails("Subject:"), 3);
}

TEST(an_array_sends_one_mail_for_all_its_tasks)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "'array': '1-3', 'mail_types': 'ALL'");
	for (int job = 1; job <= 3; job++)
		machine_end_step(machine, job, STEP_BATCH, job == 2);
	assert_int_equal(count_mails("To: u1000\n"), 2);
	assert_contains(world.mail.data, "2 completed, and 1 failed");
}

TEST(an_address_that_is_not_plain_never_reaches_sendmail)
{
	static const char *const addresses[] = { "|/bin/sh", "/etc/passwd", "-oQ/tmp", "a@b, <you>",
						 ":include:x" };
	machine_ready(HARDWARE(8, 8));
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		AUTO(freep)
		char *fields = xasprintf("'mail_types': 'BEGIN', 'mail_user': '%s'", addresses[i]);
		assert_contains(js_str_or_empty(try_submit(as_user(ALICE), fields)->reply.header, "warning"),
				"no mail");
	}
	assert_int_equal(world.mail.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_script_starts_only_when_every_node_is_ready),
		WORLD_TEST(a_script_alone_on_a_node_is_its_own_keeper),
		WORLD_TEST(a_failed_prolog_holds_its_node_and_a_second_holds_the_job),
		WORLD_TEST(a_failed_epilog_holds_its_node_before_the_next_job_gets_it),
		WORLD_TEST(a_job_fails_when_its_keeper_does),
		WORLD_TEST(a_job_with_keepers_runs_once_wherever_the_head_node_crashes),
		WORLD_TEST(the_warning_signal_comes_once_and_on_time),
		WORLD_TEST(mail_goes_out_for_the_events_asked_for),
		WORLD_TEST(an_array_sends_one_mail_for_all_its_tasks),
		WORLD_TEST(an_address_that_is_not_plain_never_reaches_sendmail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
