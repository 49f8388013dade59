/* Tables as spreadsheets and people save them. */
#include "cli/admin/sheet.h"
#include "lib/text.h"
#include "tests/unit/literal.h"

static const char *key_of(const char *heading, int *ret_rank)
{
	*ret_rank = streq(heading, "bmcip");
	return text_list_has("ip,bmcip", heading) ? "ip" : streq(heading, "word") ? "word" : NULL;
}

static json_t *read_bytes(const char *bytes, size_t len, struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	AUTO_JSON *rows = json_array();
	buf_add(&text, bytes, len);
	return sheet_read(&text, key_of, "ip", rows, err) < 0 ? NULL : TAKE(rows);
}

static void expect(struct span text, int line, const char *word)
{
	struct err err;
	AUTO_JSON *rows = read_bytes(text.data, text.len, &err);
	if (!rows)
		fail_msg("%s: %s", text.data, err.text);
	assert_int_equal(json_array_size(rows), 1);
	const json_t *row = json_array_get(rows, 0);
	assert_int_equal(js_int(row, "line"), line);
	assert_string_equal(js_str_or_empty(row, "ip"), "1");
	assert_string_equal(js_str_or_empty(row, "word"), word);
}

#define BYTES(text)                                                                                          \
	(struct span)                                                                                        \
	{                                                                                                    \
		text, sizeof(text) - 1                                                                       \
	}

TEST(every_usual_way_of_saving_reads_the_same)
{
	expect(BYTES("ip,word\n1,a\n"), 2, "a");
	expect(BYTES("\xef\xbb\xbfIP;Word\r\n1;a\r\n;\r\n\r\n"), 2, "a");
	expect(BYTES("word\tip\ra\t1"), 2, "a");
	expect(BYTES("\xff\xfei\0p\0\t\0w\0o\0r\0d\0\n\0001\0\t\0\xe9\0"), 2, "\xc3\xa9");
	expect(BYTES("sep=;\nOur \"BMCs\", 2030\n\n;\" IP \";Word *;\n; 1\xc2\xa0; a b ;\n# done\n"), 5,
	       "a b");
	expect(BYTES("ip,note,word\n,\"two\nlines\",\nip,note,word\n1,\xe9,a\n"), 5, "a");
	expect(BYTES("IP,BMC IP,word\n2,1\n"), 2, "");
	expect(BYTES("ip\n1\n"), 2, "");
}

TEST(quotes_keep_separators_quotes_and_spaces)
{
	expect(BYTES("ip,word\n\"1\",\" a,\"\"b\"\" \"\n"), 2, " a,\"b\" ");
	expect(BYTES("ip;word\n1;a,b\"c#\n"), 2, "a,b\"c#");
}

TEST(what_cannot_be_read_names_its_line_and_no_cell)
{
	const char *cases[][2] = {
		{ "", "empty" },
		{ "1,secret\n", "a row of headings" },
		{ "ip,IP\n", "line 1: two columns" },
		{ "ip,word\n\n1,my,secret\n", "line 3: it has more cells" },
		{ "ip,word\n1,\"secret\n2,b\n", "line 2: a cell's quotes" },
		{ "ip,word\n1,\"my\"secret\n", "line 2: a cell's quotes" },
		{ "ip,word\n1,secret\xe9\n", "line 2: expected the word to be one line of UTF-8" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct err err;
		assert_null(read_bytes(cases[i][0], strlen(cases[i][0]), &err));
		assert_contains(err.text, cases[i][1]);
		assert_null(strstr(err.text, "secret"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_usual_way_of_saving_reads_the_same),
		cmocka_unit_test(quotes_keep_separators_quotes_and_spaces),
		cmocka_unit_test(what_cannot_be_read_names_its_line_and_no_cell),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
