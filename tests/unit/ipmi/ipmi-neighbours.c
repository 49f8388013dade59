#include "headnode/drivers/neighbours.h"
#include "lib/file.h"
#include "tests/unit/unit.h"

static void put(int dir, const char *name, const char *text)
{
	assert_int_equal(
		file_replace(dir, name, (struct span){ text, strlen(text) }, 0600, FILE_ATOMIC, NULL), 0);
}

static void take(int dir, const char *name, const char *expected)
{
	AUTO(buf_free) struct buf text = { 0 };
	assert_int_equal(file_read(dir, name, 100, &text, NULL), 0);
	assert_int_equal(unlinkat(dir, name, 0), 0);
	assert_string_equal(buf_str(&text), expected);
}

TEST(limits_are_raised_and_never_lowered)
{
	char folder[] = "/tmp/drover-neighbours-XXXXXX";
	assert_non_null(mkdtemp(folder));
	AUTO(closep) int dir = open(folder, O_RDONLY | O_DIRECTORY);
	assert_false(neighbours_make_room(folder));
	put(dir, "gc_thresh2", "512\n");
	put(dir, "gc_thresh3", "262144\n");
	assert_true(neighbours_make_room(folder));
	take(dir, "gc_thresh2", "32768\n");
	take(dir, "gc_thresh3", "262144\n");
	assert_int_equal(rmdir(folder), 0);
}

TEST(the_limit_is_the_kernels)
{
	AUTO(buf_free) struct buf text = { 0 };
	if (file_read(AT_FDCWD, NEIGHBOURS_SETTINGS "/gc_thresh3", 100, &text, NULL) < 0)
		skip();
	assert_int_equal(neighbours_limit(), strtol(buf_str(&text), NULL, 10));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(limits_are_raised_and_never_lowered),
		cmocka_unit_test(the_limit_is_the_kernels),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
