#include <sys/sysmacros.h>

#include "hwprobe/disks/block.h"
#include "lib/units.h"
#include "tests/unit/hwprobe/tree.h"

#define WWN_A "naa.5000c500a1b2c3d4"
#define WWN_B "naa.5000c500a1b2c3d5"

/* A disk of 1 GiB. */
static void put_disk(const char *name, const char *number, const char *serial, const char *wwn)
{
	AUTO(freep) char *dir = xasprintf("sys/block/%s", name);
	AUTO(freep) char *target = xasprintf("../../block/%s", name);
	put(dir, "size", "2097152");
	put(dir, "serial", serial);
	put(dir, "device/wwid", wwn);
	put_link("sys/dev/block", number, target);
}

static void put_two_disks(void)
{
	put_disk("sda", "8:0", "A1", WWN_A);
	put_disk("sdb", "8:16", "B1", WWN_B);
}

static void expect_found(struct disk_id id, const char *expected)
{
	AUTO(freep) char *name = NULL;
	assert_int_equal(disk_find(tree_fd, &id, &name, NULL), 0);
	assert_string_equal(name, expected);
}

static void expect_refused(struct disk_id id, int code, const char *part)
{
	char *name = NULL;
	struct err err;
	assert_int_equal(disk_find(tree_fd, &id, &name, &err), code);
	assert_contains(err.text, part);
	assert_null(name);
}

TEST(a_disk_is_found_by_wwn_or_serial)
{
	put_two_disks();
	expect_found((struct disk_id){ .wwn = WWN_B }, "sdb");
	expect_found((struct disk_id){ .serial = "A1" }, "sda");
	expect_found((struct disk_id){ WWN_B, "B1", GIB }, "sdb");
}

TEST(every_given_field_must_match)
{
	put_two_disks();
	expect_refused((struct disk_id){ WWN_A, "B1", GIB }, -ENODEV,
		       "no disk has WWN " WWN_A ", serial number B1, 1073741824 bytes");
	expect_refused((struct disk_id){ WWN_A, "A1", GIB + 512 }, -ENODEV, "no disk");
	expect_refused((struct disk_id){ .serial = "A" }, -ENODEV, "no disk");
}

TEST(size_alone_names_no_disk)
{
	put_disk("sda", "8:0", "", "");
	expect_refused((struct disk_id){ .size_bytes = GIB }, -EINVAL, "WWN or serial");
	expect_refused((struct disk_id){ "", "", GIB }, -EINVAL, "WWN or serial");
}

TEST(twins_are_refused_even_if_one_is_read_only)
{
	put_disk("sda", "8:0", "SAME", WWN_A);
	put_disk("sdb", "8:16", "SAME", WWN_B);
	put("sys/block/sdb", "ro", "1");
	expect_refused((struct disk_id){ .serial = "SAME" }, -ENOTUNIQ, "both sda and sdb");
	expect_found((struct disk_id){ .wwn = WWN_A, .serial = "SAME" }, "sda");
}

TEST(a_read_only_disk_is_refused)
{
	put_two_disks();
	put("sys/block/sda", "ro", "1");
	struct disk_id id = { .serial = "A1" };
	expect_refused(id, -EROFS, "sda (serial number A1) is read-only");
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 0), GIB, NULL), -EROFS);
}

TEST(an_incomplete_list_could_hide_a_twin)
{
	put_two_disks();
	put("sys/block/sdb", "size", "?");
	expect_refused((struct disk_id){ .serial = "A1" }, -EIO, "size of sdb");
}

TEST(the_open_device_must_be_the_same_whole_disk)
{
	put_two_disks();
	put_disk("sda1", "8:1", "A1", WWN_A);
	put("sys/block/sda1", "partition", "1");
	struct disk_id id = { .serial = "A1" };
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 0), GIB, NULL), 0);
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 0), MIB, NULL), -ESTALE);
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 1), GIB, NULL), -ESTALE);
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 16), GIB, NULL), -ESTALE);
	assert_int_equal(disk_confirm(tree_fd, &id, makedev(8, 32), GIB, NULL), -ESTALE);
	assert_int_equal(disk_confirm(tree_fd, &(struct disk_id){ 0 }, makedev(8, 0), GIB, NULL), -ESTALE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(a_disk_is_found_by_wwn_or_serial),
		tree_test(every_given_field_must_match),
		tree_test(size_alone_names_no_disk),
		tree_test(twins_are_refused_even_if_one_is_read_only),
		tree_test(a_read_only_disk_is_refused),
		tree_test(an_incomplete_list_could_hide_a_twin),
		tree_test(the_open_device_must_be_the_same_whole_disk),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
