/* A console's log on disk. */
#include <sys/stat.h>

#include "headnode/daemon/consoles/internal.h"
#include "tests/unit/unit.h"

static char folder[] = "/tmp/drover-consoles-XXXXXX";
static struct transcript transcript;

static int begin(UNUSED void **state)
{
	memset(folder + sizeof(folder) - 7, 'X', 6);
	transcript = (struct transcript){ 0 };
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int end(UNUSED void **state)
{
	unlink("n1.log");
	unlink("n1.log.1");
	return rmdir(folder);
}

static void print(struct span text, int64_t now_ms, int64_t limit_bytes)
{
	transcript_add(&transcript, text, now_ms);
	assert_int_equal(log_file_append(folder, "n1", buf_span(&transcript.pending), transcript.continues,
					 limit_bytes, NULL),
			 0);
	buf_free(&transcript.pending);
}

#define PRINT(text, now_ms) print((struct span){ text, sizeof(text) - 1 }, now_ms, 1 << 20)

static off_t size_of(const char *path)
{
	struct stat file = { 0 };
	return stat(path, &file) < 0 ? 0 : file.st_size;
}

/* It must be lines numbered up to @last, with none missing. Returns the first. */
static int check_numbers(int64_t lines, int64_t since_ms, int last)
{
	AUTO(buf_free) struct buf log = { 0 };
	assert_int_equal(log_file_tail(folder, "n1", lines, since_ms, &log, NULL), 0);
	int first = (int)strtol(log.data + TRANSCRIPT_PREFIX_BYTES, NULL, 10), next = first;
	for (char *rest = log.data, *line; (line = strsep(&rest, "\n")) && *line; next++) {
		AUTO(freep) char *expected = xasprintf("Z | %d of many", next);
		assert_string_equal(line + TRANSCRIPT_PREFIX_BYTES - 4, expected);
	}
	assert_int_equal(next - 1, last);
	return first;
}

static void number_lines(struct buf *text, int count)
{
	for (int i = 1; i <= count; i++)
		buf_printf(text, "%d of many\n", i);
}

TEST(a_line_is_on_disk_before_it_ends_and_a_restart_starts_a_new_one)
{
	PRINT("log", 0);
	PRINT("in: ", 1);
	PRINT("\n", 2);
	PRINT("cut sh", 3);
	transcript = (struct transcript){ 0 };
	PRINT("anew", 4);
	AUTO(buf_free) struct buf log = { 0 };
	assert_int_equal(log_file_tail(folder, "n1", 0, 0, &log, NULL), 0);
	assert_string_equal(log.data, "1970-01-01T00:00:00.000Z | login: \n"
				      "1970-01-01T00:00:00.003Z | cut sh\n1970-01-01T00:00:00.004Z | anew");
	assert_int_equal(log_file_tail(folder, "n2", 0, 0, &log, NULL), -ENOENT);
}

TEST(rotation_keeps_the_bound_and_the_latest_lines_whole)
{
	AUTO(buf_free) struct buf text = { 0 };
	number_lines(&text, 20000);
	static const size_t pieces[] = { 1, 7, 300, 14, 2, 30000, 5, 4000 };
	for (size_t done = 0, i = 0, len; done < text.len; done += len, i++) {
		len = pieces[i % ARRAY_SIZE(pieces)];
		len = len < text.len - done ? len : text.len - done;
		print((struct span){ text.data + done, len }, 0, 16384);
		assert_in_range(size_of("n1.log") + size_of("n1.log.1"), 1, 16384);
	}
	assert_in_range(check_numbers(0, 0, 20000), 19500, 19850);
}

TEST(a_tail_reaches_as_far_back_as_it_must)
{
	for (int i = 1; i <= 20000; i++) {
		AUTO(freep) char *line = xasprintf("%d of many\n", i);
		transcript_add(&transcript, (struct span){ line, strlen(line) }, i);
	}
	PRINT("", 0);
	assert_true(size_of("n1.log.1"));
	assert_int_equal(check_numbers(3, 0, 20000), 19998);
	assert_int_equal(check_numbers(15000, 0, 20000), 5001);
	assert_int_equal(check_numbers(0, 777, 20000), 777);
	assert_int_equal(check_numbers(99999, 0, 20000), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_line_is_on_disk_before_it_ends_and_a_restart_starts_a_new_one, begin, end),
		cmocka_unit_test_setup_teardown(rotation_keeps_the_bound_and_the_latest_lines_whole, begin,
						end),
		cmocka_unit_test_setup_teardown(a_tail_reaches_as_far_back_as_it_must, begin, end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
