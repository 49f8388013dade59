#include <fcntl.h>
#include <poll.h>

#include "headnode/drivers/driver.h"
#include "headnode/host/program.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

static struct bmc_errand query(const char *command)
{
	struct bmc_errand errand = { .node_name = "n1" };
	assert_true(text_copy(errand.outlet_command, sizeof(errand.outlet_command), command));
	errand.result = outlet_driver.read_power(NULL, &errand);
	return errand;
}

TEST(each_way_of_printing_the_state_is_read)
{
	static const struct {
		const char *printed;
		enum power_state power;
		int result;
	} cases[] = {
		{ "on", POWER_ON, 0 },
		{ " OFF \\r\\n", POWER_OFF, 0 },
		{ "n2: on\\nn1: off\\n", POWER_OFF, 0 },
		{ "on:      \\noff:     n1\\nunknown: \\n", POWER_OFF, 0 },
		{ "on:      n1b\\noff:     n1a\\nunknown: \\n", POWER_ON, 0 },
		{ "on:      \\noff:     n1a\\nunknown: n1b\\n", POWER_UNKNOWN, BMC_UNREACHABLE },
		{ "on:\\noff:\\nunknown:\\n", POWER_UNKNOWN, BMC_NONSENSE },
		{ "n2: off", POWER_UNKNOWN, BMC_NONSENSE },
		{ "offline", POWER_UNKNOWN, BMC_NONSENSE },
		{ "off\\n\\0\\non", POWER_UNKNOWN, BMC_NONSENSE },
		{ "off\\n%20000s\\non", POWER_UNKNOWN, BMC_NONSENSE },
		{ "", POWER_UNKNOWN, BMC_NONSENSE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(freep) char *command = xasprintf("/bin/sh -c 'printf \"%s\"'", cases[i].printed);
		struct bmc_errand errand = query(command);
		assert_int_equal(errand.result, cases[i].result);
		assert_int_equal(errand.power, cases[i].power);
	}
}

TEST(words_are_split_but_no_shell_reads_them)
{
	assert_contains(query("/usr/bin/printf \t [%s]  'a b' c\"'\"d '' $HOME;* ").err.text,
			"'[a b][c'd][][$HOME;*][--query][n1]'");
	assert_contains(query("/bin/echo 'open").err.text, "close its quotes");
}

TEST(a_failure_quotes_the_complaint_as_one_plain_line)
{
	struct bmc_errand errand =
		query("/bin/sh -c 'echo off; printf \"no\\n\\033[2Jpdu\\n\" >/dev/stderr; exit 3'");
	assert_int_equal(errand.result, BMC_UNREACHABLE);
	assert_int_equal(errand.power, POWER_UNKNOWN);
	assert_string_equal(errand.err.text,
			    "its outlet command failed: /bin/sh ended with status 3: no ?[2Jpdu");
	assert_contains(query("/no/such/tool").err.text, "cannot run /no/such/tool: No such file");
	assert_contains(query("/bin/sh -c 'kill -9 $$'").err.text, "killed by signal 9");
}

TEST(a_program_gets_no_environment_and_no_descriptor_of_ours)
{
	AUTO(closep) int ours = fcntl(STDERR_FILENO, F_DUPFD, 9);
	AUTO(program_free)
	struct program env = { .argv = (const char *[]){ "/usr/bin/env", NULL }, .limit_ms = 60000 };
	AUTO(program_free)
	struct program list = { .argv = (const char *[]){ "/bin/ls", "/proc/self/fd", NULL },
				.limit_ms = 60000 };
	assert_int_equal(program_run(&env, NULL), 0);
	assert_non_null(text_after(env.output.data, "PATH="));
	assert_string_equal(strchr(env.output.data, '\n'), "\n");
	assert_int_equal(program_run(&list, NULL), 0);
	assert_string_equal(list.output.data, "0\n1\n2\n3\n");
}

TEST(the_time_limit_kills_a_program_with_its_children)
{
	/* They hold the pipe's end for writing as their standard input. */
	int ends[2];
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	AUTO(closep) int watched = ends[0];
	const char *argv[] = { "/bin/sh", "-c", "exec 3<&0; sleep 100 & yes", NULL };
	AUTO(program_free) struct program program = { .argv = argv, .input = ends[1], .limit_ms = 300 };
	struct err err;
	assert_int_equal(program_run(&program, &err), -ETIMEDOUT);
	assert_contains(err.text, "/bin/sh hung, and was killed after 0.3 s");
	assert_in_range(program.output.len, 0, PROGRAM_OUTPUT_MAX);
	close(ends[1]);
	assert_int_equal(poll(&(struct pollfd){ watched, POLLIN, 0 }, 1, 30000), 1);
}

TEST(a_helper_that_stays_behind_is_not_waited_for)
{
	int ends[2];
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	AUTO(closep) int input = ends[0];
	AUTO(closep) int held = ends[1];
	const char *argv[] = { "/bin/sh", "-c", "exec 3<&0; cat <&3 & echo done", NULL };
	AUTO(program_free) struct program program = { .argv = argv, .input = input, .limit_ms = 60000 };
	assert_int_equal(program_run(&program, NULL), 0);
	assert_string_equal(program.output.data, "done\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_way_of_printing_the_state_is_read),
		cmocka_unit_test(words_are_split_but_no_shell_reads_them),
		cmocka_unit_test(a_failure_quotes_the_complaint_as_one_plain_line),
		cmocka_unit_test(a_program_gets_no_environment_and_no_descriptor_of_ours),
		cmocka_unit_test(the_time_limit_kills_a_program_with_its_children),
		cmocka_unit_test(a_helper_that_stays_behind_is_not_waited_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
