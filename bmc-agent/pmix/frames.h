/*
 * frames.h - what a step's runner and its drover-pmix say to each other.
 *
 *   drover-pmix NODE_INDEX
 *
 * It finds a socket to the runner at PMIX_RUNNER_FD, and ends when that closes. At PMIX_LISTENER_FD is the
 * port that the tasks were told of. PMIX_NAMESPACE and TMPDIR are in its environment.
 *
 * A frame is a record of lib/stream.h in the clear: its type, number and length in 32 bits each, then its
 * data. The first is srun's hello. The runner passes the others between drover-pmix and srun as they are.
 */
#pragma once

#include "lib/stream.h"

#define PMIX_PROGRAM "drover-pmix"
#define PMIX_RUNNER_FD 3
#define PMIX_LISTENER_FD 4
/* The server's own name, as opposed to the tasks'. */
#define PMIX_SERVER_NAME "drover"

void frame_put(struct buf *out, enum record_type type, uint32_t number, struct span data);

/* The length of the frame at the front of @in, into which @ret then points. 0 if it is not whole yet. */
size_t frame_peek(const struct buf *in, struct record *ret);
