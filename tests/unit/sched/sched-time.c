/* The scheduler as time passes: backfill, foresight, fair share and starvation. */
#include <sys/param.h>

#include "sched/sched.h"
#include "tests/unit/seed.h"

#define SCHED_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
#define HOUR_S 3600
#define DAY_S (24 * HOUR_S)

struct job {
	struct sched_job sched;
	int64_t run_s, start_s; /* the start is 0 until it has one */
	int64_t cpu_s;          /* given to all of its copies */
};

struct running {
	struct sched_run *run;
	struct sched_share share;
	int64_t end_s;
};

static struct sched *sched;
static struct sched_owner *someone;
static int64_t now_s;
static VEC(struct job *) jobs;
static VEC(struct running) running;
static VEC(struct sched_size) nodes;

static int begin(UNUSED void **state)
{
	sched = sched_new();
	sched_set_time(sched, now_s = 1);
	someone = sched_add_owner(sched, NULL, 1, NULL);
	return 0;
}

static int end(UNUSED void **state)
{
	sched_free(sched);
	VEC_EACH(job, &jobs)
		free(*job);
	VEC_FREE(&jobs);
	VEC_FREE(&running);
	VEC_FREE(&nodes);
	return 0;
}

static void add_node(uint32_t cpus, uint32_t gpus)
{
	VEC_PUSH(&nodes, (struct sched_size){ cpus, gpus, (int64_t)100 * cpus });
	sched_set_node(sched, nodes.count - 1, nodes.items[nodes.count - 1], 1, true);
}

static void started(UNUSED void *context, struct sched_job *sched_job, const sched_shares *shares)
{
	struct job *job = (struct job *)sched_job;
	job->start_s = job->start_s ? job->start_s : now_s;
	VEC_EACH(share, shares) {
		job->cpu_s += share->cpus * job->run_s;
		VEC_PUSH(&running, (struct running){ sched_job->run, *share, now_s + job->run_s });
	}
}

static struct job *submit_job(struct sched_job wanted, int64_t run_s)
{
	struct job *job = xcalloc(1, sizeof(*job));
	VEC_PUSH(&jobs, job);
	*job = (struct job){ wanted, .run_s = run_s ? run_s : wanted.time_limit_s };
	job->sched.id = job->sched.arrival = (int64_t)jobs.count;
	job->sched.since_s = now_s;
	job->sched.owner = wanted.owner ? wanted.owner : someone;
	job->sched.request.partitions = 1;
	sched_enqueue(sched, &job->sched);
	sched_pass(sched, started, NULL);
	return job;
}

#define submit(limit_s, ...) submit_job((struct sched_job){ .time_limit_s = (limit_s), __VA_ARGS__ }, 0)

static void run_until(int64_t until_s)
{
	while (now_s < until_s) {
		now_s = until_s;
		VEC_EACH(each, &running)
			now_s = MIN(now_s, each->end_s);
		sched_set_time(sched, now_s);
		for (size_t i = running.count; i-- > 0;)
			if (running.items[i].end_s == now_s) {
				sched_release(sched, running.items[i].run, &running.items[i].share);
				VEC_REMOVE(&running, &running.items[i]);
			}
		sched_pass(sched, started, NULL);
	}
}

TEST(a_later_job_starts_only_if_it_ends_in_time_or_fits_beside_the_first)
{
	sched_set_policy(sched, &sched_arrival_policy);
	add_node(10, 0);
	submit(100, .request.tasks = 6);
	struct job *first = submit(50, .request.tasks = 9);
	struct job *too_long = submit(101, .request.tasks = 2);
	assert_true(submit(100, .request.tasks = 2)->start_s);
	assert_true(submit(9999, .request.tasks = 1)->start_s);
	assert_false(submit(9999, .request.tasks = 1)->start_s);
	assert_false(too_long->start_s);
	assert_true(
		sched_would_start(sched, &too_long->sched, &(struct sched_request){ 1, .tasks = 1 }, 100));
	run_until(200);
	assert_int_equal(first->start_s, 101);
}

TEST(a_long_wait_for_a_gpu_does_not_leave_a_wide_job_elsewhere_unprotected)
{
	sched_set_policy(sched, &sched_arrival_policy);
	add_node(4, 0);
	add_node(1, 1);
	submit(DAY_S, .request.gpus_per_node = 1);
	submit(10, .request.gpus_per_node = 1);
	submit(100, .request.tasks = 1);
	struct job *wide = submit(10, .request.cpus_per_task = 4);
	assert_false(submit(200, .request.tasks = 1)->start_s);
	run_until(300);
	assert_int_equal(wide->start_s, 101);
}

TEST(a_start_is_foreseen_through_an_array_but_not_through_an_endless_one)
{
	sched_set_policy(sched, &sched_arrival_policy);
	add_node(2, 0);
	submit(100, .request.tasks = 2);
	struct job *array = submit(10, .copies = 5), *last = submit(10, .request.tasks = 2);
	assert_int_equal(sched_foresee(sched, &last->sched, NULL), 130);
	sched_foresee_all(sched);
	assert_int_equal(array->sched.expected_s, 101);
	assert_int_equal(last->sched.expected_s, 131);
	array->sched.copies = 10000000;
	assert_int_equal(sched_foresee(sched, &last->sched, NULL), FORESEE_TOO_FAR);
}

static struct job *submit_at_random(uint64_t *seed, bool takes_its_limit)
{
	struct sched_job job = { .time_limit_s = 1 + random_below(seed, 500) };
	job.request = (struct sched_request){ .tasks = 1 + random_below(seed, random_below(seed, 4) ? 3 : 12),
					      .cpus_per_task = 1 + !random_below(seed, 5),
					      .gpus_per_node = !random_below(seed, 6),
					      .memory_per_cpu_mb = 50 + 50 * (int64_t)random_below(seed, 3),
					      .exclusive = !random_below(seed, 10) };
	return submit_job(job, takes_its_limit ? 0 : 1 + random_below(seed, job.time_limit_s));
}

static void begin_at_random(uint64_t *seed)
{
	end(NULL);
	begin(NULL);
	sched_set_policy(sched, &sched_arrival_policy);
	for (uint32_t i = 0, count = 1 + random_below(seed, 5); i < count; i++)
		add_node(2 + random_below(seed, 7), random_below(seed, 3));
}

static bool over_allocated(void)
{
	for (uint32_t node = 0; node < nodes.count; node++) {
		struct sched_size left = nodes.items[node];
		uint64_t gpus = 0;
		VEC_EACH(each, &running) {
			const struct sched_share *share = &each->share;
			if (share->node != node)
				continue;
			if (share->cpus > left.cpus || share->memory_mb > left.memory_mb ||
			    (gpus & share->gpus))
				return true;
			left.cpus -= share->cpus;
			left.memory_mb -= share->memory_mb;
			gpus |= share->gpus;
		}
	}
	return false;
}

static struct job *first_waiting(void)
{
	VEC_EACH(job, &jobs)
		if ((*job)->sched.line && sched_wait_of(&(*job)->sched) <= WAIT_RESOURCES)
			return *job;
	return NULL;
}

static const char *keep_promises(uint64_t seed)
{
	begin_at_random(&seed);
	struct job *first = NULL;
	int64_t promised_s = 0;
	for (int turn = 0; turn < 150; turn++) {
		submit_at_random(&seed, false);
		run_until(now_s + random_below(&seed, 60));
		if (over_allocated())
			return "a node is over-allocated";
		if (first && (first->start_s ? first->start_s : now_s) > promised_s)
			return "the first job that waited was delayed";
		if (first != first_waiting() && (first = first_waiting()))
			promised_s = now_s + sched_foresee(sched, &first->sched, NULL);
	}
	run_until(now_s + 100000);
	return first_waiting() ? "a job that fits never started" : NULL;
}

TEST(backfill_never_over_allocates_and_never_delays_the_first_job)
{
	for_seeds(150, keep_promises);
}

static const char *foresee_exactly(uint64_t seed)
{
	begin_at_random(&seed);
	for (int i = 0; i < 30; i++)
		submit_at_random(&seed, true);
	sched_foresee_all(sched);
	run_until(100000);
	VEC_EACH(job, &jobs)
		if ((*job)->start_s != 1 && (*job)->start_s != (*job)->sched.expected_s)
			return "a job did not start when it was expected to";
	return NULL;
}

TEST(jobs_that_take_their_limits_start_just_when_foreseen)
{
	for_seeds(50, foresee_exactly);
}

/* The second account has four users, and shorter jobs, and neither may get it more than its share. */
static const char *split_by_shares(uint64_t seed)
{
	end(NULL);
	begin(NULL);
	add_node(50, 0);
	struct sched_owner *large = sched_add_owner(sched, NULL, 80, NULL),
			   *small = sched_add_owner(sched, NULL, 20, NULL);
	for (int user = 0; user < 5; user++) {
		int64_t limit_s = (user ? 1 : 4) * (int64_t)(HOUR_S + random_below(&seed, HOUR_S));
		submit(limit_s, .owner = sched_add_owner(sched, user ? small : large, 1, NULL),
		       .copies = 1000000, .request.tasks = 1 + random_below(&seed, 3));
	}
	run_until((int64_t)30 * DAY_S);
	int64_t total = 0;
	VEC_EACH(job, &jobs)
		total += (*job)->cpu_s;
	VEC_EACH(job, &jobs) {
		int64_t percent = 100 * (*job)->cpu_s / total, due = job == jobs.items ? 80 : 5;
		if (llabs(percent - due) > (job == jobs.items ? 5 : 3)) {
			print_message("%d%% for a share of %d%%\n", (int)percent, (int)due);
			return "the split is not near the shares";
		}
	}
	return NULL;
}

TEST(busy_accounts_with_shares_of_80_and_20_get_about_that)
{
	for_seeds(5, split_by_shares);
}

static const char *outlast_a_flood(uint64_t seed)
{
	end(NULL);
	begin(NULL);
	add_node(8, 0);
	add_node(8, 0);
	struct sched_past heavy = { .cpu_s = 1000000000, .as_of_s = now_s };
	struct sched_owner *unloved = sched_add_owner(sched, NULL, 1, &heavy);
	for (int i = 0; i < 4; i++)
		submit(600 + random_below(&seed, HOUR_S), .owner = sched_add_owner(sched, NULL, 100, NULL),
		       .copies = 1000000);
	struct job *wide = submit(HOUR_S, .owner = unloved, .request.tasks = 16);
	submit(HOUR_S, .owner = unloved, .copies = random_below(&seed, 2) * 1000);
	run_until(sched_default_policy.overdue_s + (int64_t)3 * HOUR_S);
	return wide->start_s ? NULL : "a wide job of a heavy user starved";
}

TEST(no_job_starves)
{
	for_seeds(20, outlast_a_flood);
}

TEST(usage_halves_in_a_half_life_and_counts_while_a_job_runs)
{
	add_node(4, 0);
	submit(HOUR_S, .request.tasks = 4);
	run_until(1 + HOUR_S / 2);
	assert_in_range(sched_owner_past(sched, someone).cpu_s, 7190, 7200);
	run_until(1 + HOUR_S + sched_default_policy.half_life_s);
	assert_in_range(sched_owner_past(sched, someone).cpu_s, 7180, 7200);
}

TEST(a_newcomer_overtakes_a_flood_that_is_seconds_old)
{
	add_node(8, 0);
	sched_owner_ran(someone, 2);
	submit(2, .copies = 16, .request.tasks = 8);
	run_until(4);
	struct job *newcomer =
		submit(HOUR_S, .owner = sched_add_owner(sched, NULL, 1, NULL), .request.tasks = 8);
	run_until(10);
	assert_true(newcomer->start_s);
}

TEST(many_jobs_that_come_to_little_are_all_overdue_in_time)
{
	add_node(1, 0);
	struct sched_past heavy = { .cpu_s = 1000000000, .as_of_s = now_s, .runs_s = { 60, 60 } };
	submit(HOUR_S, .copies = 1000000);
	struct job *brief = submit(60, .owner = sched_add_owner(sched, NULL, 1, &heavy), .copies = 100);
	run_until(sched_default_policy.overdue_s + (int64_t)3 * HOUR_S);
	assert_int_equal(brief->cpu_s, 100 * 60);
}

TEST(a_user_whose_jobs_have_been_brief_goes_first)
{
	add_node(1, 0);
	struct sched_owner *slow = sched_add_owner(sched, NULL, 1, NULL),
			   *quick = sched_add_owner(sched, NULL, 1, NULL);
	sched_owner_ran(slow, DAY_S);
	sched_owner_ran(quick, 60);
	submit(HOUR_S, .copies = 1);
	struct job *earlier = submit(DAY_S, .owner = slow), *later = submit(DAY_S, .owner = quick);
	run_until(2 * HOUR_S);
	assert_true(later->start_s && !earlier->start_s);
}

TEST(an_expected_start_is_withdrawn_when_the_nodes_go_down)
{
	add_node(1, 0);
	submit(100, .copies = 1);
	struct job *next = submit(100, .copies = 1);
	sched_foresee_all(sched);
	assert_int_equal(next->sched.expected_s, 101);
	sched_set_node(sched, 0, nodes.items[0], 1, false);
	run_until(2);
	sched_foresee_all(sched);
	assert_int_equal(next->sched.expected_s, 0);
}

TEST(like_jobs_start_by_arrival_in_whatever_order_they_were_queued)
{
	add_node(1, 0);
	for (int i = 0; i < 101; i++)
		submit(10, .copies = 1);
	for (size_t i = 0; i < 300; i++) {
		struct sched_job *job = &jobs.items[1 + i * i * 37 % 100]->sched;
		struct sched_job *other = &jobs.items[1 + (i * i * 37 + 1 + i % 99) % 100]->sched;
		sched_dequeue(sched, job);
		sched_dequeue(sched, other);
		sched_enqueue(sched, job);
		sched_enqueue(sched, other);
	}
	run_until(2000);
	for (size_t i = 0; i < jobs.count; i++)
		assert_int_equal(jobs.items[i]->start_s, 1 + 10 * i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(a_later_job_starts_only_if_it_ends_in_time_or_fits_beside_the_first),
		SCHED_TEST(a_long_wait_for_a_gpu_does_not_leave_a_wide_job_elsewhere_unprotected),
		SCHED_TEST(a_start_is_foreseen_through_an_array_but_not_through_an_endless_one),
		SCHED_TEST(backfill_never_over_allocates_and_never_delays_the_first_job),
		SCHED_TEST(jobs_that_take_their_limits_start_just_when_foreseen),
		SCHED_TEST(busy_accounts_with_shares_of_80_and_20_get_about_that),
		SCHED_TEST(no_job_starves),
		SCHED_TEST(usage_halves_in_a_half_life_and_counts_while_a_job_runs),
		SCHED_TEST(a_newcomer_overtakes_a_flood_that_is_seconds_old),
		SCHED_TEST(many_jobs_that_come_to_little_are_all_overdue_in_time),
		SCHED_TEST(a_user_whose_jobs_have_been_brief_goes_first),
		SCHED_TEST(an_expected_start_is_withdrawn_when_the_nodes_go_down),
		SCHED_TEST(like_jobs_start_by_arrival_in_whatever_order_they_were_queued),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
