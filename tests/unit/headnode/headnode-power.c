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
	assert_refused(power("dim", ""), -EINVAL, "on, off, cycle, reset or reboot");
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

TEST(drain_waits_for_the_jobs_and_starts_no_more)
{
	struct machine *machine = machine_ready("");
	int64_t first = submit(ALICE, "");
	struct exchange *off = power("off", ", 'drain': true");
	int64_t second = submit(ALICE, "");
	world_wait(30 * MINUTE_MS);
	assert_true(machine->powered);
	assert_false(off->answered);
	machine_end_step(machine, first, STEP_BATCH, 0);
	assert_success(off);
	assert_false(machine->powered);
	assert_string_equal(state_of(first), "COMPLETED");
	assert_int_equal(job_of(second)->attempt, 0);
	assert_refused(power("off", ", 'drain': true, 'force': true"), -EINVAL, "only one");
}

static void reboot_once(unsigned fuse)
{
	struct machine *machine = machine_ready("");
	unsigned boots = machine->boots;
	int64_t first = submit(ALICE, "");
	world.fuse = fuse;
	struct exchange *reboot = power("reboot", "");
	int64_t second = submit(ALICE, "");
	assert_int_equal(machine->boots, boots);
	machine_end_step(machine, first, STEP_BATCH, 0);
	assert_success(reboot);
	assert_int_equal(machine->boots, boots + 1);
	assert_int_equal(machine->power_offs, 0);
	assert_string_equal(state_of(second), "RUNNING");
}

TEST(a_reboot_drains_reboots_once_and_resumes_wherever_the_head_node_crashes)
{
	crash_everywhere(reboot_once);
}

TEST(a_reboot_cycles_the_power_of_a_node_that_cannot_be_told)
{
	struct machine *machine = machine_ready("");
	machine_plug(machine, false);
	struct exchange *reboot = power("reboot", "");
	assert_int_equal(machine->power_offs, 1);
	machine_plug(machine, true);
	assert_success(reboot);
}

TEST(a_reboot_leaves_an_admins_hold)
{
	struct machine *machine = machine_ready("");
	assert_success(admin("node.hold", "{'nodes': 'n1', 'reason': 'fan'}"));
	assert_success(power("reboot", ""));
	assert_string_equal(hold_on(machine, HOLD_ADMIN), "fan");
}

TEST(a_soft_off_never_cuts_the_power_and_says_when_nothing_happened)
{
	struct machine *machine = machine_ready("");
	machine->ignores_buttons = true;
	struct exchange *off = power("off", ", 'soft': true");
	world_wait(11 * MINUTE_MS);
	assert_node_failed(off, "accepted the request, but nothing happened");
	assert_true(node_in_service(node_of(machine)));
	machine->ignores_buttons = false;
	assert_success(power("off", ", 'soft': true"));
	assert_false(machine->powered);
	assert_int_equal(machine->power_offs, 0);
}

TEST(a_reset_restarts_or_starts_a_node_and_says_when_nothing_happened)
{
	struct machine *machine = machine_ready("");
	unsigned boots = machine->boots;
	assert_success(power("reset", ""));
	assert_int_equal(machine->boots, boots + 1);
	machine->ignores_buttons = true;
	assert_node_failed(power("reset", ""), "nothing happened");
	assert_success(power("off", ""));
	assert_success(power("reset", ""));
	assert_true(node_in_service(node_of(machine)));
}

TEST(a_node_that_must_stay_on_is_reset_in_place_of_a_cycle)
{
	struct machine *machine = machine_ready("");
	unsigned boots = machine->boots;
	world_configure("[power]\nnever_off_nodes = n1\n");
	assert_node_failed(power("off", ", 'force': true"), "never_off_nodes");
	assert_success(power("cycle", ""));
	assert_int_equal(machine->boots, boots + 1);
	assert_success(admin("node.reimage", "{'nodes': 'n1', 'wait': true}"));
	assert_int_equal(machine->power_offs, 0);
}

TEST(askers_of_the_status_share_an_errand_but_never_one_that_has_left)
{
	struct machine *machine = machine_ready("");
	unsigned errands = machine->errands;
	machine->bmc_slow = true;
	struct exchange *first = admin("power.status", "{'nodes': 'n1'}");
	machine_cut_power(machine);
	admin("power.status", "{'nodes': 'n1'}");
	struct exchange *third = admin("power.status", "{'nodes': 'n1'}");
	machine->bmc_slow = false;
	world_run();
	assert_string_equal(last_outcome(first), "on");
	assert_string_equal(last_outcome(third), "off");
	assert_int_equal(machine->errands, errands + 2);
}

TEST(a_gap_keeps_errands_apart)
{
	machine_ready("");
	world_configure("[bmc]\ngap = 5\n");
	world_wait(5 * SECOND_MS);
	assert_string_equal(status(), "on");
	struct exchange *second = admin("power.status", "{'nodes': 'n1'}");
	world_wait(4 * SECOND_MS);
	assert_false(second->answered);
	world_wait(SECOND_MS);
	assert_success(second);
}

TEST(a_refused_login_is_tried_again_only_seldom_or_by_an_admin)
{
	struct machine *machine = machine_ready("");
	assert_success(admin("power.set", "{'nodes': 'n1', 'action': 'off'}"));
	machine->bmc_refuses = true;
	machine->errands = 0;
	world_wait(45 * MINUTE_MS);
	assert_int_equal(machine->errands, 2);
	machine->bmc_refuses = false;
	assert_string_equal(status(), "off");
}

TEST(a_forced_power_on_calls_off_every_kind_of_drain)
{
	struct machine *machine = machine_ready("");
	unsigned boots = machine->boots;
	const char *actions[] = { "off", "cycle", "reset", "reboot" };
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		int64_t job = submit(ALICE, "");
		assert_success(power(actions[i], ", 'drain': true, 'wait': false"));
		assert_success(power("on", ", 'force': true"));
		machine_end_step(machine, job, STEP_BATCH, 0);
		assert_true(node_in_service(node_of(machine)));
		assert_int_equal(machine->boots, boots);
	}
}

TEST(only_a_command_that_may_wait_follows_a_drain)
{
	machine_ready("");
	submit(ALICE, "");
	assert_success(power("off", ", 'drain': true, 'wait': false"));
	assert_success(power("off", ", 'drain': true, 'wait': false"));
	assert_node_failed(power("off", ", 'wait': false"), "its power off is under way (draining)");
}

TEST(an_outlet_serves_a_reimage_and_has_the_last_word_beside_a_bmc)
{
	struct machine *machine = machine_ready("");
	world_configure("[power]\noutlet_command = /bin/pdu\noutlet_nodes = n1\n");
	assert_node_failed(power("off", ", 'soft': true"), "only an outlet");
	assert_true(machine->powered);
	assert_success(admin("bmc.forget", "{'nodes': 'n1'}"));
	assert_success(admin("node.reimage", "{'nodes': 'n1', 'wait': true}"));
	assert_string_equal(buf_str(&machine->erased), "A ");
	assert_int_equal(machine->power_offs, 1);
	assert_true(node_in_service(node_of(machine)));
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
		WORLD_TEST(drain_waits_for_the_jobs_and_starts_no_more),
		WORLD_TEST(a_reboot_drains_reboots_once_and_resumes_wherever_the_head_node_crashes),
		WORLD_TEST(a_reboot_cycles_the_power_of_a_node_that_cannot_be_told),
		WORLD_TEST(a_reboot_leaves_an_admins_hold),
		WORLD_TEST(a_soft_off_never_cuts_the_power_and_says_when_nothing_happened),
		WORLD_TEST(a_reset_restarts_or_starts_a_node_and_says_when_nothing_happened),
		WORLD_TEST(a_node_that_must_stay_on_is_reset_in_place_of_a_cycle),
		WORLD_TEST(askers_of_the_status_share_an_errand_but_never_one_that_has_left),
		WORLD_TEST(a_gap_keeps_errands_apart),
		WORLD_TEST(a_refused_login_is_tried_again_only_seldom_or_by_an_admin),
		WORLD_TEST(a_forced_power_on_calls_off_every_kind_of_drain),
		WORLD_TEST(only_a_command_that_may_wait_follows_a_drain),
		WORLD_TEST(an_outlet_serves_a_reimage_and_has_the_last_word_beside_a_bmc),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
