/* What must hold with any mixture of limits, licences, windows, reservations and scavengers. */
#include "tests/unit/sched/cluster.h"

#define USERS 4
#define RESERVATIONS 2

static struct {
	struct sched_owner *accounts[2], *users[USERS];
	struct sched_qos *qos;
	struct sched_amounts of_account[2], of_user[USERS], each_job[USERS];
	struct sched_qos_rules of_qos;
	struct sched_partition_rules other;
	uint32_t licences;
	int64_t opens_s, closes_s; /* each day, in the other partition */
	struct {
		int64_t start_s, end_s;
		uint64_t nodes;
		bool lends;
	} reservations[RESERVATIONS];
} site;

static uint64_t chance;
static const char *fault;

static uint32_t below(uint32_t limit)
{
	return random_below(&chance, limit);
}

static void expect(bool holds, const char *otherwise)
{
	fault = fault || holds ? fault : otherwise;
}

static struct sched_amounts some_limits(void)
{
	static const uint32_t most[] = { 5, 16, 4000, 4, 6 };
	enum sched_resource resource = below(RESOURCE_COUNT);
	return below(3) ? sched_no_limits : at_most(resource, 1 + below(most[resource]));
}

static void set_limits(void)
{
	for (int i = 0; i < 2; i++) {
		site.accounts[i] = sched_add_owner(sched, NULL, 1, NULL);
		sched_limit_owner(sched, site.accounts[i], site.of_account[i] = some_limits(),
				  sched_no_limits);
	}
	for (int i = 0; i < USERS; i++) {
		site.users[i] = sched_add_owner(sched, site.accounts[i % 2], 1, NULL);
		site.of_user[i] = some_limits();
		sched_limit_owner(sched, site.users[i], site.of_user[i], site.each_job[i] = some_limits());
	}
	site.of_qos.together = some_limits();
	site.of_qos.each_user = some_limits();
	site.of_qos.each_account = some_limits();
	site.of_qos.each_job = some_limits();
	sched_set_qos(sched, site.qos = sched_add_qos(sched), &site.of_qos);
	sched_set_licence(sched, 0, site.licences = 1 + below(4));
}

static void set_access(void)
{
	site.other.each_user = some_limits();
	site.other.max_nodes = below(3);
	site.other.end_within_window = below(2);
	sched_set_partition(sched, OTHER, &site.other);
	int opens = (int)below(3), closes = opens + 1 + (int)below(3);
	AUTO(freep) char *hours = xasprintf("%d-%d", opens, closes);
	struct sched_window daily = window(OTHER, hours);
	sched_set_windows(sched, &daily, 1, NULL);
	site.opens_s = opens * HOUR_S;
	site.closes_s = closes * HOUR_S;
	for (uint32_t i = 0; i < RESERVATIONS; i++) {
		__auto_type r = &site.reservations[i];
		r->start_s = now_s + 60 * (int64_t)below(200);
		r->end_s = r->start_s + 60 * (int64_t)(1 + below(60));
		r->nodes = below(IN(nodes.count));
		r->lends = below(2);
		reserve(i + 1, r->start_s, r->end_s, r->nodes, r->lends);
	}
}

/* Of the running jobs that are like @new in the ways asked for. */
enum likeness {
	SAME_USER = 1,
	SAME_ACCOUNT = 2,
	SAME_QOS = 4,
	SAME_PARTITION = 8,
	SAME_RUN = 16
};

static void check_limit(const struct running *new, unsigned like, struct sched_amounts most)
{
	int64_t held[RESOURCE_COUNT] = { 0 };
	VEC_EACH(each, &running) {
		const struct sched_job *a = &each->job->sched, *b = &new->job->sched;
		unsigned same = (a->user == b->user) * SAME_USER +
				(a->user % 2 == b->user % 2) * SAME_ACCOUNT + (a->qos == b->qos) * SAME_QOS +
				(each->partition == new->partition) * SAME_PARTITION +
				(each->id == new->id) * SAME_RUN;
		if (like & ~same)
			continue;
		held[RESOURCE_JOBS]++;
		VEC_EACH(share, &each->shares) {
			held[RESOURCE_CPUS] += share->cpus;
			held[RESOURCE_MEMORY_MB] += share->memory_mb;
			held[RESOURCE_GPUS] += __builtin_popcountll(share->gpus);
			held[RESOURCE_NODES]++;
		}
	}
	for (int r = 0; r < RESOURCE_COUNT; r++)
		expect(most.of[r] < 0 || held[r] <= most.of[r], "a limit is passed");
}

static void check_limits(const struct running *new)
{
	uint32_t user = new->job->sched.user, licences = 0;
	check_limit(new, SAME_USER, site.of_user[user]);
	check_limit(new, SAME_RUN, site.each_job[user]);
	check_limit(new, SAME_ACCOUNT, site.of_account[user % 2]);
	if (new->partition == OTHER)
		check_limit(new, SAME_USER | SAME_PARTITION, site.other.each_user);
	if (new->job->sched.qos) {
		check_limit(new, SAME_QOS, site.of_qos.together);
		check_limit(new, SAME_QOS | SAME_USER, site.of_qos.each_user);
		check_limit(new, SAME_QOS | SAME_ACCOUNT, site.of_qos.each_account);
		check_limit(new, SAME_RUN, site.of_qos.each_job);
	}
	VEC_EACH(each, &running)
		licences += each->job->licence.count;
	expect(licences <= site.licences && licences == sched_licences_used(sched, 0),
	       "licences are miscounted");
}

static void check_node(uint32_t node)
{
	int64_t cpus = nodes.items[node].cpus, memory_mb = nodes.items[node].memory_mb;
	uint64_t gpus = IN(nodes.items[node].gpus) - 1;
	VEC_EACH(each, &running)
		VEC_EACH(share, &each->shares)
			if (share->node == node) {
				cpus -= share->cpus;
				memory_mb -= share->memory_mb;
				expect(cpus >= 0 && memory_mb >= 0 && !(share->gpus & ~gpus),
				       "a node is over-allocated");
				gpus &= ~share->gpus;
			}
}

static void check_start(const struct running *new)
{
	const struct sched_job *job = &new->job->sched;
	int64_t end_s = job->time_limit_s < 0 ? SCHED_NEVER : now_s + job->time_limit_s,
		day_s = now_s - now_s % DAY_S;
	uint64_t used = 0;
	VEC_EACH(share, &new->shares) {
		check_node(share->node);
		used |= IN(share->node);
	}
	check_limits(new);
	if (new->partition == OTHER) {
		expect(now_s >= day_s + site.opens_s && now_s < day_s + site.closes_s,
		       "a job started outside its window");
		expect(!site.other.end_within_window || end_s <= day_s + site.closes_s,
		       "a job may outlast its window");
		expect(!site.other.max_nodes || new->shares.count <= site.other.max_nodes,
		       "a job has too many nodes");
	}
	for (uint32_t i = 0; i < RESERVATIONS; i++) {
		__auto_type r = &site.reservations[i];
		if (job->reservation == i + 1)
			expect(now_s >= r->start_s && now_s < r->end_s && !(used & ~r->nodes),
			       "a job is outside its reservation");
		else if (!(r->lends && new->partition == SCAVENGE))
			expect(now_s >= r->end_s || end_s <= r->start_s || !(used & r->nodes),
			       "a job is on another's reservation");
	}
}

static void begin_site(uint64_t seed)
{
	end(NULL);
	begin(NULL);
	chance = seed;
	fault = NULL;
	on_start = check_start;
	for (uint32_t count = 1 + below(5); count--;) {
		uint32_t cpus = 2 + below(7);
		add_nodes(1, cpus, 100 * (int64_t)cpus << below(2), below(3));
	}
	set_limits();
	set_access();
}

/* Plain ones neither name a reservation nor lack a limit, so that they keep out of the first job's way. */
static void submit_at_random(bool plain, bool takes_its_limit)
{
	static const uint64_t partitions[] = { IN(MAIN),
					       IN(MAIN),
					       IN(MAIN),
					       IN(OTHER),
					       IN(MAIN) | IN(OTHER),
					       IN(SCAVENGE),
					       IN(OTHER) | IN(SCAVENGE) };
	struct sched_job job = { .windows = 1, .time_limit_s = 10 + below(900) };
	job.user = below(USERS);
	job.owner = site.users[job.user];
	job.qos = below(2) ? site.qos : NULL;
	job.copies = plain || below(8) ? 1 : 4;
	job.reservation = plain || below(5) ? 0 : 1 + below(RESERVATIONS);
	job.request.partitions = partitions[below(ARRAY_SIZE(partitions) - (takes_its_limit ? 2 : 0))];
	job.request.tasks = below(below(4) ? 3 : 12);
	job.request.max_nodes = below(5) ? 0 : 3;
	job.request.gpus_per_node = !below(6);
	job.request.gpus_per_job = job.request.gpus_per_node || below(8) ? 0 : 2;
	job.request.memory_per_cpu_mb = 50 * (int64_t)below(4);
	job.request.exclusive = !below(10);
	int64_t run_s = takes_its_limit ? 0 : 1 + below(job.time_limit_s);
	job.time_limit_s = plain || below(10) ? job.time_limit_s : -1;
	submit_job(job, run_s, below(4) ? 0 : 1 + below(3));
}

static bool can_never_run(const struct job *job)
{
	enum sched_wait wait = sched_wait_of(&job->sched);
	struct sched_obstacle obstacle = sched_obstacle_of(&job->sched);
	return wait == WAIT_TOO_LARGE || wait == WAIT_RESERVATION || obstacle.wanted > obstacle.most ||
	       (wait == WAIT_WINDOW && job->sched.time_limit_s < 0 && site.other.end_within_window);
}

static const char *churn(uint64_t seed)
{
	begin_site(seed);
	if (below(2))
		sched_set_policy(sched, &sched_default_policy);
	for (int turn = 0; turn < 120; turn++) {
		submit_at_random(false, false);
		uint32_t node = below(nodes.count);
		set_up(node, below(10));
		if (!below(10))
			sched_dequeue(sched, &jobs.items[below(jobs.count)]->sched);
		run_for(below(3) ? below(300) : 0);
	}
	for (uint32_t node = 0; node < nodes.count; node++)
		set_up(node, true);
	for (int64_t quiet = 0, before = 0; quiet < 2; before = last_id) {
		run_for(DAY_S / 2);
		quiet = before == last_id ? quiet + 1 : 0;
	}
	VEC_EACH(job, &jobs)
		expect(!(*job)->sched.line || can_never_run(*job), "a job that could run never did");
	return fault;
}

TEST(no_rule_is_broken_and_all_that_can_run_does)
{
	for_seeds(100, churn);
}

/* The oldest that waits and can ever run, if it waits only for nodes. */
static struct job *first_waiting(void)
{
	VEC_EACH(job, &jobs)
		if ((*job)->sched.line && (*job)->sched.request.partitions != IN(SCAVENGE) &&
		    !can_never_run(*job))
			return sched_wait_of(&(*job)->sched) == WAIT_RESOURCES &&
					       !((*job)->sched.request.partitions & IN(SCAVENGE))
				       ? *job
				       : NULL;
	return NULL;
}

static const char *keep_promises(uint64_t seed)
{
	begin_site(seed);
	for (int round = 0; round < 10; round++) {
		for (int tries = 0; tries < 10 && !first_waiting(); tries++)
			submit_at_random(true, false);
		struct job *first = first_waiting();
		int64_t in_s = first ? sched_foresee(sched, &first->sched, NULL) : 0,
			promised_s = now_s + in_s;
		/* Each preemption that it must wait for takes a moment. */
		for (int turn = 0; first && first->sched.line && in_s >= 0 && !fault; turn++) {
			expect(now_s <= promised_s + 2 * (int64_t)GRACE_S,
			       "the first job that waited was delayed");
			if (turn < 10)
				submit_at_random(true, false);
			run_for(turn < 10 ? below(60) : 60);
		}
		run_for(below(HOUR_S));
	}
	return fault;
}

TEST(no_later_job_delays_the_first)
{
	for_seeds(200, keep_promises);
}

static const char *outlast_a_flood(uint64_t seed)
{
	begin_site(seed);
	sched_set_policy(sched, &sched_default_policy);
	sched_set_usage(sched, site.users[0], 1000000000);
	for (uint32_t user = 1; user < USERS; user++)
		for (uint32_t licences = 0; licences < 2; licences++)
			submit_licensed(licences, 600 + below(HOUR_S), .user = user,
					.owner = site.users[user], .qos = site.qos, .copies = 1000000);
	struct job *wide = submit_licensed(site.licences, HOUR_S, .owner = site.users[0], .qos = site.qos,
					   .request.min_nodes = nodes.count);
	run_for(sched_default_policy.overdue_s + 6 * HOUR_S);
	expect(wide->start_s || can_never_run(wide), "a job that needs every node and licence starved");
	return fault;
}

TEST(no_job_starves)
{
	for_seeds(60, outlast_a_flood);
}

static int64_t given_cpu_s[2];

static void count_start(const struct running *new)
{
	const struct sched_job *job = &new->job->sched;
	if (new->partition != SCAVENGE)
		given_cpu_s[job->user % 2] += new->job->run_s * job->request.tasks;
	sched_owner_ran(job->owner, new->job->run_s);
}

static const char *split_by_shares(uint64_t seed)
{
	end(NULL);
	begin(NULL);
	chance = seed;
	on_start = count_start;
	sched_set_policy(sched, &sched_default_policy);
	add_nodes(5, 10, 1000, 0);
	reserve(1, now_s + DAY_S, now_s + 2 * DAY_S, 1 + below(31), true);
	submit(HOUR_S, .copies = 1000000, .request.partitions = IN(SCAVENGE));
	struct sched_window nightly = window(OTHER, "19-7");
	sched_set_windows(sched, &nightly, 1, NULL);
	sched_set_licence(sched, 0, 30);
	struct sched_qos *qos = sched_add_qos(sched);
	sched_set_qos(sched, qos,
		      &(struct sched_qos_rules){ 1, sched_no_limits, at_most(RESOURCE_JOBS, 40),
						 sched_no_limits, sched_no_limits });
	struct sched_owner *accounts[2];
	for (int i = 0; i < 2; i++) {
		accounts[i] = sched_add_owner(sched, NULL, i ? 20 : 80, NULL);
		sched_limit_owner(sched, accounts[i], at_most(RESOURCE_CPUS, 45 + below(5)), sched_no_limits);
		given_cpu_s[i] = 0;
	}
	for (uint32_t user = 0; user < USERS; user++) {
		int64_t limit_s = HOUR_S + below(3 * HOUR_S);
		submit_licensed(user / 2, limit_s, .user = user, .qos = qos, .windows = 1,
				.owner = sched_add_owner(sched, accounts[user % 2], 1, NULL),
				.copies = 1000000,
				.request = { IN(MAIN) | IN(OTHER), .tasks = 1 + below(3) });
	}
	run_for(20 * DAY_S);
	int64_t percent = 100 * given_cpu_s[0] / (given_cpu_s[0] + given_cpu_s[1]);
	return llabs(percent - 80) > 5 ? "the split is not near the shares" : NULL;
}

TEST(shares_of_80_and_20_hold_beside_every_kind_of_rule)
{
	for_seeds(4, split_by_shares);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(no_rule_is_broken_and_all_that_can_run_does),
		SCHED_TEST(no_later_job_delays_the_first),
		SCHED_TEST(no_job_starves),
		SCHED_TEST(shares_of_80_and_20_hold_beside_every_kind_of_rule),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
