/* Hardware that goes missing. */
#include "tests/unit/headnode/world.h"

#define DIMM(slot) "{'slot': '" slot "', 'size_bytes': 4294967296}"
#define MEMORY(bytes, dimms) "'memory': {'total_bytes': " #bytes ", 'dimms': " dimms "}"
#define TWO_DIMMS(bytes) MEMORY(bytes, "[" DIMM("A1") "," DIMM("B1") "]")
#define ONE_DIMM MEMORY(4100000000, "[" DIMM("A1") "]")
#define GPU(bus, width) "{'pci_address': '0000:" bus ":00.0', 'slot': '" bus "', 'pcie_width': " #width "}"
#define PORT(speed) "'nics': [{'name': 'eth0', 'mac': 'm', 'speed_mbps': " #speed "}]"
#define FABRIC(rate)                                                                                         \
	"'infiniband': [{'name': 'mlx5_0', 'pci_address': 'p', 'ports': [{'number': 1, 'state': 'active', "  \
	"'rate_gbps': " #rate "}]}]"

static const char *reason(const struct machine *machine)
{
	return hold_on(machine, HOLD_HARDWARE);
}

TEST(each_kind_of_loss_is_named_holds_the_node_and_ends_when_mended)
{
	static const char *const cases[][3] = {
		{ TWO_DIMMS(8300000000), ONE_DIMM,
		  "the DIMM in slot B1 is gone; usable memory fell from 7.7 GiB to 3.8 GiB" },
		{ "'gpus': [" GPU("17", 16) "," GPU("86", 16) "]", "'gpus': [" GPU("17", 16) "]",
		  "the GPU 0000:86:00.0 in slot 86 is gone" },
		{ "'gpus': [" GPU("17", 16) "]", "'gpus': [" GPU("17", 8) "]",
		  "the PCIe link of the GPU 0000:17:00.0 in slot 17 fell from x16 to x8" },
		{ PORT(10000), PORT(100), "the port eth0 fell from 10 Gb/s to 100 Mb/s" },
		{ FABRIC(200), FABRIC(2.5), "port 1 of mlx5_0 fell from 200 Gb/s to 2.5 Gb/s" },
		{ "'cpu': {'logical_cpus': 4}", "'cpu': {'logical_cpus': 2}",
		  "the number of CPUs fell from 4 to 2" },
		{ "'disks': [{'serial': 'S', 'by_path': 'pci-1-sas-phy4'}]", "'disks': []",
		  "the disk S at pci-1-sas-phy4 is gone" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct machine *machine = machine_new(cases[i][0]);
		machine->stateless = true;
		world_configure("[nodes]\nadmit = all\n");
		machine_switch_on(machine);
		assert_true(node_in_service(node_of(machine)));
		machine_change(machine, cases[i][1]);
		assert_contains(reason(machine), cases[i][2]);
		assert_false(node_in_service(node_of(machine)));
		machine_change(machine, cases[i][0]);
		assert_true(node_in_service(node_of(machine)));
	}
}

TEST(a_little_less_memory_a_renamed_disk_or_an_unplugged_port_is_no_drift)
{
	struct machine *machine = machine_ready(TWO_DIMMS(8300000000) ", " PORT(1000));
	js_set_text(json_array_get(json_object_get(machine->inventory, "disks"), 0), "name", "sdz");
	machine_change(machine, TWO_DIMMS(8280000000) ", " PORT(null));
	assert_string_equal(reason(machine), "");
}

TEST(a_failed_section_neither_holds_a_node_nor_frees_one)
{
	struct machine *machine = machine_ready(TWO_DIMMS(8300000000) ", 'gpus': [" GPU("17", 16) "]");
	machine_change(machine, "'gpus': [], 'errors': {'pci': 'it hung'}");
	assert_string_equal(reason(machine), "");
	machine_change(machine, ONE_DIMM);
	machine_change(machine, "'memory': {'dimms': null}");
	assert_contains(reason(machine), "slot B1 is gone");
}

TEST(accepting_makes_the_loss_normal_for_good_and_lifts_no_other_hold)
{
	struct machine *machine = machine_ready(TWO_DIMMS(8300000000));
	world_crash();
	world_run();
	machine_change(machine, ONE_DIMM);
	assert_contains(reason(machine), "'drover node accept n1'");
	assert_success(admin("node.hold", "{'nodes': 'n1', 'reason': 'mine'}"));
	assert_success(admin("node.accept", "{'nodes': 'n1'}"));
	world_crash();
	machine_restart(machine);
	world_wait(3 * SECOND_MS);
	assert_non_null(node_of(machine)->peer);
	assert_string_equal(reason(machine), "");
	assert_string_equal(hold_on(machine, HOLD_ADMIN), "mine");
}

TEST(a_failed_section_changes_no_class_or_size)
{
	struct machine *machine = machine_ready(DISKS(BLANK("A", 100) "," BLANK("B", 50000)));
	machine_change(machine, "'disks': [], 'cpu': {'logical_cpus': null}, 'errors': {'disks': 'it hung', "
				"'cpu': 'it crashed'}");
	world_crash();
	assert_int_equal(node_of(machine)->class, CLASS_STORAGE);
	assert_int_equal(node_of(machine)->size.cpus, 4);
}

TEST(a_dead_drive_is_missed_even_beside_its_twin_and_an_error)
{
	struct machine *machine = machine_ready("");
	machine_change(machine, "'disks': [{'serial': 'A', 'size_bytes': 107374182400}, {'serial': 'A', "
				"'name': 'nvme0n2', 'size_bytes': 9}]");
	assert_string_equal(reason(machine), "");
	machine_change(machine, "'disks': [{'serial': 'A', 'size_bytes': 107374182400}], 'errors': {'disks': "
				"'nvme0 is dead'}");
	assert_contains(reason(machine), "the disk A at nvme0n2 is gone");
	assert_success(admin("node.accept", "{'nodes': 'n1'}"));
	machine_change(machine, "'errors': {'disks': 'nvme0 is still dead'}");
	assert_string_equal(reason(machine), "");
}

TEST(a_node_cannot_make_its_baseline_grow_without_bound)
{
	struct machine *machine = machine_ready("");
	AUTO(freep) char *disks = xasprintf("'disks': [{'wwn': '%0*d'}]", 1000000, 1);
	machine_change(machine, disks);
	assert_in_range(strlen(node_of(machine)->baseline), 1, 2000);
}

TEST(a_part_that_was_added_is_missed_too)
{
	struct machine *machine = machine_ready(ONE_DIMM);
	machine_change(machine, TWO_DIMMS(8300000000));
	assert_string_equal(reason(machine), "");
	machine_change(machine, ONE_DIMM);
	assert_contains(reason(machine), "slot B1 is gone");
}

TEST(the_initramfs_with_its_fewer_drivers_does_not_count)
{
	struct machine *machine = machine_ready("'gpus': [], " FABRIC(200));
	machine->installer_pauses_at = INSTALLER_ERASE;
	assert_success(admin("node.reimage", "{'nodes': 'n1'}"));
	assert_true(node_runs(node_of(machine), MODE_INITRAMFS));
	machine_change(machine, "'infiniband': []");
	assert_string_equal(reason(machine), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(each_kind_of_loss_is_named_holds_the_node_and_ends_when_mended),
		WORLD_TEST(a_little_less_memory_a_renamed_disk_or_an_unplugged_port_is_no_drift),
		WORLD_TEST(a_failed_section_neither_holds_a_node_nor_frees_one),
		WORLD_TEST(accepting_makes_the_loss_normal_for_good_and_lifts_no_other_hold),
		WORLD_TEST(a_failed_section_changes_no_class_or_size),
		WORLD_TEST(a_dead_drive_is_missed_even_beside_its_twin_and_an_error),
		WORLD_TEST(a_node_cannot_make_its_baseline_grow_without_bound),
		WORLD_TEST(a_part_that_was_added_is_missed_too),
		WORLD_TEST(the_initramfs_with_its_fewer_drivers_does_not_count),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
