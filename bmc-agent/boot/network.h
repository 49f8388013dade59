/* network.h - the provisioning interface, set up through libnl. */
#pragma once

#include "lib/net.h"

struct network {
	char mac[MAC_TEXT_SIZE];
	uint32_t address, gateway; /* no gateway if 0 */
	int prefix;
};

/*
 * Brings up loopback and the interface with that MAC address, and gives it the address in place of any other
 * in the same subnet. -ENODEV while there is no such interface.
 */
int network_apply(const struct network *network, struct err *err);
