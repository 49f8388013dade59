/* ipmi.h - a line to this machine's BMC, and what is said over it. Tests put a BMC of their own behind it. */
#pragma once

#include "hwprobe/bmc.h"
#include "lib/json.h"

#define IPMI_DEVICE "/dev/ipmi0"

struct ipmi_message {
	uint8_t net_fn, command;
	uint8_t completion; /* in a reply: 0, or why the BMC refused */
	uint8_t data[64];
	size_t len;
};

struct ipmi_line {
	/* Returns 0 once there is a reply, even a refusal, and otherwise a negative errno. */
	int (*call)(void *context, const struct ipmi_message *request, struct ipmi_message *ret_reply,
		    struct err *err);
	void *context;
};

/* Goes through the kernel's driver, which direct KCS access would race with. -ENODEV if there is none. */
int ipmi_line_open(struct ipmi_line *ret_line, struct err *err);
void ipmi_line_close(struct ipmi_line *line); /* accepts a zeroed one */

/* Sets "channel", "address" and "mac" in @bmc from its first LAN channel with an address, else its first. */
int bmc_read_lan(const struct ipmi_line *line, json_t *bmc, struct err *err);

/* bmc_write_proof() over @line. */
int bmc_add_proof(const struct ipmi_line *line, const unsigned char secret[BMC_PROOF_BYTES],
		  uint16_t *ret_record_id, struct err *err);
