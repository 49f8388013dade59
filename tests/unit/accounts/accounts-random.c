/* Jobs come and go while an admin changes everything at random, and the head node crashes. */
#include <sys/param.h>

#include "headnode/accounts/tree.h"
#include "tests/unit/accounts/admin.h"
#include "tests/unit/seed.h"

#define MOVES 150

static void change_something(uint64_t *seed)
{
	static const char *const changes[] = {
		"add account A",
		"add account A Parent=B",
		"modify account A Parent=B",
		"modify account A Parent=root",
		"delete account A",
		"add user U @A",
		"delete user U @A",
		"delete user U",
		"modify user U DefaultAccount=A",
		"modify user U GrpCPUs=N",
		"modify account A GrpJobs=N",
		"modify account A RawUsage=0",
		"add qos Q MaxJobsPU=N",
		"modify qos normal GrpCPUs=N",
		"modify account A QOS+=Q DefaultQOS=Q",
		"modify user U QOS=Q",
		"delete qos Q",
	};
	AUTO(buf_free) struct buf words = { 0 };
	uint32_t account = random_below(seed, 4), qos = random_below(seed, 2);
	for (const char *c = changes[random_below(seed, ARRAY_SIZE(changes))]; *c; c++) {
		bool alone = !c[1] || c[1] == ' ';
		if (alone && strchr("AB", *c))
			buf_printf(&words, "a%u", *c == 'A' ? account : random_below(seed, 4));
		else if (alone && *c == 'U')
			buf_printf(&words, "u%u", ALICE + random_below(seed, 3));
		else if (alone && *c == 'Q')
			buf_printf(&words, "q%u", qos);
		else if (alone && *c == 'N')
			buf_printf(&words, "%d", (int)random_below(seed, 7) - 1);
		else
			buf_add(&words, c, 1);
	}
	try_change(words.data);
}

static void submit_something(uint64_t *seed)
{
	AUTO(buf_free) struct buf fields = { 0 };
	buf_printf(&fields, "'shape': {'cpus_per_task': %u}", 1 + random_below(seed, 2));
	if (random_below(seed, 2))
		buf_printf(&fields, ", 'account': 'a%u'", random_below(seed, 4));
	if (!random_below(seed, 3))
		buf_printf(&fields, ", 'qos': 'q%u'", random_below(seed, 2));
	if (!random_below(seed, 4))
		buf_add_str(&fields, ", 'array': '1-3'");
	try_submit(as_user(ALICE + random_below(seed, 3)), fields.data);
}

static const char *check_counts(const struct entry *entry)
{
	struct jobs *jobs = jobs_of(world.cluster);
	int64_t submitted = 0, cpus = 0;
	VEC_EACH(job, &jobs->all) {
		if (job_ended(*job))
			continue;
		struct charge charge = charge_of(jobs->accounts, *job);
		if (charge.member->user->set.added && !charge.member->set.added)
			return "a user who was added has a job outside every association";
		if (entry != charge.qos && entry != charge.member->user &&
		    !entry_within(charge.member, entry))
			continue;
		submitted += MAX((*job)->indexes.count, 1);
		cpus += (*job)->state == STATE_PENDING ? 0 : job_size(*job).cpus;
	}
	if (submitted != entry->submitted)
		return "the submitted jobs are miscounted";
	return entry->owner && sched_owner_holds(entry->owner).of[RESOURCE_CPUS] != cpus
		       ? "the CPUs are miscounted"
		       : NULL;
}

static const char *crash_and_compare(void)
{
	const struct buf *before = &admin("account.list", "{}")->reply.payload;
	restart();
	const struct buf *after = &admin("account.list", "{}")->reply.payload;
	return before->len != after->len || memcmp(before->data, after->data, after->len) != 0
		       ? "a restart changed the tree"
		       : NULL;
}

static const char *play(uint64_t seed)
{
	struct machine *machine = machine_ready(HARDWARE(12, 12));
	const char *fault = NULL;
	for (int i = 0; i < MOVES && !fault; i++) {
		const job_list *running = &jobs_on_node(jobs_of(world.cluster), node_of(machine)->id)->jobs;
		uint32_t move = random_below(&seed, 20);
		if (move < 10)
			change_something(&seed);
		else if (move < 14)
			submit_something(&seed);
		else if (move < 19 && running->count)
			machine_end_step(machine,
					 running->items[random_below(&seed, running->count)]->sched.id,
					 STEP_BATCH, 0);
		else if (move == 19)
			fault = crash_and_compare();
		const entry_list *all = &accounts_of(world.cluster)->all;
		for (size_t at = 0; at < all->count && !fault; at++)
			fault = check_counts(all->items[at]);
	}
	world_end(NULL);
	world_begin(NULL);
	return fault;
}

TEST(every_job_stays_counted_where_it_belongs)
{
	for_seeds(20, play);
}

int main(void)
{
	const struct CMUnitTest tests[] = { WORLD_TEST(every_job_stays_counted_where_it_belongs) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
