/* Limits and licences. */
#include "tests/unit/sched/cluster.h"

static void assert_stopped(const struct job *job, enum sched_limit limit, int64_t held, int64_t wanted)
{
	assert_waits(job, WAIT_LIMIT);
	struct sched_obstacle obstacle = sched_obstacle_of(&job->sched);
	assert_int_equal(obstacle.limit, limit);
	assert_int_equal(obstacle.held, held);
	assert_int_equal(obstacle.wanted, wanted);
}

TEST(a_job_that_a_limit_stops_delays_nobody_and_starts_when_it_is_raised)
{
	add_nodes(1, 8, 800, 0);
	sched_limit_owner(sched, someone, at_most(RESOURCE_CPUS, 4), sched_no_limits);
	submit(-1, .request.tasks = 2);
	struct job *stopped = submit(-1, .request.tasks = 3);
	assert_stopped(stopped, LIMIT_OWNER_TOGETHER, 2, 3);
	assert_true(submit(-1, .request.tasks = 1)->start_s);
	sched_limit_owner(sched, someone, at_most(RESOURCE_CPUS, 4), sched_no_limits);
	assert_false(sched_has_more(sched));
	sched_limit_owner(sched, someone, sched_no_limits, sched_no_limits);
	settle();
	assert_true(stopped->start_s);
}

TEST(what_is_granted_counts_and_not_what_is_asked)
{
	add_nodes(1, 16, 1600, 0);
	add_nodes(4, 4, 4000, 0);
	sched_limit_owner(sched, someone, at_most(RESOURCE_CPUS, 9), sched_no_limits);
	assert_int_equal(
		nodes_of(submit(10, .request = { .exclusive = true, .min_nodes = 1, .max_nodes = 1 })), 2);
	assert_int_equal(nodes_of(submit(10, .request.exclusive = true)), 4);
	assert_stopped(submit(10, .request.exclusive = true), LIMIT_OWNER_TOGETHER, 8, 4);
	run_for(100);
	sched_limit_owner(sched, someone, sched_no_limits, at_most(RESOURCE_MEMORY_MB, 50));
	struct job *job = submit(10, .copies = 1);
	assert_stopped(job, LIMIT_OWNER_EACH_JOB, 0, 100);
	assert_int_equal(sched_lasting_obstacle(sched, &job->sched).most, 50);
	sched_limit_owner(sched, someone, at_most(RESOURCE_CPUS, 3), sched_no_limits);
	job = submit(10, .request = { .min_nodes = 1, .max_nodes = 5 });
	assert_int_equal(__builtin_popcountll(nodes_of(job)), 2);
}

TEST(what_an_owner_holds_moves_with_it)
{
	add_nodes(1, 8, 800, 0);
	struct sched_owner *account = sched_add_owner(sched, NULL, 1, NULL);
	sched_limit_owner(sched, account, at_most(RESOURCE_JOBS, 1), sched_no_limits);
	submit(100, .copies = 1);
	assert_true(sched_move_owner(sched, someone, account));
	assert_false(sched_move_owner(sched, account, someone));
	struct job *job = submit(100, .owner = sched_add_owner(sched, account, 1, NULL));
	assert_ptr_equal(sched_obstacle_of(&job->sched).owner, account);
	assert_true(sched_move_owner(sched, someone, NULL));
	settle();
	assert_true(job->start_s);
}

TEST(a_qos_with_priority_goes_first_however_deep_the_queue)
{
	sched_set_policy(sched, &sched_default_policy);
	add_nodes(1, 1, 1000, 0);
	struct sched_qos *high = sched_add_qos(sched);
	sched_set_qos(sched, high,
		      &(struct sched_qos_rules){ 5, sched_no_limits, sched_no_limits, sched_no_limits,
						 sched_no_limits });
	for (int mb = 1; mb < 500; mb++)
		submit(10, .request.memory_per_node_mb = mb);
	struct job *urgent = submit(10, .qos = high), *unnice = submit(10, .nice = -5000);
	assert_int_equal(sched_priority_of(sched, &urgent->sched).qos, sched_default_policy.qos_weight);
	run_for(30);
	assert_started_at(urgent, 10);
	assert_started_at(unnice, 20);
}

static void outlast_smaller_jobs(bool limited)
{
	add_nodes(1, 100, 100, 0);
	sched_set_licence(sched, 0, 10);
	submit_job((struct sched_job){ .time_limit_s = limited ? 700 : -1 }, 700, 1);
	struct job *greedy = submit_licensed(10, 100, .copies = 1);
	assert_stopped(greedy, LIMIT_LICENCE, 1, 10);
	for (int i = 0; i < 60; i++, run_for(100))
		submit_job((struct sched_job){ .time_limit_s = limited ? 700 : -1 }, 700, 1);
	assert_in_range(greedy->start_s - MONDAY_S, HOUR_S, HOUR_S + 700);
}

TEST(a_job_that_needs_every_licence_gets_them)
{
	outlast_smaller_jobs(true);
}

TEST(even_behind_jobs_without_a_time_limit)
{
	outlast_smaller_jobs(false);
}

TEST(backfill_borrows_the_first_jobs_licence_only_until_it_is_due)
{
	add_nodes(1, 4, 400, 0);
	sched_set_licence(sched, 0, 1);
	submit(100, .request.tasks = 2);
	struct job *first = submit_licensed(1, 10, .request.tasks = 3);
	assert_false(submit_licensed(1, 101, .copies = 1)->start_s);
	assert_true(submit_licensed(1, 50, .copies = 1)->start_s);
	assert_false(submit(500, .request.cpus_per_task = 2)->start_s);
	run_for(60);
	assert_int_equal(sched_licences_used(sched, 0), 0);
	run_for(60);
	assert_started_at(first, 100);
}

TEST(the_first_job_keeps_its_nodes_while_its_licence_is_borrowed)
{
	add_nodes(1, 4, 400, 0);
	sched_set_licence(sched, 0, 1);
	submit(100, .request.tasks = 2);
	struct job *first = submit_licensed(1, 10, .request.tasks = 4);
	assert_true(submit_licensed(1, 50, .copies = 1)->start_s);
	submit(500, .copies = 1);
	run_for(120);
	assert_started_at(first, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(a_job_that_a_limit_stops_delays_nobody_and_starts_when_it_is_raised),
		SCHED_TEST(what_is_granted_counts_and_not_what_is_asked),
		SCHED_TEST(what_an_owner_holds_moves_with_it),
		SCHED_TEST(a_qos_with_priority_goes_first_however_deep_the_queue),
		SCHED_TEST(a_job_that_needs_every_licence_gets_them),
		SCHED_TEST(even_behind_jobs_without_a_time_limit),
		SCHED_TEST(backfill_borrows_the_first_jobs_licence_only_until_it_is_due),
		SCHED_TEST(the_first_job_keeps_its_nodes_while_its_licence_is_borrowed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
