/* Records written and read without a tree must mean what they would to jansson. And the table of pointers. */
#include "headnode/jobs/job.h"
#include "lib/text.h"
#include "tests/unit/literal.h"

#define NEEDED "\"name\":\"n\",\"user\":\"u\",\"partition\":\"p\""

static struct err err;

static int read_text(const char *text, size_t len, struct job **ret_job)
{
	/* With nothing after it, so that the sanitizer sees a read past its end. */
	AUTO(freep) char *exact = memcpy(xrealloc(NULL, len), text, len);
	return job_read(7, (struct span){ exact, len }, ret_job, &err);
}

static const char whole[] =
	"{\"name\":\"a \\\"b\\\" \\\\ \\n \xc3\xa9\",\"user\":\"u\",\"partition\":\"p\",\"comment\":\"\","
	"\"uid\":4294967295,\"nice\":-9223372036854775808,\"submit_ms\":9223372036854775807,\"time_limit_s\":"
	"-1,"
	"\"array\":3,\"task\":0,\"state\":\"RUNNING\",\"outcome\":\"PENDING\",\"held\":true,\"attempt\":2,"
	"\"shape\":{\"tasks\":2,\"constraint\":\"a&b\"},\"terms\":[{\"kind\":\"afterok\",\"job\":1}],"
	"\"start_ms\":5,\"exit_code\":3,\"parts\":[{\"node\":1,\"gpus\":-1,\"ready\":true},{\"node\":2}],"
	"\"steps\":[{\"number\":-1,\"state\":\"RUNNING\",\"parts\":[{\"node\":1,\"running\":true}]}]}";

TEST(a_record_is_written_back_as_it_was_read)
{
	AUTO(job_freep) struct job *job = NULL;
	assert_int_equal(read_text(whole, strlen(whole), &job), 0);
	assert_string_equal(job->name, "a \"b\" \\ \n \xc3\xa9");
	assert_true(job_run(job)->parts.items[0].share.gpus == UINT64_MAX);
	AUTO(buf_free) struct buf again = { 0 };
	job_write(job, &again);
	AUTO_JSON *before = json_loads(whole, 0, NULL);
	AUTO_JSON *after = json_loads(again.data, JSON_REJECT_DUPLICATES, NULL);
	assert_true(json_equal(before, after));
}

TEST(a_record_that_is_cut_anywhere_is_refused)
{
	for (size_t len = 0; len < strlen(whole); len++)
		assert_true(read_text(whole, len, &(struct job *){ NULL }) < 0);
}

TEST(spaces_nulls_and_unknown_keys_are_passed_over)
{
	static const char text[] =
		" { \"new\" : [1, {\"name\": \"}\"}], \"uid\" : 5 , \"qos\": null, \"parts\": [ ],"
		" \"held\": false, \"script\": \"abc\", \"x\": 1.5e3, " NEEDED " }";
	AUTO(job_freep) struct job *job = NULL;
	assert_int_equal(read_text(text, strlen(text), &job), 0);
	assert_int_equal(job->uid, 5);
	assert_string_equal(job->name, "n");
	assert_true(!job->qos && !job->held && !job->own_run);
}

TEST(a_value_of_the_wrong_type_or_range_is_named)
{
	static const char *const cases[][2] = {
		{ "uid", "-1" }, { "uid", "4294967296" },   { "uid", "1.5" }, { "uid", "\"1\"" },
		{ "held", "1" }, { "state", "\"MOLTEN\"" }, { "qos", "{}" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(freep) char *text = xasprintf("{" NEEDED ",\"%s\":%s}", cases[i][0], cases[i][1]);
		assert_int_equal(read_text(text, strlen(text), &(struct job *){ NULL }), -EINVAL);
		assert_contains(err.text, cases[i][0]);
	}
}

static bool same(const void *item, const void *key)
{
	return item == key;
}

TEST(a_table_finds_just_what_is_in_it_however_its_hashes_collide)
{
	AUTO(table_free) struct table table = { 0 };
	bool in[300] = { 0 };
	unsigned seed = 1;
	for (int turn = 0; turn < 3000; turn++) {
		/* These hashes crowd round the table's end, from where a search goes on at its start. */
		size_t i = rand_r(&seed) % ARRAY_SIZE(in);
		if (in[i])
			table_remove(&table, i % 40 - 20, &in[i]);
		else
			table_add(&table, i % 40 - 20, &in[i]);
		in[i] = !in[i];
		for (i = turn % 10; i < ARRAY_SIZE(in); i += 10)
			assert_int_equal(table_find(&table, i % 40 - 20, same, &in[i]) != NULL, in[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_is_written_back_as_it_was_read),
		cmocka_unit_test(a_record_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(spaces_nulls_and_unknown_keys_are_passed_over),
		cmocka_unit_test(a_value_of_the_wrong_type_or_range_is_named),
		cmocka_unit_test(a_table_finds_just_what_is_in_it_however_its_hashes_collide),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
