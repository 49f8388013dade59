/*
 * lldp.h - which switch port each Ethernet port is plugged into.
 *
 * Switches announce themselves only every 30 s or so, which is too long for a probe to wait. So the agent
 * listens all the time and keeps a file per port, and the probe reads those files.
 */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

#define LLDP_FOLDER "/run/drover/lldp"

/* A non-blocking socket that hears LLDP on the Ethernet ports that exist now. It sends nothing. */
int lldp_listen(struct err *err);

/* Reads a bounded number of frames into @folder, making it if missing. True if any neighbour changed. */
bool lldp_receive(int fd, const char *folder);

/* {switch, port, ttl_s} from what follows a frame's Ethernet header, or NULL if that is malformed. */
json_t *lldp_parse(struct span frame);

/*
 * {switch, port} as last heard on @port, from LLDP_FOLDER under @root_fd, or null. If @live, the folder was
 * written by this machine's clock, and an announcement that has run out does not count.
 */
json_t *lldp_neighbour(int root_fd, const char *port, bool live);
