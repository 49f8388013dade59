/* neighbours.h - the kernel's table of who has which MAC address. */
#pragma once

#include "lib/mem.h"

#define NEIGHBOURS_SETTINGS "/proc/sys/net/ipv4/neigh/default"

/*
 * It holds 1,024 by default, and once it is full the kernel drops packets to any other machine. This raises
 * the limits in @folder to fit 10,000 nodes, their BMCs and a scan, and lowers none. False if it cannot, as
 * in a container.
 */
bool neighbours_make_room(const char *folder);
/* How many it holds. A container can learn that too. */
size_t neighbours_limit(void);
