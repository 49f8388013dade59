/* Rows as they come off the wire, their order, and the quick ways to write them. */
#include "cli/slurm/report/sacct/runs.h"
#include "cli/slurm/report/squeue/fields.h"
#include "lib/units.h"
#include "tests/unit/unit.h"

static struct msg reply_of(json_t *header, const char *cells)
{
	struct msg reply = { .header = header };
	for (; *cells; cells++)
		buf_add_char(&reply.payload, *cells == '|' ? '\0' : *cells);
	return reply;
}

TEST(packed_cells_go_to_their_columns_and_a_cut_row_is_none)
{
	AUTO(msg_free)
	struct msg reply =
		reply_of(js_pack("{s:[iii]}", "packed", 0, 2, 900), "1|a\tb\x7f\xc2\x9b|new|2|ö||3|c");
	AUTO(row_cursor_free) struct row_cursor cursor;
	row_cursor_start(&cursor, &reply, 3);
	assert_string_equal(row_cursor_next(&cursor)[2], "a?b???");
	assert_string_equal(cursor.cells[1], "");
	assert_string_equal(cursor.cells[3], "");
	assert_string_equal(row_cursor_next(&cursor)[2], "ö");
	assert_null(row_cursor_next(&cursor));
}

TEST(any_number_of_rows_is_sorted_and_ties_keep_their_order)
{
	enum {
		MOST = 70
	};
	static const char *const names[] = { "c", "a", "ab", "", "b", "a", "c" };
	static const char *cells[MOST][JOB_CELLS];
	struct err err;
	AUTO(format_free) struct format order = { 0 };
	assert_int_equal(format_parse_order("-j", squeue_job_fields, &order, &err), 0);
	for (size_t count = 0; count <= MOST; count++) {
		AUTO(row_list_free) row_list rows = { 0 };
		for (size_t i = 0; i < count; i++) {
			cells[i][JOB_NAME] = names[(i * i / 3 + count) % ARRAY_SIZE(names)];
			VEC_PUSH(&rows, cells[i]);
		}
		format_sort(&order, &rows);
		assert_int_equal(rows.count, count);
		for (size_t i = 1; i < count; i++) {
			int r = strcmp(rows.items[i - 1][JOB_NAME], rows.items[i][JOB_NAME]);
			assert_true(r > 0 || (r == 0 && rows.items[i - 1] < rows.items[i]));
		}
	}
}

TEST(numbers_and_text_are_written_as_printf_would)
{
	static const int64_t numbers[] = { 0, 9, 10, -1, -10, 1234567890123, INT64_MAX, INT64_MIN };
	AUTO(buf_free) struct buf quick = { 0 };
	AUTO(buf_free) struct buf plain = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		size_t start = quick.len;
		buf_end_at(&quick, digits_put(buf_reserve(&quick, DIGITS_MAX), numbers[i]));
		assert_true(digits_get(quick.data + start) == numbers[i]);
		buf_printf(&plain, "%lld", (long long)numbers[i]);
	}
	for (int len = 1; len < 300; len++) {
		AUTO(freep) char *text = xasprintf("%0*d", len, 7);
		buf_add_short(&quick, text);
		buf_printf(&plain, "%s", text);
	}
	assert_string_equal(quick.data, plain.data);
	assert_int_equal(quick.len, plain.len);
	assert_string_equal(format_duration(3599).s, "59:59");
	assert_string_equal(format_duration(86399).s, "23:59:59");
	assert_string_equal(format_duration(INT64_MAX).s, "106751991167300-15:30:07");
}

TEST(lists_meet_in_whole_names_whatever_their_counts)
{
	assert_true(text_lists_meet("x,Matlab", "ansys:2,matlab:10"));
	assert_true(text_lists_meet("ansys:9", "ansys"));
	assert_false(text_lists_meet("mat,2", "ansys:2,matlab"));
	assert_false(text_lists_meet("matlab2", "matlab"));
	assert_false(text_lists_meet(",", "a,,b"));
}

static bool has_state(const void *state, row_t run)
{
	return !state || job_is(run, state);
}

/* Of a job with two earlier runs, and of another. */
static void assert_runs(struct window window, const char *state, bool every_run, bool cut,
			const char *expected)
{
	static const char *const runs[][6] = {
		{ "7", "", "PREEMPTED", "1000", "2000", "5000" },
		{ "7", "batch", "CANCELLED", "1000", "2000", "5000" },
		{ "7", "", "REQUEUED", "1000", "6000", "9000" },
		{ "7", "", "PENDING", "1000", "0", "" },
		{ "8", "", "FAILED", "1500", "1500", "1600" },
	};
	static const int columns[] = { JOB_ID, JOB_STEP, JOB_STATE, JOB_SUBMIT_MS, JOB_START_MS, JOB_END_MS };
	const char *cells[ARRAY_SIZE(runs) * JOB_CELLS];
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		cells[i] = "";
	for (size_t row = 0; row < ARRAY_SIZE(runs); row++)
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			cells[row * JOB_CELLS + columns[i]] = runs[row][i];
	struct backlog backlog = { 0 };
	runs_choose(
		&(struct run_choice){ &(struct job_filter){ 0 }, &window, has_state, state, every_run, cut },
		&(struct rows){ .cells = cells, .columns = JOB_CELLS, .count = ARRAY_SIZE(runs) }, &backlog);
	AUTO(buf_free) struct buf shown = { 0 };
	VEC_EACH(entry, &backlog.entries)
		buf_printf(&shown, "%s %s/%s-%s;", job_state_code(entry->row[JOB_STATE]),
			   entry->row[JOB_SUBMIT_MS], entry->row[JOB_START_MS], entry->row[JOB_END_MS]);
	backlog.entries.count = 0;
	backlog_print(&backlog, NULL, false);
	assert_string_equal(buf_str(&shown), expected);
}

TEST(sacct_shows_every_run_or_the_last_that_matches)
{
	struct window always = { 0 };
	assert_runs(always, NULL, true, false,
		    "PR 1000/2000-5000;CA 1000/2000-5000;RQ 5000/6000-9000;PD 9000/0-;F 1500/1500-1600;");
	assert_runs(always, NULL, false, false, "PD 9000/0-;F 1500/1500-1600;");
	assert_runs(always, "PREEMPTED", false, false, "PR 1000/2000-5000;CA 1000/2000-5000;");
	assert_runs((struct window){ 3000, 8000 }, NULL, false, false, "RQ 5000/6000-9000;");
	assert_runs((struct window){ 3000, 8000 }, NULL, true, true,
		    "PR 1000/3000-5000;CA 1000/3000-5000;RQ 5000/6000-8000;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_cells_go_to_their_columns_and_a_cut_row_is_none),
		cmocka_unit_test(any_number_of_rows_is_sorted_and_ties_keep_their_order),
		cmocka_unit_test(numbers_and_text_are_written_as_printf_would),
		cmocka_unit_test(lists_meet_in_whole_names_whatever_their_counts),
		cmocka_unit_test(sacct_shows_every_run_or_the_last_that_matches),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
