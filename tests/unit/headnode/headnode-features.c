/* Features, types of GPU, overridden classes and login nodes. */
#include "headnode/hardware/hardware.h"
#include "tests/unit/headnode/world.h"

#define MIXED_GPUS "'gpus': [{'type': 't4'}, {'type': 'a100'}, {'type': 'a100'}]"
#define MODERN                                                                                               \
	"'cpu': {'logical_cpus': 4, 'level': 'x86-64-v3', 'flags': ['avx2']}, 'nics': [{'speed_mbps': "      \
	"25000}], "                                                                                          \
	"'infiniband': [{'ports': [{'state': 'active', 'link_layer': 'infiniband', 'rate_gbps': 100}]}]"

static const char *features(const struct machine *machine)
{
	return FACT_TEXT(&node_of(machine)->facts, FACT_FEATURE);
}

static uint32_t node_for(const char *constraint)
{
	AUTO(freep) char *fields = xasprintf("'shape': {'constraint': '%s'}", constraint);
	const struct job *job = job_of(submit(ALICE, fields));
	assert_int_equal(job_run(job)->parts.count, 1);
	return job_run(job)->parts.items[0].share.node;
}

TEST(features_come_from_the_hardware_and_constraints_follow_them)
{
	machine_ready("");
	assert_string_equal(features(machine_ready(MODERN)), "x86-64-v1,x86-64-v2,x86-64-v3,avx2,ib,100g");
	assert_string_equal(features(machine_ready(MIXED_GPUS)), "t4,a100");
	assert_int_equal(node_for("x86-64-v2&IB"), 2);
	assert_int_equal(node_for("a100|ib"), 2);
	assert_int_equal(node_for("t4,(ib|a100)"), 3);
	assert_refused(try_submit(as_user(ALICE), "'shape': {'constraint': 'ib&a100'}"), -ENODEV,
		       "check --constraint");
	assert_refused(try_submit(as_user(ALICE), "'shape': {'constraint': 'ib|h100'}"), -ENOENT,
		       "no node has 'h100'");
	assert_refused(try_submit(as_user(ALICE), "'shape': {'constraint': 'ib&'}"), -EINVAL,
		       "Invalid feature specification");
	assert_refused(try_submit(as_user(ALICE), "'shape': {'constraint': '(ib'}"), -EINVAL,
		       "Invalid feature specification");
}

TEST(a_job_gets_gpus_of_its_type_and_keeps_that_wish_over_a_restart)
{
	struct machine *machine = machine_ready(MIXED_GPUS);
	int64_t first = submit(ALICE, "'shape': {'gpus_per_node': 2, 'gpu_type': 'A100'}");
	assert_json(json_object_get(machine->last_launch, "gpus"), "[1, 2]");
	int64_t second = submit(ALICE, "'shape': {'gpus_per_node': 1, 'gpu_type': 'a100'}");
	world_crash();
	world_run();
	assert_string_equal(state_of(second), "PENDING");
	machine_end_step(machine, first, STEP_BATCH, 0);
	assert_int_equal(job_run(job_of(second))->parts.items[0].share.gpus, 2);
	assert_refused(try_submit(as_user(ALICE), "'shape': {'gpus_per_node': 2, 'gpu_type': 't4'}"), -ENODEV,
		       "type of GPU");
	assert_refused(try_submit(as_user(ALICE), "'shape': {'gpus_per_node': 1, 'gpu_type': 'v100'}"),
		       -ENOENT, "no node has 'v100'");
}

TEST(gpus_beat_disks_disks_beat_memory_and_an_admin_beats_all)
{
	world_configure("[classes]\nstorage_disks = 1\nhighmem_memory = 1G\nstandard_nodes = n3\n");
	assert_int_equal(node_of(machine_ready(MIXED_GPUS))->class, CLASS_GPU);
	assert_int_equal(node_of(machine_ready(""))->class, CLASS_STORAGE);
	assert_int_equal(node_of(machine_ready(MIXED_GPUS))->class, CLASS_STANDARD);
}

TEST(a_node_is_told_which_rule_took_it_and_why)
{
	world_configure("[partition fast]\nrule = infiniband and link at least 100 Gb/s\n"
			"[partition mine]\nrule = gpus\nnodes = n1\n[partition slow]\nrule = link <= 1G\n");
	AUTO_JSON *why = node_explain(world.config, node_of(machine_ready(MODERN)));
	const json_t *partitions = json_object_get(why, "partitions");
	assert_string_equal(js_str(partitions, "fast"), "the rule 'infiniband and link at least 100 Gb/s' "
							"matches (infiniband: 1; fastest link: 100 Gb/s)");
	assert_string_equal(js_str(partitions, "mine"), "it is listed by name");
	assert_string_equal(js_str(partitions, "batch"), "it takes the nodes of class standard");
	assert_null(js_str(partitions, "slow"));
}

static struct exchange *relay(const struct machine *machine, uint32_t uid)
{
	AUTO(freep) char *fields = xasprintf("'relayed_for': %u", uid);
	return try_submit(machine->link, fields);
}

TEST(a_login_node_takes_no_jobs_and_submits_for_any_account_but_root)
{
	world_configure("[classes]\nlogin_nodes = n1\n[partition pinned]\nnodes = n1\n");
	struct machine *login = machine_ready(""), *worker = machine_ready("");
	assert_int_equal(node_of(login)->partitions, 0);
	assert_refused(relay(worker, ALICE), -EPERM, "only a user with a job there");
	assert_refused(relay(login, 0), -EPERM, "anyone but root");
	assert_refused(relay(login, BOB), -ENOENT, "no account");
	assert_success(relay(login, ALICE));
	assert_int_equal(js_int(worker->last_launch, "gid"), ALICE + 50);
	assert_int_equal(login->launches, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(features_come_from_the_hardware_and_constraints_follow_them),
		WORLD_TEST(a_job_gets_gpus_of_its_type_and_keeps_that_wish_over_a_restart),

		WORLD_TEST(gpus_beat_disks_disks_beat_memory_and_an_admin_beats_all),
		WORLD_TEST(a_node_is_told_which_rule_took_it_and_why),
		WORLD_TEST(a_login_node_takes_no_jobs_and_submits_for_any_account_but_root),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
