/* The reservations, and each node's list of those that it is in. */
#include "sched/internal.h"

const struct sched_reservation *reservation_find(const struct sched *sched, uint32_t id)
{
	VEC_EACH(each, &sched->reservations)
		if ((*each)->id == id)
			return *each;
	return NULL;
}

static bool same_reservation(const struct sched_reservation *a, const struct sched_reservation *b)
{
	return a->start_s == b->start_s && a->end_s == b->end_s && a->lends == b->lends &&
	       a->again_start_s == b->again_start_s && a->again_end_s == b->again_end_s &&
	       a->nodes.count == b->nodes.count &&
	       (!a->nodes.count ||
		memcmp(a->nodes.items, b->nodes.items, a->nodes.count * sizeof(uint32_t)) == 0);
}

void sched_set_reservation(struct sched *sched, const struct sched_reservation *reservation)
{
	const struct sched_reservation *old = reservation_find(sched, reservation->id);
	if (old && same_reservation(old, reservation))
		return;
	sched_drop_reservation(sched, reservation->id);
	struct sched_reservation *own = xmemdup(reservation, sizeof(*own));
	own->nodes = (node_numbers){ 0 };
	VEC_EACH(number, &reservation->nodes) {
		struct sched_node *node = node_at(sched, *number);
		VEC_PUSH(&own->nodes, *number);
		VEC_PUSH(&node->reservations, own);
	}
	VEC_PUSH(&sched->reservations, own);
	wake_plan(sched);
}

static void unmark(struct sched_node *node, const struct sched_reservation *reservation)
{
	const struct sched_reservation **found = node->reservations.items;
	while (*found != reservation)
		found++;
	VEC_REMOVE(&node->reservations, found);
}

void sched_drop_reservation(struct sched *sched, uint32_t id)
{
	VEC_EACH(each, &sched->reservations) {
		struct sched_reservation *own = *each;
		if (own->id != id)
			continue;
		VEC_EACH(number, &own->nodes)
			unmark(&sched->nodes.items[*number], own);
		VEC_REMOVE(&sched->reservations, each);
		VEC_FREE(&own->nodes);
		free(own);
		wake_plan(sched);
		return;
	}
}
