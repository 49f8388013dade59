/* bmc.h - one errand to a BMC, as the core asks for it and the edge reports it. */
#pragma once

#include "lib/err.h"

#define BMC_USER_MAX 16
#define BMC_PASSWORD_MAX 20
#define BMC_CHALLENGE_BYTES 13

/* When several wait for one BMC, the first listed goes first. */
enum bmc_command {
	BMC_PROVE,
	BMC_OFF,
	BMC_ON,
	BMC_STATUS,
	BMC_COMMANDS,
};

enum power_state {
	POWER_UNKNOWN,
	POWER_OFF,
	POWER_ON,
};

enum bmc_boot {
	BMC_BOOT_UNCHANGED,
	BMC_BOOT_NETWORK_BIOS,
	BMC_BOOT_NETWORK_UEFI,
};

struct bmc_errand {
	uint32_t node_id;
	enum bmc_command command;
	uint32_t address;
	char user[BMC_USER_MAX + 1], password[BMC_PASSWORD_MAX + 1];
	enum bmc_boot boot; /* BMC_ON: for the next start only */
	/* BMC_PROVE: the event log record that must hold the challenge. A match deletes it. */
	uint16_t record;
	unsigned char challenge[BMC_CHALLENGE_BYTES];

	/* The outcome. @power is what the BMC last said, if anything. */
	int result;
	enum power_state power;
	struct err err;
};

/* Blocks for up to a minute or so. BMC_ON and BMC_OFF succeed only once the BMC reports the new state. */
void ipmi_run(struct bmc_errand *errand);

/* Call once, before any thread calls ipmi_run(). */
int ipmi_start(struct err *err);
