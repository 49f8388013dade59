/* room.h - a world whose BMCs know users, passwords and addresses, both in-band and over LAN. */
#pragma once

#include "headnode/bmc-logins/internal.h"
#include "tests/unit/headnode/world.h"
#include "tests/unit/logins/board.h"

#define ROOM_TEST(name) cmocka_unit_test_setup_teardown(name, room_begin, world_end)
#define RULE "[bmc]\nfirst_address = 10.0.7.101\n"

struct server {
	struct machine *machine;
	struct board board;

	/* For a test to set. */
	bool unreachable, redfish_only;
	bool helper_waits; /* its in-band set-up runs, but does not end */
	unsigned helper_crashes;
	int change_result; /* what a change of password reports, if not success */
	bool change_is_ignored;

	/* For a test to look at. */
	unsigned orders, logins, probes;
	char ordered_password[BMC_PASSWORD_MAX + 1];

	int64_t attempt; /* of the helper that has yet to end */
	char result[1024];
	unsigned boot;
};

int room_begin(void **state);
/* Switched off. Its BMC is at 10.0.5.N, and lets in "admin" with the password "factory". */
struct server *server_new(const char *inventory);
/* Installed, with that login and no set-up. */
struct server *server_ready(void);
void server_add(const struct server *server, const char *more);
void server_switch_on(struct server *server);
/* These stand in for world_run() and world_wait(). */
void room_run(void);
void room_wait(int64_t ms);

#define order(...)                                                                                           \
	({                                                                                                   \
		struct exchange *asked_ = admin(__VA_ARGS__);                                                \
		room_run();                                                                                  \
		asked_;                                                                                      \
	})

/* Whether the node's stored login opens this BMC. */
bool login_works(struct server *server);
/* The node's timeline. */
const char *story_of(const struct server *server);
