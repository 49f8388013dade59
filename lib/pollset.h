/*
 * pollset.h - poll() for a loop whose parts each name their own descriptors, anew in every round.
 *
 * A descriptor that is closed and reopened within a round may seem ready, so reads and writes must not block.
 */
#pragma once

#include <poll.h>

#include "lib/mem.h"

/* Zero it to start. */
struct pollset {
	VEC(struct pollfd) wanted;
	VEC(short) ready; /* by descriptor */
};

void pollset_free(struct pollset *set);

/* Does nothing for a negative @fd or no @events. */
void pollset_add(struct pollset *set, int fd, int events);

/* Ends the round. A negative @timeout_ms is none. */
void pollset_wait(struct pollset *set, int timeout_ms);

/* Whether a read would return at once, be it with an error. @fd may be negative. */
bool pollset_readable(const struct pollset *set, int fd);
