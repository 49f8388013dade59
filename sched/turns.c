#include "sched/turns.h"

static void put(turns *heap, size_t at, struct turn turn)
{
	heap->items[at] = turn;
	*turn.slot = at;
}

static void rise(turns *heap, size_t at, struct turn turn)
{
	for (; at && turn_before(&turn, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		put(heap, at, heap->items[(at - 1) / 2]);
	put(heap, at, turn);
}

void turns_push(turns *heap, struct turn turn)
{
	VEC_PUSH(heap, turn);
	rise(heap, heap->count - 1, turn);
}

void *turns_take(turns *heap, size_t at)
{
	void *thing = heap->items[at].slot;
	struct turn last = heap->items[--heap->count];
	if (at == heap->count)
		return thing;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && turn_before(&heap->items[child + 1], &heap->items[child]);
		if (!turn_before(&heap->items[child], &last))
			break;
		put(heap, at, heap->items[child]);
	}
	rise(heap, at, last);
	return thing;
}
