/* From hardware to classes and partitions, and what the listings say of them. */
#include "tests/unit/headnode/world.h"

static void assert_listed(const struct machine *machine, const char *class, const char *partitions)
{
	struct exchange *list = ask(as_user(ALICE), "node.list", "{'nodes': '%s', 'inventory': true}",
				    node_of(machine)->name);
	AUTO_JSON *row = json_loads(buf_str(&list->reply.payload), 0, NULL);
	assert_string_equal(js_str_or_empty(row, "class"), class);
	assert_json(json_object_get(row, "partitions"), partitions);
	assert_true(json_is_object(json_object_get(row, "inventory")));
	assert_null(strstr(buf_str(&list->reply.payload), "hunter2"));
}

TEST(hardware_decides_the_class_and_the_class_the_partitions)
{
	assert_listed(machine_ready(""), "standard", "['batch', 'standard']");
	assert_listed(machine_ready(HARDWARE(4, 700)), "highmem", "['batch', 'highmem']");
	assert_listed(machine_ready(HARDWARE(4, 900) ", 'gpus': [{'model': 'A100'}]"), "gpu",
		      "['batch', 'gpu']");
	assert_listed(machine_ready("'gpus': [{'integrated': true}]"), "standard", "['batch', 'standard']");
	assert_listed(machine_ready(DISKS(BLANK("A", 100) "," BLANK("B", 41000))), "storage", "['storage']");
}

TEST(a_machine_is_in_no_partition_until_it_is_admitted)
{
	struct machine *machine = machine_new(DISKS(DATA("A", 100)));
	machine_switch_on(machine);
	assert_listed(machine, "standard", "[]");
	assert_refused(try_submit(as_user(ALICE), ""), -ENODEV, "partition batch has no nodes");
}

TEST(a_storage_node_takes_no_jobs)
{
	world_configure("[classes]\nstorage_disks = 2\n");
	machine_ready(DISKS(BLANK("A", 100) "," BLANK("B", 100)));
	assert_refused(try_submit(as_user(ALICE), "'partition': 'storage'"), -ENODEV,
		       "no nodes that run jobs");
}

TEST(a_node_that_loses_memory_leaves_its_partition)
{
	struct machine *machine = machine_ready(HARDWARE(4, 768));
	js_set_int(json_object_get(machine->inventory, "memory"), "total_bytes", 640 * GIB);
	machine_restart(machine);
	world_run();
	assert_listed(machine, "standard", "['batch', 'standard']");
	world_crash();
	assert_int_equal(node_of(machine)->size.memory_mb, 640 * 1024);
}

TEST(a_reload_moves_nodes_and_queued_jobs_follow_their_partition)
{
	struct machine *first = machine_ready(""), *second = machine_ready("");
	world_configure("[partition a]\nnodes = n1\n[partition b]\nnodes = n2\n");
	int64_t running = submit(ALICE, "'partition': 'b', 'shape': {'exclusive': true}");
	int64_t waiting = submit(ALICE, "'partition': 'B'");
	world_configure("[classes]\nhighmem_memory = 8G\n");
	assert_listed(first, "highmem", "['batch', 'highmem']");
	assert_string_equal(job_reason(job_of(waiting)), "PartitionConfig");
	world_configure("[partition b]\nnodes = n2\n");
	machine_end_step(second, running, STEP_BATCH, 0);
	assert_int_equal(first->launches, 0);
	assert_int_equal(second->launches, 2);
}

TEST(a_job_that_asks_for_much_memory_lands_on_the_large_node)
{
	struct machine *large = machine_ready(HARDWARE(4, 768)), *small = machine_ready("");
	submit(ALICE, "");
	assert_int_equal(small->launches, 1);
	submit(ALICE, "'shape': {'memory_per_node_mb': 500000}");
	assert_int_equal(large->launches, 1);
	assert_refused(try_submit(as_user(ALICE), "'shape': {'memory_per_node_mb': 900000}"), -ENODEV,
		       "the most is 786432M");
}

TEST(sinfo_gets_a_row_for_each_node)
{
	world_configure("[node n1]\nfeatures = fast\n");
	machine_ready("'gpus': [{'model': 'A100 SXM'}, {}]");
	submit(ALICE, "");
	static const char row[] = "n1\0batch,gpu,\0mixed\0none\0"
				  "4\0"
				  "1\0"
				  "8192\0gpu:a100_sxm:1,gpu:1\0a100_sxm,fast";
	const struct buf *got = &ask(as_user(BOB), "partition.nodes", "{}")->reply.payload;
	assert_true(got->len > sizeof(row));
	assert_memory_equal(got->data, row, sizeof(row));
}

TEST(an_absurd_inventory_harms_nothing)
{
	struct machine *machine =
		machine_new("'cpu': {'logical_cpus': 9223372036854775807}, 'memory': {'total_bytes': -5}, "
			    "'gpus': [1, null, {'model': 7}], 'system': [], 'bmc': {'address': 'x'}");
	machine_switch_on(machine);
	assert_int_equal(node_of(machine)->size.cpus, 65536);
	assert_int_equal(node_of(machine)->size.memory_mb, 0);
	assert_string_equal(state_of(submit(ALICE, "'shape': {'exclusive': true}")), "RUNNING");
	world_crash();
	assert_listed(machine, "gpu", "['batch', 'gpu']");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(hardware_decides_the_class_and_the_class_the_partitions),
		WORLD_TEST(a_machine_is_in_no_partition_until_it_is_admitted),
		WORLD_TEST(a_storage_node_takes_no_jobs),
		WORLD_TEST(a_node_that_loses_memory_leaves_its_partition),
		WORLD_TEST(a_reload_moves_nodes_and_queued_jobs_follow_their_partition),
		WORLD_TEST(a_job_that_asks_for_much_memory_lands_on_the_large_node),
		WORLD_TEST(sinfo_gets_a_row_for_each_node),
		WORLD_TEST(an_absurd_inventory_harms_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
