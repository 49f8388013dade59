/* What users are told of kills for memory, given a copy of the cgroups' files. */
#include <sys/stat.h>

#include "bmc-agent/jobs/launch.h"
#include "bmc-agent/jobs/scratch.h"
#include "lib/file.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

static char job[64];

static void put(const char *name, const char *text)
{
	AUTO(freep) char *path = xasprintf("%s/%s", job, name);
	assert_int_equal(
		file_replace(AT_FDCWD, path, (struct span){ text, strlen(text) }, 0644, FILE_ATOMIC, NULL),
		0);
}

static int begin(UNUSED void **state)
{
	snprintf(job, sizeof(job), "/tmp/drover-notices-XXXXXX");
	if (!mkdtemp(job))
		return -1;
	put("memory.max", "104857600\n");
	put("memory.events", "oom 9\noom_kill 3\noom_group_kill 0\n");
	return 0;
}

static int end(UNUSED void **state)
{
	return scratch_remove(AT_FDCWD, job, NULL);
}

static void expect(int64_t step, const char *own_events, const char *wanted)
{
	AUTO(freep) char *path = xasprintf("%s/step", job);
	AUTO_JSON *order = js_pack("{s:{s:s}}", "variables", "SLURMD_NODENAME", "n1");
	struct launch launch = {
		.order.header = order, .job = 12, .step = step, .cgroup_path = own_events ? path : NULL
	};
	mkdir(path, 0755);
	put("step/memory.events", own_events ? own_events : "");
	AUTO(buf_free) struct buf line = { 0 };
	notice_of_oom_kills(&launch, &line);
	assert_string_equal(buf_str(&line), wanted);
}

static void a_step_hears_only_of_its_own_kills(UNUSED void **state)
{
	expect(4, "oom 0\noom_kill 1\n",
	       "drover: error: Detected 1 oom-kill event(s) in StepId=12.4 on n1: the job ran out of memory, "
	       "with a limit of 100 MiB. See 'drover why 12'.");
	expect(4, "oom 2\noom_kill 0\n", "");
}

static void a_script_hears_of_all_the_jobs_kills(UNUSED void **state)
{
	expect(STEP_BATCH, "oom_kill 0\n",
	       "drover: error: Detected 3 oom-kill event(s) on n1: the job ran out of memory, "
	       "with a limit of 100 MiB. See 'drover why 12'.");
}

static void without_cgroups_there_is_nothing_to_say(UNUSED void **state)
{
	expect(STEP_BATCH, NULL, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_step_hears_only_of_its_own_kills),
		cmocka_unit_test(a_script_hears_of_all_the_jobs_kills),
		cmocka_unit_test(without_cgroups_there_is_nothing_to_say),
	};
	return cmocka_run_group_tests(tests, begin, end);
}
