/* The scheduler itself, its clock, and its nodes. */
#include <assert.h>
#include <search.h>

#include "lib/text.h"
#include "sched/queue.h"

struct sched *sched_new(void)
{
	struct sched *sched = xcalloc(1, sizeof(*sched));
	sched->policy = sched_default_policy;
	sched->epoch = sched->passes = sched->sweep.number = 1;
	sched->wake_s = SCHED_NEVER;
	for (size_t p = 0; p < SCHED_PARTITIONS_MAX; p++)
		sched->partitions[p].rules.each_user = sched_no_limits;
	return sched;
}

static void leave_alone(UNUSED void *item)
{
}

static void free_nodes(struct sched *sched)
{
	while (sched->reservations.count)
		sched_drop_reservation(sched, sched->reservations.items[0]->id);
	VEC_EACH(node, &sched->nodes) {
		free(node->features);
		free(node->gpu_types);
		VEC_FREE(&node->firm);
		VEC_FREE(&node->lent);
		VEC_FREE(&node->reservations);
	}
	VEC_FREE(&sched->reservations);
	VEC_FREE(&sched->nodes);
	VEC_FREE(&sched->order);
	VEC_FREE(&sched->blocks);
}

void sched_free(struct sched *sched)
{
	bookings_drop_all(sched);
	while (!LIST_EMPTY(&sched->runs))
		run_drop(sched, LIST_FIRST(&sched->runs));
	free_nodes(sched);
	VEC_EACH(lane, &sched->lanes)
		lane_free(*lane);
	VEC_EACH(owner, &sched->owners)
		free(*owner);
	VEC_EACH(qos, &sched->qoses)
		free(*qos);
	tdestroy(sched->lane_tree, leave_alone);
	tdestroy(sched->tallies, free);
	VEC_FREE(&sched->lanes);
	VEC_FREE(&sched->owners);
	VEC_FREE(&sched->by_depth);
	VEC_FREE(&sched->qoses);
	VEC_FREE(&sched->licences);
	VEC_FREE(&sched->windows);
	VEC_FREE(&sched->zone);
	VEC_FREE(&sched->preemptions);
	VEC_FREE(&sched->foreseen);
	free(sched);
}

void sched_set_time(struct sched *sched, int64_t now_s)
{
	if (now_s == sched->now_s)
		return;
	bool wakes = now_s >= sched->wake_s || now_s < sched->now_s;
	sched->now_s = now_s;
	sched->standings_fresh = false;
	sched->work = sched->sweep.work = 0;
	sched->changed |=
		sched->lanes.count && (sched->sweep.owed || llabs(now_s - sched->passed_s) >= SCHED_REVIEW_S);
	if (wakes && (sched->windows.count || sched->reservations.count))
		wake_plan(sched);
}

struct sched_node *node_at(struct sched *sched, uint32_t number)
{
	while (sched->nodes.count <= number) {
		VEC_PUSH(&sched->nodes, (struct sched_node){ .first_due_s = SCHED_NEVER });
		sched->order.count = 0;
	}
	return &sched->nodes.items[number];
}

/* Called with -1 before a change to the node, and with 1 after it. */
static void count_node(struct sched *sched, const struct sched_node *node, int64_t sign)
{
	if (sign > 0 && sched->order.count)
		order_mark(sched, node);
	if (!node->up || !node->partitions)
		return;
	int64_t busy = MAX(node->loads[LAYER_REAL].cpus, node->loads[LAYER_STAYING].cpus);
	int64_t spare = MAX(node->size.cpus - node->loads[LAYER_FIRM].cpus, 0);
	sched->cpus += sign * node->size.cpus;
	sched->spare_cpus += sign * spare;
	for (uint64_t left = node->partitions; left; left &= left - 1) {
		struct sched_partition *partition = &sched->partitions[__builtin_ctzll(left)];
		partition->cpus += sign * node->size.cpus;
		partition->idle_cpus += sign * MAX(node->size.cpus - busy, 0);
		partition->spare_cpus += sign * spare;
	}
}

void node_add_load(struct sched *sched, struct sched_node *node, unsigned layers, struct load load,
		   int64_t sign)
{
	count_node(sched, node, -1);
	for (int layer = 0; layer < LAYER_COUNT; layer++) {
		if (layers & BIT(layer))
			load_add(&node->loads[layer], load, sign);
		assert(node->loads[layer].cpus >= 0);
	}
	count_node(sched, node, 1);
}

void sched_set_node(struct sched *sched, uint32_t number, struct sched_size size, uint64_t partitions,
		    bool up)
{
	struct sched_node *node = node_at(sched, number);
	size.gpus = MIN(size.gpus, SCHED_GPUS_MAX);
	if (node->size.cpus != size.cpus || node->size.gpus != size.gpus ||
	    node->size.memory_mb != size.memory_mb || node->partitions != partitions)
		sched->order.count = 0;
	else if (node->up == up)
		return;
	count_node(sched, node, -1);
	node->size = size;
	node->partitions = partitions;
	node->up = up;
	count_node(sched, node, 1);
	sched->standings_fresh = false;
	rules_changed(sched);
}

void sched_set_traits(struct sched *sched, uint32_t number, const char *features, const char *gpu_types)
{
	struct sched_node *node = node_at(sched, number);
	if (streq(node->features, features) && streq(node->gpu_types, gpu_types))
		return;
	str_replace(&node->features, features);
	str_replace(&node->gpu_types, gpu_types);
	sched->order.count = 0;
	rules_changed(sched);
}

void sched_set_place(struct sched *sched, uint32_t number, uint32_t kind, uint32_t network_switch)
{
	struct sched_node *node = node_at(sched, number);
	if (node->kind != kind || node->network_switch != network_switch)
		sched->order.count = 0;
	node->kind = kind;
	node->network_switch = network_switch;
}

void sched_bar_gpus(struct sched *sched, uint32_t number, uint64_t gpus)
{
	struct sched_node *node = node_at(sched, number);
	if (node->gpus_barred != gpus)
		rules_changed(sched);
	node->gpus_barred = gpus;
}

struct sched_size sched_used(const struct sched *sched, uint32_t number)
{
	if (number >= sched->nodes.count)
		return (struct sched_size){ 0 };
	struct load used = sched->nodes.items[number].loads[LAYER_REAL];
	return (struct sched_size){ used.cpus, __builtin_popcountll(used.gpus), used.memory_mb };
}

int64_t sched_node_busy_until_s(const struct sched *sched, uint32_t number)
{
	int64_t until_s = 0;
	if (number < sched->nodes.count)
		VEC_EACH(holding, &sched->nodes.items[number].firm)
			until_s = MAX(until_s, holding->run->end_s);
	return until_s;
}
