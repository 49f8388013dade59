/* Power operations, and what the head node makes of a BMC's answers. */
#include "tests/unit/headnode/world.h"

static struct exchange *power(const char *action, const char *more)
{
	return admin("power.set", "{'nodes': 'n1', 'action': '%s', 'wait': true%s}", action, more);
}

static const char *last_outcome(const struct exchange *exchange)
{
	return js_str_or_empty(json_array_get(exchange->partials, json_array_size(exchange->partials) - 1),
			       "outcome");
}

static const char *status(void)
{
	return last_outcome(admin("power.status", "{'nodes': 'n1'}"));
}

TEST(off_and_on_do_what_they_say)
{
	struct machine *machine = machine_ready("");
	assert_success(power("off", ""));
	assert_false(machine->powered);
	assert_string_equal(status(), "off");
	assert_false(node_in_service(node_of(machine)));
	assert_success(power("on", ""));
	assert_string_equal(status(), "on");
	assert_true(node_in_service(node_of(machine)));
}

TEST(only_wait_waits_for_the_agent)
{
	struct machine *machine = machine_ready("");
	machine->stuck_in_firmware = true;
	assert_success(power("cycle", ", 'wait': false"));
	struct exchange *waiting = power("cycle", "");
	world_wait(24 * MINUTE_MS);
	assert_false(waiting->answered);
	world_wait(2 * MINUTE_MS);
	assert_node_failed(waiting, "still waiting for the agent after 25 minutes");
	assert_int_equal(node_of(machine)->holds.count, 0);
}

TEST(a_busy_node_stays_on_unless_forced)
{
	struct machine *machine = machine_ready("");
	int64_t job = submit(ALICE, "");
	assert_node_failed(power("off", ""), "it is running jobs");
	assert_node_failed(power("cycle", ""), "it is running jobs");
	assert_int_equal(machine->power_offs, 0);
	assert_true(node_in_service(node_of(machine)));
	assert_success(power("off", ", 'force': true"));
	assert_string_equal(state_of(job), "PENDING");
}

TEST(a_silent_node_with_jobs_counts_as_busy)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "");
	machine_plug(machine, false);
	assert_node_failed(power("off", ""), "may be running jobs");
	assert_true(machine->powered);
}

TEST(no_job_starts_between_the_check_and_the_cut)
{
	struct machine *machine = machine_ready("");
	machine->bmc_slow = true;
	admin("power.status", "{'nodes': 'n1'}");
	struct exchange *off = power("off", "");
	int64_t job = submit(ALICE, "");
	machine->bmc_slow = false;
	world_run();
	assert_success(off);
	assert_int_equal(job_of(job)->attempt, 0);
}

TEST(power_on_does_not_answer_on_while_the_power_is_going_off)
{
	struct machine *machine = machine_ready("");
	machine->bmc_slow = true;
	power("off", "");
	assert_node_failed(power("on", ""), "its power off is under way");
	struct exchange *forced = power("on", ", 'force': true");
	machine->bmc_slow = false;
	world_run();
	assert_success(forced);
	assert_true(node_in_service(node_of(machine)));
}

TEST(a_dead_bmc_fails_its_own_node_and_no_other)
{
	struct machine *dead = machine_ready(""), *good = machine_ready("");
	dead->bmc_dead = true;
	assert_node_failed(power("off", ", 'nodes': 'all'"), "the BMC does not answer");
	assert_true(node_in_service(node_of(dead)));
	assert_false(good->powered);
}

TEST(bad_requests_say_what_is_wrong)
{
	machine_switch_on(machine_new(""));
	assert_node_failed(power("off", ""), "drover bmc add");
	assert_refused(power("dim", ""), -EINVAL, "on, off or cycle");
	assert_refused(power("on", ", 'nodes': 'n[1-2]'"), -ENOENT, "no node or partition 'n2'");
	assert_refused(power("on", ", 'nodes': 'gpu'"), -ENOENT, "'gpu' has no nodes");
	assert_string_equal(status(), "on");
}

TEST(a_reading_from_before_the_hello_requeues_nothing)
{
	struct machine *machine = machine_ready("");
	assert_success(power("off", ""));
	machine->bmc_slow = true;
	struct exchange *asked = admin("power.status", "{'nodes': 'n1'}");
	machine_switch_on(machine);
	int64_t job = submit(ALICE, "");
	machine->bmc_slow = false;
	world_run();
	assert_int_equal(job_of(job)->attempt, 1);
	assert_int_equal(machine->launches, 1);
	assert_string_equal(last_outcome(asked), "on");
}

TEST(an_install_starts_even_if_the_hello_overtakes_the_bmc)
{
	world_configure("[nodes]\nimage = later\n");
	struct machine *machine = machine_new("");
	machine_add_bmc(machine);
	assert_success(power("on", ""));
	machine->bmc_slow = true;
	machine_plug(machine, false);
	power("on", ", 'force': true");
	machine_plug(machine, true);
	world_configure("");
	machine->bmc_slow = false;
	world_run();
	assert_true(node_in_service(node_of(machine)));
}

static void cycle_once(unsigned fuse)
{
	struct machine *machine = machine_ready("");
	world.fuse = fuse;
	assert_success(power("cycle", ""));
	assert_int_equal(machine->power_offs, 1);
	assert_true(node_in_service(node_of(machine)));
}

TEST(a_cycle_cuts_the_power_once_wherever_the_head_node_crashes)
{
	crash_everywhere(cycle_once);
}

static void off_while_busy(unsigned fuse)
{
	struct machine *machine = machine_ready("");
	submit(ALICE, "");
	world.fuse = fuse;
	assert_node_failed(power("off", ""), "running jobs");
	assert_int_equal(machine->power_offs, 0);
	assert_true(node_in_service(node_of(machine)));
}

TEST(a_crash_does_not_make_a_busy_node_look_idle)
{
	crash_everywhere(off_while_busy);
}

static void first_power_on(unsigned fuse)
{
	struct machine *machine = machine_new("");
	machine_add_bmc(machine);
	world.fuse = fuse;
	assert_success(power("on", ""));
	assert_true(node_in_service(node_of(machine)));
	assert_string_equal(buf_str(&machine->erased), "A ");
	assert_int_equal(world.cluster->nodes.count, 1);
}

TEST(a_blank_machine_comes_into_service_wherever_the_head_node_crashes)
{
	crash_everywhere(first_power_on);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(off_and_on_do_what_they_say),
		WORLD_TEST(only_wait_waits_for_the_agent),
		WORLD_TEST(a_busy_node_stays_on_unless_forced),
		WORLD_TEST(a_silent_node_with_jobs_counts_as_busy),
		WORLD_TEST(no_job_starts_between_the_check_and_the_cut),
		WORLD_TEST(power_on_does_not_answer_on_while_the_power_is_going_off),
		WORLD_TEST(a_dead_bmc_fails_its_own_node_and_no_other),
		WORLD_TEST(bad_requests_say_what_is_wrong),
		WORLD_TEST(a_reading_from_before_the_hello_requeues_nothing),
		WORLD_TEST(an_install_starts_even_if_the_hello_overtakes_the_bmc),
		WORLD_TEST(a_cycle_cuts_the_power_once_wherever_the_head_node_crashes),
		WORLD_TEST(a_crash_does_not_make_a_busy_node_look_idle),
		WORLD_TEST(a_blank_machine_comes_into_service_wherever_the_head_node_crashes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
