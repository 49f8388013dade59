/* Setting limits, and finding those that a job comes under. */
#include <search.h>

#include "sched/internal.h"

const struct sched_amounts sched_no_limits = { { SCHED_NO_LIMIT, SCHED_NO_LIMIT, SCHED_NO_LIMIT,
						 SCHED_NO_LIMIT, SCHED_NO_LIMIT } };

struct sched_amounts amounts_of(const struct sched_share *shares, size_t count)
{
	struct sched_amounts sum = { .of = { [RESOURCE_JOBS] = 1, [RESOURCE_NODES] = (int64_t)count } };
	for (size_t i = 0; i < count; i++) {
		sum.of[RESOURCE_CPUS] += shares[i].cpus;
		sum.of[RESOURCE_MEMORY_MB] += shares[i].memory_mb;
		sum.of[RESOURCE_GPUS] += __builtin_popcountll(shares[i].gpus);
	}
	return sum;
}

void amounts_add(struct sched_amounts *sum, const struct sched_amounts *more, uint32_t weight, int64_t sign)
{
	for (int r = 0; r < RESOURCE_COUNT; r++)
		sum->of[r] += sign * more->of[r] * (r == RESOURCE_JOBS ? weight : 1);
}

static bool same_amounts(const struct sched_amounts *a, const struct sched_amounts *b)
{
	return memcmp(a->of, b->of, sizeof(a->of)) == 0;
}

static void set_most(struct sched *sched, struct sched_amounts *most, const struct sched_amounts *to)
{
	if (!same_amounts(most, to))
		rules_changed(sched);
	*most = *to;
}

void tally_init(struct tally *tally, enum sched_limit limit, const struct sched_owner *owner)
{
	*tally = (struct tally){ limit, .owner = owner, .most = &tally->own, .own = sched_no_limits };
}

void sched_limit_owner(struct sched *sched, struct sched_owner *owner, struct sched_amounts together,
		       struct sched_amounts each_job)
{
	set_most(sched, &owner->together.own, &together);
	set_most(sched, &owner->each_job.own, &each_job);
}

struct sched_amounts sched_owner_holds(const struct sched_owner *owner)
{
	return owner->together.held[LAYER_REAL];
}

struct sched_qos *sched_add_qos(struct sched *sched)
{
	struct sched_qos *qos = xcalloc(1, sizeof(*qos));
	qos->place = sched->qoses.count;
	qos->rules = (struct sched_qos_rules){ 0, sched_no_limits, sched_no_limits, sched_no_limits,
					       sched_no_limits };
	qos->together = (struct tally){ LIMIT_QOS_TOGETHER, .most = &qos->rules.together };
	qos->each_job = (struct tally){ LIMIT_QOS_EACH_JOB, .most = &qos->rules.each_job };
	VEC_PUSH(&sched->qoses, qos);
	return qos;
}

void sched_set_qos(struct sched *sched, struct sched_qos *qos, const struct sched_qos_rules *rules)
{
	set_most(sched, &qos->rules.together, &rules->together);
	set_most(sched, &qos->rules.each_user, &rules->each_user);
	set_most(sched, &qos->rules.each_account, &rules->each_account);
	set_most(sched, &qos->rules.each_job, &rules->each_job);
	if (qos->rules.priority == rules->priority)
		return;
	qos->rules.priority = rules->priority;
	sched->top_qos_priority = 0;
	VEC_EACH(each, &sched->qoses)
		sched->top_qos_priority = MAX(sched->top_qos_priority, (*each)->rules.priority);
	sched->priority_changes++;
	sched->changed = true;
}

static int compare_tallies(const void *pa, const void *pb)
{
	const struct tally *a = pa, *b = pb;
	return COMPARE(a->user, b->user)   ?: COMPARE(a->limit, b->limit) ?: COMPARE(a->number, b->number)
	       ?: COMPARE((uintptr_t)a->qos, (uintptr_t)b->qos) ?: COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
}

static struct tally *shared_tally(struct sched *sched, const struct tally *model)
{
	struct tally **found = tfind(model, &sched->tallies, compare_tallies);
	if (!found && !(found = tsearch(xmemdup(model, sizeof(*model)), &sched->tallies, compare_tallies)))
		abort();
	return *found;
}

static struct tally *licence_tally(struct sched *sched, uint32_t number)
{
	struct tally *tally = shared_tally(sched, &(struct tally){ LIMIT_LICENCE, .number = number });
	if (!tally->most) {
		tally->most = &tally->own;
		tally->own = sched_no_limits;
		tally->own.of[RESOURCE_JOBS] = 0;
		VEC_PUSH(&sched->licences, tally);
	}
	return tally;
}

void sched_set_licence(struct sched *sched, uint32_t number, uint32_t count)
{
	struct sched_amounts most = sched_no_limits;
	most.of[RESOURCE_JOBS] = count;
	set_most(sched, &licence_tally(sched, number)->own, &most);
}

uint32_t sched_licences_used(const struct sched *sched, uint32_t number)
{
	struct tally **found =
		tfind(&(struct tally){ LIMIT_LICENCE, .number = number }, &sched->tallies, compare_tallies);
	return found ? (*found)->held[LAYER_REAL].of[RESOURCE_JOBS] : 0;
}

static void tie(meters *list, struct tally *tally, uint32_t weight, bool for_run)
{
	bool counts = tally->limit != LIMIT_OWNER_EACH_JOB && tally->limit != LIMIT_QOS_EACH_JOB;
	if (weight && (for_run ? counts : !same_amounts(tally->most, &sched_no_limits)))
		VEC_PUSH(list, (struct meter){ tally, .weight = weight });
}

void meters_find(struct sched *sched, const struct payer *payer, uint32_t partition, bool for_run,
		 meters *ret_meters)
{
	struct sched_qos *qos = payer->qos;
	struct sched_owner *account = payer->owner->parent;
	ret_meters->count = 0;
	tie(ret_meters, &payer->owner->each_job, 1, for_run);
	tie(ret_meters, &payer->owner->together, 1, for_run);
	if (partition < SCHED_PARTITIONS_MAX) {
		struct tally model = { LIMIT_PARTITION_EACH_USER, .number = partition, .user = payer->user,
				       .most = &sched->partitions[partition].rules.each_user };
		tie(ret_meters, shared_tally(sched, &model), 1, for_run);
	}
	if (qos) {
		struct tally user = { LIMIT_QOS_EACH_USER, qos, .user = payer->user,
				      .most = &qos->rules.each_user };
		struct tally group = { LIMIT_QOS_EACH_ACCOUNT, qos, account,
				       .most = &qos->rules.each_account };
		tie(ret_meters, &qos->each_job, 1, for_run);
		tie(ret_meters, shared_tally(sched, &user), 1, for_run);
		if (account)
			tie(ret_meters, shared_tally(sched, &group), 1, for_run);
	}
	for (; account; account = account->parent)
		tie(ret_meters, &account->together, 1, for_run);
	if (qos)
		tie(ret_meters, &qos->together, 1, for_run);
	VEC_EACH(licence, &payer->licences)
		tie(ret_meters, licence_tally(sched, licence->number), licence->count, for_run);
}
