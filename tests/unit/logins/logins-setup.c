/* The in-band set-up, as the head node and the agent's core see it. */
#include "tests/unit/logins/room.h"

static void assert_set_up(struct server *server, const char *address)
{
	const struct node *node = node_of(server->machine);
	assert_string_equal(format_address(node->bmc.address).s, address);
	assert_string_equal(node->bmc.user, "drover");
	assert_true(login_works(server) && node->bmc_setup->done && node_in_service(node));
	assert_null(node->bmc_setup->password);
	assert_null(strstr(story_of(server), node->bmc.password));
}

static void assert_installed_without(struct server *server, const char *why)
{
	assert_true(node_in_service(node_of(server->machine)));
	assert_int_equal(node_of(server->machine)->bmc.address, 0);
	assert_contains(story_of(server), why);
	assert_contains(story_of(server), "'drover bmc setup n");
}

TEST(new_machines_get_logins_of_their_own_and_addresses_by_the_rule)
{
	world_configure(RULE);
	struct server *first = server_new(""), *second = server_new("");
	server_switch_on(first);
	server_switch_on(second);
	assert_set_up(first, "10.0.7.101");
	assert_set_up(second, "10.0.7.102");
	assert_string_not_equal(first->ordered_password, second->ordered_password);
	assert_success(order("power.set", "{'nodes': 'n2', 'action': 'cycle', 'wait': true}"));
	assert_success(order("node.reimage", "{'nodes': 'n2', 'wait': true}"));
	assert_int_equal(second->orders, 1);
}

TEST(without_a_rule_a_bmc_keeps_its_address)
{
	struct server *server = server_new("");
	server_switch_on(server);
	assert_set_up(server, "10.0.5.1");
}

TEST(an_admins_login_gives_way_to_drovers_own_and_stays_on_the_bmc)
{
	world_configure(RULE);
	struct server *server = server_new("");
	server_add(server, "");
	server_switch_on(server);
	assert_set_up(server, "10.0.7.101");
	assert_non_null(board_login(&server->board, "admin", "factory"));
}

TEST(a_machine_that_is_not_admitted_keeps_its_bmc_as_it_is)
{
	struct server *server = server_new(DISKS(DATA("A", 100)));
	server_switch_on(server);
	room_wait(MINUTE_MS);
	assert_node_failed(order("bmc.setup", "{'nodes': 'all'}"), "not been admitted");
	assert_int_equal(server->board.writes, 0);
	assert_success(order("node.admit", "{'nodes': 'n1', 'wait': true}"));
	assert_set_up(server, "10.0.5.1");
}

TEST(a_site_can_turn_it_off_and_an_admin_can_still_ask_for_it)
{
	struct server *server = server_ready();
	assert_int_equal(server->board.writes, 0);
	assert_success(order("bmc.setup", "{'nodes': 'n1'}"));
	assert_set_up(server, "10.0.5.1");
}

TEST(a_redfish_login_is_left_alone)
{
	struct server *server = server_new("");
	server->redfish_only = true;
	server_add(server, ", 'protocol': 'redfish', 'mac': '52:54:00:00:00:01'");
	server_switch_on(server);
	assert_true(node_in_service(node_of(server->machine)));
	assert_int_equal(server->board.writes, 0);
}

TEST(other_shapes_of_password_are_tried_until_none_is_left)
{
	struct server *picky = server_new(""), *hopeless = server_new("");
	picky->board.needs_one_of = "!@#";
	hopeless->board.needs_one_of = "~";
	server_switch_on(picky);
	server_switch_on(hopeless);
	assert_set_up(picky, "10.0.5.1");
	assert_installed_without(hopeless, "refused the password");
	assert_int_equal(hopeless->orders, PASSWORD_SHAPES);
}

TEST(a_login_is_not_trusted_until_it_works_over_lan)
{
	struct server *server = server_new("");
	server->unreachable = true;
	server_switch_on(server);
	room_wait(2 * MINUTE_MS);
	assert_installed_without(server, "does not answer; check its cable");
	world_crash();
	room_run();
	server->unreachable = false;
	room_wait(11 * MINUTE_MS);
	assert_set_up(server, "10.0.5.1");
	assert_int_equal(server->orders, 1);
}

TEST(an_address_that_cannot_be_a_bmcs_is_refused_before_anything_changes)
{
	const char *cases[][2] = { { "'address': '192.168.0.120'", "outside 10.0.0.0/16; set subnet" },
				   { "'address': null", "no address; set first_address" },
				   { "'address': '10.0.9.7'", "in the pool" },
				   { "'address': '10.0.255.255'", "outside" },
				   { "'address': '10.0.0.1'", "the head node's" } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(freep) char *inventory = xasprintf("'bmc': {%s}", cases[i][0]);
		struct server *server = server_new(inventory);
		server_switch_on(server);
		assert_installed_without(server, cases[i][1]);
		assert_int_equal(server->orders, 0);
	}
}

TEST(the_rule_takes_no_address_that_another_bmc_has)
{
	struct server *first = server_ready(), *second = server_new("");
	world_configure("[bmc]\nfirst_address = 10.0.5.0\n");
	server_switch_on(second);
	assert_installed_without(second, "belongs to n1");
	assert_true(login_works(first));
}

static struct server *report_address(const char *address)
{
	struct server *server = server_new("");
	server->helper_waits = true;
	server_switch_on(server);
	snprintf(server->result, sizeof(server->result), "{\"address\": \"%s\"}", address);
	server->helper_waits = false;
	room_wait(2 * MINUTE_MS);
	return server;
}

TEST(a_node_that_reports_another_bmc_does_not_get_it)
{
	struct server *known = server_ready(), *unknown = server_new("");
	world_configure("[bmc]\nsensor_interval = unlimited\n");
	known->logins = 0;
	assert_installed_without(report_address("10.0.5.1"), "belongs to n1");
	assert_int_equal(known->logins, 0);
	assert_installed_without(report_address("10.0.5.2"), "refused the login");
	assert_int_equal(unknown->logins, 2);
	room_wait(180 * MINUTE_MS);
	assert_int_equal(unknown->logins, 14);
}

TEST(a_reboot_waits_for_the_set_up)
{
	struct server *server = server_new("");
	server->helper_waits = true;
	server_switch_on(server);
	assert_non_null(server->machine->image);
	assert_true(bmc_logins_busy(node_of(server->machine)));
	AUTO(msg_free)
	struct msg reboot = msg_call(MSG_NOTICE, "agent.reboot",
				     literal("{'term': %d, 'boot_id': 'boot-1'}", (int)world.cluster->term));
	machine_receive(server->machine, &reboot);
	room_wait(MINUTE_MS);
	assert_int_equal(server->machine->boots, 1);
	server->helper_waits = false;
	room_run();
	assert_set_up(server, "10.0.5.1");
}

TEST(a_helper_that_crashes_is_run_again_but_not_for_ever)
{
	struct server *lucky = server_new(""), *unlucky = server_new("");
	lucky->helper_crashes = 2;
	unlucky->helper_crashes = 100;
	unlucky->board.dies_in = 1;
	server_switch_on(lucky);
	server_switch_on(unlucky);
	assert_set_up(lucky, "10.0.5.1");
	assert_installed_without(unlucky, "its process crashed");
	assert_int_equal(unlucky->orders, 3);
}

TEST(a_new_boot_gets_a_new_password)
{
	world_configure(RULE);
	struct server *server = server_new("");
	server->helper_waits = true;
	server->machine->installer_pauses_at = INSTALLER_FILL;
	server_switch_on(server);
	AUTO(freep) char *first = xstrdup(server->ordered_password);
	machine_restart(server->machine);
	server->helper_waits = false;
	server->machine->installer_pauses_at = INSTALLER_IDLE;
	room_wait(5 * SECOND_MS);
	assert_set_up(server, "10.0.7.101");
	assert_string_not_equal(first, server->ordered_password);
}

TEST(a_node_that_loses_power_at_any_request_of_a_second_set_up_can_be_powered_on)
{
	for (unsigned cut = 1;; cut++) {
		struct server *server = server_new("");
		server_switch_on(server);
		world_configure(RULE);
		server->helper_waits = true;
		server->board.dies_in = cut;
		order("bmc.setup", "{'nodes': 'n1'}");
		bool whole = !strstr(server->result, "failure");
		machine_plug(server->machine, false);
		machine_cut_power(server->machine);
		room_wait(40 * SECOND_MS);
		assert_true(login_works(server));

		server->helper_waits = server->machine->unplugged = false;
		server->board.dies_in = 0;
		assert_success(order("power.set", "{'nodes': 'n1', 'action': 'on', 'wait': true}"));
		assert_set_up(server, "10.0.7.101");
		if (whole)
			return;
		world_end(NULL);
		room_begin(NULL);
	}
}

static void set_up_with_crash(unsigned fuse)
{
	room_begin(NULL);
	world_configure(RULE);
	struct server *server = server_new("");
	server->board.needs_one_of = "_-";
	world.fuse = fuse;
	server_switch_on(server);
	world.fuse = 0;
	room_wait(5 * SECOND_MS);
	assert_set_up(server, "10.0.7.101");
	assert_int_equal(server->orders, 2);
}

TEST(the_head_node_may_crash_at_any_step)
{
	crash_everywhere(set_up_with_crash);
}

TEST(passwords_suit_strict_rules_and_follow_from_the_seed)
{
	AUTO_JSON *seen = json_object();
	char password[BMC_PASSWORD_MAX + 1];
	for (unsigned i = 0; i < 4000; i++) {
		if (i == 2000) {
			world.cluster->site.seed[31]++;
			logins_of(world.cluster)->draws = 0;
		}
		draw_password(world.cluster, i % PASSWORD_SHAPES, password);
		assert_in_range(strlen(password), 12, 16);
		assert_non_null(strpbrk(password, "0123456789"));
		for (const char *c = password; *c; c++)
			assert_int_not_equal(c[0], c[1]);
		js_set_bool(seen, password, true);
	}
	assert_int_equal(json_object_size(seen), 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ROOM_TEST(new_machines_get_logins_of_their_own_and_addresses_by_the_rule),
		ROOM_TEST(without_a_rule_a_bmc_keeps_its_address),
		ROOM_TEST(an_admins_login_gives_way_to_drovers_own_and_stays_on_the_bmc),
		ROOM_TEST(a_machine_that_is_not_admitted_keeps_its_bmc_as_it_is),
		ROOM_TEST(a_site_can_turn_it_off_and_an_admin_can_still_ask_for_it),
		ROOM_TEST(a_redfish_login_is_left_alone),
		ROOM_TEST(other_shapes_of_password_are_tried_until_none_is_left),
		ROOM_TEST(a_login_is_not_trusted_until_it_works_over_lan),
		ROOM_TEST(an_address_that_cannot_be_a_bmcs_is_refused_before_anything_changes),
		ROOM_TEST(the_rule_takes_no_address_that_another_bmc_has),
		ROOM_TEST(a_node_that_reports_another_bmc_does_not_get_it),
		ROOM_TEST(a_reboot_waits_for_the_set_up),
		ROOM_TEST(a_helper_that_crashes_is_run_again_but_not_for_ever),
		ROOM_TEST(a_new_boot_gets_a_new_password),
		ROOM_TEST(a_node_that_loses_power_at_any_request_of_a_second_set_up_can_be_powered_on),
		ROOM_TEST(the_head_node_may_crash_at_any_step),
		ROOM_TEST(passwords_suit_strict_rules_and_follow_from_the_seed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
