/* Keeping room for a job that waits: from when it would fit, and where. */
#include <sys/param.h>

#include "sched/internal.h"

/* The nodes' planned loads, with the first @ended holdings to end given back. */
struct plan {
	struct sched *sched;
	const struct sched_request *request;
	size_t ended;
};

static const struct holding *nth_to_end(const struct sched *sched, size_t n)
{
	return &sched->holdings.items[sched->holdings.count - 1 - n];
}

static void move_to(struct plan *plan, size_t ended)
{
	while (plan->ended != ended) {
		bool forward = plan->ended < ended;
		const struct sched_share *share =
			&nth_to_end(plan->sched, forward ? plan->ended++ : --plan->ended)->share;
		(forward ? load_remove : load_add)(&plan->sched->nodes.items[share->node].planned, share);
	}
}

static bool fits_after(struct plan *plan, size_t ended, sched_shares *ret_shares)
{
	move_to(plan, ended);
	return sched_place(plan->sched, plan->request, OUTLOOK_PLANNED, ret_shares) >= 0;
}

/* The earliest time at which the job fits, or SCHED_NEVER. Most need few jobs to end, so it looks near first.
 */
static int64_t find_start(struct plan *plan, sched_shares *ret_shares)
{
	const struct sched *sched = plan->sched;
	size_t count = sched->holdings.count, low = 0, high = 0;
	while (!fits_after(plan, high, NULL)) {
		if (high == count)
			return SCHED_NEVER;
		low = high + 1;
		high = MIN(4 * high + 1, count);
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (fits_after(plan, middle, NULL))
			high = middle;
		else
			low = middle + 1;
	}
	int64_t start_s = high ? MAX(nth_to_end(sched, high - 1)->run.end_s, sched->now_s) : sched->now_s;
	while (high < count && nth_to_end(sched, high)->run.end_s <= start_s)
		high++;
	return fits_after(plan, high, ret_shares) ? start_s : SCHED_NEVER;
}

static void keep(struct sched_node *node, size_t rank, int64_t from_s, const struct sched_share *share)
{
	if (node->keep.rank)
		return;
	node->keep = (struct keep){ true, rank, from_s, node->planned };
	load_add(&node->keep.load, share);
}

bool keep_room(struct sched *sched, const struct sched_request *request, size_t rank)
{
	if (!(request->partitions & sched->unwanted))
		return false;
	node_numbers usable = { 0 };
	sched->unwanted = 0;
	for (uint32_t n = 0; n < sched->nodes.count; n++) {
		struct sched_node *node = &sched->nodes.items[n];
		node->planned = node->used;
		if (!node->keep.wanted && sched_could_use(sched, n, request, OUTLOOK_EMPTY)) {
			node->keep.wanted = true;
			VEC_PUSH(&usable, n);
		}
		sched->unwanted |= node->up && !node->keep.wanted ? node->partitions : 0;
	}
	bool any = usable.count;
	/* On a full cluster, there is nothing to keep from anyone. */
	if (any && sched->free_cpus) {
		AUTO(sched_shares_free) sched_shares shares = { 0 };
		int64_t start_s = find_start(&(struct plan){ sched, request, 0 }, &shares);
		VEC_EACH(share, &shares)
			keep(&sched->nodes.items[share->node], rank, start_s, share);
		for (size_t i = 0; start_s == SCHED_NEVER && i < usable.count; i++) {
			struct sched_node *node = &sched->nodes.items[usable.items[i]];
			keep(node, rank, INT64_MIN, &(struct sched_share){ .cpus = node->size.cpus });
		}
	}
	VEC_FREE(&usable);
	return any;
}
