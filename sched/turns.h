/* turns.h - an order of things, and a heap that keeps it. */
#pragma once

#include "lib/mem.h"

struct turn {
	int64_t priority, arrival, id;
	size_t *slot; /* the first member of the thing; a heap keeps its position there */
};

typedef VEC(struct turn) turns;

static inline bool turn_before(const struct turn *a, const struct turn *b)
{
	if (a->priority != b->priority)
		return a->priority > b->priority;
	return a->arrival != b->arrival ? a->arrival < b->arrival : a->id < b->id;
}

void turns_push(turns *heap, struct turn turn);
/* Returns the thing. The first is at 0. */
NONNULL_RESULT void *turns_take(turns *heap, size_t at);
