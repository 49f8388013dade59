/* smart.h - what an ATA disk's SMART data says about its health. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

/*
 * Sets "passed" and "bad_sectors" in @smart, each only if @blob tells. A blob is libatasmart's saved form:
 * parts that each have a tag of four letters, a big-endian length and what the disk sent.
 */
int smart_parse_blob(struct span blob, json_t *smart, struct err *err);

/* The answer to SMART RETURN STATUS, from SCSI sense data: 1 if it passed, 0 if it failed, else -EBADMSG. */
#define SMART_SENSE_BYTES 32
int smart_parse_status(const uint8_t sense[SMART_SENSE_BYTES]);
