#include <sys/stat.h>

#include "tests/unit/hwprobe/platform/keys.h"

#define DMI "sys/class/dmi/id"

TEST(an_empty_tree_gives_nulls_and_reasons)
{
	AUTO_JSON *report = hwprobe_run(tree);
	assert_keys(json_object_get(report, "cpu"), "model sockets cores offline_cpus level flags",
		    "[null,null,null,null,null,null]");
	assert_keys(json_object_get(report, "memory"), "total_bytes dimms edac ecc_corrected",
		    "[null,null,null,null]");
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
	put(DMI, "bios_version", "2.4");
	put(DMI, "board_name", "B1");
	put(DMI, "board_serial", "Base Board Serial Number");
	put(DMI, "chassis_serial", "Default string");
	put(DMI, "chassis_type", "23");
	put("sys/firmware/efi", "fw_platform_size", "64");
	AUTO_JSON *report = hwprobe_run(tree);
	const json_t *system = json_object_get(report, "system");
	assert_keys(system, "vendor product serial uuid firmware firmware_version",
		    "['Acme?\? Inc.','R1','7N62','4c4c4544-004e-3610-8032-b7c04f414932','uefi','2.4']");
	assert_keys(json_object_get(system, "board"), "product serial", "['B1',null]");
	assert_keys(json_object_get(system, "chassis"), "type serial", "['rack mount',null]");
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
		assert_keys(json_object_get(report, "system"), "serial uuid firmware", "[null,null,'bios']");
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
	put("sys/devices/system/cpu/cpu8", "online", "0");
	put("sys/devices/system/cpu/cpufreq", "boost", "0");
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
	assert_keys(json_object_get(report, "cpu"),
		    "model sockets cores logical_cpus numa_nodes offline_cpus", "['Acme 9000',2,4,8,2,1]");
	assert_string_equal(getenv("HWLOC_COMPONENTS"), "x86");
	assert_null(getenv("HWLOC_FSROOT"));
}

#define V2 "fpu cx8 cmov mmx fxsr sse sse2 lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
#define V3 V2 " avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
#define AVX512 " avx512f avx512bw avx512cd avx512dq avx512vl"

static void expect_cpu(const char *cpuinfo, const char *keys, const char *expected)
{
	put("proc", "cpuinfo", cpuinfo);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_keys(json_object_get(report, "cpu"), keys, expected);
}

TEST(a_level_needs_all_its_flags_and_those_below)
{
	expect_cpu("vmx flags\t: ept\nflags\t\t: " V2 " avx", "level flags",
		   "['x86-64-v2',['sse4_2','avx']]");
	expect_cpu("flags\t: " V3 " avx512f avx512cd", "level", "['x86-64-v3']");
	expect_cpu("flags\t: " V3 AVX512, "level", "['x86-64-v4']");
	expect_cpu("flags\t: " V2 AVX512, "level", "['x86-64-v2']");
	expect_cpu("Features\t: fp asimd sve", "level flags", "[null,['asimd','sve']]");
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
	assert_column(report, "nics", "name", "['eth1','eth2']");
	assert_column(report, "nics", "mac", "['52:54:00:00:00:02',null]");
	assert_column(report, "nics", "driver", "['ice','iavf']");
	assert_column(report, "nics", "carrier", "[true,null]");
	assert_column(report, "nics", "speed_mbps", "[25000,null]");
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
	assert_keys(json_object_get(report, "memory"), "total_bytes", "[null]");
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
	AUTO_JSON *report =
		js_pack("{s{ss} s{sisi} s[i{sssIsbss}] s[{ss}{sssssn}] s{ss}}", "system", "product",
			"R1\x1b[2J", "cpu", "sockets", 1, "cores", 8, "disks", 7, "name", "sda", "size_bytes",
			(json_int_t)1 << 31, "blank", false, "contents", "an ext4 signature",
			"storage_controllers", "driver", "ahci", "pci_address", "0000:18:00.0", "pci_id",
			"1000:0016", "driver", "errors", "bmc", "it does not answer");
	AUTO(buf_free) struct buf text = { 0 };
	hwprobe_summary(report, &text);
	assert_contains(text.data, "System   R1?[2J\nCPU      1 socket, 8 cores\n");
	assert_contains(text.data, "Storage  0000:18:00.0, 1000:0016, controller without a driver\n");
	assert_contains(text.data, "Disk     unknown\nDisk     sda, 2.0 GiB, has an ext4 signature\n");
	assert_contains(text.data, "Error    bmc: it does not answer\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(an_empty_tree_gives_nulls_and_reasons),
		tree_test(a_missing_root_fails_every_section),
		tree_test(identity_is_trimmed_and_valid_text),
		tree_test(placeholders_are_absent),
		tree_test(cpus_are_counted_and_the_environment_is_left_alone),
		tree_test(a_level_needs_all_its_flags_and_those_below),
		tree_test(nics_have_hardware_and_their_permanent_address),
		tree_test(no_link_leads_out_of_the_copy),
		tree_test(a_pipe_in_the_copy_does_not_hang_the_probe),
		tree_test(the_summary_copes_with_a_peers_report),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
