#include <sys/stat.h>

#include "tests/unit/hwprobe/tree.h"

#define DMI "sys/class/dmi/id"

TEST(an_empty_tree_gives_nulls_and_reasons)
{
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(json_object_get(report, "cpu"),
		    "{'model':null,'sockets':null,'cores':null,'logical_cpus':null,'numa_nodes':null}");
	assert_json(json_object_get(report, "memory"), "{'total_bytes':null,'dimms':null}");
	assert_json(json_object_get(report, "bmc"), "null");
	assert_contains(error_of(report, "cpu"), "no topology");
	assert_contains(error_of(report, "pci"), "sys/bus/pci/devices");
	assert_contains(error_of(report, "disks"), "cannot list /sys/block");
}

TEST(a_missing_root_fails_every_section)
{
	AUTO(freep) char *root = tree_path(".", "missing");
	AUTO_JSON *report = hwprobe_run(root);
	assert_contains(error_of(report, "disks"), "cannot open");
	assert_contains(error_of(report, "pci"), "cannot open");
}

TEST(identity_is_trimmed_and_valid_text)
{
	put(DMI, "sys_vendor", "Acme\xff\x1b Inc.  ");
	put(DMI, "product_name", "R1");
	put(DMI, "product_serial", "7N62");
	put(DMI, "product_uuid", "4C4C4544-004E-3610-8032-B7C04F414932");
	put("sys/firmware/efi", "fw_platform_size", "64");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(json_object_get(report, "system"),
		    "{'vendor':'Acme?\? Inc.','product':'R1','serial':'7N62',"
		    "'uuid':'4c4c4544-004e-3610-8032-b7c04f414932','firmware':'uefi'}");
}

TEST(placeholders_are_absent)
{
	static const char *const pairs[][2] = {
		{ "To Be Filled By O.E.M.", "03000200-0400-0500-0006-000700080009" },
		{ "0123456789", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF" },
		{ "   ", "00000000-0000-0000-0000-000000000000" },
	};
	put("sys/firmware/memmap/0", "type", "System RAM");
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		put(DMI, "product_serial", pairs[i][0]);
		put(DMI, "product_uuid", pairs[i][1]);
		AUTO_JSON *report = hwprobe_run(tree);
		assert_json(json_object_get(report, "system"),
			    "{'vendor':null,'product':null,'serial':null,'uuid':null,'firmware':'bios'}");
	}
}

/* Two sockets, each a NUMA node with two cores of two threads. */
static void put_cpus(void)
{
	AUTO(buf_free) struct buf cpuinfo = { 0 };
	for (int cpu = 0; cpu < 8; cpu++) {
		AUTO(freep) char *dir = xasprintf("sys/devices/system/cpu/cpu%d/topology", cpu);
		AUTO(freep) char *core = xasprintf("%x", 3 << (cpu & ~1));
		put(dir, "core_cpus", core);
		put(dir, "package_cpus", cpu < 4 ? "0f" : "f0");
		put(dir, "physical_package_id", cpu < 4 ? "0" : "1");
		buf_printf(&cpuinfo, "processor\t: %d\nmodel name\t: Acme 9000\n\n", cpu);
	}
	put("proc", "cpuinfo", cpuinfo.data);
	put("proc", "hwloc-nofile-info", "Architecture: x86_64");
	put("sys/devices/system/cpu", "online", "0-7");
	put("sys/devices/system/node/node0", "cpumap", "0f");
	put("sys/devices/system/node/node1", "cpumap", "f0");
}

TEST(cpus_are_counted_and_the_environment_is_left_alone)
{
	put_cpus();
	setenv("HWLOC_COMPONENTS", "x86", 1);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(json_object_get(report, "cpu"),
		    "{'model':'Acme 9000','sockets':2,'cores':4,'logical_cpus':8,'numa_nodes':2}");
	assert_string_equal(getenv("HWLOC_COMPONENTS"), "x86");
	assert_null(getenv("HWLOC_FSROOT"));
}

static void add_dimm(struct buf *table, const char *slot, uint16_t size, uint8_t extended_high, uint8_t type)
{
	const unsigned char fields[0x22] = {
		17,         sizeof(fields), [0x0c] = size & 0xff,  [0x0d] = size >> 8,
		[0x10] = 2, [0x12] = type,  [0x1e] = extended_high
	};
	buf_add(table, fields, sizeof(fields));
	buf_add_field(table, "bank");
	buf_add_field(table, slot);
	buf_add_field(table, "");
}

TEST(only_fitted_dimms_are_listed)
{
	AUTO(buf_free) struct buf table = { 0 };
	buf_add(&table, "\x20\x04\0\0\0\0", 6); /* of another type, without strings */
	add_dimm(&table, "A1", 16384, 0, 0x1a);
	add_dimm(&table, "empty", 0, 0, 0x02);
	add_dimm(&table, "A3", 0x7fff, 1, 0x1a);
	add_dimm(&table, "A4", 0x8000 | 512, 0, 0x1a);
	add_dimm(&table, "A5", 0xffff, 0, 0x1a);
	add_dimm(&table, "ROM", 4, 0, 0x09);
	put_bytes("sys/firmware/dmi/tables", "DMI", table.data, table.len);
	put("proc", "meminfo", "MemTotal:       16331824 kB\nMemFree: 1 kB");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(json_object_get(report, "memory"),
		    "{'total_bytes':16723787776,'dimms':[{'slot':'A1','size_bytes':17179869184},"
		    "{'slot':'A3','size_bytes':68719476736},{'slot':'A4','size_bytes':524288},"
		    "{'slot':'A5','size_bytes':null}]}");
}

TEST(a_table_cut_anywhere_costs_only_the_dimms)
{
	AUTO(buf_free) struct buf table = { 0 };
	add_dimm(&table, "A1", 16384, 0, 0x1a);
	put("proc", "meminfo", "MemTotal: 1 kB");
	for (size_t len = 1; len < table.len; len++) {
		put_bytes("sys/firmware/dmi/tables", "DMI", table.data, len);
		AUTO_JSON *report = hwprobe_run(tree);
		assert_json(json_object_get(report, "memory"), "{'total_bytes':1024,'dimms':null}");
		assert_contains(error_of(report, "dimms"), "cut short");
	}
}

TEST(nics_have_hardware_and_their_permanent_address)
{
	put("sys/class/net/bond0", "address", "52:54:00:00:00:01");
	put("sys/class/net/eth1", "address", "52:54:00:00:00:01");
	put("sys/class/net/eth1", "bonding_slave/perm_hwaddr", "52:54:00:00:00:02");
	put("sys/class/net/eth1", "carrier", "1");
	put("sys/class/net/eth1", "speed", "25000");
	put_link("sys/class/net/eth1", "device/driver", "../ice");
	put("sys/class/net/eth2", "address", "fe:12:34:56:78:9a");
	put("sys/class/net/eth2", "addr_assign_type", "1");
	put("sys/class/net/eth2", "speed", "-1");
	put_link("sys/class/net/eth2", "device/driver", "../iavf");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(
		json_object_get(report, "nics"),
		"[{'name':'eth1','mac':'52:54:00:00:00:02','driver':'ice','carrier':true,'speed_mbps':25000},"
		"{'name':'eth2','mac':null,'driver':'iavf','carrier':null,'speed_mbps':null}]");
}

TEST(no_link_leads_out_of_the_copy)
{
	put("outside", "meminfo", "MemTotal: 1 kB");
	put("outside", "class", "0x030000");
	put("copy/" DMI, "product_name", "R1");
	put_link("copy", "proc", "../outside");
	AUTO(freep) char *outside = tree_path(".", "outside");
	put_link("copy/sys/bus/pci/devices", "0000:01:00.0", outside);
	AUTO(freep) char *root = tree_path(".", "copy");
	AUTO_JSON *report = hwprobe_run(root);
	assert_json(json_object_get(report, "memory"), "{'total_bytes':null,'dimms':null}");
	assert_json(json_object_get(report, "gpus"), "[]");
	assert_contains(error_of(report, "pci"), "leads out of the copy");
	assert_contains(error_of(report, "cpu"), "leads out of the copy");
	assert_string_equal(js_str(json_object_get(report, "system"), "product"), "R1");
}

TEST(a_pipe_in_the_copy_does_not_hang_the_probe)
{
	AUTO(freep) char *path = tree_path("proc", "meminfo");
	assert_int_equal(mkfifo(path, 0600), 0);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_contains(error_of(report, "memory"), "cannot read");
	assert_contains(error_of(report, "cpu"), "proc/meminfo is not a file");
}

TEST(the_summary_copes_with_a_peers_report)
{
	AUTO_JSON *report = js_pack(
		"{s{ss} s{sisi} s[i{sssIsbss}] s[{ss}{ssss}] s{ss}}", "system", "product", "R1\x1b[2J", "cpu",
		"sockets", 1, "cores", 8, "disks", 7, "name", "sda", "size_bytes", (json_int_t)1 << 31,
		"blank", false, "contents", "an ext4 signature", "storage_controllers", "driver", "ahci",
		"pci_address", "0000:18:00.0", "pci_id", "1000:0016", "errors", "bmc", "it does not answer");
	AUTO(buf_free) struct buf text = { 0 };
	hwprobe_summary(report, &text);
	assert_string_equal(text.data, "System   R1?[2J\n"
				       "CPU      1 socket, 8 cores\n"
				       "Storage  0000:18:00.0, 1000:0016, controller without a driver\n"
				       "Disk     unknown\n"
				       "Disk     sda, 2.0 GiB, has an ext4 signature\n"
				       "Error    bmc: it does not answer\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(an_empty_tree_gives_nulls_and_reasons),
		tree_test(a_missing_root_fails_every_section),
		tree_test(identity_is_trimmed_and_valid_text),
		tree_test(placeholders_are_absent),
		tree_test(cpus_are_counted_and_the_environment_is_left_alone),
		tree_test(only_fitted_dimms_are_listed),
		tree_test(a_table_cut_anywhere_costs_only_the_dimms),
		tree_test(nics_have_hardware_and_their_permanent_address),
		tree_test(no_link_leads_out_of_the_copy),
		tree_test(a_pipe_in_the_copy_does_not_hang_the_probe),
		tree_test(the_summary_copes_with_a_peers_report),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
