/* The account of what running jobs hold, of nodes and of limits. */
#include <assert.h>

#include "sched/internal.h"

#define ALL_LAYERS (BIT(LAYER_COUNT) - 1)

struct payer payer_of(const struct sched_job *job)
{
	return (struct payer){ job->owner, job->qos, job->user, job->licences };
}

static unsigned layers_of(const struct sched_run *run)
{
	if (run->booked)
		return BIT(LAYER_STAYING) | BIT(LAYER_FIRM);
	if (!run->scavenger || run->stuck)
		return ALL_LAYERS;
	return BIT(LAYER_REAL) | (run->leaving ? 0 : BIT(LAYER_STAYING));
}

static bool is_firm(const struct sched_run *run)
{
	return layers_of(run) & BIT(LAYER_FIRM);
}

/* Where the run's holding is, or belongs. */
static size_t find_holding(const holdings *list, const struct sched_run *run)
{
	size_t low = 0, high = list->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct holding *other = &list->items[middle];
		if (other->due_s != run->due_s ? other->due_s > run->due_s : other->run->serial < run->serial)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void count_share(struct sched *sched, struct sched_run *run, const struct sched_share *share,
			int64_t sign)
{
	struct sched_node *node = node_at(sched, share->node);
	holdings *list = is_firm(run) ? &node->firm : &node->lent;
	size_t at = find_holding(list, run);
	node_add_load(sched, node, layers_of(run), load_of(share), sign);
	if (sign > 0) {
		VEC_PUSH(list, (struct holding){ 0 });
		memmove(&list->items[at + 1], &list->items[at],
			(list->count - 1 - at) * sizeof(struct holding));
		list->items[at] = (struct holding){ run->due_s, run, load_of(share) };
	} else {
		assert(at < list->count && list->items[at].run == run);
		VEC_REMOVE(list, &list->items[at]);
	}
	node->first_due_s = node->firm.count ? node->firm.items[node->firm.count - 1].due_s : SCHED_NEVER;
	if (sign > 0 && is_firm(run) && keep_hinders(sched, &node->keep, SIZE_MAX, run->due_s))
		load_add(&node->kept, load_of(share), 1);
}

static void count_amounts(struct sched *sched, const struct sched_run *run,
			  const struct sched_amounts *amounts, int64_t sign)
{
	unsigned layers = layers_of(run);
	VEC_EACH(meter, &run->meters) {
		struct tally *tally = meter->tally;
		for (int layer = 0; layer < LAYER_COUNT; layer++)
			if (layers & BIT(layer))
				amounts_add(&tally->held[layer], amounts, meter->weight, sign);
		if (sign > 0 && is_firm(run) && keep_hinders(sched, &tally->keep, SIZE_MAX, run->due_s))
			amounts_add(&tally->kept, amounts, meter->weight, 1);
	}
	if (!run->booked)
		owner_charge(sched, run->payer.owner, sign * amounts->of[RESOURCE_CPUS]);
}

void run_lay(struct sched *sched, struct sched_run *run)
{
	meters_find(sched, &run->payer, run->partition, true, &run->meters);
	VEC_EACH(meter, &run->meters) {
		meter->run = run;
		if (is_firm(run))
			LIST_INSERT_HEAD(&meter->tally->firm, meter, entry);
		else
			LIST_INSERT_HEAD(&meter->tally->lent, meter, entry);
	}
	count_amounts(sched, run, &run->amounts, 1);
	VEC_EACH(share, &run->held)
		count_share(sched, run, share, 1);
	sched->lent_count += !is_firm(run);
}

void run_lift(struct sched *sched, struct sched_run *run)
{
	VEC_EACH(meter, &run->meters)
		LIST_REMOVE(meter, entry);
	count_amounts(sched, run, &run->amounts, -1);
	VEC_EACH(share, &run->held)
		count_share(sched, run, share, -1);
	sched->lent_count -= !is_firm(run);
	sched->changed = true;
}

struct sched_run *run_add(struct sched *sched, struct sched_run model, const sched_shares *shares)
{
	struct sched_run *run = xmemdup(&model, sizeof(model));
	run->serial = ++sched->last_serial;
	run->scavenger = run->partition < SCHED_PARTITIONS_MAX && (sched->scavengers & BIT(run->partition));
	run->meters = (meters){ 0 };
	run->payer.licences = (sched_licences){ 0 };
	VEC_EACH(licence, &model.payer.licences)
		VEC_PUSH(&run->payer.licences, *licence);
	run->held = (sched_shares){ xmemdup(shares->items, shares->count * sizeof(*shares->items)),
				    shares->count, shares->count };
	run->amounts = amounts_of(shares->items, shares->count);
	if (run->booked)
		LIST_INSERT_HEAD(&sched->bookings, run, entry);
	else
		LIST_INSERT_HEAD(&sched->runs, run, entry);
	sched->run_count++;
	run_lay(sched, run);
	return run;
}

void run_drop(struct sched *sched, struct sched_run *run)
{
	run_lift(sched, run);
	LIST_REMOVE(run, entry);
	sched->run_count--;
	VEC_FREE(&run->payer.licences);
	VEC_FREE(&run->meters);
	VEC_FREE(&run->held);
	free(run);
}

void sched_occupy(struct sched *sched, const sched_shares *shares)
{
	VEC_EACH(share, shares)
		node_add_load(sched, node_at(sched, share->node), ALL_LAYERS, load_of(share), 1);
}

struct sched_run *sched_claim(struct sched *sched, const struct sched_job *job, int64_t end_s,
			      const sched_shares *shares)
{
	struct sched_run run = { .id = job->id,
				 .start_s = sched->now_s,
				 .end_s = end_s,
				 .due_s = end_s,
				 .partition = job->partition,
				 .throttle = job->throttle,
				 .payer = payer_of(job) };
	return run_add(sched, run, shares);
}

void sched_run_began(struct sched_run *run, int64_t start_s)
{
	run->start_s = start_s;
}

int64_t sched_run_end_s(const struct sched_run *run)
{
	return run->end_s;
}

bool sched_release(struct sched *sched, struct sched_run *run, const struct sched_share *share)
{
	if (run->held.count == 1) {
		run_drop(sched, run);
		return true;
	}
	struct sched_share *held = run->held.items;
	while (held->node != share->node)
		held++;
	struct sched_amounts part = amounts_of(held, 1);
	part.of[RESOURCE_JOBS] = 0;
	count_share(sched, run, held, -1);
	count_amounts(sched, run, &part, -1);
	amounts_add(&run->amounts, &part, 1, -1);
	VEC_REMOVE(&run->held, held);
	sched->changed = true;
	return false;
}

void sched_review_run(struct sched *sched, struct sched_run *run, int64_t id, int64_t end_s, bool leaving)
{
	run->id = id;
	if (run->leaving || (!leaving && run->end_s == end_s))
		return;
	run_lift(sched, run);
	run->end_s = leaving ? run->end_s : end_s;
	run->due_s = leaving ? MIN(run->due_s, sched->now_s + LEAVING_S) : end_s;
	run->leaving = leaving;
	run_lay(sched, run);
}
