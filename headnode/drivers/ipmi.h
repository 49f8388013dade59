/* ipmi.h - an open IPMI session, for the files that send commands through one. Every call blocks. */
#pragma once

#include <freeipmi/freeipmi.h>

#include "headnode/drivers/driver.h"

/* What ipmi_driver.open() gives. */
struct ipmi_session {
	ipmi_ctx_t ctx;
};

struct ipmi_reply {
	uint8_t code; /* the completion code; 0 also if nothing came */
	size_t len;
	uint8_t data[256]; /* what follows the code, and zeros after that */
};

/* A request and its length. */
#define IPMI_BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

/*
 * Sends @request, which starts with the command, to the network function @function. Succeeds if the BMC
 * accepts it and answers with at least @need bytes. A refusal is BMC_BUSY, BMC_WRONG_LOGIN for too little
 * privilege, or else BMC_UNSUPPORTED, and leaves its reason in @ret_reply->code. @ret_reply may be NULL.
 */
int ipmi_ask(struct ipmi_session *session, struct bmc_errand *errand, uint8_t function,
	     const uint8_t *request, size_t len, size_t need, struct ipmi_reply *ret_reply);

/* After a FreeIPMI call on @session->ctx has failed: bmc.h's code for that, with its sentence in @errand. */
int ipmi_failure(const struct ipmi_session *session, struct bmc_errand *errand);

/* In readings/. @session is a struct ipmi_session. After BMC_BUSY they are called again, on an empty answer.
 */
driver_read_fn ipmi_read_sensors, ipmi_read_events;
