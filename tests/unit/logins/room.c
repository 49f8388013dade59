#include "tests/unit/logins/room.h"

static struct {
	struct server servers[8];
	size_t count;
	struct {
		struct bmc_errand errand;
		unsigned crashes;
	} errands[4096];
	size_t first, last;
} room;

static void take_errand(const struct bmc_errand *errand)
{
	size_t i = room.last++ % ARRAY_SIZE(room.errands);
	room.errands[i].errand = *errand;
	room.errands[i].crashes = world.crashes;
}

static void take_action(struct machine *machine, const struct agent_action *action)
{
	struct server *server = room.servers;
	while (server->machine != machine)
		server++;
	if (action->type != DO_SET_UP_BMC)
		return;
	server->orders++;
	text_copy(server->ordered_password, sizeof(server->ordered_password), action->msg.payload.data);
	AUTO_JSON *result = board_set_up(&server->board, action->msg.header, server->ordered_password);
	memset(server->result, 0, sizeof(server->result));
	json_dumpb(result, server->result, sizeof(server->result) - 1, 0);
	server->attempt = js_int(action->msg.header, "attempt");
	server->boot = machine->boots;
}

int room_begin(UNUSED void **state)
{
	if (!world.folder)
		world_begin(NULL);
	room.count = room.first = room.last = 0;
	world.on_errand = take_errand;
	world.on_action = take_action;
	return 0;
}

struct server *server_new(const char *inventory)
{
	struct server *server = &room.servers[room.count++];
	*server = (struct server){ .machine = machine_new(inventory) };
	js_set_int(json_object_get(server->machine->inventory, "bmc"), "channel", 2);
	board_init(&server->board, server->machine->bmc_address);
	server->board.lan.source = 1;
	server->board.access[1] = 2;
	server->board.limit[1] = 4;
	return server;
}

void server_add(const struct server *server, const char *more)
{
	assert_success(order("bmc.add", "{'address': '%s', 'user': 'admin', 'password': 'factory'%s}",
			     format_address(get_u32(server->board.lan.address)).s, more));
}

void server_switch_on(struct server *server)
{
	server->machine->powered = true;
	room_run();
}

struct server *server_ready(void)
{
	world_configure("[bmc]\nsetup = no\n");
	struct server *server = server_new("");
	server_add(server, "");
	server_switch_on(server);
	assert_true(node_in_service(node_of(server->machine)));
	return server;
}

static int change_password(struct server *server, struct board_user *user, struct bmc_errand *errand)
{
	if (!board_likes(&server->board, errand->login.next_password))
		return err_set(&errand->err, BMC_BAD_PASSWORD, "its rules refuse the password");
	if (!server->change_is_ignored)
		text_copy(user->password, sizeof(user->password), errand->login.next_password);
	errand->next_password_works |= !server->change_result;
	return server->change_result ? err_set(&errand->err, server->change_result, "it went wrong") : 0;
}

static int serve(struct server *server, struct bmc_errand *errand)
{
	struct bmc_login *login = &errand->login;
	enum bmc_protocol protocol = server && server->redfish_only ? BMC_REDFISH : BMC_IPMI;
	if (!server || server->unreachable || (login->traits.protocol && login->traits.protocol != protocol))
		return err_set(&errand->err, BMC_UNREACHABLE, "the BMC does not answer");
	login->traits.protocol = protocol;
	if (errand->command == BMC_PROBE) {
		assert_string_equal(login->password, "");
		server->probes++;
		return 0;
	}
	server->logins++;
	struct board_user *user = board_login(&server->board, login->user, login->password);
	if (!user && *login->next_password)
		errand->next_password_works =
			(user = board_login(&server->board, login->user, login->next_password));
	if (!user)
		return err_set(&errand->err, BMC_WRONG_LOGIN, "the BMC refused the login");
	if (errand->command == BMC_SET_PASSWORD)
		return change_password(server, user, errand);
	if (errand->command == BMC_PROVE && !server->redfish_only)
		return memcmp(server->machine->event_log, errand->challenge, BMC_CHALLENGE_BYTES) == 0
			       ? 0
			       : err_set(&errand->err, -EACCES, "no such secret");
	if (errand->command == BMC_OFF)
		machine_cut_power(server->machine);
	server->machine->powered |= errand->command == BMC_ON;
	errand->power = server->machine->powered ? POWER_ON : POWER_OFF;
	return errand->command <= BMC_OFF ? 0 : err_set(&errand->err, BMC_UNSUPPORTED, "it cannot do that");
}

/* One from before a crash still reaches its BMC, but nobody hears the answer. */
static bool advance_errand(void)
{
	if (room.first == room.last)
		return false;
	size_t i = room.first++ % ARRAY_SIZE(room.errands);
	struct bmc_errand errand = room.errands[i].errand;
	struct server *found = NULL;
	for (struct server *server = room.servers; server < room.servers + room.count && !found; server++)
		found = get_u32(server->board.lan.address) == errand.login.address ? server : NULL;
	errand.result = serve(found, &errand);
	if (room.errands[i].crashes == world.crashes)
		world_feed(&(struct input){ .type = EVENT_BMC_DONE, .errand = &errand });
	return true;
}

static bool advance_helper(struct server *server)
{
	struct machine *machine = server->machine;
	if (!server->attempt || server->helper_waits || !machine->agent_runs ||
	    machine->boots != server->boot)
		return false;
	AUTO_JSON *result = server->helper_crashes
				    ? literal("{'failure': 'its process crashed', 'broke_off': true}")
				    : json_loads(server->result, 0, NULL);
	struct agent_event event = { AGENT_BMC_SET_UP, .result = result, .number = server->attempt };
	server->helper_crashes -= server->helper_crashes > 0;
	server->attempt = 0;
	machine_feed(machine, event);
	return true;
}

void room_run(void)
{
	for (int turns = 0; turns < 10000; turns++) {
		world_run();
		bool moved = advance_errand();
		for (size_t i = 0; i < room.count && !moved; i++)
			moved = advance_helper(&room.servers[i]);
		if (!moved)
			return;
	}
	fail_msg("the BMCs never come to rest");
}

void room_wait(int64_t ms)
{
	for (int64_t end_ms = world.now_ms + ms; world.now_ms < end_ms; room_run())
		world_wait(SECOND_MS);
}

bool login_works(struct server *server)
{
	const struct bmc_login *login = &node_of(server->machine)->bmc;
	return login->address == get_u32(server->board.lan.address) &&
	       (board_login(&server->board, login->user, login->password) ||
		board_login(&server->board, login->user, login->next_password));
}

const char *story_of(const struct server *server)
{
	struct buf *text =
		&admin("node.timeline", "{'node_id': %u}", node_of(server->machine)->id)->reply.payload;
	for (size_t i = 0; i < text->len; i++)
		text->data[i] = text->data[i] ?: ' ';
	return buf_str(text);
}
