/* What keeps a long queue cheap must not change what happens to its jobs. */
#include "tests/unit/headnode/world.h"

TEST(changing_one_job_leaves_those_that_shared_its_strings_alone)
{
	machine_ready("");
	submit(ALICE, "'held': true, 'comment': 'same'");
	submit(ALICE, "'held': true, 'comment': 'same'");
	assert_ptr_equal(job_of(1)->comment, job_of(2)->comment);
	assert_success(admin("job.update", "{'job': 1, 'comment': 'other', 'name': 'renamed'}"));
	assert_string_equal(job_of(1)->comment, "other");
	assert_ptr_equal(job_of(1)->user, job_of(2)->user);
	assert_string_equal(listed(admin("job.history", "{'names': ['renamed']}"), 0, JOB_ID), "1");
	assert_success(admin("job.cancel", "{'jobs': [1]}"));
	world_wait(11 * MINUTE_MS);
	assert_string_equal(job_of(2)->comment, "same");
	assert_string_equal(job_of(2)->name, "job");
	assert_null(job_of(2)->own_run);
}

TEST(each_job_wakes_at_its_own_time_however_often_that_was_changed)
{
	enum {
		JOBS = 12
	};
	machine_ready(HARDWARE(16, 64));
	for (int job = 1; job <= JOBS; job++)
		submit(ALICE, "'begin_ms': 1800000000000");
	for (int round = 4; round >= 1; round--)
		for (int job = 1; job <= JOBS; job++)
			assert_success(
				admin("job.update", "{'job': %d, 'begin_ms': %lld}", job,
				      (long long)(world.now_ms + (job * 5 % JOBS + 1) * SECOND_MS * round)));
	assert_in_range(jobs_of(world.cluster)->alarms.count, JOBS, 2 * JOBS + 1);
	for (int second = 1; second <= JOBS; second++) {
		world_wait(SECOND_MS);
		for (int job = 1; job <= JOBS; job++)
			assert_string_equal(state_of(job), job * 5 % JOBS < second ? "RUNNING" : "PENDING");
	}
}

TEST(a_job_that_is_requeued_and_ends_again_stays_for_its_full_time)
{
	struct machine *machine = machine_ready("");
	machine_end_step(machine, submit(ALICE, ""), STEP_BATCH, 0);
	world_wait(9 * MINUTE_MS);
	assert_success(admin("job.requeue", "{'job': 1}"));
	machine_end_step(machine, 1, STEP_BATCH, 0);
	world_wait(9 * MINUTE_MS);
	assert_string_equal(state_of(1), "COMPLETED");
	world_wait(2 * MINUTE_MS);
	assert_null(job_find(jobs_of(world.cluster), 1));
}

TEST(a_request_id_counts_for_its_own_user_until_the_job_is_archived)
{
	assert_int_equal(submit(ALICE, "'held': true, 'request': 'same'"), 1);
	assert_int_equal(submit(BOB, "'held': true, 'request': 'same'"), 2);
	world_crash();
	assert_int_equal(submit(ALICE, "'held': true, 'request': 'same'"), 1);
	assert_success(admin("job.cancel", "{'jobs': [1]}"));
	world_wait(11 * MINUTE_MS);
	assert_int_equal(submit(BOB, "'held': true, 'request': 'same'"), 2);
	assert_int_equal(submit(ALICE, "'held': true, 'request': 'same'"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(changing_one_job_leaves_those_that_shared_its_strings_alone),
		WORLD_TEST(each_job_wakes_at_its_own_time_however_often_that_was_changed),
		WORLD_TEST(a_job_that_is_requeued_and_ends_again_stays_for_its_full_time),
		WORLD_TEST(a_request_id_counts_for_its_own_user_until_the_job_is_archived),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
