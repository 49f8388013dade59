/*
 * rmcp.h - the two questions that an IPMI BMC answers without a login. FreeIPMI's sessions ask them too, but
 * block on the first, and do not tell a refusal of the second from a refusal of the user.
 */
#pragma once

#include "lib/buf.h"

#define RMCP_PORT 623

/* A datagram that asks for the channel's authentication capabilities. */
struct span rmcp_hello(void);
bool rmcp_answers_hello(const uint8_t *packet, size_t len);

/* Blocks. 0 if the BMC would start a session with cipher suite 3 or 17; or else one of bmc.h's codes. */
int rmcp_offer_suite(uint32_t address, uint32_t suite);
