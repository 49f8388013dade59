/* The nodes, and the account of what running jobs hold of them. */
#include <assert.h>
#include <search.h>
#include <sys/param.h>

#include "lib/text.h"
#include "sched/internal.h"

struct sched *sched_new(void)
{
	struct sched *sched = xcalloc(1, sizeof(*sched));
	sched->policy = sched_default_policy;
	return sched;
}

void sched_free(struct sched *sched)
{
	VEC_EACH(node, &sched->nodes) {
		free(node->features);
		free(node->gpu_types);
	}
	VEC_EACH(owner, &sched->owners)
		free(*owner);
	for (struct sched_run *run = LIST_FIRST(&sched->runs), *next; run; run = next) {
		next = LIST_NEXT(run, entry);
		VEC_FREE(&run->held);
		free(run);
	}
	tdestroy(sched->lines, free);
	VEC_FREE(&sched->nodes);
	VEC_FREE(&sched->order);
	VEC_FREE(&sched->open);
	VEC_FREE(&sched->holdings);
	VEC_FREE(&sched->owners);
	free(sched);
}

void sched_set_time(struct sched *sched, int64_t now_s)
{
	sched->standings_fresh &= now_s == sched->now_s;
	sched->now_s = now_s;
	sched->changed |= sched->lines && llabs(now_s - sched->passed_s) >= SCHED_REVIEW_S;
}

static struct sched_node *node_at(struct sched *sched, uint32_t node)
{
	while (sched->nodes.count <= node) {
		VEC_PUSH(&sched->nodes, (struct sched_node){ 0 });
		sched->order.count = 0;
	}
	return &sched->nodes.items[node];
}

static int by_plainness(const void *pa, const void *pb, void *nodes)
{
	uint32_t a = *(const uint32_t *)pa, b = *(const uint32_t *)pb;
	struct sched_size x = ((struct sched_node *)nodes)[a].size, y = ((struct sched_node *)nodes)[b].size;
	/* Like nodes differ by a few MB, which must not reorder them. */
	int r = COMPARE(x.gpus, y.gpus);
	r = r ? r : COMPARE((x.memory_mb + 512) / 1024, (y.memory_mb + 512) / 1024);
	return r ? r : COMPARE(a, b);
}

static void mark_open(struct sched *sched, const struct sched_node *node)
{
	uint64_t *word = &sched->open.items[node->place / 64], bit = (uint64_t)1 << node->place % 64;
	*word = node->up && node->used.cpus < node->size.cpus ? *word | bit : *word & ~bit;
}

void nodes_sort(struct sched *sched)
{
	if (sched->order.count || !sched->nodes.count)
		return;
	for (uint32_t n = 0; n < sched->nodes.count; n++)
		VEC_PUSH(&sched->order, n);
	qsort_r(sched->order.items, sched->order.count, sizeof(uint32_t), by_plainness, sched->nodes.items);
	sched->open.count = 0;
	for (uint32_t place = 0; place < sched->order.count; place++) {
		struct sched_node *node = &sched->nodes.items[sched->order.items[place]];
		if (place % 64 == 0)
			VEC_PUSH(&sched->open, 0);
		node->place = place;
		mark_open(sched, node);
	}
}

/* Called with -1 before a change to the node, and with 1 after it. */
static void count_node(struct sched *sched, const struct sched_node *node, int64_t sign)
{
	if (sched->order.count)
		mark_open(sched, node);
	if (!node->up || !node->partitions)
		return;
	sched->cpus += sign * node->size.cpus;
	sched->free_cpus += sign * MAX(node->size.cpus - node->used.cpus, 0);
}

void sched_set_node(struct sched *sched, uint32_t number, struct sched_size size, uint64_t partitions,
		    bool up)
{
	struct sched_node *node = node_at(sched, number);
	size.gpus = MIN(size.gpus, SCHED_GPUS_MAX);
	if (node->size.cpus != size.cpus || node->size.gpus != size.gpus ||
	    node->size.memory_mb != size.memory_mb)
		sched->order.count = 0;
	else if (node->partitions == partitions && node->up == up)
		return;
	count_node(sched, node, -1);
	node->size = size;
	node->partitions = partitions;
	node->up = up;
	count_node(sched, node, 1);
	sched->changed = sched->nodes_changed = true;
}

void sched_set_traits(struct sched *sched, uint32_t number, const char *features, const char *gpu_types)
{
	struct sched_node *node = node_at(sched, number);
	if (streq(node->features, features) && streq(node->gpu_types, gpu_types))
		return;
	str_replace(&node->features, features);
	str_replace(&node->gpu_types, gpu_types);
	sched->changed = sched->nodes_changed = true;
}

void sched_bar_gpus(struct sched *sched, uint32_t number, uint64_t gpus)
{
	struct sched_node *node = node_at(sched, number);
	if (node->gpus_barred != gpus)
		sched->changed = sched->nodes_changed = true;
	node->gpus_barred = gpus;
}

struct sched_size sched_used(const struct sched *sched, uint32_t number)
{
	struct load used = number < sched->nodes.count ? sched->nodes.items[number].used : (struct load){ 0 };
	return (struct sched_size){ used.cpus, __builtin_popcountll(used.gpus), used.memory_mb };
}

void load_add(struct load *load, const struct sched_share *share)
{
	load->cpus += share->cpus;
	load->memory_mb += share->memory_mb;
	load->gpus |= share->gpus;
}

void load_remove(struct load *load, const struct sched_share *share)
{
	assert(load->cpus >= share->cpus);
	load->cpus -= share->cpus;
	load->memory_mb -= share->memory_mb;
	load->gpus &= ~share->gpus;
}

/* Where the run's holding of @node is, or belongs. Those that end together go by claim, newest first, then by
 * node. */
static size_t find_holding(const struct sched *sched, const struct sched_run *run, uint32_t node)
{
	size_t low = 0, high = sched->holdings.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct holding *other = &sched->holdings.items[middle];
		int r = COMPARE(other->run.end_s, run->end_s);
		r = r ? r : COMPARE(other->run.serial, run->serial);
		if (r ? r > 0 : other->share.node < node)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void expect_back(struct sched *sched, const struct sched_run *run, const sched_shares *shares)
{
	size_t at = find_holding(sched, run, 0), after = sched->holdings.count - at;
	for (size_t i = 0; i < shares->count; i++)
		VEC_PUSH(&sched->holdings, (struct holding){ 0 });
	struct holding *place = sched->holdings.items + at;
	memmove(place + shares->count, place, after * sizeof(*place));
	for (size_t i = 0; i < shares->count; i++)
		place[i] = (struct holding){ *run, shares->items[i] };
}

static void take(struct sched *sched, struct sched_run *run, const sched_shares *shares)
{
	VEC_EACH(share, shares) {
		struct sched_node *node = node_at(sched, share->node);
		count_node(sched, node, -1);
		load_add(&node->used, share);
		count_node(sched, node, 1);
		if (node->keep.rank && (!run || run->end_s > node->keep.from_s))
			load_add(&node->keep.load, share);
		if (run)
			owner_charge(sched, run->owner, share->cpus);
	}
	if (run)
		run->serial = ++sched->last_serial;
	if (run && run->end_s != SCHED_NEVER && shares->count)
		expect_back(sched, run, shares);
}

void give_back(struct sched *sched, const struct sched_run *run, const struct sched_share *share)
{
	struct sched_node *node = node_at(sched, share->node);
	count_node(sched, node, -1);
	load_remove(&node->used, share);
	count_node(sched, node, 1);
	owner_charge(sched, run->owner, -(int64_t)share->cpus);
	sched->changed = true;
	if (run->end_s == SCHED_NEVER)
		return;
	size_t at = find_holding(sched, run, share->node);
	assert(at < sched->holdings.count && sched->holdings.items[at].run.serial == run->serial);
	VEC_REMOVE(&sched->holdings, &sched->holdings.items[at]);
}

void sched_occupy(struct sched *sched, const sched_shares *shares)
{
	take(sched, NULL, shares);
}

struct sched_run *sched_claim(struct sched *sched, const struct sched_job *job, int64_t end_s,
			      const sched_shares *shares)
{
	struct sched_run *run = xcalloc(1, sizeof(*run));
	*run = (struct sched_run){ end_s, job->owner, .throttle = job->throttle };
	VEC_EACH(share, shares)
		VEC_PUSH(&run->held, *share);
	LIST_INSERT_HEAD(&sched->runs, run, entry);
	take(sched, run, shares);
	return run;
}

int64_t sched_run_end_s(const struct sched_run *run)
{
	return run->end_s;
}

bool sched_release(struct sched *sched, struct sched_run *run, const struct sched_share *share)
{
	give_back(sched, run, share);
	struct sched_share *held = run->held.items;
	while (held->node != share->node)
		held++;
	VEC_REMOVE(&run->held, held);
	if (run->held.count)
		return false;
	LIST_REMOVE(run, entry);
	VEC_FREE(&run->held);
	free(run);
	return true;
}

void sched_review_run(struct sched *sched, struct sched_run *run, UNUSED int64_t id, int64_t end_s,
		      bool leaving)
{
	if (leaving || run->end_s == end_s)
		return;
	VEC_EACH(share, &run->held)
		give_back(sched, run, share);
	run->end_s = end_s;
	take(sched, run, &run->held);
}
