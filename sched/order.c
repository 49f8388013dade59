/* The order in which nodes are tried: the plainest first, with like ones and neighbours side by side. */
#include "lib/text.h"
#include "sched/internal.h"

/* A node has much memory from this many quarters of the median node's. */
#define MUCH_MEMORY_QUARTERS 7

/* Like nodes differ by a few MB, which must not set them apart. */
static int64_t memory_gb(const struct sched_node *node)
{
	return (node->size.memory_mb + 512) / 1024;
}

static int compare_tiers(const struct sched_node *a, const struct sched_node *b)
{
	return COMPARE(a->size.gpus, b->size.gpus) ?: COMPARE(memory_gb(a), memory_gb(b));
}

static int compare_kinds(const struct sched_node *a, const struct sched_node *b)
{
	return compare_tiers(a, b) ?: COMPARE(a->size.cpus, b->size.cpus) ?: COMPARE(a->kind, b->kind);
}

static int by_plainness(const void *pa, const void *pb, void *nodes)
{
	const struct sched_node *a = (struct sched_node *)nodes + *(const uint32_t *)pa;
	const struct sched_node *b = (struct sched_node *)nodes + *(const uint32_t *)pb;
	return compare_kinds(a, b) ?: COMPARE(a->network_switch, b->network_switch) ?: COMPARE(a, b);
}

static struct sched_node *node_in(const struct sched *sched, size_t place)
{
	return &sched->nodes.items[sched->order.items[place]];
}

static void set_bit(uint64_t *word, uint32_t place, bool on)
{
	*word = on ? *word | BIT(place % 64) : *word & ~BIT(place % 64);
}

void order_mark(struct sched *sched, const struct sched_node *node)
{
	struct block *block = &sched->blocks.items[node->place / 64];
	int64_t busy = MAX(node->loads[LAYER_REAL].cpus, node->loads[LAYER_STAYING].cpus);
	set_bit(&block->up, node->place, node->up);
	set_bit(&block->open, node->place, node->up && busy < node->size.cpus);
	set_bit(&block->begun, node->place, node->up && busy < node->size.cpus && busy);
	set_bit(&block->spare, node->place, node->up && node->loads[LAYER_FIRM].cpus < node->size.cpus);
}

static void group(struct sched_node *node, const struct sched_node *last)
{
	bool like = last && !compare_kinds(last, node);
	node->tier = last && !compare_tiers(last, node) ? last->tier : node->place;
	node->like = like ? last->like : node->place;
	node->neighbours =
		like && last->network_switch == node->network_switch ? last->neighbours : node->place;
	node->traits =
		like && streq(last->features, node->features) && streq(last->gpu_types, node->gpu_types)
			? last->traits
			: node->place;
}

static void find_grades(struct sched *sched)
{
	size_t first = 0, end = 0, plain = 0;
	while (end < sched->order.count && !node_in(sched, end)->size.gpus)
		end++;
	/* Numbers that were never given to a node. */
	while (first < end && !node_in(sched, first)->size.cpus)
		first++;
	int64_t median_gb = first < end ? MAX(memory_gb(node_in(sched, (first + end - 1) / 2)), 1) : 1;
	while (plain < end && 4 * memory_gb(node_in(sched, plain)) < MUCH_MEMORY_QUARTERS * median_gb)
		plain++;
	sched->grade_ends[GRADE_PLAIN] = plain;
	sched->grade_ends[GRADE_MUCH_MEMORY] = end;
	sched->grade_ends[GRADE_GPUS] = sched->order.count;
}

void order_nodes(struct sched *sched)
{
	if (sched->order.count || !sched->nodes.count)
		return;
	for (uint32_t n = 0; n < sched->nodes.count; n++)
		VEC_PUSH(&sched->order, n);
	qsort_r(sched->order.items, sched->order.count, sizeof(uint32_t), by_plainness, sched->nodes.items);
	sched->blocks.count = sched->largest_cpus = 0;
	for (uint32_t place = 0; place < sched->order.count; place++) {
		struct sched_node *node = node_in(sched, place);
		if (place % 64 == 0)
			VEC_PUSH(&sched->blocks, (struct block){ 0 });
		node->place = place;
		group(node, place ? node_in(sched, place - 1) : NULL);
		order_mark(sched, node);
		for (uint64_t left = node->partitions; left; left &= left - 1)
			set_bit(&sched->blocks.items[place / 64].members[__builtin_ctzll(left)], place, true);
		sched->largest_cpus = MAX(sched->largest_cpus, node->size.cpus);
	}
	find_grades(sched);
}
