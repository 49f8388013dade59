/* Staged power: no circuit's limits are passed, whoever asks and wherever the head node crashes. */
#include "tests/unit/headnode/world.h"

#define COUNT 6

static struct machine *machines[COUNT];

/* Installed nodes that are off, and that will stay in their firmware once they are on. */
static void begin_with(const char *configuration)
{
	for (size_t i = 0; i < COUNT; i++)
		machines[i] = machine_ready("");
	assert_success(admin("power.set", "{'nodes': 'all', 'action': 'off'}"));
	for (size_t i = 0; i < COUNT; i++)
		machines[i]->stuck_in_firmware = true;
	world_configure(configuration);
	world_wait(2 * MINUTE_MS);
}

static struct exchange *power_on(const char *nodes)
{
	return admin("power.set", "{'nodes': '%s', 'action': 'on'}", nodes);
}

static unsigned powered(void)
{
	unsigned count = 0;
	for (size_t i = 0; i < COUNT; i++)
		count += machines[i]->powered;
	return count;
}

/* The most of the machines from @first to before @end that started within any @span_s seconds. */
static unsigned most_within(size_t first, size_t end, int64_t span_s)
{
	unsigned most = 0;
	for (size_t i = first; i < end; i++) {
		unsigned count = 0;
		for (size_t j = first; j < end; j++)
			count += (uint64_t)(machines[j]->powered_ms - machines[i]->powered_ms) <
				 (uint64_t)span_s * SECOND_MS;
		most = count > most ? count : most;
	}
	return most;
}

TEST(only_so_many_start_at_once_and_the_command_shows_who_waits)
{
	begin_with("[circuit a]\nnodes = n[1-6]\nat_once = 2\nstart_time = 10\n");
	struct exchange *on = power_on("all");
	assert_int_equal(powered(), 2);
	AUTO(freep) char *progress = json_dumps(on->partials, 0);
	assert_contains(progress, "waiting for its turn to power on in a");
	world_wait(9 * SECOND_MS);
	assert_int_equal(powered(), 2);
	world_wait(11 * SECOND_MS);
	assert_int_equal(powered(), 6);
	assert_success(on);
}

TEST(a_node_that_has_connected_makes_room_early)
{
	begin_with("[power]\nat_once = 1\nstart_time = 10m\n");
	power_on("all");
	machines[0]->stuck_in_firmware = false;
	world_run();
	assert_int_equal(powered(), 2);
}

TEST(a_node_obeys_both_its_rack_and_its_circuit)
{
	begin_with("[rack r]\nnodes = n[1-4]\nspacing = 3\n[circuit c]\nnodes = n[3-6]\nat_once = "
		   "1\nstart_time = 5\n");
	struct exchange *on = power_on("all");
	assert_int_equal(powered(), 2);
	world_wait(MINUTE_MS);
	assert_success(on);
	assert_int_equal(most_within(0, 4, 3), 1);
	assert_int_equal(most_within(2, 6, 5), 1);
}

TEST(a_cycle_a_reset_and_a_reimage_wait_their_turns_too)
{
	begin_with("[power]\nspacing = 10\n");
	admin("power.set", "{'nodes': 'n[1-2]', 'action': 'cycle'}");
	admin("power.set", "{'nodes': 'n[3-4]', 'action': 'reset'}");
	admin("node.reimage", "{'nodes': 'n[5-6]'}");
	world_wait(MINUTE_MS);
	assert_int_equal(powered(), 6);
	assert_int_equal(most_within(0, COUNT, 10), 1);
}

TEST(a_dead_bmc_and_a_node_that_is_on_take_no_turn)
{
	begin_with("[power]\nat_once = 1\n");
	machines[0]->bmc_dead = true;
	machines[1]->powered = true;
	assert_node_failed(power_on("n[1-3]"), "does not answer");
	assert_true(machines[2]->powered);
}

TEST(a_node_that_is_told_off_while_it_waits_never_starts)
{
	begin_with("[power]\nat_once = 1\n");
	power_on("n[1-3]");
	assert_success(admin("power.set", "{'nodes': 'n2', 'action': 'off', 'force': true}"));
	world_wait(MINUTE_MS);
	assert_false(machines[1]->powered);
	assert_true(machines[2]->powered);
}

static void start_all(unsigned fuse)
{
	begin_with("[circuit a]\nnodes = n[1-6]\nat_once = 2\nstart_time = 3\nspacing = 1\n");
	world.fuse = fuse;
	struct exchange *on = power_on("all");
	world_wait(15 * SECOND_MS);
	assert_success(on);
	assert_int_equal(powered(), 6);
	assert_int_equal(most_within(0, COUNT, 3), 2);
	assert_int_equal(most_within(0, COUNT, 1), 1);
}

TEST(all_start_within_the_limits_wherever_the_head_node_crashes)
{
	crash_everywhere(start_all);
}

TEST(names_in_another_case_are_limited_too)
{
	begin_with("[rack r]\nnodes = N[1-6]\nat_once = 2\n");
	power_on("all");
	assert_int_equal(powered(), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(only_so_many_start_at_once_and_the_command_shows_who_waits),
		WORLD_TEST(a_node_that_has_connected_makes_room_early),
		WORLD_TEST(a_node_obeys_both_its_rack_and_its_circuit),
		WORLD_TEST(a_cycle_a_reset_and_a_reimage_wait_their_turns_too),
		WORLD_TEST(a_dead_bmc_and_a_node_that_is_on_take_no_turn),
		WORLD_TEST(a_node_that_is_told_off_while_it_waits_never_starts),
		WORLD_TEST(all_start_within_the_limits_wherever_the_head_node_crashes),
		WORLD_TEST(names_in_another_case_are_limited_too),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
