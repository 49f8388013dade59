#include "hwprobe/disk.h"
#include "lib/units.h"
#include "tests/unit/hwprobe/tree.h"

#define SIZE (16 * MIB)

static int make_disk(int64_t size)
{
	int fd = openat(tree_fd, "disk", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	assert_int_equal(ftruncate(fd, size), 0);
	return fd;
}

#define write_at(fd, offset, bytes)                                                                          \
	assert_int_equal(pwrite(fd, bytes, sizeof(bytes) - 1, offset), sizeof(bytes) - 1)

static void expect(int fd, int code, const char *sentence)
{
	struct err err = { "" };
	assert_int_equal(disk_check_blank(fd, &err), code);
	assert_string_equal(err.text, sentence);
}

TEST(zeros_are_blank_and_the_offset_stays)
{
	AUTO(closep) int fd = make_disk(SIZE);
	assert_int_equal(lseek(fd, 77, SEEK_SET), 77);
	expect(fd, 0, "");
	assert_int_equal(lseek(fd, 0, SEEK_CUR), 77);
}

TEST(one_byte_in_either_end_counts_and_the_middle_does_not)
{
	static const struct {
		int64_t offset;
		const char *sentence;
	} cases[] = {
		{ 0, "the disk is not blank: it has data in its first MiB" },
		{ MIB - 1, "the disk is not blank: it has data in its first MiB" },
		{ MIB, "" },
		{ SIZE - MIB - 1, "" },
		{ SIZE - MIB, "the disk is not blank: it has data in its last MiB" },
		{ SIZE - 1, "the disk is not blank: it has data in its last MiB" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(closep) int fd = make_disk(SIZE);
		write_at(fd, cases[i].offset, "x");
		expect(fd, *cases[i].sentence ? -EEXIST : 0, cases[i].sentence);
	}
}

TEST(a_disk_smaller_than_a_mib_is_read_whole)
{
	AUTO(closep) int fd = make_disk(4096);
	expect(fd, 0, "");
	write_at(fd, 4095, "x");
	expect(fd, -EEXIST, "the disk is not blank: it has data in its first MiB");
}

TEST(a_file_system_is_named)
{
	AUTO(closep) int fd = make_disk(SIZE);
	write_at(fd, 1024 + 0x38, "\x53\xef");
	write_at(fd, 1024 + 0x60, "\x40"); /* extents */
	expect(fd, -EEXIST, "the disk is not blank: it has an ext4 signature");
}

TEST(a_partition_table_is_named)
{
	AUTO(closep) int fd = make_disk(SIZE);
	write_at(fd, 446, "\0\0\0\0\x83\0\0\0\0\x08\0\0\0\x08\0\0");
	write_at(fd, 510, "\x55\xaa");
	expect(fd, -EEXIST, "the disk is not blank: it has a dos partition table");
}

TEST(a_signature_counts_though_both_ends_are_zero)
{
	AUTO(closep) int fd = make_disk(SIZE);
	/* LUKS2's spare header, which holds its own offset. */
	write_at(fd, 4 * MIB, "SKUL\xba\xbe\0\2");
	write_at(fd, 4 * MIB + 256, "\0\0\0\0\0\x40\0\0");
	expect(fd, -EEXIST, "the disk is not blank: it has a crypto_LUKS signature");
}

TEST(what_cannot_be_read_is_not_blank)
{
	AUTO(closep) int fd = make_disk(0);
	expect(fd, -ENOMEDIUM, "the disk cannot be read: No medium found");
	expect(tree_fd, -ENOTBLK, "the disk cannot be read: Block device required");

	assert_int_equal(ftruncate(fd, SIZE), 0);
	AUTO(closep) int write_only = openat(tree_fd, "disk", O_WRONLY | O_CLOEXEC);
	expect(write_only, -EBADF, "the disk cannot be read: Bad file descriptor");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(zeros_are_blank_and_the_offset_stays),
		tree_test(one_byte_in_either_end_counts_and_the_middle_does_not),
		tree_test(a_disk_smaller_than_a_mib_is_read_whole),
		tree_test(a_file_system_is_named),
		tree_test(a_partition_table_is_named),
		tree_test(a_signature_counts_though_both_ends_are_zero),
		tree_test(what_cannot_be_read_is_not_blank),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
