/* Fair share and backfill in the head node. */
#include "lib/account-columns.h"
#include "tests/unit/headnode/world.h"

#define WHOLE(seconds) "'shape': {'exclusive': true}, 'time_limit_s': " #seconds

static int64_t number(int64_t job, enum job_column column)
{
	return strtoll(listed(admin("job.list", "{'jobs': [%d]}", (int)job), 0, column), NULL, 10);
}

static int64_t used_by(const char *user)
{
	struct span rest = buf_span(&admin("account.list", "{'usage': true}")->reply.payload);
	bool found = false;
	for (int i = 0; rest.len; i = (i + 1) % ACCOUNT_COLUMNS) {
		const char *cell = span_next_field(&rest);
		found |= i == ACCOUNT_USER && streq(cell, user);
		if (found && i == ACCOUNT_CPU_S)
			return strtoll(cell, NULL, 10);
	}
	return -1;
}

TEST(usage_outlasts_a_restart_and_lets_a_newcomer_go_first)
{
	struct machine *machine = machine_ready("");
	int64_t first = submit(ALICE, WHOLE(90000));
	world_wait(600 * MINUTE_MS);
	machine_end_step(machine, first, STEP_BATCH, 0);
	world_crash();
	int64_t plug = submit(0, WHOLE(60)), heavy = submit(ALICE, WHOLE(60)), light = submit(BOB, WHOLE(60));
	assert_true(number(light, JOB_FAIR_SHARE_POINTS) > 2 * number(heavy, JOB_FAIR_SHARE_POINTS));
	assert_contains(why(ALICE, "3"), "u1000 has had 100% of the recent CPU time, with a share of 33%");
	assert_in_range(used_by("u1000"), 142000, 144000);
	machine_end_step(machine, plug, STEP_BATCH, 0);
	assert_string_equal(state_of(light), "RUNNING");
}

TEST(without_weights_jobs_go_by_arrival)
{
	world_configure("[priority]\nfair_share_weight = 0\nbrevity_weight = 0\n");
	struct machine *machine = machine_ready("");
	int64_t first = submit(ALICE, WHOLE(90000));
	world_wait(600 * MINUTE_MS);
	int64_t heavy = submit(ALICE, WHOLE(60));
	submit(BOB, WHOLE(60));
	machine_end_step(machine, first, STEP_BATCH, 0);
	assert_string_equal(state_of(heavy), "RUNNING");
}

TEST(backfill_and_the_expected_start_follow_a_restart_and_a_changed_limit)
{
	machine_ready("");
	submit(ALICE, "'time_limit_s': 3600");
	int64_t wide = submit(ALICE, WHOLE(60)), start_ms = world.now_ms;
	world_crash();
	world_run();
	assert_int_equal(number(wide, JOB_EXPECTED_MS), start_ms + 60 * MINUTE_MS);
	assert_string_equal(state_of(submit(ALICE, "'time_limit_s': 3600")), "RUNNING");
	int64_t longer = submit(ALICE, "'time_limit_s': 7200, 'nice': 5000");
	assert_contains(why(ALICE, "4"), "start now with --time=59:00");
	assert_success(admin("job.update", "{'job': 1, 'time_limit_s': 7200}"));
	assert_string_equal(state_of(longer), "RUNNING");
	assert_int_equal(number(wide, JOB_EXPECTED_MS), start_ms + 120 * MINUTE_MS);
}

TEST(a_restart_charges_a_job_for_just_the_time_that_it_has_run)
{
	struct machine *machine = machine_ready("");
	machine_end_step(machine, submit(ALICE, WHOLE(60)), STEP_BATCH, 0);
	world_wait(600 * MINUTE_MS);
	submit(ALICE, WHOLE(90000));
	for (int minutes = 0; minutes <= 60; minutes += 30) {
		world_crash();
		world_run();
		assert_in_range(used_by("u1000"), minutes * 238, minutes * 240 + 20);
		world_wait(30 * MINUTE_MS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(usage_outlasts_a_restart_and_lets_a_newcomer_go_first),
		WORLD_TEST(without_weights_jobs_go_by_arrival),
		WORLD_TEST(backfill_and_the_expected_start_follow_a_restart_and_a_changed_limit),
		WORLD_TEST(a_restart_charges_a_job_for_just_the_time_that_it_has_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
