/*
 * node-secret.h - what follows from the one secret that the head node keeps for each node.
 *
 * The derivations must never change, or every node would get a new identity at its next install.
 */
#pragma once

#include "lib/buf.h"
#include "lib/hash.h"

/* These append text as the file holds it. */
void node_machine_id(const char *secret, struct buf *out);
void node_host_key_public(const char *secret, struct buf *out); /* "ssh-ed25519 BASE64\n" */
void node_host_key_private(const char *secret, struct buf *out);
