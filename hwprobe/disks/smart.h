/* smart.h - what a disk says about its health, by whichever way it can be asked. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

/*
 * Sets keys of @smart, each only if @blob tells. A blob is libatasmart's saved form: parts that each have a
 * tag of four letters, a big-endian length and what the disk sent.
 */
int smart_parse_blob(struct span blob, json_t *smart, struct err *err);

/* The answer to SMART RETURN STATUS, from SCSI sense data: 1 if it passed, 0 if it failed, else -EBADMSG. */
#define SMART_SENSE_BYTES 32
int smart_parse_status(const uint8_t sense[SMART_SENSE_BYTES]);

struct nvme_smart_log;
void smart_parse_nvme(const struct nvme_smart_log *log, json_t *smart);

/* Each asks @disk, an item of the report, and fills in its "smart". A disk of another kind is left alone. */
int smart_ask_ata(int root_fd, json_t *disk, struct err *err);
int smart_ask_nvme(int root_fd, json_t *disk, struct err *err);

/* The same, by running @program, which is smartctl. */
int smart_ask_tool(const char *program, json_t *disk, struct err *err);
