/* Formats, sort orders and values, as squeue, sacct and scontrol print them. */
#include "cli/slurm/report/job.h"
#include "cli/slurm/report/sacct/fields.h"
#include "cli/slurm/report/squeue/fields.h"
#include "cli/slurm/report/values.h"
#include "tests/unit/unit.h"

static struct err err;

typedef const char *cells[JOB_CELLS];

static row_t filled(cells job)
{
	for (size_t i = 0; i < JOB_CELLS; i++)
		job[i] = job[i] ? job[i] : "";
	return job;
}

#define JOB(...) filled((cells){ __VA_ARGS__ })

static void assert_line(const struct format *format, row_t job, const char *expected)
{
	AUTO(buf_free) struct buf line = { 0 };
	format_line(format, job, &line);
	assert_string_equal(buf_str(&line), expected);
}

static void assert_letters(const char *text, row_t job, const char *expected)
{
	AUTO(format_free) struct format format = { 0 };
	assert_int_equal(format_parse_letters(text, squeue_job_fields, "", &format, &err), 0);
	assert_line(&format, job, expected);
}

TEST(letters_pad_and_cut_by_characters)
{
	row_t job = JOB([JOB_ID] = "7", [JOB_NAME] = "größer");
	assert_letters("[%4i][%.4i][%3j][%.8j][%-3i] 100%%", job, "[7   ][   7][grö][  größer][7  ] 100%");
	assert_letters("%.9l", JOB([JOB_LIMIT_S] = "172800"), "2-00:00:00");
	assert_letters("%.9l|%j%", NULL, "TIME_LIMI|NAME");
}

TEST(names_are_twenty_wide_unless_a_colon_says_otherwise)
{
	AUTO(format_free) struct format format = { 0 };
	assert_int_equal(
		format_parse_names("jobid,NAME:.5|,Account:,Comment:\x1f", squeue_job_fields, &format, &err),
		0);
	assert_line(&format, JOB([JOB_ID] = "7", [JOB_NAME] = "a"),
		    "7                       a|(null)(null)\x1f");
}

TEST(sacct_marks_what_it_cuts_but_never_cuts_a_number)
{
	AUTO(format_free) struct format format = { 0 };
	assert_int_equal(ledger_parse("jobid%3,state,jobname%-4,ncpu%1", sacct_fields, &format, &err), 0);
	assert_line(&format,
		    JOB([JOB_ID] = "7", [JOB_STATE] = "CANCELLED", [JOB_CANCELLED_BY] = "0",
			[JOB_NAME] = "ab", [JOB_CPUS] = "128"),
		    "  7CANCELLED+ab  128");
}

TEST(only_tasks_that_have_not_started_are_in_brackets)
{
#define TASKS(id, tasks, state)                                                                              \
	JOB([JOB_ID] = (id), [JOB_ARRAY_ID] = "44", [JOB_ARRAY_TASKS] = (tasks), [JOB_STATE] = (state),      \
	    [JOB_ARRAY_THROTTLE] = "2")
	assert_letters("%i %K", TASKS("44", "3-10", "PENDING"), "44_[3-10%2] 3-10%2");
	assert_letters("%i %K", TASKS("44", "10", "PENDING"), "44_[10%2] 10%2");
	assert_letters("%i %A %F", TASKS("45", "1", "PENDING"), "44_1 45 44");
	assert_letters("%i %K", TASKS("44", "10", "RUNNING"), "44_10 10");
}

/* The head node leaves empty what is not asked for. */
TEST(each_field_asks_for_every_column_that_it_reads)
{
	static const char *const states[] = { "PENDING", "RUNNING", "CANCELLED" }, *const units[] = { "cpu",
												      "gpu" };
	const struct table_field *tables[] = { squeue_job_fields, squeue_step_fields, sacct_fields };
	for (size_t round = 0; round < 3 * ARRAY_SIZE(states) * 2; round++)
		for (const struct table_field *field = tables[round % 3]; field->name; field++) {
			cells whole, asked = { 0 };
			for (size_t i = 0; i < JOB_CELLS; i++)
				whole[i] = i == JOB_STEP || i == JOB_ONE_TASK ? "" : "4000000000000";
			whole[JOB_CPUS] = whole[JOB_LIMIT_S] = whole[JOB_ELAPSED_S] =
				whole[JOB_CPUS_PER_TASK] = "9";
			whole[JOB_STATE] = asked[JOB_STATE] = states[round / 3 % ARRAY_SIZE(states)];
			whole[JOB_MEMORY_PER] = units[round / 9];
			for (size_t i = 0; i < ARRAY_SIZE(field->reads); i++)
				asked[field->reads[i]] = whole[field->reads[i]];
			if (streq(field->name, "Cluster") || (streq(field->name, "MinMemory") && round >= 9))
				continue; /* these would ask the head node */
			AUTO(buf_free) struct buf expected = { 0 };
			AUTO(buf_free) struct buf got = { 0 };
			field_print(field, whole, &expected);
			field_print(field, filled(asked), &got);
			if (!streq(buf_str(&got), buf_str(&expected)))
				fail_msg("%s gave '%s', not '%s'", field->name, buf_str(&got),
					 buf_str(&expected));
		}
}

static void assert_order(const char *text, row_list *rows, const char *expected_ids)
{
	AUTO(format_free) struct format order = { 0 };
	AUTO(buf_free) struct buf ids = { 0 };
	assert_int_equal(format_parse_order(text, squeue_job_fields, &order, &err), 0);
	format_sort(&order, rows);
	VEC_EACH(row, rows)
		buf_printf(&ids, "%s ", (*row)[JOB_ID]);
	assert_string_equal(buf_str(&ids), expected_ids);
}

TEST(rows_sort_by_value_and_ties_keep_their_order)
{
	row_t jobs[] = {
		JOB([JOB_ID] = "10", [JOB_NAME] = "ab", [JOB_LIMIT_S] = "-1", [JOB_NICE] = "5",
		    [JOB_NODES] = "n10"),
		JOB([JOB_ID] = "9", [JOB_NAME] = "a", [JOB_LIMIT_S] = "36000", [JOB_NICE] = "-5",
		    [JOB_NODES] = "n[2-3]"),
		JOB([JOB_ID] = "11", [JOB_NAME] = "ab", [JOB_LIMIT_S] = "120", [JOB_NODES] = "n1"),
	};
	row_list rows = { jobs, ARRAY_SIZE(jobs), 0 };
	assert_order("i", &rows, "9 10 11 ");
	assert_order("-j", &rows, "10 11 9 ");
	assert_order("+j,-i", &rows, "9 11 10 ");
	assert_order("l", &rows, "11 9 10 ");
	assert_order("Nice", &rows, "9 11 10 ");
	assert_order("N", &rows, "11 9 10 ");
}

TEST(sizes_and_times_print_as_in_slurm)
{
	AUTO(buf_free) struct buf out = { 0 };
	static const int64_t sizes_mb[] = { 0, 1000, 1536, 2048, 4000, 1048576 };
	for (size_t i = 0; i < ARRAY_SIZE(sizes_mb); i++) {
		add_size(&out, sizes_mb[i], 'M');
		buf_add_str(&out, " ");
	}
	size_style.unit = 'G';
	add_size(&out, 1500, 'M');
	size_style.unit = 0;
	static const int64_t times_ms[] = { 0, 62345, 3600000, 90061000 };
	for (size_t i = 0; i < ARRAY_SIZE(times_ms); i++) {
		buf_add_str(&out, " ");
		add_cpu_time(&out, times_ms[i]);
	}
	assert_string_equal(buf_str(&out),
			    "0 1000M 1.50G 2G 4000M 1T 1.46G 00:00:00 01:02.345 01:00:00 1-01:01:01");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(letters_pad_and_cut_by_characters),
		cmocka_unit_test(names_are_twenty_wide_unless_a_colon_says_otherwise),
		cmocka_unit_test(sacct_marks_what_it_cuts_but_never_cuts_a_number),
		cmocka_unit_test(only_tasks_that_have_not_started_are_in_brackets),
		cmocka_unit_test(each_field_asks_for_every_column_that_it_reads),
		cmocka_unit_test(rows_sort_by_value_and_ties_keep_their_order),
		cmocka_unit_test(sizes_and_times_print_as_in_slurm),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
