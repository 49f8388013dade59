/* How much CPU time a pass takes on a full cluster with a deep queue, as one job after another ends. */
#include <sys/param.h>
#include <time.h>

#include "sched/sched.h"

#define ACCOUNTS 10
#define START_S 1000000
enum {
	MAIN = 1,
	SCAVENGE = 2
};

struct trial {
	uint32_t nodes, jobs, users;
	uint32_t kinds; /* of request, for each user. One in ten is a parallel job */
	bool rules;     /* limits, licences, reservations and scavengers */
	int ends, ends_a_second;
};

struct started {
	struct sched_run *run; /* NULL once it has ended */
	sched_shares shares;
};

static VEC(struct started) running;
static VEC(double) took_us;

static void start(UNUSED void *context, struct sched_job *job, const sched_shares *shares)
{
	struct started started = { job->run, { 0 } };
	VEC_EACH(share, shares)
		VEC_PUSH(&started.shares, *share);
	VEC_PUSH(&running, started);
}

static void finish(struct sched *sched, struct started *ended)
{
	VEC_EACH(share, &ended->shares)
		sched_release(sched, ended->run, share);
	VEC_FREE(&ended->shares);
	ended->run = NULL;
}

static double cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void settle(struct sched *sched)
{
	while (sched_has_more(sched)) {
		size_t id = running.count;
		double began_us = cpu_us();
		sched_pass(sched, start, NULL);
		VEC_PUSH(&took_us, cpu_us() - began_us);
		for (; id < running.count; id++)
			sched_review_run(sched, running.items[id].run, (int64_t)id,
					 sched_run_end_s(running.items[id].run), false);
		for (struct sched_preemption victim; sched_take_preemption(sched, &victim);)
			finish(sched, &running.items[victim.id]);
	}
}

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *what)
{
	double sum_us = 0;
	VEC_EACH(each, &took_us)
		sum_us += *each;
	qsort(took_us.items, took_us.count, sizeof(double), by_size);
	printf("  %-8s %6zu passes: median %6.0f us, mean %6.0f us, longest %6.0f us\n", what, took_us.count,
	       took_us.items[took_us.count / 2], sum_us / (double)took_us.count,
	       took_us.items[took_us.count - 1]);
	VEC_FREE(&took_us);
}

/* Scavengers fill the cluster first, so that every other job must preempt. */
static void add_rules(struct sched *sched, const struct trial *trial, struct sched_job *scavenger)
{
	sched_set_partition(sched, 1,
			    &(struct sched_partition_rules){ 0, sched_no_limits, .scavenger = true });
	sched_set_licence(sched, 0, trial->nodes / 4);
	for (uint32_t id = 1; id <= 10; id++) {
		struct sched_reservation reservation = { id, START_S + 1000 * id,
							 .end_s = START_S + 1000 * id + 5000 };
		for (uint32_t node = id; node < trial->nodes; node += 100)
			VEC_PUSH(&reservation.nodes, node);
		sched_set_reservation(sched, &reservation);
		VEC_FREE(&reservation.nodes);
	}
	*scavenger = (struct sched_job){ .time_limit_s = 3600,
					 .copies = 1000000,
					 .owner = sched_add_owner(sched, NULL, 1, NULL),
					 .request = { SCAVENGE, .cpus_per_task = 8 } };
	sched_enqueue(sched, scavenger);
	settle(sched);
}

static void add_jobs(struct sched *sched, const struct trial *trial, struct sched_job *jobs)
{
	static struct sched_licence licence = { 0, 1 };
	struct sched_owner *accounts[ACCOUNTS];
	struct sched_amounts most = sched_no_limits;
	for (uint32_t i = 0; i < ACCOUNTS; i++) {
		accounts[i] = sched_add_owner(sched, NULL, 1, NULL);
		most.of[RESOURCE_CPUS] = trial->rules ? (int64_t)trial->nodes * (2 + i % 4) : SCHED_NO_LIMIT;
		sched_limit_owner(sched, accounts[i], most, sched_no_limits);
	}
	for (uint32_t i = 0; i < trial->jobs; i++) {
		uint32_t user = i % trial->users, kind = (i / trial->users + user) % trial->kinds;
		jobs[i] = (struct sched_job){
			i + 1,
			i + 1,
			.since_s = START_S - 7200,
			.time_limit_s = 3600 + 60 * (int64_t)kind,
			.user = user,
			.owner = i == user ? sched_add_owner(sched, accounts[user % ACCOUNTS], 1, NULL)
					   : jobs[user].owner,
			.licences = { &licence, trial->rules && user % 7 == 0, 0 },
			.request = { MAIN, .tasks = kind % 10 == 9 ? MIN(256, trial->nodes) : 1,
				     .cpus_per_task = 4 << kind % 3 }
		};
		sched_enqueue(sched, &jobs[i]);
	}
}

static void measure(const struct trial *trial)
{
	AUTO(freep) struct sched_job *jobs = xcalloc(trial->jobs + 1, sizeof(*jobs));
	AUTO(sched_freep) struct sched *sched = sched_new();
	printf("%u nodes, %u jobs, %u users with %u kinds each%s\n", trial->nodes, trial->jobs, trial->users,
	       trial->kinds, trial->rules ? ", limits, reservations and scavengers" : "");
	sched_set_time(sched, START_S);
	for (uint32_t node = 0; node < trial->nodes; node++) {
		sched_set_node(sched, node, (struct sched_size){ 32, 0, 128000 }, MAIN | SCAVENGE, true);
		sched_set_place(sched, node, 1, 1 + node / 40);
	}
	if (trial->rules)
		add_rules(sched, trial, &jobs[trial->jobs]);
	add_jobs(sched, trial, jobs);
	settle(sched);
	report("filling");
	size_t oldest = 0;
	for (int i = 0; i < trial->ends; i++) {
		sched_set_time(sched, START_S + 1 + i / trial->ends_a_second);
		while (!running.items[oldest].run)
			oldest++;
		finish(sched, &running.items[oldest]);
		sched_owner_ran(jobs[i % trial->users].owner, 1 + i % 100);
		settle(sched);
	}
	report("full");
	VEC_EACH(started, &running)
		VEC_FREE(&started->shares);
	VEC_FREE(&running);
}

int main(int argc, char **argv)
{
	static const struct trial trials[] = {
		{ 10000, 1000000, 200, 1, false, 200, 1 },    { 10000, 1000000, 200, 20, false, 200, 1 },
		{ 10000, 1000000, 200, 5000, false, 200, 1 }, { 10000, 1000000, 200, 5000, true, 200, 4 },
		{ 4, 100000, 1, 1, false, 20000, 1000 },      { 4, 100000, 1, 100000, false, 20000, 1000 },
		{ 4, 100000, 50, 2000, false, 20000, 1000 },
	};
	setvbuf(stdout, NULL, _IONBF, 0);
	/* An argument picks one, from 0. */
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
		if (argc < 2 || strtoul(argv[1], NULL, 10) == i)
			measure(&trials[i]);
	return 0;
}
