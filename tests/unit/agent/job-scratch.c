/* Removing a job's temporary folder, whatever the job left in it. */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "bmc-agent/jobs/scratch.h"
#include "lib/file.h"
#include "tests/unit/unit.h"

static char parent[64];
static int parent_fd;

static int begin(UNUSED void **state)
{
	snprintf(parent, sizeof(parent), "/tmp/drover-scratch-XXXXXX");
	parent_fd = mkdtemp(parent) ? open(parent, O_RDONLY | O_DIRECTORY) : -1;
	return parent_fd < 0 ? -1 : scratch_make(parent_fd, "job", geteuid(), getegid(), NULL);
}

static int end(UNUSED void **state)
{
	close(parent_fd);
	return scratch_remove(AT_FDCWD, parent, NULL);
}

static bool exists(const char *name)
{
	return faccessat(parent_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void make_file(int folder_fd, const char *name)
{
	assert_int_equal(mknodat(folder_fd, name, S_IFREG | 0600, 0), 0);
}

TEST(links_go_and_what_they_name_stays)
{
	assert_int_equal(mkdirat(parent_fd, "other", 0700) | mkdirat(parent_fd, "job/inner", 0700), 0);
	make_file(parent_fd, "other/precious");
	assert_int_equal(symlinkat("../other", parent_fd, "job/link") |
				 symlinkat("../../other", parent_fd, "job/inner/link") |
				 mkfifoat(parent_fd, "job/inner/fifo", 0600),
			 0);
	assert_int_equal(scratch_remove(parent_fd, "job", NULL), 0);
	assert_false(exists("job"));
	assert_true(exists("other/precious"));
}

TEST(a_tree_deeper_than_any_path_goes)
{
	/* In the way of the names that deep folders are moved to. */
	make_file(parent_fd, "job/deep1");
	int fd = openat(parent_fd, "job", O_RDONLY);
	for (int depth = 0; depth < 1200; depth++) {
		make_file(fd, "file");
		assert_int_equal(mkdirat(fd, "deep0", 0700), 0);
		int inner = openat(fd, "deep0", O_RDONLY);
		close(fd);
		fd = inner;
	}
	close(fd);
	assert_int_equal(scratch_remove(parent_fd, "job", NULL), 0);
	assert_false(exists("job"));
}

TEST(a_new_folder_has_nothing_of_an_earlier_jobs)
{
	make_file(parent_fd, "job/secret");
	assert_int_equal(scratch_make(parent_fd, "job", geteuid(), getegid(), NULL), 0);
	assert_true(exists("job"));
	assert_false(exists("job/secret"));
}

static bool moves(uid_t uid)
{
	return scratch_move_if_unused(parent_fd, "job", "next", uid, getegid());
}

TEST(only_a_folder_that_is_as_new_is_kept_for_another_job)
{
	assert_false(moves(geteuid() + 1));
	make_file(parent_fd, "job/x");
	assert_false(moves(geteuid()));
	assert_int_equal(unlinkat(parent_fd, "job/x", 0), 0);
	assert_int_equal(fchmodat(parent_fd, "job", 0777, 0), 0);
	assert_false(moves(geteuid()));
	assert_int_equal(fchmodat(parent_fd, "job", 0700, 0), 0);
	assert_int_equal(mkdirat(parent_fd, "next", 0700), 0);
	assert_false(moves(geteuid()));
	assert_int_equal(unlinkat(parent_fd, "next", AT_REMOVEDIR), 0);
	assert_true(moves(geteuid()));
	assert_true(exists("next") && !exists("job"));
}

TEST(a_folder_with_an_attribute_or_a_flag_is_not_kept)
{
	AUTO(closep) int fd = openat(parent_fd, "job", O_RDONLY);
	int flags = 0;
	if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 || fsetxattr(fd, "user.note", "x", 1, 0) < 0)
		skip();
	assert_false(moves(geteuid()));
	assert_int_equal(fremovexattr(fd, "user.note"), 0);
	assert_int_equal(ioctl(fd, FS_IOC_SETFLAGS, &(int){ flags | FS_NODUMP_FL }), 0);
	assert_false(moves(geteuid()));
	assert_int_equal(ioctl(fd, FS_IOC_SETFLAGS, &flags), 0);
	assert_true(moves(geteuid()));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(links_go_and_what_they_name_stays, begin, end),
		cmocka_unit_test_setup_teardown(a_tree_deeper_than_any_path_goes, begin, end),
		cmocka_unit_test_setup_teardown(a_new_folder_has_nothing_of_an_earlier_jobs, begin, end),
		cmocka_unit_test_setup_teardown(only_a_folder_that_is_as_new_is_kept_for_another_job, begin,
						end),
		cmocka_unit_test_setup_teardown(a_folder_with_an_attribute_or_a_flag_is_not_kept, begin, end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
