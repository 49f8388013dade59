/* What a console prints, on its way to terminals and into the log. */
#include "headnode/console/screen.h"
#include "headnode/console/transcript.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

#define NOON_MS INT64_C(1896091200000)
#define AT(rest) "2030-01-31T12:00:" rest

static struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

/* Whole, and a byte at a time. */
static void check(const char *bytes, const char *expected_shown, const char *expected_text)
{
	for (size_t len = strlen(bytes), piece = len;; piece = 1) {
		struct screen screen = { 0 };
		AUTO(buf_free) struct buf shown = { 0 };
		AUTO(buf_free) struct buf text = { 0 };
		for (size_t i = 0; i < len; i += piece)
			screen_filter(&screen, (struct span){ bytes + i, piece }, &shown, &text);
		assert_string_equal(buf_str(&shown), expected_shown);
		assert_string_equal(buf_str(&text), expected_text);
		if (piece == 1)
			return;
	}
}

TEST(what_draws_is_shown_and_only_text_is_logged)
{
	check("[\033[0;32m OK \033[0m]\tup\r\n", "[\033[0;32m OK \033[0m]\tup\r\n", "[ OK ] up\n\n");
	check("\033[2J\033[5;1HBoot\033[3CMenu\033[?25l", "\033[2J\033[5;1HBoot\033[3CMenu\033[?25l",
	      "\nBoot Menu");
	check("\033(0q\033(B\303\251\342\224\200", "\033(0q\033(B\303\251\342\224\200",
	      "q\303\251\342\224\200");
}

TEST(nothing_can_make_a_terminal_answer_or_change_it)
{
	check("a\033]0;title\ab\033]52;c;Zm9v\033\\c\033P$qm\033\\d", "abcd", "abcd");
	check("a\033[6nb\033[cc\033[21td\033Ze\005f\033[?1000hg\033[5ih\033[>4;2m", "abcdefgh", "abcdefgh");
	check("a\2336nb\302\2336n", "a?6nb??6n", "a?6nb??6n");
}

TEST(noise_costs_only_its_own_line)
{
	check("\033]noise\nnext", "\nnext", "\nnext");
	check("\033[12\nnext", "\nnext", "\nnext");
	check("\304\304x\342\224\033[m", "??x??\033[m", "??x??");
}

TEST(any_bytes_come_out_printable)
{
	static const char likely[] = "\033\033\033[[]P\\;?6nt(\a\n\302\233\342";
	struct screen screen = { 0 };
	AUTO(buf_free) struct buf shown = { 0 };
	AUTO(buf_free) struct buf text = { 0 };
	unsigned seed = 1;
	for (int i = 0; i < 200000; i++) {
		char c = rand_r(&seed) % 3 ? likely[rand_r(&seed) % sizeof(likely)] : (char)rand_r(&seed);
		screen_filter(&screen, (struct span){ &c, 1 }, &shown, &text);
	}
	for (char *c = text.data; (c = strchr(c, '\n'));)
		*c = ' ';
	AUTO(freep) char *printable = text_printable(text.data, text.len);
	assert_memory_equal(printable, text.data, text.len);
	assert_null(strstr(shown.data, "\033]"));
	assert_null(strstr(shown.data, "\033[6n"));
}

TEST(a_line_has_the_time_of_its_start_and_cannot_pass_for_a_note)
{
	struct transcript t = { 0 };
	transcript_add(&t, span_of("one\n\n* two"), NOON_MS + 5);
	transcript_add(&t, span_of(" more\nlogin: "), NOON_MS + 1000);
	transcript_add(&t, span_of("panic"), NOON_MS + 50000);
	transcript_note(&t, "a\nnote", NOON_MS + 51000);
	assert_string_equal(t.pending.data,
			    AT("00.005Z | one\n") AT("00.005Z | * two more\n") AT("01.000Z | login: \n")
				    AT("50.000Z | panic\n") AT("51.000Z * a?note\n"));
	buf_free(&t.pending);
}

TEST(an_endless_line_is_cut_between_characters)
{
	struct transcript t = { 0 };
	for (int i = 0; i < 1000; i++)
		transcript_add(&t, span_of("\360\237\230\200x"), NOON_MS);
	for (char *rest = t.pending.data, *line; (line = strsep(&rest, "\n"));) {
		assert_in_range(strlen(line), TRANSCRIPT_PREFIX_BYTES + 1, TRANSCRIPT_LINE_MAX - 1);
		AUTO(freep) char *printable = text_printable(line, strlen(line));
		assert_string_equal(printable, line);
	}
	buf_free(&t.pending);
}

TEST(the_tail_is_chosen_by_count_and_by_time)
{
	struct span log = span_of(AT("00.000Z | a\n") AT("01.000Z * b\n") AT("02.000Z | c"));
	size_t line = TRANSCRIPT_PREFIX_BYTES + 2;
	assert_int_equal(transcript_tail(log, 0, 0), 0);
	assert_int_equal(transcript_tail(log, 9, 0), 0);
	assert_int_equal(transcript_tail(log, 1, 0), 2 * line);
	assert_int_equal(transcript_tail(log, 0, NOON_MS + 1000), line);
	assert_int_equal(transcript_tail(log, 1, NOON_MS + 1000), 2 * line);
	assert_int_equal(transcript_tail(log, 0, NOON_MS + 2001), log.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_draws_is_shown_and_only_text_is_logged),
		cmocka_unit_test(nothing_can_make_a_terminal_answer_or_change_it),
		cmocka_unit_test(noise_costs_only_its_own_line),
		cmocka_unit_test(any_bytes_come_out_printable),
		cmocka_unit_test(a_line_has_the_time_of_its_start_and_cannot_pass_for_a_note),
		cmocka_unit_test(an_endless_line_is_cut_between_characters),
		cmocka_unit_test(the_tail_is_chosen_by_count_and_by_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
