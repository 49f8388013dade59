/* Which job starts where, when none has a time limit. */
#include <sys/param.h>

#include "lib/buf.h"
#include "sched/sched.h"
#include "tests/unit/seed.h"

#define SCHED_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

struct job {
	struct sched_job sched;
	sched_shares shares;
};

static struct sched *sched;
static struct sched_owner *owner;
static VEC(struct job *) jobs;
static VEC(struct sched_size) nodes;

static int begin(UNUSED void **state)
{
	sched = sched_new();
	owner = sched_add_owner(sched, NULL, 1, NULL);
	sched_set_policy(sched, &sched_arrival_policy);
	return 0;
}

static int end(UNUSED void **state)
{
	VEC_EACH(job, &jobs) {
		VEC_FREE(&(*job)->shares);
		free(*job);
	}
	VEC_FREE(&jobs);
	VEC_FREE(&nodes);
	sched_free(sched);
	return 0;
}

static void add_nodes(int count, uint32_t cpus, int64_t memory_mb, uint32_t gpus)
{
	while (count--) {
		VEC_PUSH(&nodes, (struct sched_size){ cpus, gpus, memory_mb });
		sched_set_node(sched, nodes.count - 1, nodes.items[nodes.count - 1], 1, true);
	}
}

static void started(UNUSED void *context, struct sched_job *job, const sched_shares *shares)
{
	VEC_EACH(share, shares)
		VEC_PUSH(&((struct job *)job)->shares, *share);
}

static void set_up(uint32_t node, bool up)
{
	sched_set_node(sched, node, nodes.items[node], 1, up);
	sched_pass(sched, started, NULL);
}

static struct job *submit_request(struct sched_request request)
{
	struct job *job = xcalloc(1, sizeof(*job));
	VEC_PUSH(&jobs, job);
	request.partitions = request.partitions ? request.partitions : 1;
	job->sched = (struct sched_job){
		.id = jobs.count, .time_limit_s = -1, .owner = owner, .request = request
	};
	sched_enqueue(sched, &job->sched);
	sched_pass(sched, started, NULL);
	return job;
}

#define submit(...) submit_request((struct sched_request){ __VA_ARGS__ })
#define NODES(...)                                                                                           \
	{                                                                                                    \
		(uint32_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })), 0                    \
	}

static void finish(struct job *job)
{
	VEC_EACH(share, &job->shares)
		sched_release(sched, job->sched.run, share);
	VEC_FREE(&job->shares);
	sched_pass(sched, started, NULL);
}

/* "node:tasks/CPUs/memory" for each share. */
static void assert_got(const struct job *job, const char *expected)
{
	AUTO(buf_free) struct buf text = { 0 };
	VEC_EACH(share, &job->shares)
		buf_printf(&text, "%s%u:%u/%u/%d", text.len ? " " : "", share->node, share->tasks,
			   share->cpus, (int)share->memory_mb);
	assert_string_equal(buf_str(&text), expected);
}

static void assert_alone_gets(struct job *job, const char *expected)
{
	assert_got(job, expected);
	sched_dequeue(sched, &job->sched);
	finish(job);
}

TEST(each_shape_gets_what_it_asks_for)
{
	add_nodes(3, 4, 400, 0);
	assert_alone_gets(submit(0), "0:1/1/100");
	assert_alone_gets(submit(.tasks = 7), "0:4/4/400 1:3/3/300");
	assert_alone_gets(submit(.min_nodes = 3, .tasks = 4), "0:2/2/200 1:1/1/100 2:1/1/100");
	assert_alone_gets(submit(.min_nodes = 2, .tasks_per_node = 3), "0:3/3/300 1:3/3/300");
	assert_alone_gets(submit(.tasks = 3, .tasks_per_node = 2), "0:2/2/200 1:1/1/100");
	assert_alone_gets(submit(.tasks = 2, .cpus_per_task = 3), "0:1/3/300 1:1/3/300");
	assert_alone_gets(submit(.tasks = 3, .memory_per_cpu_mb = 200), "0:2/2/400 1:1/1/200");
	assert_alone_gets(submit(.memory_per_node_mb = SCHED_MEMORY_ALL), "0:1/1/400");
	assert_alone_gets(submit(.exclusive = true), "0:1/4/400");
	assert_alone_gets(submit(.required = NODES(0, 2)), "0:1/1/100 2:1/1/100");
	assert_alone_gets(submit(.excluded = NODES(0, 1)), "2:1/1/100");
	assert_alone_gets(submit(.min_nodes = 2, .max_nodes = 9), "0:1/1/100 1:1/1/100 2:1/1/100");
	assert_alone_gets(submit(.tasks = 9, .overcommit = true), "0:9/1/100");
	assert_alone_gets(submit(.min_cpus = 3), "0:1/3/300");
	assert_alone_gets(submit(.tasks = 5, .max_nodes = 1), "");
	assert_alone_gets(submit(.partitions = 2), "");
}

static void assert_gpus(struct job *job, const char *shares, uint64_t on_first)
{
	assert_int_equal(job->shares.count ? job->shares.items[0].gpus : 0, on_first);
	assert_alone_gets(job, shares);
}

TEST(each_way_to_ask_for_gpus_gets_them)
{
	add_nodes(3, 8, 800, 2);
	assert_gpus(submit(.gpus_per_job = 2), "0:1/1/100", 3);
	assert_gpus(submit(.gpus_per_job = 3), "0:1/1/100 1:1/1/100", 3);
	assert_gpus(submit(.gpus_per_job = 2, .min_nodes = 2), "0:1/1/100 1:1/1/100", 1);
	assert_gpus(submit(.gpus_per_job = 3, .tasks = 1), "", 0);
	assert_gpus(submit(.gpus_per_job = 2, .gpus_per_node = 1), "0:1/1/100 1:1/1/100", 1);
	assert_gpus(submit(.tasks = 3, .gpus_per_task = 1), "0:2/2/200 1:1/1/100", 3);
	assert_gpus(submit(.gpus_per_job = 2, .cpus_per_gpu = 3, .memory_per_gpu_mb = 50), "0:1/6/100", 3);
	assert_gpus(submit(.gpus_per_job = 2, .cpus_per_gpu = 5), "0:1/5/500 1:1/5/500", 1);
	assert_gpus(submit(.exclusive = true), "0:1/8/800", 3);
}

TEST(small_jobs_pack_onto_the_plainest_nodes)
{
	add_nodes(1, 2, 2000, 1);
	add_nodes(1, 2, 8000, 0);
	add_nodes(1, 2, 2004, 0);
	add_nodes(1, 2, 2000, 0);
	static const uint32_t expected[] = { 2, 2, 3, 3, 1, 1, 0, 0 };
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(submit(0)->shares.items[0].node, expected[i]);
	assert_int_equal(sched_wait_of(&submit(0)->sched), WAIT_RESOURCES);
	assert_int_equal(sched_wait_of(&submit(0)->sched), WAIT_PRIORITY);
}

TEST(small_jobs_do_not_starve_a_wide_one)
{
	add_nodes(2, 2, 200, 0);
	struct job *first = submit(0), *wide = submit(.tasks = 4), *small = submit(0);
	assert_got(small, "");
	finish(first);
	assert_got(wide, "0:2/2/200 1:2/2/200");
	assert_got(small, "");
}

TEST(a_long_queue_for_one_node_does_not_idle_the_rest)
{
	add_nodes(1, 2, 200, 1);
	add_nodes(1, 2, 200, 0);
	for (int i = 0; i < 500; i++)
		submit(.gpus_per_node = 1);
	assert_got(submit(0), "1:1/1/100");
}

TEST(a_job_that_cannot_run_yet_holds_nobody_up)
{
	add_nodes(2, 2, 200, 0);
	set_up(1, false);
	struct job *huge = submit(.min_nodes = 3), *wide = submit(.min_nodes = 2);
	assert_int_equal(sched_wait_of(&huge->sched), WAIT_TOO_LARGE);
	assert_int_equal(sched_wait_of(&wide->sched), WAIT_NODES_DOWN);
	assert_got(submit(0), "0:1/1/100");
	set_up(1, true);
	assert_got(wide, "0:1/1/100 1:1/1/100");
}

TEST(a_requeued_job_keeps_its_place)
{
	add_nodes(1, 1, 100, 0);
	struct job *first = submit(0), *second = submit(0);
	sched_enqueue(sched, &first->sched);
	finish(first);
	assert_got(first, "0:1/1/100");
	assert_got(second, "");
}

TEST(a_node_that_shrank_under_its_jobs_gets_no_more)
{
	add_nodes(1, 4, 400, 0);
	struct job *old = submit(.tasks = 3);
	nodes.items[0] = (struct sched_size){ 2, 0, 200 };
	set_up(0, true);
	struct job *next = submit(0);
	assert_got(next, "");
	finish(old);
	assert_got(next, "0:1/1/100");
}

static const char *check_node(uint32_t node)
{
	struct sched_size left = nodes.items[node];
	uint64_t gpus = ((uint64_t)1 << left.gpus) - 1;
	VEC_EACH(job, &jobs)
		VEC_EACH(share, &(*job)->shares) {
			const struct sched_request *request = &(*job)->sched.request;
			if (share->node != node)
				continue;
			if (share->cpus > left.cpus || share->memory_mb > left.memory_mb ||
			    (share->gpus & ~gpus))
				return "a node is over-allocated";
			if (!share->tasks || share->cpus < share->tasks * request->cpus_per_task ||
			    share->memory_mb < request->memory_per_node_mb ||
			    (uint32_t)__builtin_popcountll(share->gpus) <
				    MAX(request->gpus_per_node, share->tasks * request->gpus_per_task) ||
			    share->cpus < request->min_cpus)
				return "a job has less than it asked for";
			left.cpus -= share->cpus;
			left.memory_mb -= share->memory_mb;
			gpus &= ~share->gpus;
		}
	return sched_used(sched, node).cpus == nodes.items[node].cpus - left.cpus ? NULL
										  : "the account is wrong";
}

static uint32_t sometimes(uint64_t *seed, uint32_t limit)
{
	return random_below(seed, 3) ? 0 : random_below(seed, limit);
}

static void act_at_random(uint64_t *seed)
{
	uint32_t choice = random_below(seed, 10);
	if (choice == 0) {
		uint32_t node = random_below(seed, nodes.count);
		set_up(node, random_below(seed, 2));
	} else if (choice < 6 && jobs.count) {
		finish(jobs.items[random_below(seed, jobs.count)]);
	} else {
		struct sched_request request = { 0 };
		request.min_nodes = sometimes(seed, 4);
		request.max_nodes = sometimes(seed, 4);
		request.tasks = sometimes(seed, 12);
		request.tasks_per_node = sometimes(seed, 4);
		request.cpus_per_task = sometimes(seed, 4);
		request.gpus_per_node = sometimes(seed, 3);
		request.gpus_per_job = request.min_nodes > 1 ? 0 : sometimes(seed, 6);
		request.gpus_per_task = sometimes(seed, 2);
		request.cpus_per_gpu = sometimes(seed, 3);
		request.min_cpus = sometimes(seed, 4);
		int64_t *memories[] = { &request.memory_per_node_mb, &request.memory_per_cpu_mb,
					&request.memory_per_gpu_mb };
		*memories[random_below(seed, 3)] = sometimes(seed, 1500);
		request.exclusive = sometimes(seed, 2);
		submit_request(request);
	}
}

static const char *churn(uint64_t seed)
{
	end(NULL);
	begin(NULL);
	for (int i = 0; i < 5; i++) {
		uint32_t cpus = 1 + random_below(&seed, 8), memory_mb = 500 + random_below(&seed, 4000);
		add_nodes(1, cpus, memory_mb, sometimes(&seed, 5));
	}
	for (int turn = 0; turn < 200; turn++) {
		act_at_random(&seed);
		for (uint32_t node = 0; node < nodes.count; node++)
			if (check_node(node))
				return check_node(node);
	}
	for (uint32_t node = 0; node < nodes.count; node++)
		set_up(node, true);
	for (size_t round = 0; round <= jobs.count; round++)
		VEC_EACH(job, &jobs)
			finish(*job);
	VEC_EACH(job, &jobs)
		if ((*job)->sched.line && sched_place(sched, &(*job)->sched.request, OUTLOOK_NOW, NULL) >= 0)
			return "a job that fits never started";
	return NULL;
}

TEST(nothing_is_over_allocated_and_all_that_fits_runs_in_the_end)
{
	for_seeds(200, churn);
}

TEST(many_different_requests_for_one_partition_do_not_idle_another)
{
	add_nodes(2, 1, 2000, 0);
	sched_set_node(sched, 1, nodes.items[1], 2, true);
	for (int mb = 1; mb <= 300; mb++)
		submit(.memory_per_node_mb = mb);
	assert_got(submit(.partitions = 2), "1:1/1/2000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHED_TEST(each_shape_gets_what_it_asks_for),
		SCHED_TEST(each_way_to_ask_for_gpus_gets_them),

		SCHED_TEST(small_jobs_pack_onto_the_plainest_nodes),
		SCHED_TEST(small_jobs_do_not_starve_a_wide_one),
		SCHED_TEST(a_long_queue_for_one_node_does_not_idle_the_rest),
		SCHED_TEST(a_job_that_cannot_run_yet_holds_nobody_up),
		SCHED_TEST(a_requeued_job_keeps_its_place),
		SCHED_TEST(a_node_that_shrank_under_its_jobs_gets_no_more),
		SCHED_TEST(nothing_is_over_allocated_and_all_that_fits_runs_in_the_end),
		SCHED_TEST(many_different_requests_for_one_partition_do_not_idle_another),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
