/* Structs as JSON, by table. */
#include "lib/fields.h"
#include "tests/unit/literal.h"

struct sample {
	bool on;
	uint32_t count;
	int64_t offset;
	char *text;
	enum {
		RED,
		BLUE
	} colour;
};

static const char *const colours[] = { "red", "blue" };

static const struct field table[] = {
	FIELD(struct sample, on),
	FIELD(struct sample, count),
	FIELD(struct sample, offset),
	FIELD(struct sample, text),
	ENUM_FIELD(struct sample, colour, colours),
	{ 0 },
};

TEST(what_is_written_reads_back_the_same)
{
	struct sample from = { true, UINT32_MAX, INT64_MIN, (char[]){ "a\n\tb" }, BLUE }, to = { 0 };
	AUTO_JSON *object = fields_write(table, &from);
	assert_int_equal(fields_read(table, object, &to, NULL), 0);
	assert_true(to.on && to.count == UINT32_MAX && to.offset == INT64_MIN && to.colour == BLUE);
	assert_string_equal(to.text, "a\n\tb");
	fields_free(table, &to);
	assert_null(to.text);
}

TEST(zeros_are_left_out_and_bytes_that_are_not_text_replaced)
{
	AUTO_JSON *object = fields_write(table, &(struct sample){ .text = (char[]){ "a\xff" } });
	assert_json(object, "{'text': 'a?', 'colour': 'red'}");
}

TEST(missing_null_and_unknown_keys_change_nothing)
{
	struct sample to = { .on = true, .count = 5 };
	AUTO_JSON *object = literal("{'count': null, 'later': 1}");
	assert_int_equal(fields_read(table, object, &to, NULL), 0);
	assert_true(to.on && to.count == 5);
}

TEST(a_wrong_type_or_range_is_refused)
{
	static const char *const bad[] = { "'on': 1",       "'count': -1", "'count': 4294967296",
					   "'offset': 1.5", "'text': 3",   "'colour': 'green'",
					   "'colour': 1" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		AUTO_JSON *object = literal("{%s}", bad[i]);
		assert_int_equal(fields_read(table, object, &(struct sample){ 0 }, NULL), -EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_reads_back_the_same),
		cmocka_unit_test(zeros_are_left_out_and_bytes_that_are_not_text_replaced),
		cmocka_unit_test(missing_null_and_unknown_keys_change_nothing),
		cmocka_unit_test(a_wrong_type_or_range_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
