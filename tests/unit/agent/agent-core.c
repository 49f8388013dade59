/* Which orders the agent obeys, and what it keeps until it is told. */
#include "bmc-agent/core.h"
#include "tests/unit/literal.h"

#define AGENT_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
#define JOB "'job': 7, 'attempt': 1"
#define STEP "'job': 7, 'attempt': 1, 'step': -1"

static struct agent_core core;
static agent_actions actions;
static struct buf summary;

/* A word for each action: the method of what is sent, and otherwise what is done. */
static const char *feed(struct agent_event event)
{
	static const char *const words[] = {
		[DO_HANG_UP] = "hang-up", [DO_IDENTIFY] = "identify", [DO_WRITE_PROOF] = "prove",
		[DO_LAUNCH] = "launch",   [DO_SIGNAL] = "signal",     [DO_END] = "end",
		[DO_FORGET] = "forget",   [DO_INSTALL] = "install",   [DO_EXEC] = "exec",
		[DO_REBOOT] = "reboot",   [DO_LOG] = "log",
	};
	agent_actions_free(&actions);
	buf_truncate(&summary, 0);
	agent_step(&core, &event, &actions);
	VEC_EACH(action, &actions)
		buf_printf(&summary, "%s%s", summary.len ? " " : "",
			   action->type == DO_SEND ? js_str(action->msg.header, "method")
						   : words[action->type]);
	return buf_str(&summary);
}

static const char *receive(struct msg msg)
{
	const char *done = feed((struct agent_event){ .type = AGENT_MESSAGE, .msg = &msg });
	msg_free(&msg);
	return done;
}

static const char *reply(const char *fields)
{
	return receive((struct msg){ MSG_REPLY, CORE_REQUEST_ID, .header = literal("{%s}", fields) });
}

static const char *order(const char *method, const char *fields)
{
	return receive(msg_call(MSG_NOTICE, method,
				literal("{'term': 5, 'boot_id': 'b1'%s%s}", *fields ? ", " : "", fields)));
}

static const char *dial(void)
{
	feed((struct agent_event){ .type = AGENT_DISCONNECTED });
	return feed((struct agent_event){ .type = AGENT_CONNECTED });
}

static const char *end_step(int64_t step)
{
	AUTO_JSON *result = literal("{'exit_code': 3}");
	return feed(
		(struct agent_event){ .type = AGENT_STEP_ENDED, .step = { 7, 1, step }, .result = result });
}

static int begin(UNUSED void **state)
{
	core = (struct agent_core){ MODE_INSTALLED, "b1", "52:54:00:00:00:01", .inventory = json_object(),
				    .enrolled = true };
	dial();
	reply("'term': 5");
	return 0;
}

static int end(UNUSED void **state)
{
	agent_core_free(&core);
	agent_actions_free(&actions);
	buf_free(&summary);
	return 0;
}

static void assert_refused(const char *done, const char *why)
{
	assert_string_equal(done, "log");
	assert_contains(actions.items[0].text, why);
}

static void assert_hello_lists(const char *steps)
{
	assert_string_equal(dial(), "agent.hello");
	AUTO_JSON *report = json_loads(actions.items[0].msg.payload.data, 0, NULL);
	assert_json(json_object_get(report, "steps"), steps);
	reply("'term': 5");
}

TEST(an_order_from_another_term_or_for_another_boot_is_refused)
{
	assert_refused(order("agent.reboot", "'term': 4"), "another term");
	assert_refused(order("agent.reboot", "'term': 6"), "another term");
	assert_refused(order("agent.reboot", "'boot_id': 'b0'"), "another boot");
	assert_refused(order("agent.reboot", "'boot_id': null"), "another boot");
	assert_refused(order("agent.melt", ""), "does not know it");
	assert_string_equal(order("agent.reboot", ""), "reboot");
}

TEST(a_head_node_from_an_earlier_term_is_not_served)
{
	dial();
	assert_string_equal(order("agent.reboot", ""), "");
	assert_string_equal(reply("'term': 4"), "hang-up");
	assert_string_equal(order("agent.reboot", "'term': 4"), "");
}

TEST(only_the_initramfs_installs_and_it_runs_no_jobs)
{
	assert_refused(order("install.run", "'attempt': 1"), "in this mode");
	core.mode = MODE_STATELESS;
	assert_refused(order("install.run", "'attempt': 1"), "in this mode");
	assert_refused(order("agent.reboot", ""), "in this mode");
	core.mode = MODE_INITRAMFS;
	assert_refused(order("step.launch", STEP), "in this mode");
}

TEST(an_install_attempt_runs_once_and_its_result_is_repeated)
{
	core.mode = MODE_INITRAMFS;
	assert_string_equal(order("install.run", "'attempt': 2"), "install");
	assert_string_equal(order("install.run", "'attempt': 2"), "");
	assert_string_equal(order("install.run", "'attempt': 1"), "");
	assert_string_equal(feed((struct agent_event){ .type = AGENT_INSTALL_ENDED, .number = 1 }), "");
	feed((struct agent_event){ .type = AGENT_INSTALL_ENDED, .number = 2, .failure = "no disk" });
	assert_string_equal(order("install.run", "'attempt': 2"), "install.result");
	assert_json(actions.items[0].msg.header,
		    "{'method': 'install.result', 'attempt': 2, 'failure': 'no disk'}");
	assert_string_equal(order("install.run", "'attempt': 3"), "install");
}

TEST(a_repeated_launch_starts_nothing)
{
	assert_string_equal(order("step.launch", STEP), "launch");
	assert_string_equal(order("step.launch", STEP), "");
	end_step(STEP_BATCH);
	assert_string_equal(order("step.launch", STEP), "");
	assert_string_equal(order("step.launch", STEP ", 'attempt': 2"), "launch");
}

TEST(a_repeated_command_runs_once_and_numbers_start_again_with_a_term)
{
	assert_string_equal(order("exec.run", "'order': 1"), "exec");
	assert_hello_lists("[]");
	assert_string_equal(order("exec.run", "'order': 1"), "");
	dial();
	reply("'term': 6");
	assert_string_equal(order("exec.run", "'order': 1, 'term': 6"), "exec");
}

TEST(a_result_is_in_every_hello_until_it_is_forgotten)
{
	order("step.launch", STEP);
	assert_string_equal(order("step.forget", STEP), "");
	assert_hello_lists("[{" STEP "}]");
	feed((struct agent_event){ .type = AGENT_DISCONNECTED });
	assert_string_equal(end_step(STEP_BATCH), "");
	assert_hello_lists("[{" STEP ", 'result': {'exit_code': 3}}]");
	assert_hello_lists("[{" STEP ", 'result': {'exit_code': 3}}]");
	assert_string_equal(order("step.forget", STEP), "forget");
	assert_hello_lists("[]");
}

TEST(a_step_that_ends_just_after_the_hello_is_reported)
{
	feed((struct agent_event){ .type = AGENT_STEP_FOUND, .step = { 7, 1, 0 } });
	dial();
	assert_string_equal(end_step(0), "step.ended");
	assert_string_equal(end_step(0), "");
}

TEST(a_job_is_gone_only_when_its_last_step_is)
{
	order("step.launch", STEP);
	order("step.launch", STEP ", 'step': 0");
	assert_string_equal(order("job.end", "'job': 7, 'attempt': 2"), "job.gone");
	assert_string_equal(order("job.end", STEP), "end end");
	assert_string_equal(order("job.end", STEP), "");
	assert_string_equal(end_step(STEP_BATCH), "step.ended");
	assert_string_equal(end_step(0), "step.ended job.gone");
}

TEST(a_signal_reaches_the_tasks_the_script_or_both)
{
	order("step.launch", STEP);
	order("step.launch", STEP ", 'step': 0");
	assert_string_equal(order("job.signal", JOB ", 'signal': 10"), "signal");
	assert_true(actions.items[0].step.step == 0 && actions.items[0].number == 10);
	assert_string_equal(order("job.signal", JOB ", 'batch': true"), "signal");
	assert_true(actions.items[0].step.step == STEP_BATCH && actions.items[0].main_only);
	assert_string_equal(order("job.signal", JOB ", 'full': true"), "signal signal");
	assert_string_equal(order("job.signal", JOB ", 'step': 0"), "signal");
	assert_string_equal(order("step.end", JOB ", 'step': 0"), "end");
	assert_string_equal(order("step.end", JOB ", 'step': 1"), "");
}

TEST(only_a_rejected_key_leads_to_enrolling_again)
{
	dial();
	assert_string_equal(receive(msg_refusal(CORE_REQUEST_ID, -EIO, "later")), "hang-up");
	assert_string_equal(dial(), "agent.hello");
	assert_string_equal(receive(msg_refusal(CORE_REQUEST_ID, -EKEYREJECTED, "old key")), "hang-up");
	assert_string_equal(dial(), "agent.enrol");
	assert_string_equal(reply("'challenge': '00'"), "prove");
	assert_string_equal(feed((struct agent_event){ .type = AGENT_PROOF_WRITTEN, .number = 9 }),
			    "agent.enrol");
	assert_int_equal(js_int(actions.items[0].msg.header, "proof_record"), 9);
	assert_string_equal(reply("'name': 'n1'"), "identify hang-up");
	assert_string_equal(dial(), "agent.hello");
}

TEST(a_proof_that_cannot_be_written_says_why)
{
	core.enrolled = false;
	dial();
	assert_string_equal(feed((struct agent_event){ .type = AGENT_PROOF_WRITTEN, .failure = "no BMC" }),
			    "hang-up");
	assert_contains(actions.items[0].text, "no BMC");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		AGENT_TEST(an_order_from_another_term_or_for_another_boot_is_refused),
		AGENT_TEST(a_head_node_from_an_earlier_term_is_not_served),
		AGENT_TEST(only_the_initramfs_installs_and_it_runs_no_jobs),
		AGENT_TEST(an_install_attempt_runs_once_and_its_result_is_repeated),
		AGENT_TEST(a_repeated_launch_starts_nothing),
		AGENT_TEST(a_repeated_command_runs_once_and_numbers_start_again_with_a_term),
		AGENT_TEST(a_result_is_in_every_hello_until_it_is_forgotten),
		AGENT_TEST(a_step_that_ends_just_after_the_hello_is_reported),
		AGENT_TEST(a_job_is_gone_only_when_its_last_step_is),
		AGENT_TEST(a_signal_reaches_the_tasks_the_script_or_both),
		AGENT_TEST(only_a_rejected_key_leads_to_enrolling_again),
		AGENT_TEST(a_proof_that_cannot_be_written_says_why),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
