/* Changing a password over LAN. */
#include "tests/unit/logins/room.h"

#define ROTATE "bmc.rotate", "{'nodes': 'all'}"

static void assert_settled(struct server *server, bool changed)
{
	const struct bmc_login *login = &node_of(server->machine)->bmc;
	assert_string_equal(login->password, server->board.users[2].password);
	assert_string_equal(login->next_password, "");
	assert_int_equal(!streq(login->password, "factory"), changed);
	assert_null(strstr(story_of(server), server->board.users[2].password));
}

TEST(each_bmc_gets_a_password_of_its_own_and_a_dead_one_keeps_its_old)
{
	struct server *first = server_ready(), *dead = server_ready(), *picky = server_ready();
	dead->unreachable = true;
	picky->board.needs_one_of = "!@#";
	assert_node_failed(order(ROTATE), "does not answer; the password is unchanged");
	world_crash();
	assert_settled(first, true);
	assert_settled(dead, false);
	assert_settled(picky, true);
	assert_string_not_equal(first->board.users[2].password, picky->board.users[2].password);
}

TEST(a_bmc_that_refuses_every_shape_keeps_its_password)
{
	struct server *server = server_ready();
	server->board.needs_one_of = "~";
	assert_node_failed(order(ROTATE), "refuse the password; the password is unchanged");
	assert_settled(server, false);
}

TEST(after_a_lost_answer_both_are_kept_until_the_bmc_shows_which_it_has)
{
	struct server *servers[] = { server_ready(), server_ready() };
	servers[0]->change_result = servers[1]->change_result = BMC_UNREACHABLE;
	servers[0]->change_is_ignored = true;
	assert_node_failed(order(ROTATE), "both passwords are kept");
	servers[0]->unreachable = servers[1]->unreachable = true;
	room_wait(6 * MINUTE_MS);
	assert_true(login_works(servers[0]) && login_works(servers[1]));
	servers[0]->unreachable = servers[1]->unreachable = false;
	room_wait(6 * MINUTE_MS);
	assert_settled(servers[0], false);
	assert_settled(servers[1], true);
}

TEST(a_change_that_arrives_after_a_restart_is_not_lost)
{
	struct server *server = server_ready();
	server->change_result = BMC_UNREACHABLE;
	server->change_is_ignored = true;
	order(ROTATE);
	char *late = server->ordered_password;
	memcpy(late, node_of(server->machine)->bmc.next_password, sizeof(server->ordered_password));
	world_crash();
	room_wait(MINUTE_MS);
	memcpy(server->board.users[2].password, late, sizeof(server->ordered_password));
	room_wait(5 * MINUTE_MS);
	assert_settled(server, true);
}

TEST(a_login_is_not_replaced_or_forgotten_in_the_middle)
{
	struct server *server = server_ready();
	struct exchange *rotation = admin(ROTATE);
	assert_refused(admin("bmc.add", "{'address': '10.0.5.1', 'user': 'a', 'password': 'b'}"), -EBUSY,
		       "being changed");
	assert_node_failed(admin("bmc.forget", "{'nodes': 'n1', 'force': true}"), "being changed");
	assert_node_failed(admin("bmc.setup", "{'nodes': 'n1'}"), "being changed");
	assert_node_failed(admin(ROTATE), "being changed");
	room_run();
	assert_success(rotation);
	assert_settled(server, true);
}

static bool command_is_killed;

static void rotate_with_crash(unsigned fuse)
{
	room_begin(NULL);
	struct server *server = server_ready();
	server->board.needs_one_of = "_-";
	world.fuse = fuse;
	struct exchange *rotation =
		world_post(as_user(0), msg_call(MSG_REQUEST, "bmc.rotate", literal("{'nodes': 'n1'}")));
	if (command_is_killed)
		rotation->caller = (struct caller){ .via = VIA_HTTP };
	room_run();
	world.fuse = 0;
	assert_true(login_works(server));
	if (command_is_killed)
		room_wait(6 * MINUTE_MS);
	else
		assert_success(rotation);
	assert_settled(server, !command_is_killed || !streq(server->board.users[2].password, "factory"));
}

TEST(a_crash_at_any_step_leaves_a_working_login)
{
	command_is_killed = true;
	crash_everywhere(rotate_with_crash);
}

TEST(a_command_that_outlives_the_crash_still_succeeds)
{
	command_is_killed = false;
	crash_everywhere(rotate_with_crash);
}

TEST(adding_the_factory_login_again_does_not_lose_the_new_password)
{
	struct server *server = server_ready();
	assert_success(order(ROTATE));
	assert_refused(order("bmc.add", "{'address': '10.0.5.1', 'user': 'admin', 'password': 'factory'}"),
		       -EEXIST, "only Drover knows the password of n1's BMC; --force");
	assert_true(login_works(server));
	server_add(server, ", 'force': true");
	assert_string_equal(node_of(server->machine)->bmc.password, "factory");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ROOM_TEST(each_bmc_gets_a_password_of_its_own_and_a_dead_one_keeps_its_old),
		ROOM_TEST(a_bmc_that_refuses_every_shape_keeps_its_password),
		ROOM_TEST(after_a_lost_answer_both_are_kept_until_the_bmc_shows_which_it_has),
		ROOM_TEST(a_change_that_arrives_after_a_restart_is_not_lost),
		ROOM_TEST(a_login_is_not_replaced_or_forgotten_in_the_middle),
		ROOM_TEST(a_crash_at_any_step_leaves_a_working_login),
		ROOM_TEST(a_command_that_outlives_the_crash_still_succeeds),
		ROOM_TEST(adding_the_factory_login_again_does_not_lose_the_new_password),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
