#include "tests/unit/hwprobe/platform/keys.h"

static void put_disk(const char *name, const char *sectors)
{
	AUTO(freep) char *dir = xasprintf("sys/class/block/%s", name);
	put(dir, "size", sectors);
}

TEST(a_sas_disk_is_described_in_full)
{
	const char *dir = "sys/class/block/sda";
	put(dir, "size", "7814037168");
	put(dir, "ro", "0");
	put(dir, "removable", "1");
	put(dir, "queue/rotational", "1");
	put(dir, "queue/logical_block_size", "512");
	put(dir, "queue/physical_block_size", "4096");
	put(dir, "device/model", "ST4000NM0025    ");
	put(dir, "device/wwid", "naa.5000c500a1b2c3d4");
	put_bytes(dir, "device/vpd_pg80", "\0\x80\0\x0a  ZC11AB2Xjunk", 18);
	AUTO_JSON *report = hwprobe_run(tree);
	const json_t *disk = json_array_get(json_object_get(report, "disks"), 0);
	assert_keys(disk, "name kind model serial wwn",
		    "['sda','hdd','ST4000NM0025','ZC11AB2X','naa.5000c500a1b2c3d4']");
	assert_keys(disk, "size_bytes logical_sector_bytes physical_sector_bytes removable read_only",
		    "[4000787030016,512,4096,true,false]");
	assert_keys(disk, "blank signatures contents",
		    "[null,null,'cannot be read: this is a copy of /sys']");
	assert_keys(json_object_get(disk, "smart"), "passed bad_sectors", "[null,null]");
	assert_string_equal(error_of(report, "disks"), "");
}

TEST(nvme_and_virtio_disks_have_identities)
{
	put_disk("nvme0n1", "8");
	put("sys/class/block/nvme0n1", "wwid", "eui.002538b000000001");
	put("sys/class/block/nvme0n1", "device/serial", "S4EWNX0N   ");
	put_disk("vda", "8");
	put_bytes("sys/class/block/vda", "serial", "n1-\xff", 4);
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "serial", "['S4EWNX0N','n1-?']");
	assert_column(report, "disks", "wwn", "['eui.002538b000000001',null]");
	assert_column(report, "disks", "kind", "['nvme','virtual']");
}

TEST(made_up_or_damaged_identities_are_unknown)
{
	put_disk("sda", "8");
	put("sys/class/block/sda", "device/wwid", "naa.0000000000000000");
	put_bytes("sys/class/block/sda", "device/vpd_pg80", "\0\x80\0\x40short", 9);
	put_disk("sdb", "8");
	put("sys/class/block/sdb", "device/wwid", "t10.ATA     Some disk");
	put("sys/class/block/sdb", "device/serial", "0123456789ABCDEF");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "serial", "[null,null]");
	assert_column(report, "disks", "wwn", "[null,null]");
}

TEST(only_whole_real_disks_are_listed)
{
	static const char *const names[] = { "loop0",     "ram1",    "zram0", "dm-0", "md127",
					     "md_home",   "sr0",     "fd0",   "sda",  "sda1",
					     "nvme0c0n1", "nvme0n1", "novel0" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		put_disk(names[i], "8");
	put("sys/class/block/sda1", "partition", "1");
	put("sys/class/block/nvme0c0n1", "hidden", "1");
	put_disk("sdb", "0");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "name", "['novel0','nvme0n1','sda']");
}

TEST(a_disk_that_cannot_be_listed_is_an_error_and_the_rest_stay)
{
	put_disk("sda", "99999999999999999999");
	put_disk("sdb", "8");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "disks", "name", "['sdb']");
	assert_contains(error_of(report, "disks"), "size of sda");
}

static void expect_error(const char *sentence)
{
	AUTO_JSON *report = hwprobe_run(tree);
	assert_string_equal(error_of(report, "disks"), sentence);
}

TEST(a_scsi_disk_still_to_appear_is_an_error)
{
	put_disk("vda", "8");
	put("sys/bus/scsi/devices/1:0:0:0", "type", "5"); /* optical */
	expect_error("");
	put("sys/bus/scsi/devices/2:0:0:0", "type", "0");
	expect_error("SCSI disk 2:0:0:0 has no driver; load sd_mod");
	put("sys/bus/scsi/drivers/sd", "uevent", "");
	expect_error("");
	put_link("sys/bus/scsi/devices/2:0:0:0", "driver", "../../drivers/sd");
	expect_error("SCSI disk 2:0:0:0 is not ready yet");
	put("sys/bus/scsi/devices/2:0:0:0", "block/sda/size", "8");
	expect_error("");
}

TEST(an_nvme_controller_that_is_not_live_is_an_error)
{
	put_disk("vda", "8");
	put("sys/class/nvme/nvme0", "state", "connecting");
	expect_error("NVMe controller nvme0 is not ready: its state is 'connecting'");
	put("sys/class/nvme/nvme0", "state", "live");
	expect_error("");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(a_sas_disk_is_described_in_full),
		tree_test(nvme_and_virtio_disks_have_identities),
		tree_test(made_up_or_damaged_identities_are_unknown),
		tree_test(only_whole_real_disks_are_listed),
		tree_test(a_disk_that_cannot_be_listed_is_an_error_and_the_rest_stay),
		tree_test(a_scsi_disk_still_to_appear_is_an_error),
		tree_test(an_nvme_controller_that_is_not_live_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
