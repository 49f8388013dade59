/*
 * swarm.h - a source of objects for unpacking whole images, which many nodes do at once.
 *
 * Each object is fetched whole from where the head node says, checked against its name, and kept in memory,
 * from where a thread serves it to other nodes. One that does not fit is read from the head node in ranges.
 */
#pragma once

#include "image/image.h"

struct depot;
struct swarm;

/* How much an installer can spare. */
size_t swarm_spare_bytes(void);

/* @depot must outlive the swarm. It starts a thread, so unshare() comes first. */
NONNULL_RESULT struct swarm *swarm_new(struct depot *depot, size_t cache_bytes);
struct image_source swarm_source(struct swarm *swarm);

/* Closes the depot's connection, and gives those who are reading some seconds to finish. Accepts NULL. */
void swarm_free(struct swarm *swarm);
DEFINE_CLEANUP(struct swarm *, swarm_free)
