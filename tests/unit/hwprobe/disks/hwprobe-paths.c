#include "hwprobe/disks/block.h"
#include "tests/unit/hwprobe/tree.h"

#define PCI "devices/pci0000:00/0000:00:01.0/0000:3b:00.0/"

static void put_disk(const char *parent, const char *name, const char *serial, const char *wwn)
{
	AUTO(freep) char *dir = xasprintf("sys/" PCI "%s/%s", parent, name);
	AUTO(freep) char *target = xasprintf("../" PCI "%s/%s", parent, name);
	put(dir, "size", "8");
	put(dir, "nsid", "1");
	put(dir, "device/serial", serial);
	put(dir, "device/wwid", wwn);
	put_link("sys/block", name, target);
}

static void expect_place(const char *parent, const char *name, const char *place)
{
	put_disk(parent, name, "", "");
	AUTO_JSON *report = hwprobe_run(tree);
	const json_t *disks = json_object_get(report, "disks");
	AUTO(freep) char *expected = xasprintf("pci-0000:3b:00.0%s", place);
	assert_string_equal(js_str_or_empty(json_array_get(disks, json_array_size(disks) - 1), "by_path"),
			    expected);
}

TEST(each_transport_has_its_by_path_name)
{
	put("sys/class/ata_port/ata7", "port_no", "3");
	put("sys/class/fc_remote_ports/rport-9:0-1", "port_name", "0x5005");
	put("sys/class/sas_device/expander-8:0", "sas_address", "0x5003");
	put("sys/class/sas_device/end_device-8:0:2", "phy_identifier", "12");
	put("sys/" PCI "host8/port-8:0/expander-8:0/port-8:0:2", "phy-8:0:12", "");
	expect_place("nvme/nvme0", "nvme0n1", "-nvme-1");
	expect_place("host4/target4:2:1/4:2:1:0/block", "sda", "-scsi-0:2:1:0");
	expect_place("ata7/host6/target6:0:0/6:0:0:0/block", "sdb", "-ata-3.0");
	expect_place("host9/rport-9:0-1/target9:0:1/9:0:1:5/block", "sdc", "-fc-0x5005-lun-5");
	expect_place("host8/port-8:0/expander-8:0/port-8:0:2/end_device-8:0:2/target8:0:2/8:0:2:0/block",
		     "sdd", "-sas-exp0x5003-phy12-lun-0");
	expect_place("usb2/2-1/2-1:1.0/host5/target5:0:0/5:0:0:0/block", "sde", "-usb-0:1:1.0-scsi-0:0:0:0");
	expect_place("virtio1/block", "vda", "");
}

TEST(paths_to_one_disk_count_once_but_are_not_installed_on)
{
	put_disk("host1", "sda", "A1", "naa.5001");
	put_disk("host1", "sdb", "B1", "naa.5002");
	put_disk("host2", "sdc", "A1", "naa.5001");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "paths", "[['sda','sdc'],['sdb']]");
	char *name = NULL;
	assert_int_equal(disk_find(tree_fd, &(struct disk_id){ .wwn = "naa.5001" }, &name, NULL), -ENOTUNIQ);
}

TEST(disks_that_only_look_alike_are_listed_twice)
{
	put_disk("host1", "sda", "A1", "");
	put_disk("host1", "sdb", "A1", "");
	put_disk("host1", "sdc", "C1", "naa.5001");
	put_disk("host1", "sdd", "D1", "naa.5001");
	put_disk("usb1/host2", "sde", "E1", "naa.5002");
	put_disk("usb1/host3", "sdf", "E1", "naa.5002");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "name", "['sda','sdb','sdc','sdd','sde','sdf']");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(each_transport_has_its_by_path_name),
		tree_test(paths_to_one_disk_count_once_but_are_not_installed_on),
		tree_test(disks_that_only_look_alike_are_listed_twice),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
