/*
 * leash.h - how the agent hands steps to a shepherd that it has started.
 *
 * Starting a process costs more than a short job does, so a shepherd may see many steps through, one after
 * another. Both ends are the same program: an agent that restarts drops its leashes, and their shepherds exit
 * when their steps have ended. Nothing about a running step depends on one.
 */
#pragma once

#include "bmc-agent/core.h"

/* A shepherd's end, which is a SOCK_SEQPACKET socket. */
#define LEASH_FD 4

/* For the agent. The step's FIFO travels with it, and counts as held meanwhile. False if the shepherd has
 * gone. */
bool leash_give(int leash_fd, struct step_id id, int fifo_fd);
/* Once a step's FIFO has closed: whether its shepherd will take another. */
bool leash_is_offered(int leash_fd);

/* For a shepherd. Waits for a step, and puts its FIFO at CONTROL_FD. False if there will be no more. */
bool leash_take(struct step_id *ret_id);
/* Offers to take another step, and lets go of this one's FIFO. */
bool leash_offer(void);
