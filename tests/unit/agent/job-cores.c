/* Which CPUs a job gets. */
#include <sys/param.h>

#include "bmc-agent/jobs/cores.h"
#include "tests/unit/literal.h"
#include "tests/unit/seed.h"

/* As Linux numbers them: CPU N and CPU N + cores are the threads of one core. */
static cpu_list machine(int numa_nodes, int cores_each, int threads)
{
	cpu_list cpus = { 0 };
	int cores = numa_nodes * cores_each;
	for (int core = 0; core < cores; core++)
		for (int thread = 0; thread < threads; thread++)
			VEC_PUSH(&cpus,
				 (struct cpu){ core + thread * cores, core, .numa = core / cores_each });
	return cpus;
}

/* @near has a digit for each GPU's NUMA node. Frees @cpus. */
static void expect(cpu_list cpus, const char *taken, size_t count, const char *near, const char *expected)
{
	int nodes[8];
	for (size_t i = 0; near[i]; i++)
		nodes[i] = near[i] - '0';
	cores_mark_taken(&cpus, taken);
	cores_choose(&cpus, count, nodes, strlen(near));
	AUTO(buf_free) struct buf list = { 0 };
	cores_format(&cpus, &list);
	assert_string_equal(buf_str(&list), expected);
	VEC_FREE(&cpus);
}

TEST(whole_cores_come_before_halves)
{
	expect(machine(1, 4, 2), "", 2, "", "0,4");
	expect(machine(1, 4, 2), "0,5\n", 3, "", "2,6,3");
	expect(machine(1, 4, 2), "0", 1, "", "1");
	expect(machine(1, 4, 2), "0-2", 4, "", "4,5,3,7");
}

TEST(a_job_keeps_to_the_roomiest_numa_node)
{
	expect(machine(2, 4, 1), "0", 3, "", "4,5,6");
	expect(machine(2, 4, 1), "0", 5, "", "1,4,5,6,7");
}

TEST(cores_are_near_the_gpus_and_shared_evenly_among_them)
{
	expect(machine(2, 4, 2), "", 2, "1", "4,12");
	expect(machine(2, 4, 2), "4-5,12-13", 2, "1", "6,14");
	expect(machine(2, 4, 1), "", 4, "01", "0,1,4,5");
	expect(machine(2, 4, 1), "", 4, "0111", "0,4,5,6");
}

TEST(a_full_numa_node_spills_within_its_socket)
{
	expect(machine(4, 2, 1), "", 3, "2", "4,5,6");
	expect(machine(4, 2, 1), "2-3", 2, "1", "0,1");
	/* A GPU may sit on a node that has only memory. */
	expect(machine(2, 2, 1), "", 1, "5", "2");
}

TEST(cores_are_shared_only_when_none_is_free)
{
	expect(machine(1, 4, 1), "0-2", 2, "", "0,3");
	expect(machine(1, 2, 1), "", 9, "", "0,1");
}

TEST(only_allowed_cpus_are_read_from_a_survey)
{
	AUTO_JSON *survey = literal("[[0, 0, 0], [2, 0, 0], [1, 1, 1], [3, 1, 1], 'junk']");
	expect(cores_from_survey(survey, "1-2\n"), "", 4, "", "2,1");
	expect(cores_from_survey(survey, "\n"), "", 1, "", "");
}

static const char *fill_a_node(uint64_t seed)
{
	AUTO(cpu_list_free)
	cpu_list cpus =
		machine(1 + random_below(&seed, 4), 1 + random_below(&seed, 9), 1 + random_below(&seed, 4));
	for (size_t left = cpus.count, count; left; left -= count) {
		count = 1 + random_below(&seed, MIN(left, 7));
		int near[] = { random_below(&seed, 4), random_below(&seed, 4) };
		cores_choose(&cpus, count, near, random_below(&seed, 3));
		size_t got = 0;
		VEC_EACH(cpu, &cpus) {
			if (cpu->chosen && cpu->taken)
				return "two jobs got one CPU";
			got += cpu->chosen;
			cpu->taken |= cpu->chosen;
			cpu->chosen = false;
		}
		if (got != count)
			return "a job got another number of CPUs than it asked for";
	}
	return NULL;
}

TEST(jobs_that_fit_never_share_a_cpu)
{
	for_seeds(500, fill_a_node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_cores_come_before_halves),
		cmocka_unit_test(a_job_keeps_to_the_roomiest_numa_node),
		cmocka_unit_test(cores_are_near_the_gpus_and_shared_evenly_among_them),
		cmocka_unit_test(a_full_numa_node_spills_within_its_socket),
		cmocka_unit_test(cores_are_shared_only_when_none_is_free),
		cmocka_unit_test(only_allowed_cpus_are_read_from_a_survey),
		cmocka_unit_test(jobs_that_fit_never_share_a_cpu),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
