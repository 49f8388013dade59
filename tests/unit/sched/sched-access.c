/* Windows, reservations, scavengers, and the choice of nodes. */
#include "tests/unit/sched/cluster.h"

#define scavenge(...) submit(-1, .request = { IN(SCAVENGE), __VA_ARGS__ })

TEST(a_job_starts_as_its_window_opens_and_only_if_it_ends_within_them)
{
	add_nodes(1, 8, 800, 0);
	struct sched_window windows[] = { window(MAIN, "mon-fri 7-19"), window(MAIN, "fri 19-23") };
	sched_set_windows(sched, windows, 2, NULL);
	sched_set_partition(sched, MAIN,
			    &(struct sched_partition_rules){ 0, sched_no_limits, .end_within_window = true });
	struct job *day = submit(HOUR_S, .windows = 1), *both = submit(13 * HOUR_S, .windows = 3);
	struct job *never = submit(13 * HOUR_S, .windows = 1);
	assert_waits(day, WAIT_WINDOW);
	assert_true(sched_next_window_s(sched, &never->sched) == SCHED_NEVER);
	assert_int_equal(sched_foresee(sched, &never->sched, NULL), FORESEE_NEVER);
	assert_int_equal(sched_foresee(sched, &both->sched, NULL), 4 * DAY_S + 7 * HOUR_S);
	sched_set_time(sched, now_s += 7 * HOUR_S - 1);
	settle();
	run_for(5 * DAY_S);
	assert_started_at(day, 7 * HOUR_S);
	assert_started_at(both, 4 * DAY_S + 7 * HOUR_S);
	assert_waits(never, WAIT_WINDOW);
}

TEST(a_wide_job_that_misses_its_window_has_room_kept_in_the_next)
{
	add_nodes(2, 1, 100, 0);
	struct sched_window night = window(MAIN, "0-2");
	sched_set_windows(sched, &night, 1, NULL);
	submit(5 * HOUR_S, .request.partitions = IN(OTHER));
	struct job *wide = submit(HOUR_S, .windows = 1, .request.tasks = 2);
	submit(7 * HOUR_S, .copies = 100, .request.partitions = IN(OTHER));
	run_for(DAY_S + 1);
	assert_started_at(wide, DAY_S);
}

TEST(only_what_ends_in_time_starts_before_a_reservation)
{
	add_nodes(2, 1, 100, 0);
	reserve(7, now_s + 600, now_s + 1200, 3, false);
	struct job *tardy = submit(601, .copies = 1), *own = submit(-1, .reservation = 7);
	assert_waits(tardy, WAIT_RESERVED);
	assert_int_equal(sched_reservation_in_way(&tardy->sched), 7);
	assert_waits(own, WAIT_RESERVATION);
	assert_true(submit(600, .copies = 1)->start_s);
	assert_int_equal(sched_foresee(sched, &tardy->sched, NULL), 1200);
	run_for(1300);
	assert_started_at(own, 600);
	assert_started_at(tardy, 1200);
}

TEST(backfill_plans_round_a_reservation)
{
	add_nodes(2, 1, 100, 0);
	reserve(1, now_s + 600, now_s + 1200, 1, false);
	submit(500, .copies = 1);
	struct job *wide = submit(200, .request.tasks = 2), *late = submit(1201, .copies = 1);
	assert_true(submit(1200, .copies = 1)->start_s && !late->start_s);
	run_for(1300);
	assert_started_at(wide, 1200);
}

TEST(the_fewest_and_youngest_scavengers_go_and_only_once)
{
	add_nodes(3, 2, 200, 0);
	struct job *old = scavenge(.tasks = 2);
	run_for(10);
	struct job *young = scavenge(.tasks = 2);
	run_for(10);
	struct job *small = scavenge(.tasks = 1), *smallest = scavenge(.tasks = 1);
	struct job *job = submit(100, .request.cpus_per_task = 2);
	assert_waits(job, WAIT_PREEMPTION);
	sched_dequeue(sched, &job->sched);
	sched_enqueue(sched, &job->sched);
	run_for(GRACE_S);
	assert_true(job->start_s && young->preempted == 1);
	assert_false(old->preempted || small->preempted || smallest->preempted);
	submit(100, .copies = 1);
	assert_true(smallest->preempted && !small->preempted && !old->preempted);
}

TEST(nothing_is_preempted_in_vain_and_freed_room_is_not_retaken)
{
	add_nodes(3, 1, 100, 0);
	submit(100, .copies = 1);
	struct job *scavenger = scavenge(0), *wide = submit(10, .request.tasks = 3);
	assert_int_equal(sched_foresee(sched, &wide->sched, NULL), 100);
	run_for(99);
	assert_false(scavenger->preempted);
	run_for(1);
	assert_false(scavenge(0)->start_s || submit(1000, .nice = -100)->start_s);
	run_for(GRACE_S);
	assert_started_at(wide, 100 + GRACE_S);
}

TEST(an_array_preempts_for_each_task_and_licences_are_taken_back)
{
	add_nodes(1, 4, 400, 0);
	sched_set_licence(sched, 0, 1);
	struct job *licensed = submit_licensed(1, -1, .request.partitions = IN(SCAVENGE));
	struct job *rest = submit(-1, .copies = 3, .request.partitions = IN(SCAVENGE));
	submit_licensed(1, 100, .copies = 1);
	assert_true(licensed->preempted && !rest->preempted);
	struct job *array = submit(100, .copies = 2);
	run_for(GRACE_S);
	assert_true(rest->preempted == 2 && !array->sched.line && sched_licences_used(sched, 0) == 1);
}

TEST(a_job_scavenges_only_where_it_cannot_start_in_its_own_right)
{
	add_nodes(1, 2, 200, 0);
	sched_set_partition(sched, MAIN,
			    &(struct sched_partition_rules){ .each_user = at_most(RESOURCE_JOBS, 1) });
	assert_int_equal(submit(10, .request.partitions = IN(MAIN) | IN(SCAVENGE))->sched.partition, MAIN);
	assert_int_equal(submit(10, .request.partitions = IN(MAIN) | IN(SCAVENGE))->sched.partition,
			 SCAVENGE);
}

TEST(a_preempted_job_that_never_goes_is_given_up_on)
{
	add_nodes(2, 1, 100, 0);
	struct job *old = scavenge(0);
	scavenge(0);
	struct job *job = submit(100, .copies = 1);
	running.items[1].end_s = SCHED_NEVER;
	run_for(700);
	assert_true(old->preempted && job->start_s);
}

TEST(a_small_job_takes_the_fullest_plain_node)
{
	add_nodes(3, 4, 4000, 0);
	submit(10, .request.tasks = 4);
	submit(100, .request.tasks = 2);
	submit(100, .request.tasks = 3);
	run_for(10);
	assert_int_equal(nodes_of(submit(100, .copies = 1)), 4);
	assert_int_equal(nodes_of(submit(100, .copies = 1)), 2);
}

TEST(a_parallel_job_prefers_plain_and_like_nodes_under_one_switch_but_never_waits_for_them)
{
	add_nodes(1, 16, 4000, 1);
	add_nodes(1, 16, 64000, 0);
	add_nodes(7, 4, 4000, 0);
	static const uint32_t kinds[] = { 1, 2, 2, 2, 2, 3, 4 }, switches[] = { 1, 1, 2, 2, 3, 2, 2 };
	for (uint32_t i = 0; i < 7; i++)
		sched_set_place(sched, 2 + i, kinds[i], switches[i]);
	assert_int_equal(nodes_of(submit(10, .request.tasks = 8)), IN(4) | IN(5));
	assert_int_equal(nodes_of(submit(10, .request.tasks = 8)), IN(3) | IN(6));
	assert_int_equal(nodes_of(submit(10, .request.tasks = 8)), IN(7) | IN(8));
	assert_int_equal(nodes_of(submit(10, .request.tasks = 20)), IN(1) | IN(2));
	assert_int_equal(nodes_of(submit(10, .request.tasks = 8)), IN(0));
}

TEST(a_deep_queue_that_cannot_start_hides_no_job_on_a_large_cluster)
{
	add_nodes(5000, 2, 200, 0);
	submit(100, .copies = 5000, .request.memory_per_node_mb = 150);
	for (int i = 0; i < 150; i++)
		submit(200 + i, .request.memory_per_node_mb = 100, .user = i % 3);
	struct job *small = submit(10, .request.memory_per_node_mb = 10);
	run_for(1);
	assert_true(small->start_s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(a_job_starts_as_its_window_opens_and_only_if_it_ends_within_them),
		SCHED_TEST(a_wide_job_that_misses_its_window_has_room_kept_in_the_next),
		SCHED_TEST(only_what_ends_in_time_starts_before_a_reservation),
		SCHED_TEST(backfill_plans_round_a_reservation),
		SCHED_TEST(the_fewest_and_youngest_scavengers_go_and_only_once),
		SCHED_TEST(nothing_is_preempted_in_vain_and_freed_room_is_not_retaken),
		SCHED_TEST(an_array_preempts_for_each_task_and_licences_are_taken_back),
		SCHED_TEST(a_job_scavenges_only_where_it_cannot_start_in_its_own_right),
		SCHED_TEST(a_preempted_job_that_never_goes_is_given_up_on),
		SCHED_TEST(a_small_job_takes_the_fullest_plain_node),
		SCHED_TEST(
			a_parallel_job_prefers_plain_and_like_nodes_under_one_switch_but_never_waits_for_them),
		SCHED_TEST(a_deep_queue_that_cannot_start_hides_no_job_on_a_large_cluster),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
