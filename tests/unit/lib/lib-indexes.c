/* Sets of array indexes, and the names of jobs. */
#include "lib/jobref.h"
#include "lib/protocol.h"
#include "lib/text.h"
#include "tests/unit/seed.h"

TEST(sets_print_as_slurm_prints_them)
{
	static const char *const cases[][2] = {
		{ "1-10", "1-10" },           { "1,3,5,7", "1,3,5,7" },    { "0-20:5", "0,5,10,15,20" },
		{ "1-300:3", "1-298:3" },     { "5,1,3,2,2", "1-3,5" },    { "1-3,7,10-12", "1-3,7,10-12" },
		{ "[001-010]", "1-10" },      { "1-4, 5-8", "1-8" },       { "7,10,11,12", "7,10-12" },
		{ "0-1000000", "0-1000000" }, { "2-99:2,1-99:2", "1-99" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(indexes_free) struct indexes set = { 0 };
		AUTO(buf_free) struct buf text = { 0 };
		assert_int_equal(indexes_parse(&set, cases[i][0], NULL), 0);
		indexes_format(&set, &text);
		assert_string_equal(text.data, cases[i][1]);
	}
}

TEST(a_bad_set_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "expected indexes" },
		{ "1..10", "'1..10'" },
		{ "1-$N", "not expanded" },
		{ "10-1", "backwards" },
		{ "1-5:0", "'1-5:0'" },
		{ "0-1000001", "at most 1000001" },
		{ "99999999999999999999", "highest index" },
		{ "-1", "'-1'" },
		{ "[", "'['" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct indexes set = { 0 };
		struct err err;
		assert_true(indexes_parse(&set, cases[i][0], &err) < 0);
		assert_contains(err.text, cases[i][1]);
	}
}

static const char *compare_with_flags(uint64_t seed)
{
	bool flags[200] = { 0 };
	AUTO(indexes_free) struct indexes set = { 0 };
	AUTO(indexes_free) struct indexes again = { 0 };
	AUTO(buf_free) struct buf text = { 0 };
	for (uint32_t i = 0, gap = 1; i < ARRAY_SIZE(flags); i += gap) {
		flags[i] = true;
		indexes_append(&set, i);
		gap = random_below(&seed, 8) ? gap : 1 + random_below(&seed, 4);
	}
	for (int turn = 0; turn < 5; turn++) {
		uint32_t index = random_below(&seed, ARRAY_SIZE(flags));
		if (indexes_remove(&set, index) != flags[index])
			return "a removal went wrong";
		flags[index] = false;
	}
	indexes_format(&set, &text);
	if (indexes_parse(&again, text.data, NULL) < 0 || again.count != set.count)
		return "its text does not read back";
	for (uint32_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (indexes_has(&set, i) != flags[i] || indexes_has(&again, i) != flags[i])
			return "it has the wrong members";
	return NULL;
}

TEST(a_set_agrees_with_plain_flags_and_with_its_own_text)
{
	for_seeds(500, compare_with_flags);
}

TEST(a_list_of_jobs_is_split_and_read)
{
	char list[] = " 44,45_[1,3-4%2] 46_7.batch,,47_*", *rest = list;
	struct job_ref refs[4] = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
		assert_int_equal(job_ref_parse(&refs[i], job_ref_next(&rest), NULL), 0);
	assert_null(job_ref_next(&rest));
	assert_true(refs[0].id == 44 && !refs[0].has_step && refs[1].tasks.count == 3 &&
		    !refs[3].tasks.count);
	assert_true(refs[2].step == STEP_BATCH && indexes_has(&refs[2].tasks, 7));
	for (size_t i = 0; i < ARRAY_SIZE(refs); i++)
		job_ref_free(&refs[i]);
	static const char *const bad[] = { "", "0", "x", "-4", "4_", "4.", "4.x", "4_[1" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(job_ref_parse(&(struct job_ref){ 0 }, bad[i], NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sets_print_as_slurm_prints_them),
		cmocka_unit_test(a_bad_set_is_refused_with_its_cause),
		cmocka_unit_test(a_set_agrees_with_plain_flags_and_with_its_own_text),
		cmocka_unit_test(a_list_of_jobs_is_split_and_read),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
