/* --multi-prog files, and the values of srun's own options. */
#include "cli/slurm/run/srun.h"
#include "tests/unit/unit.h"

#define TASKS 3

static struct err err;

/* The tasks' commands, with '|' after each word and ';' after each task; or else the error. */
static void assert_commands(const char *file, const char *expected)
{
	AUTO(programs_free) struct srun srun = { 0 };
	struct buf commands[TASKS] = { 0 };
	int r = programs_parse(&srun, (struct span){ file, strlen(file) }, &err);
	r = r < 0 ? r : programs_expand(&srun, (char *[]){ NULL }, TASKS, commands, &err);
	AUTO(buf_free) struct buf text = { 0 };
	for (int task = 0; task < TASKS; task++) {
		struct span rest = buf_span(&commands[task]);
		for (const char *word; (word = span_next_field(&rest));)
			buf_printf(&text, "%s|", word);
		buf_add_str(&text, ";");
		buf_free(&commands[task]);
	}
	assert_string_equal(r < 0 ? err.text : buf_str(&text), expected);
}

TEST(each_task_takes_the_first_line_that_names_it)
{
	assert_commands("1-2 b %t-%o\n* a\n2 c", "a|;b|1-0|;b|2-1|;");
	assert_commands("\xef\xbb\xbf# note\r\n\r\n 0,1,2\tx \\\r\n  y # note\r\n", "x|y|;x|y|;x|y|;");
	assert_commands("0 a '%t  b'c '' \\%t 5%\n* z\\ z", "a|%t  bc||%t|5%|;z z|;z z|;");
}

TEST(a_bad_multi_prog_file_names_its_fault)
{
	assert_commands("# only\n", "it names no program");
	assert_commands("0 a\n1\n", "line 2: expected task numbers and then a program");
	assert_commands("* 'a", "line 1: a quote is not closed");
	assert_commands("echo a", "line 1: expected task numbers such as 0-3,7 or *, not 'echo'");
	assert_commands("0,2 a", "no record for task id 1");
	assert_commands("0-3 a", "it names task 3, but there are only 3");
}

static void assert_binding(const char *value, enum cpu_bind unit, bool verbose, const char *masks)
{
	struct binding binding = { 0 };
	assert_int_equal(take_cpu_bind(value, &binding, &err), 0);
	AUTO_JSON *list = binding.masks ? binding.masks : json_array();
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(list, &text);
	assert_true(binding.unit == unit && binding.verbose == verbose);
	assert_string_equal(buf_str(&text), masks);
}

TEST(cpu_bind_takes_units_maps_and_masks)
{
	assert_binding("q", BIND_IF_THEY_FIT, false, "[]");
	assert_binding("Verbose,CORES", BIND_CORES, true, "[]");
	assert_binding("map_cpu:0,5*2,8,v", BIND_MASKS, true, "[\"1\",\"20\",\"20\",\"100\"]");
	assert_binding("mask_cpu=0xF0,3", BIND_MASKS, false, "[\"F0\",\"3\"]");

	static const char *const bad[] = {
		"", "core:1", "map_cpu", "map_cpu:x", "mask_cpu:0x", "map_cpu:1*0"
	};
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct binding binding = { 0 };
		assert_int_equal(take_cpu_bind(bad[i], &binding, &err), -EINVAL);
		json_decref(binding.masks);
	}
}

TEST(a_distribution_warns_of_the_levels_that_it_does_not_follow)
{
	static const struct {
		const char *value;
		int result, plane;
	} cases[] = { { "block:block", 0, 0 }, { "Cyclic", 0, 1 },        { "plane=4", 0, 4 },
		      { "*:cyclic", 1, 0 },    { "plane=0", -EINVAL, 0 }, { "block:x", -EINVAL, 0 } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct distribution distribution = { 0 };
		assert_int_equal(take_distribution(cases[i].value, &distribution, &err), cases[i].result);
		assert_int_equal(distribution.plane, cases[i].plane);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_takes_the_first_line_that_names_it),
		cmocka_unit_test(a_bad_multi_prog_file_names_its_fault),
		cmocka_unit_test(cpu_bind_takes_units_maps_and_masks),
		cmocka_unit_test(a_distribution_warns_of_the_levels_that_it_does_not_follow),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
