/* Logins from an admin: which node gets each, and forgetting them. */
#include "tests/unit/logins/room.h"

#define LOGIN "'user': 'admin', 'password': 'factory'"
#define ROW(line, address, more) "{'line': " #line ", 'address': '10.0." #address "', " LOGIN more "}"

static struct exchange *import(const char *options, const char *rows)
{
	AUTO_JSON *list = literal("[%s]", rows);
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(list, &text);
	struct exchange *exchange = ask_with(as_user(0), "bmc.import", buf_span(&text), "{%s}", options);
	room_run();
	return exchange;
}

static const char *owner_of(const char *address)
{
	const struct node *node = node_by(world.cluster, BY_BMC, address);
	return node ? node->name : "nobody";
}

TEST(rows_without_names_get_the_rules_or_the_lowest_free_ones)
{
	world_configure(RULE);
	assert_success(import("", ROW(2, 5.9, "") "," ROW(3, 7.102, "") "," ROW(4, 5.8, ", 'name': 'n1'")));
	assert_string_equal(owner_of("10.0.5.8"), "n1");
	assert_string_equal(owner_of("10.0.7.102"), "n2");
	assert_string_equal(owner_of("10.0.5.9"), "n3");
}

TEST(one_bad_line_stops_the_whole_import)
{
	const char *cases[][2] = {
		{ ROW(7, 5.1, ""), "line 7: 10.0.5.1 comes twice" },
		{ ROW(7, 5.2, ", 'name': 'a'"), "line 7: a comes twice" },
		{ ROW(7, 5.2, ", 'name': 'A'"), "line 7: a comes twice" },
		{ ROW(7, 5.256, ""), "line 7: expected an IPv4 address" },
		{ ROW(7, 9.1, ""), "in the pool" },
		{ ROW(7, 5.2, ", 'name': 'batch'"), "cannot name a node" },
		{ ROW(7, 5.2, ", 'protocol': 'outlet'"), "ipmi or redfish" },
		{ ROW(7, 5.2, ", 'mac': '1'"), "expected a MAC" },
		{ ROW(7, 5.2, ", 'password': '123456789012345678901'"), "the protocol redfish takes more" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(freep) char *rows = xasprintf(ROW(2, 5.1, ", 'name': 'a'") ",%s", cases[i][0]);
		struct exchange *exchange = import("", rows);
		assert_true(exchange->code < 0);
		assert_contains(exchange->err.text, cases[i][1]);
	}
	assert_success(import("'dry_run': true", ROW(2, 5.1, "")));
	assert_int_equal(world.cluster->nodes.count, 0);
}

TEST(an_old_file_does_not_replace_a_newer_password_unless_forced)
{
	struct server *server = server_ready();
	assert_string_equal(js_str(json_array_get(import("", ROW(2, 5.1, ""))->partials, 0), "outcome"),
			    "unchanged");
	assert_success(order("bmc.rotate", "{'nodes': 'n1'}"));
	assert_refused(import("", ROW(2, 5.1, "")), -EEXIST, "--force");
	assert_true(login_works(server));
	assert_success(import("'force': true", ROW(2, 5.1, "")));
	assert_string_equal(node_of(server->machine)->bmc.password, "factory");
}

TEST(a_node_must_prove_that_the_bmc_it_reports_is_its_own)
{
	world_configure("[bmc]\nsetup = no\n");
	server_new("");
	struct server *mistaken = server_new("'bmc': {'address': '10.0.5.1'}"), *right = server_new("");
	server_switch_on(mistaken);
	server_switch_on(right);
	assert_node_failed(import("", ROW(2, 5.1, "") "," ROW(3, 5.3, "")),
			   "has not proved that: no such secret");
	assert_string_equal(owner_of("10.0.5.1"), "nobody");
	assert_string_equal(owner_of("10.0.5.3"), "n2");
}

TEST(a_node_that_is_off_gets_a_login_only_by_its_name)
{
	world_configure("[bmc]\nsetup = no\n");
	struct server *server = server_new("");
	server_switch_on(server);
	machine_plug(server->machine, false);
	assert_refused(import("", ROW(2, 5.1, "")), -ENOTCONN, "n1 reports the BMC at 10.0.5.1");
	assert_success(import("", ROW(2, 5.1, ", 'name': 'N1'")));
	assert_true(login_works(server));
}

TEST(a_scan_takes_the_bmcs_that_accept_the_login_and_they_meet_their_machines)
{
	struct server *known = server_ready(), *other = server_new(""), *off = server_new("");
	text_copy(other->board.users[2].password, 17, "other");
	assert_success(order("bmc.scan", "{'range': '10.0.0.0/20'}"));
	assert_int_equal(other->logins + off->logins + known->probes, 0);
	assert_int_equal(off->probes, 1);
	assert_node_failed(order("bmc.scan", "{'range': '10.0.5.1-10.0.5.9', " LOGIN "}"),
			   "refused the login");
	assert_int_equal(world.cluster->nodes.count, 2);
	assert_success(order("power.set", "{'nodes': 'n2', 'action': 'on', 'wait': true}"));
	assert_string_equal(node_by(world.cluster, BY_MAC, off->machine->mac)->name, "n2");
}

TEST(a_scan_sends_no_password_to_an_address_that_a_node_may_have)
{
	struct server *node = server_ready(), *in_pool = server_new(""), *at_node = server_new("");
	board_init(&in_pool->board, ADDRESS(9, 5));
	board_init(&at_node->board, node_of(node->machine)->address);
	assert_node_failed(order("bmc.scan", "{'range': '10.0.0.1-10.0.9.9', " LOGIN "}"), "in the pool");
	assert_int_equal(in_pool->logins + at_node->logins + at_node->probes, 0);
}

TEST(a_scan_is_bounded_and_ends_with_its_command)
{
	assert_refused(order("bmc.scan", "{}"), -EINVAL, "expected an address");
	assert_refused(order("bmc.scan", "{'range': '10.0.0.0/15'}"), -E2BIG, "at most 65536");
	assert_refused(order("bmc.scan", "{'range': '224.0.0.1'}"), -EINVAL, "no BMC can");
	struct server *server = server_new("");
	struct exchange *scan = admin("bmc.scan", "{'range': '10.0.5.1', " LOGIN "}");
	assert_refused(admin("bmc.scan", "{'range': '10.0.5.1'}"), -EBUSY, "another scan");
	world_feed(&(struct input){ .type = EVENT_PEER_CLOSED, .caller = &scan->caller });
	assert_success(order("bmc.scan", "{'range': '10.0.5.2'}"));
	assert_int_equal(server->logins + world.cluster->nodes.count, 0);
}

TEST(a_machine_whose_bmc_has_only_redfish_is_known_by_its_mac)
{
	struct server *server = server_new("");
	server->redfish_only = true;
	server_add(server, "");
	server_switch_on(server);
	assert_contains(server->machine->complaint.text, "--mac 52:54:00:00:00:01");
	server_add(server, ", 'mac': '52-54-00-00-00-01'");
	assert_null(world.dhcp_hosts.data ? strchr(world.dhcp_hosts.data, ',') : NULL);
	room_wait(2 * SECOND_MS);
	assert_true(node_in_service(node_of(server->machine)));
	assert_string_equal(world.dhcp_hosts.data, "52:54:00:00:00:01,10.0.0.2\n");
}

TEST(a_password_that_only_drover_knows_is_forgotten_only_by_force)
{
	struct server *server = server_new("");
	server_switch_on(server);
	text_copy(node_of(server->machine)->bmc.traits.pin, HASH_HEX_SIZE, IMAGE_A);
	assert_contains(order("bmc.list", "{}")->reply.payload.data, IMAGE_A);
	assert_success(order("bmc.forget", "{'nodes': 'n1', 'certificate': true}"));
	assert_node_failed(order("bmc.forget", "{'nodes': 'n1'}"), "--force");
	AUTO_JSON *row = json_loads(order("bmc.list", "{}")->reply.payload.data, 0, NULL);
	assert_json(
		row,
		"{'node': 'n1', 'address': '10.0.5.1', 'user': 'drover', 'protocol': 'ipmi', 'cipher_suite': "
		"null, 'workarounds': [], 'pin': null, 'rotating': false, 'setup': 'done', 'trouble': null}");
	assert_success(order("bmc.forget", "{'nodes': 'n1', 'force': true}"));
	world_crash();
	assert_string_equal(owner_of("10.0.5.1"), "nobody");
	room_run();
	assert_success(order("node.reimage", "{'nodes': 'n1', 'wait': true}"));
	assert_true(login_works(server));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ROOM_TEST(rows_without_names_get_the_rules_or_the_lowest_free_ones),
		ROOM_TEST(one_bad_line_stops_the_whole_import),
		ROOM_TEST(an_old_file_does_not_replace_a_newer_password_unless_forced),
		ROOM_TEST(a_node_must_prove_that_the_bmc_it_reports_is_its_own),
		ROOM_TEST(a_node_that_is_off_gets_a_login_only_by_its_name),
		ROOM_TEST(a_scan_takes_the_bmcs_that_accept_the_login_and_they_meet_their_machines),
		ROOM_TEST(a_scan_sends_no_password_to_an_address_that_a_node_may_have),
		ROOM_TEST(a_scan_is_bounded_and_ends_with_its_command),
		ROOM_TEST(a_machine_whose_bmc_has_only_redfish_is_known_by_its_mac),
		ROOM_TEST(a_password_that_only_drover_knows_is_forgotten_only_by_force),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
