/* cluster.h - a scheduler with a clock, and jobs that run, end and are preempted as the head node's would. */
#pragma once

#include <sys/param.h>

#include "sched/sched.h"
#include "tests/unit/seed.h"

#define SCHED_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
#define HOUR_S ((int64_t)3600)
#define DAY_S (24 * HOUR_S)
/* 2026-01-05, at midnight. */
#define MONDAY_S ((int64_t)1767571200)
/* How long a preempted job takes to go. */
#define GRACE_S 5

enum {
	MAIN,
	OTHER,
	SCAVENGE,
	PARTITIONS
};
#define IN(partition) ((uint64_t)1 << (partition))

struct job {
	struct sched_job sched;
	struct sched_licence licence;
	int64_t run_s, start_s; /* the start is its last, or 0 */
	int preempted;
};

struct running {
	struct job *job;
	struct sched_run *run;
	sched_shares shares;
	uint32_t partition;
	int64_t id, end_s;
	bool preempted;
};

static struct sched *sched;
static struct sched_owner *someone;
static int64_t now_s, last_id;
static VEC(struct job *) jobs;
static VEC(struct running) running;
static VEC(struct sched_size) nodes;
static void (*on_start)(const struct running *started);

static inline int begin(UNUSED void **state)
{
	sched = sched_new();
	sched_set_time(sched, now_s = MONDAY_S);
	sched_set_policy(sched, &sched_arrival_policy);
	sched_set_partition(sched, SCAVENGE,
			    &(struct sched_partition_rules){ 0, sched_no_limits, .scavenger = true });
	someone = sched_add_owner(sched, NULL, 1, NULL);
	on_start = NULL;
	return 0;
}

static inline int end(UNUSED void **state)
{
	sched_free(sched);
	VEC_EACH(job, &jobs)
		free(*job);
	VEC_EACH(each, &running)
		VEC_FREE(&each->shares);
	VEC_FREE(&jobs);
	VEC_FREE(&running);
	VEC_FREE(&nodes);
	return 0;
}

static inline void set_up(uint32_t node, bool up)
{
	sched_set_node(sched, node, nodes.items[node], IN(PARTITIONS) - 1, up);
}

static inline void add_nodes(int count, uint32_t cpus, int64_t memory_mb, uint32_t gpus)
{
	while (count--) {
		VEC_PUSH(&nodes, (struct sched_size){ cpus, gpus, memory_mb });
		set_up(nodes.count - 1, true);
	}
}

static inline void started(UNUSED void *context, struct sched_job *sched_job, const sched_shares *shares)
{
	struct job *job = (struct job *)sched_job;
	struct running run = { job, sched_job->run, .partition = sched_job->partition, .id = ++last_id,
			       .end_s = job->run_s < 0 ? SCHED_NEVER : now_s + job->run_s };
	job->start_s = now_s;
	VEC_EACH(share, shares)
		VEC_PUSH(&run.shares, *share);
	VEC_PUSH(&running, run);
	if (on_start)
		on_start(&run);
}

static inline void settle(void)
{
	while (sched_has_more(sched)) {
		size_t before = running.count;
		sched_pass(sched, started, NULL);
		for (struct running *each = running.items + before; each < running.items + running.count;
		     each++)
			sched_review_run(sched, each->run, each->id, sched_run_end_s(each->run), false);
		for (struct sched_preemption victim; sched_take_preemption(sched, &victim);) {
			struct running *found = running.items;
			while (found->id != victim.id)
				found++;
			assert_true(found->partition == SCAVENGE && !found->preempted);
			found->preempted = true;
			found->job->preempted++;
			found->end_s = MIN(found->end_s, now_s + GRACE_S);
		}
	}
}

/* With @run_s 0, it takes its limit. A @licence_count is of licence 0. */
static inline struct job *submit_job(struct sched_job wanted, int64_t run_s, uint32_t licence_count)
{
	struct job *job = xcalloc(1, sizeof(*job));
	VEC_PUSH(&jobs, job);
	*job = (struct job){ wanted, { 0, licence_count }, .run_s = run_s ?: wanted.time_limit_s };
	job->sched.id = job->sched.arrival = (int64_t)jobs.count;
	job->sched.since_s = now_s;
	job->sched.owner = wanted.owner ?: someone;
	job->sched.request.partitions = wanted.request.partitions ?: IN(MAIN);
	job->sched.licences = (sched_licences){ &job->licence, licence_count > 0, 0 };
	sched_enqueue(sched, &job->sched);
	settle();
	return job;
}

#define submit_licensed(count, limit_s, ...)                                                                 \
	submit_job((struct sched_job){ .time_limit_s = (limit_s), __VA_ARGS__ }, 0, count)
#define submit(...) submit_licensed(0, __VA_ARGS__)

/* The clock also stops at each full minute, at which windows open. */
static inline void run_for(int64_t seconds)
{
	for (int64_t until_s = now_s + seconds; now_s < until_s;) {
		now_s = MIN(until_s, now_s / 60 * 60 + 60);
		VEC_EACH(each, &running)
			now_s = MIN(now_s, each->end_s);
		sched_set_time(sched, now_s);
		for (size_t i = running.count; i-- > 0;) {
			struct running *each = &running.items[i];
			if (each->end_s != now_s)
				continue;
			VEC_EACH(share, &each->shares)
				sched_release(sched, each->run, share);
			if (each->preempted && !each->job->sched.line)
				sched_enqueue(sched, &each->job->sched);
			VEC_FREE(&each->shares);
			VEC_REMOVE(&running, each);
		}
		settle();
	}
}

/* A bit for each node that it runs on. */
static inline uint64_t nodes_of(const struct job *job)
{
	uint64_t found = 0;
	VEC_EACH(each, &running)
		for (size_t i = 0; each->job == job && i < each->shares.count; i++)
			found |= IN(each->shares.items[i].node);
	return found;
}

static inline struct sched_amounts at_most(enum sched_resource resource, int64_t most)
{
	struct sched_amounts amounts = sched_no_limits;
	amounts.of[resource] = most;
	return amounts;
}

static inline void reserve(uint32_t id, int64_t start_s, int64_t end_s, uint64_t node_bits, bool lends)
{
	struct sched_reservation reservation = { id, start_s, end_s, .lends = lends };
	for (; node_bits; node_bits &= node_bits - 1)
		VEC_PUSH(&reservation.nodes, __builtin_ctzll(node_bits));
	sched_set_reservation(sched, &reservation);
	VEC_FREE(&reservation.nodes);
}

static inline struct sched_window window(uint32_t partition, const char *hours)
{
	struct sched_window made = { .partition = partition };
	struct err err;
	assert_true(hours_parse(hours, &made.hours, &err) >= 0);
	return made;
}

#define assert_waits(job, why) assert_int_equal(sched_wait_of(&(job)->sched), why)
#define assert_started_at(job, offset_s) assert_int_equal((job)->start_s - MONDAY_S, offset_s)
