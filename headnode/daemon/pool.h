/* pool.h - threads for slow work, whose results come back on the event loop. */
#pragma once

#include <event2/event.h>

#include "lib/mem.h"

struct pool;

/* Threads start as they are needed. With one, tasks run and finish in the order given. */
NONNULL_RESULT struct pool *pool_new(struct event_base *base, unsigned threads_max);

/* Calls @work on a thread, then @done on the loop. */
void pool_run(struct pool *pool, void (*work)(void *task), void (*done)(void *task), void *task);
