/* The language of partition rules. */
#include "headnode/hardware/rule.h"
#include "tests/unit/literal.h"

#define GPU_SERVER                                                                                           \
	"{'system': {'product': 'PowerEdge R750xa'}, 'cpu': {'model': 'Intel Xeon Gold 6338', "              \
	"'logical_cpus': 128, "                                                                              \
	"'cores': 64, 'sockets': 2, 'level': 'x86-64-v4'}, 'memory': {'total_bytes': 540000000000, "         \
	"'dimms': "                                                                                          \
	"[{'size_bytes': 274877906944}, {'size_bytes': 274877906944}]}, 'gpus': [{'type': 'a100'}, "         \
	"{'type': 'a100'}, "                                                                                 \
	"{'integrated': true}], 'nics': [{'speed_mbps': 1000}], 'infiniband': [{'ports': [{'state': "        \
	"'active', "                                                                                         \
	"'link_layer': 'infiniband', 'rate_gbps': 200}]}]}"
#define SLOW_BOX                                                                                             \
	"{'cpu': {'logical_cpus': 8}, 'nics': [{'speed_mbps': 1000}, {}], 'infiniband': [{'ports': "         \
	"[{'state': 'down', "                                                                                \
	"'rate_gbps': 10}]}]}"

static bool matches(const char *text, const char *inventory)
{
	AUTO_JSON *parsed = literal("%s", inventory);
	AUTO(facts_free) struct facts facts = { 0 };
	AUTO(rule_freep) struct rule *rule = NULL;
	struct err err;
	facts_read(&facts, parsed);
	if (rule_parse(text, &rule, &err) < 0)
		fail_msg("%s: %s", text, err.text);
	return rule_matches(rule, &facts);
}

TEST(rules_tell_two_machines_apart)
{
	static const struct {
		const char *rule;
		bool server, box;
	} cases[] = {
		{ "fastest link at most 1 Gb/s", false, true },
		{ "link<=1000M", false, true },
		{ "link > 2.5 Gbps", true, false },
		{ "at least 2 GPUs and InfiniBand", true, false },
		{ "at least 3 GPUs", false, false },
		{ "at least 1 GPU", true, false },
		{ "no gpus", false, true },
		{ "GPU and ib", true, false },
		{ "NOT Infiniband", false, true },
		{ "memory >= 512G", true, false },
		{ "at least 512 GiB of memory", true, false },
		{ "memory_per_core = 8G", true, false },
		{ "cpu level is at least 3", true, false },
		{ "gpu = A100 and cpu = xeon and product = 'edge r750'", true, false },
		{ "gpu != a100", false, true },
		{ "gpu = a10", false, false },
		{ "cpus = 8 or gpus and sockets = 4", false, true },
		{ "(cpus = 8 or gpus) and cpus > 8", true, false },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (matches(cases[i].rule, GPU_SERVER) != cases[i].server ||
		    matches(cases[i].rule, SLOW_BOX) != cases[i].box)
			fail_msg("wrong for: %s", cases[i].rule);
}

TEST(what_is_unknown_matches_neither_a_test_nor_its_opposite)
{
	assert_false(matches("link <= 1G", "{}"));
	assert_false(matches("not link <= 1G", "{}"));
	assert_false(matches("product != x", "{}"));
	assert_false(matches("no gpus", "{'gpus': [], 'errors': {'pci': 'it hung'}}"));
	assert_true(matches("link <= 1G or no gpus", "{}"));
}

TEST(only_a_nodes_own_disks_count)
{
	assert_true(matches("disks = 1", "{'disks': [{'name': 'sda'}, {'name': 'pmem0'}, {'by_path': "
					 "'pci-1-usb-0:1'}, {'by_path': 'pci-2-fc-0x5-lun-0'}]}"));
}

TEST(dimms_that_are_fitted_but_unused_do_not_count)
{
	assert_true(
		matches("memory < 3G",
			"{'memory': {'total_bytes': 2000000000, 'dimms': [{'size_bytes': 4294967296}]}}"));
}

TEST(a_bad_rule_is_refused_with_its_position)
{
	static const char *const cases[][2] = {
		{ "", "at character 1, where it ends: expected one of cpus, cores" },
		{ "gpus >= 2 and infinband", "at character 15 ('infinband'): expected one of" },
		{ "gpus >= two", "at character 9 ('two'): expected a whole number" },
		{ "cpus > 1.5", "at character 8 ('1.5'): expected a whole number" },
		{ "memory > 512", "at character 10 ('512'): expected a size with its unit" },
		{ "link <= 1", "at character 9 ('1'): expected a speed with its unit" },
		{ "memory", "at character 7, where it ends: expected a comparison" },
		{ "gpu > a100", "at character 5 ('> a100'): expected = or !=" },
		{ "cpu = 'xeon", "at character 7 (''xeon'): expected a word, or text in quotes" },
		{ "(gpus", "at character 6, where it ends: expected 'and', 'or' or ')'" },
		{ "class = higmem", "at character 9 ('higmem'): expected standard, highmem" },
		{ "gpu = a100,h100", "at character 7 ('a100,h100'): expected one word" },
		{ "link >= 1 GB/s", "at character 9 ('1 GB/s'): expected a speed in bits" },
		{ "gpus ib", "at character 6 ('ib'): expected 'and', 'or' or the end" },
		{ "at least 2 cats", "at character 10 ('2 cats'): expected an amount" },
		{ "((((((((((((((((((((((((gpus", "expected a shorter rule" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rule *rule = NULL;
		struct err err;
		assert_int_equal(rule_parse(cases[i][0], &rule, &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_tell_two_machines_apart),
		cmocka_unit_test(what_is_unknown_matches_neither_a_test_nor_its_opposite),
		cmocka_unit_test(only_a_nodes_own_disks_count),
		cmocka_unit_test(dimms_that_are_fitted_but_unused_do_not_count),
		cmocka_unit_test(a_bad_rule_is_refused_with_its_position),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
