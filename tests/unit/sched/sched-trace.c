/* Reading a trace, and replaying it. */
#include "sched/simulate.h"
#include "tests/unit/unit.h"

#define JOB(submit, run, cpus, asked_cpus, limit)                                                            \
	"1 " #submit " -1 " #run " " #cpus " -1 -1 " #asked_cpus " " #limit " -1 1 7 -1 -1 -1 -1 -1 -1"

static struct err err;

static int read_text(const char *text, struct trace *trace)
{
	return trace_read((struct span){ text, strlen(text) }, 0, trace, &err);
}

TEST(a_small_trace_gives_the_figures_worked_out_by_hand)
{
	/* The second waits 100 s for the first. The third fits in before it, and the fourth, cut at 200 s,
	 * does not. */
	AUTO(trace_free) struct trace trace = { 0 };
	assert_int_equal(
		read_text("\xef\xbb\xbf; MaxProcs: 4\r\n\r\n" JOB(0, 100, 3, -1, -1) "\r\n" JOB(
				  0, 50, 1, 4,
				  50) "\r\n" JOB(20, 999, 1, 1,
						 200) "\r\n" JOB(10, 5, 1, 1,
								 90) "\r\n" JOB(30, 0, 1, 1,
										9) "\r\n" JOB(30, 9, 5, 5, 9),
			  &trace),
		0);
	assert_true(trace.jobs.count == 4 && trace.never_ran == 1 && trace.too_large == 1);
	struct simulation result = simulate(&trace, &sched_arrival_policy);
	assert_int_equal(result.max_wait_s, 130);
	assert_float_equal(result.mean_wait_s, 230.0 / 4, 1e-6);
	assert_float_equal(result.mean_bounded_slowdown, (1 + 3 + 1 + 1.65) / 4, 1e-6);
	assert_float_equal(result.utilization, (300 + 200 + 5 + 200) / (350.0 * 4), 1e-6);
}

TEST(a_bad_trace_is_refused_with_its_line)
{
	static const char *const cases[][2] = {
		{ "; MaxProcs: 4\n" JOB(0, 1, 1, 1, 1) "\n2 5 -1 7",
		  "line 3: it has 4 fields, not 18; is the trace cut short?" },
		{ "; MaxProcs: 4\n" JOB(0, x, 1, 1, 1), "line 2: field 4 is 'x'" },
		{ "; MaxProcs: 4\n" JOB(0, nan, 1, 1, 1), "line 2: field 4" },
		{ "; MaxProcs: 4\n" JOB(-1, 1, 1, 1, 1), "line 2: the job has no time" },
		{ "; MaxProcs: many\n", "line 1: MaxProcs" },
		{ JOB(0, 1, 1, 1, 1), "--cpus" },
		{ "", "no job" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(trace_free) struct trace trace = { 0 };
		assert_true(read_text(cases[i][0], &trace) < 0);
		assert_contains(err.text, cases[i][1]);
	}
}

TEST(a_damaged_line_is_named)
{
	static const char text[] = "; MaxProcs: 4\n" JOB(0, 1, 1, 1, 1) "\n2 5\0\0\0";
	AUTO(trace_free) struct trace trace = { 0 };
	assert_true(trace_read((struct span){ text, sizeof(text) - 1 }, 0, &trace, &err) < 0);
	assert_contains(err.text, "line 3: it is not plain text");
}

TEST(nodes_count_as_cpus_where_the_header_gives_no_others)
{
	static const char *const headers[] = { "; MaxNodes: 8\n", "; MaxProcs: -1\n; MaxNodes: 8\n",
					       "; MaxNodes: 2\n; MaxProcs: 8\n; MaxNodes: 3\n" };
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		AUTO(trace_free) struct trace trace = { 0 };
		AUTO(freep) char *text = xasprintf("%s" JOB(0, 1, 1, 1, 1), headers[i]);
		assert_int_equal(read_text(text, &trace), 0);
		assert_int_equal(trace.cpus, 8);
	}
}

TEST(a_bad_setting_is_refused_and_changes_nothing)
{
	struct sched_policy policy = sched_default_policy;
	assert_int_equal(sched_policy_set(&policy, "luck", "1", &err), -ENOENT);
	assert_true(sched_policy_set(&policy, "age_weight", "-1", &err) < 0);
	assert_true(sched_policy_set(&policy, "half_life", "0", &err) < 0);
	assert_memory_equal(&policy, &sched_default_policy, sizeof(policy));
	assert_int_equal(sched_policy_set(&policy, "Half_Life", "2h", &err), 0);
	assert_int_equal(policy.half_life_s, 7200);
}

TEST(all_of_a_users_unlike_jobs_start_at_once_if_they_fit)
{
	AUTO(trace_free) struct trace trace = { .cpus = 500 };
	for (int64_t i = 0; i < 500; i++)
		VEC_PUSH(&trace.jobs, (struct traced_job){ .run_s = 100, .limit_s = 100 + i, .cpus = 1 });
	assert_int_equal(simulate(&trace, &sched_arrival_policy).max_wait_s, 0);
}

TEST(a_job_that_starts_at_time_0_is_charged)
{
	AUTO(trace_free) struct trace trace = { .cpus = 1 };
	for (int64_t i = 0; i < 3; i++)
		VEC_PUSH(&trace.jobs,
			 (struct traced_job){
				 .run_s = i < 2 ? 9000 : 3000, .limit_s = 9000, .cpus = 1, .user = i / 2 });
	/* The other user's job goes second. */
	assert_int_equal(simulate(&trace, &sched_default_policy).max_wait_s, 12000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_trace_gives_the_figures_worked_out_by_hand),
		cmocka_unit_test(a_bad_trace_is_refused_with_its_line),
		cmocka_unit_test(a_damaged_line_is_named),
		cmocka_unit_test(nodes_count_as_cpus_where_the_header_gives_no_others),
		cmocka_unit_test(a_bad_setting_is_refused_and_changes_nothing),
		cmocka_unit_test(all_of_a_users_unlike_jobs_start_at_once_if_they_fit),
		cmocka_unit_test(a_job_that_starts_at_time_0_is_charged),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
