/* Reading sacctmgr's commands and its flat file. */
#include "cli/slurm/accounts/sacctmgr.h"
#include "tests/unit/literal.h"

static struct err err;

static int parse(const char *line, struct command *command)
{
	AUTO(freep) char *copy = xstrdup(line);
	char *words[16] = { 0 }, *rest = copy;
	for (int i = 0; next_word(&rest, " ", &words[i], NULL) > 0;)
		i++;
	return command_parse(words, command, &err);
}

static json_t *read_file(const char *text)
{
	AUTO(buf_free) struct buf copy = { 0 };
	AUTO_JSON *changes = json_array();
	AUTO(freep) char *cluster = NULL;
	buf_add_str(&copy, text);
	return flat_file_read(&copy, changes, &cluster, &err) < 0 ? NULL : TAKE(changes);
}

TEST(conditions_and_settings_come_in_any_order_case_and_length)
{
	AUTO(command_free) struct command command = { 0 };
	assert_int_equal(parse("MOD us set GrpTRES=cpu=2 qos+='a,b' Where Name=x,y acc=lab z", &command), 0);
	assert_true(command.verb == VERB_MODIFY && command.entity == ENTITY_USER);
	assert_json(command.names, "['x', 'y', 'z']");
	assert_json(command.accounts, "['lab']");
	assert_json(command.set, "[['GrpTRES', 'cpu=2'], ['qos+', 'a,b']]");
}

TEST(a_doubtful_command_is_refused)
{
	static const char *const cases[][2] = {
		{ "delete user name= account=lab", "'name=' names nothing" },
		{ "modify user x set GrpCPUs", "Unknown option: GrpCPUs" },
		{ "add account x MaxJobs = 3", "with no spaces" },
		{ "add wckey x", "not 'wckey'" },
		{ "show", "No valid entity" },
		{ "archive dump", "invalid keyword: archive" },
		{ "load x.cfg clean", "'clean'" },
		{ "show user withdeleted", "does not have withdeleted" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(command_free) struct command command = { 0 };
		assert_true(parse(cases[i][0], &command) < 0);
		assert_contains(err.text, cases[i][1]);
	}
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
	AUTO_JSON *clean =
		read_file("# x\nParent - 'uni'\nAccount - 'a-b':Description='x: y':MaxWall=1:00:00\n");
	AUTO_JSON *other = read_file("\xef\xbb\xbf\r\nPARENT-uni \r account -  \"a-b\" : Description = \"x: "
				     "y\" :MaxWall=1:00:00:");
	assert_json(json_object_get(json_array_get(clean, 0), "set"),
		    "[['Parent', 'uni'], ['Description', 'x: y'], ['MaxWall', '1:00:00']]");
	assert_true(json_equal(clean, other));
	AUTO_JSON *pasted =
		read_file("\nParent\u00a0\u2013 \u2018uni\u2019 # all of us\n"
			  "Account \u2013 \u201ca-b\u201d:Description='x: y'\u00a0:MaxWall=1:00:00 # Bo's");
	assert_true(json_equal(clean, pasted));
	AUTO_JSON *apostrophe = read_file("Account - 'a':Description='bob's lab':Fairshare=2");
	assert_string_equal(
		string_at(json_array_get(json_object_get(json_array_get(apostrophe, 0), "set"), 0), 1),
		"bob's lab");
}

TEST(text_in_plain_quotes_is_kept_and_an_account_without_a_parent_line_stays_where_it_is)
{
	AUTO_JSON *changes = read_file("Account - 'a':Description='lab #2 \u2013 Bo\u2019s'");
	assert_json(json_object_get(json_array_get(changes, 0), "set"),
		    "[['Description', 'lab #2 \u2013 Bo\u2019s']]");
}

TEST(a_bad_file_names_its_line)
{
	static const char *const cases[][2] = {
		{ "\r\nUser - 'x", "line 2: a quote (') is never closed" },
		{ "User - 'x':Fairsh", "line 1: Unknown option: Fairsh" },
		{ "User - 'x'", "line 1: user x needs a line such as \"Parent" },
		{ "Parent - caf\xe9\nAccount - x", "line 1: the name is missing, or is not UTF-8" },
		{ "Group - 'x'", "line 1: expected Cluster" },
		{ "User - ''", "line 1: the name is missing" },
		{ "Account - x:Description='caf\xe9'", "line 1: the value of Description is not UTF-8" },
		{ "Cluster - a\nCluster - b", "line 2: a file can have only one" },
		{ "# nothing\n", "names no account" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(read_file(cases[i][0]));
		assert_contains(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(conditions_and_settings_come_in_any_order_case_and_length),
		cmocka_unit_test(a_doubtful_command_is_refused),
		cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
		cmocka_unit_test(
			text_in_plain_quotes_is_kept_and_an_account_without_a_parent_line_stays_where_it_is),
		cmocka_unit_test(a_bad_file_names_its_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
