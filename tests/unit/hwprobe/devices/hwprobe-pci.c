#include "tests/unit/hwprobe/tree.h"

#define DEVICES "sys/bus/pci/devices"

static void put_device(const char *address, const char *class, const char *vendor, const char *device,
		       const char *driver)
{
	AUTO(freep) char *dir = xasprintf(DEVICES "/%s", address);
	put(dir, "class", class);
	put(dir, "vendor", vendor);
	put(dir, "device", device);
	AUTO(freep) char *target = driver ? xasprintf("../../drivers/%s", driver) : NULL;
	if (target)
		put_link(dir, "driver", target);
}

TEST(gpus_need_no_driver_and_consoles_are_not_gpus)
{
	put_device("10000:01:00.0", "0x030200", "0x10de", "0x20b2", NULL);
	put_device("0000:03:00.0", "0x030000", "0x1a03", "0x2000", "ast");
	put_device("0000:04:00.0", "0x030000", "0x1002", "0x515e", NULL);
	put_device("0000:00:01.0", "0x030000", "0x1234", "0x1111", NULL);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_json(json_object_get(report, "gpus"),
		    "[{'pci_address':'10000:01:00.0','pci_id':'10de:20b2','driver':null,"
		    "'model':null,'integrated':false,'memory_bytes':null}]");
	assert_string_equal(error_of(report, "pci"), "");
}

TEST(integrated_gpus_are_flagged)
{
	put_device("0000:00:02.0", "0x030000", "0x8086", "0x46a6", NULL);
	put_device("0000:29:00.0", "0x038000", "0x8086", "0x0bd5", NULL);
	put_device("0000:30:00.0", "0x030000", "0x1002", "0x164e", NULL);
	put_device("0000:30:00.2", "0x108000", "0x1022", "0x1649", NULL);
	put_device("0000:c1:00.0", "0x120000", "0x1002", "0x74a1", "amdgpu");
	put(DEVICES "/0000:c1:00.0", "mem_info_vram_total", "206141652992");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "gpus", "pci_id", "['8086:46a6','8086:0bd5','1002:164e','1002:74a1']");
	assert_column(report, "gpus", "integrated", "[true,false,true,false]");
	assert_column(report, "gpus", "memory_bytes", "[null,null,null,206141652992]");
}

TEST(controllers_say_whether_they_have_a_driver)
{
	put_device("0000:00:17.0", "0x010601", "0x8086", "0xa182", "ahci");
	put_device("0000:18:00.0", "0x010400", "0x1000", "0x0016", NULL);
	put_device("0000:19:00.0", "0x0c0400", "0x1077", "0x2261", NULL);
	put_device("0000:1a:00.0", "0x020000", "0x14e4", "0x168e", NULL);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "storage_controllers", "pci_id", "['8086:a182','1000:0016','1077:2261']");
	assert_column(report, "storage_controllers", "driver", "['ahci',null,null]");
	assert_json(json_object_get(report, "network_controllers"),
		    "[{'pci_address':'0000:1a:00.0','pci_id':'14e4:168e','driver':null}]");
}

TEST(a_driver_that_shows_no_disks_does_not_count)
{
	put_device("0000:00:03.0", "0x010000", "0x1af4", "0x1001", "virtio-pci");
	put_link(DEVICES "/0000:00:03.0/virtio0", "driver", "../../../../virtio/drivers/virtio_blk");
	put_device("0000:00:04.0", "0x010000", "0x1af4", "0x1004", "virtio-pci");
	put(DEVICES "/0000:00:04.0/virtio1", "device", "0x0008");
	put_device("0000:00:05.0", "0x010802", "0x144d", "0xa808", "vfio-pci");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "storage_controllers", "driver", "['virtio_blk',null,null]");
}

TEST(a_device_of_unknown_class_is_an_error_and_the_rest_stay)
{
	put(DEVICES "/0000:01:00.0", "vendor", "0x1000");
	put(DEVICES "/0000:02:00.0", "class", "0x030000");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_contains(error_of(report, "pci"), "0000:01:00.0/class");
	assert_column(report, "gpus", "pci_id", "[null]");
}

TEST(nonsense_does_not_end_the_program)
{
	put(DEVICES "/nonsense", "class", "0x030000");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_contains(error_of(report, "pci"), "nonsense");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(gpus_need_no_driver_and_consoles_are_not_gpus),
		tree_test(integrated_gpus_are_flagged),
		tree_test(controllers_say_whether_they_have_a_driver),
		tree_test(a_driver_that_shows_no_disks_does_not_count),
		tree_test(a_device_of_unknown_class_is_an_error_and_the_rest_stay),
		tree_test(nonsense_does_not_end_the_program),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
