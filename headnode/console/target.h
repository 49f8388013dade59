/* target.h - the console that the core wants kept open, as it tells the edge. Plain data. */
#pragma once

#include "headnode/bmc/bmc.h"

struct console_target {
	uint32_t address; /* 0 for none, and then all else is 0 too */
	char user[17], password[21];
	uint32_t cipher_suite, workarounds; /* as in bmc_traits: nothing is tried while the suite is 0 */
	bool nul_keepalive;
	bool troubled; /* the last errand could not log in */
	int64_t log_bytes;
};

static inline bool console_same_login(const struct console_target *a, const struct console_target *b)
{
	return a->address == b->address && !strcmp(a->user, b->user) && !strcmp(a->password, b->password) &&
	       a->cipher_suite == b->cipher_suite && a->workarounds == b->workarounds;
}
