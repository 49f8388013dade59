/* bmc.h - this machine's own BMC, reached through the kernel's /dev/ipmi0. */
#pragma once

#include "lib/err.h"

#define BMC_PROOF_BYTES 13

/*
 * Adds a non-timestamped OEM record (type 0xE0) with @secret as its data to the BMC's event log. Only root
 * on this machine can do so in-band, so whoever reads it back over LAN knows which machine it talks to; the
 * reader deletes it. Returns 0, -ENODEV without a BMC, -ENOSPC if the log is full, or another negative errno.
 */
int bmc_write_proof(const unsigned char secret[BMC_PROOF_BYTES], uint16_t *ret_record_id, struct err *err);
