/* Reservations. The world begins on Tuesday at 22:13:20 UTC. */
#include <inttypes.h>

#include "tests/unit/headnode/world.h"

#define HOUR_S ((int64_t)3600)
#define DAY_S (24 * HOUR_S)
#define CLASS "'name': 'class', 'users': 'u1000', "

static struct exchange *reserve(int64_t in_s, int64_t length_s, const char *fields)
{
	return admin("reservation.set",
		     "{'create': true, 'start_s': %" PRId64 ", 'duration_s': %" PRId64 ", %s}",
		     world.now_ms / SECOND_MS + in_s, length_s, fields);
}

static json_t *shown(void)
{
	return json_loads(buf_str(&admin("access.list", "{'what': 'reservations'}")->reply.payload), 0, NULL);
}

static int64_t next_start_s(void)
{
	AUTO_JSON *list = shown();
	return js_int(json_array_get(list, 0), "start_s");
}

static const char *reason(int64_t job)
{
	return job_reason(job_of(job));
}

TEST(before_maintenance_only_jobs_that_will_have_ended_start)
{
	machine_ready("");
	assert_success(reserve(HOUR_S, HOUR_S, "'users': 'root', 'nodes': 'ALL', 'flags': 'maint'"));
	int64_t lengthy = submit(ALICE, "'time_limit_s': 3700");
	assert_string_equal(state_of(submit(ALICE, "'time_limit_s': 3500")), "RUNNING");
	world_crash();
	world_run();
	assert_string_equal(reason(lengthy), "ReqNodeNotAvail, Reserved for maintenance");
	const char *sentences = why(ALICE, "1");
	assert_contains(sentences, "the reservation root_1 keeps n1 for maintenance from");
	assert_contains(sentences, "(in 2:00:00) on n1");
	assert_contains(sentences, "It would start now with --time=59:00");
	world_wait(90 * MINUTE_MS);
	assert_string_equal(listed(admin("partition.nodes", "{}"), 0, (int)NODE_STATE), "maint");
	assert_string_equal(state_of(lengthy), "PENDING");
	world_wait(30 * MINUTE_MS);
	assert_string_equal(state_of(lengthy), "RUNNING");
	assert_int_equal(next_start_s(), 0);
}

TEST(a_groups_nodes_are_for_its_jobs_that_name_them)
{
	machine_ready("");
	machine_ready("");
	assert_success(reserve(60, HOUR_S, CLASS "'nodes': 'n2'"));
	assert_refused(try_submit(as_user(BOB), "'reservation': 'class'"), -EACCES,
		       "class is for the user u1000");
	assert_refused(try_submit(as_user(ALICE), "'reservation': 'clas'"), -ENOENT, "there is no 'clas'");
	int64_t inside = submit(ALICE, "'reservation': 'CLASS'"), outside = submit(ALICE, "'required': 'n2'");
	assert_string_equal(reason(inside), "Reservation");
	assert_contains(why(ALICE, "2"), "'scontrol update job=2 reservation=class'");
	world_wait(MINUTE_MS);
	assert_string_equal(listed(admin("job.list", "{'jobs': [1]}"), 0, JOB_NODES), "n2");
	assert_string_equal(reason(outside), "ReqNodeNotAvail, May be reserved for other job");
	assert_contains(js_str_or_empty(try_submit(as_user(ALICE),
						   "'reservation': 'class', 'shape': {'min_nodes': 2}")
						->reply.header,
					"warning"),
			"the reservation class has n2, of which 1 with 4 CPUs suit the job");
	assert_refused(admin("reservation.delete", "{'name': 'class'}"), -EBUSY, "in use, as by job 1");
	world_wait(60 * MINUTE_MS);
	assert_string_equal(state_of(inside), "RUNNING");
	assert_string_equal(state_of(outside), "RUNNING");
	assert_string_equal(reason(3), "ReservationDeleted");
	assert_contains(why(ALICE, "3"), "'scontrol update job=3 reservation=' lets it run without one");
	assert_success(ask(as_user(ALICE), "job.update", "{'job': 3, 'reservation': ''}"));
	assert_string_equal(state_of(3), "RUNNING");
}

TEST(an_update_changes_only_what_it_names_and_reaches_waiting_jobs)
{
	machine_ready("");
	assert_success(reserve(HOUR_S, HOUR_S, CLASS "'nodes': 'n1'"));
	int64_t job = submit(ALICE, "'reservation': 'class'"), start_s = next_start_s();
	assert_success(admin("reservation.set", "{'name': 'class', 'users': 'u1001'}"));
	assert_string_equal(reason(job), "ReservationInvalid");
	assert_refused(admin("reservation.set", "{'name': 'class', 'users': 'u1000', 'nodes': 'n7'}"),
		       -ENOENT, "n7");
	assert_string_equal(reason(job), "ReservationInvalid");
	assert_int_equal(next_start_s(), start_s);
	assert_success(admin("reservation.set", "{'name': 'class', 'users': 'u1000', 'start_s': %" PRId64 "}",
			     start_s - HOUR_S));
	assert_string_equal(state_of(job), "RUNNING");
	AUTO_JSON *list = shown();
	assert_int_equal(js_int(json_array_get(list, 0), "end_s"), start_s);
}

TEST(a_count_of_nodes_takes_plain_ones_that_are_free_then)
{
	machine_ready(HARDWARE(4, 64));
	for (int i = 0; i < 3; i++)
		machine_ready("");
	submit(BOB, "'required': 'n2', 'time_limit_s': 7200");
	assert_refused(reserve(HOUR_S, HOUR_S, CLASS "'nodes': 'n2'"), -EBUSY, "job 1 may still run on n2");
	assert_success(reserve(HOUR_S, HOUR_S, CLASS "'node_count': 2"));
	AUTO_JSON *list = shown();
	assert_string_equal(js_str(json_array_get(list, 0), "nodes"), "n[3-4]");
	assert_refused(reserve(HOUR_S, 60, "'users': 'x', 'node_count': 2"), -EBUSY,
		       "has 4, and 1 of them are free");
	assert_refused(reserve(HOUR_S, 60, "'users': 'x', 'nodes': 'n4'"), -EEXIST, "class has n4 then");
	assert_success(reserve(2 * HOUR_S, 60, "'users': 'x', 'nodes': 'n[2-4]'"));
	assert_success(reserve(0, DAY_S, "'users': 'root', 'nodes': 'all', 'flags': 'ignore_jobs,MAINT'"));
}

TEST(one_that_repeats_keeps_its_time_on_the_wall_and_skips_weekends)
{
	VEC_PUSH(&world.config->zone, (struct zone_change){ 0, 0 });
	VEC_PUSH(&world.config->zone, (struct zone_change){ 1700013600, -3600 });
	machine_ready("");
	assert_success(reserve(60, 600, CLASS "'nodes': 'n1', 'flags': 'weekday'"));
	int64_t first_s = next_start_s();
	assert_refused(reserve(13 * DAY_S + HOUR_S, 300, "'users': 'x', 'nodes': 'n1'"), -EEXIST,
		       "class has n1");
	assert_success(reserve(11 * DAY_S + HOUR_S, 300, "'users': 'x', 'nodes': 'n1'"));
	world_wait(20 * MINUTE_MS);
	assert_int_equal(next_start_s(), first_s + 25 * HOUR_S);
	world_wait(74 * HOUR_S * SECOND_MS);
	world_crash();
	assert_int_equal(next_start_s(), first_s + 6 * DAY_S + HOUR_S);
}

TEST(a_job_that_would_run_into_the_next_period_does_not_start_as_this_one_ends)
{
	machine_ready("");
	assert_success(reserve(0, 600, CLASS "'nodes': 'n1', 'flags': 'daily'"));
	int64_t lengthy = submit(BOB, "'time_limit_s': 86000");
	/* A request comes before the next tick does. */
	world.now_ms += 600 * SECOND_MS;
	assert_string_equal(state_of(submit(BOB, "'time_limit_s': 85000")), "RUNNING");
	assert_string_equal(state_of(lengthy), "PENDING");
}

TEST(a_job_that_fits_between_no_two_periods_keeps_no_other_node_idle)
{
	machine_ready("");
	machine_ready("");
	assert_success(reserve(2 * HOUR_S, 600, CLASS "'nodes': 'n1', 'flags': 'daily'"));
	submit(BOB, "'time_limit_s': 100000, 'shape': {'min_nodes': 2, 'exclusive': true}");
	world_wait(90 * MINUTE_MS);
	assert_string_equal(state_of(submit(BOB, "'time_limit_s': 100000, 'nice': 10000")), "RUNNING");
}

TEST(one_that_cannot_work_is_refused_with_the_cause)
{
	static const struct {
		int64_t in_s, length_s;
		const char *fields, *cause;
		int code;
	} cases[] = {
		{ -600, 60, CLASS "'nodes': 'n1'", "would have ended already", -EINVAL },
		{ 0, INT64_MAX, CLASS "'nodes': 'n1'", "an end after that", -EINVAL },
		{ 0, 2 * DAY_S, CLASS "'nodes': 'n1', 'flags': 'daily'", "longer than the day", -EINVAL },
		{ 0, 60, CLASS "'nodes': 'n1', 'flags': 'daily,weekly'", "only one of", -EINVAL },
		{ 0, 60, CLASS "'nodes': 'n1', 'flags': 'flex'", "'flex' is not supported", -EINVAL },
		{ 0, 60, CLASS "'nodes': 'n1', 'node_count': 1", "either Nodes or NodeCnt", -EINVAL },
		{ 0, 60, CLASS "'node_count': 1, 'partition': 'x'", "Invalid partition name", -ENOENT },
		{ 0, 60, "'nodes': 'n1'", "Either Users/Groups and/or Accounts", -EINVAL },
		{ 0, 60, "'nodes': 'n1', 'accounts': 'chem'", "there is no 'chem'", -ENOENT },
		{ 0, 60, "'nodes': 'n1', 'users': 'x', 'name': 'a b'", "not 'a b'", -EINVAL },
	};
	machine_ready("");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(reserve(cases[i].in_s, cases[i].length_s, cases[i].fields), cases[i].code,
			       cases[i].cause);
	assert_int_equal(next_start_s(), 0);
}

static void reserve_at(unsigned fuse)
{
	machine_ready("");
	world.fuse = fuse;
	assert_success(reserve(0, HOUR_S, "'users': 'u1000', 'nodes': 'n1'"));
	AUTO_JSON *list = shown();
	assert_int_equal(json_array_size(list), 1);
	assert_string_equal(state_of(submit(BOB, "")), "PENDING");
}

TEST(it_is_made_once_wherever_the_head_node_crashes)
{
	crash_everywhere(reserve_at);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(before_maintenance_only_jobs_that_will_have_ended_start),
		WORLD_TEST(a_groups_nodes_are_for_its_jobs_that_name_them),
		WORLD_TEST(an_update_changes_only_what_it_names_and_reaches_waiting_jobs),
		WORLD_TEST(a_count_of_nodes_takes_plain_ones_that_are_free_then),
		WORLD_TEST(one_that_repeats_keeps_its_time_on_the_wall_and_skips_weekends),
		WORLD_TEST(a_job_that_would_run_into_the_next_period_does_not_start_as_this_one_ends),
		WORLD_TEST(a_job_that_fits_between_no_two_periods_keeps_no_other_node_idle),
		WORLD_TEST(one_that_cannot_work_is_refused_with_the_cause),
		WORLD_TEST(it_is_made_once_wherever_the_head_node_crashes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
