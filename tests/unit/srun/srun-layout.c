/* Which tasks go to which nodes. */
#include "lib/layout.h"
#include "tests/unit/unit.h"

static void encode(uint32_t plane, struct buf *out)
{
	AUTO(layout_free) struct layout layout = { 0 };
	assert_true(layout_add(&layout, "a", 4) && layout_add(&layout, "b", 1) &&
		    layout_add(&layout, "c", 3));
	layout_deal(&layout, plane);
	layout_encode(&layout, out);
}

TEST(tasks_are_dealt_to_the_nodes_that_still_have_room)
{
	static const char *const by_plane[] = { "a 0,1,2,3;b 4;c 5,6,7;", "a 0,3,5,7;b 1;c 2,4,6;",
						"a 0,1,5,6;b 2;c 3,4,7;" };
	for (uint32_t plane = 0; plane < ARRAY_SIZE(by_plane); plane++) {
		AUTO(buf_free) struct buf wire = { 0 };
		AUTO(buf_free) struct buf text = { 0 };
		AUTO(layout_free) struct layout layout = { 0 };
		encode(plane, &wire);
		assert_true(layout_decode(&layout, buf_span(&wire)));
		for (size_t node = 0; node < layout.nodes.count; node++) {
			buf_printf(&text, "%s ", layout.nodes.items[node].name);
			layout_list_tasks(&layout, node, &text);
			buf_add_str(&text, ";");
		}
		assert_string_equal(buf_str(&text), by_plane[plane]);
	}
}

TEST(a_layout_that_is_cut_within_a_node_is_refused)
{
	AUTO(buf_free) struct buf wire = { 0 };
	encode(1, &wire);
	for (size_t len = 0; len < wire.len; len++) {
		AUTO(layout_free) struct layout layout = { 0 };
		assert_int_equal(layout_decode(&layout, (struct span){ wire.data, len }),
				 len == 10 || len == 16);
	}
}

TEST(a_node_has_tasks_and_a_step_not_too_many)
{
	AUTO(layout_free) struct layout layout = { 0 };
	assert_false(layout_add(&layout, "a", 0));
	assert_true(layout_add(&layout, "a", LAYOUT_TASKS_MAX));
	assert_false(layout_add(&layout, "b", 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tasks_are_dealt_to_the_nodes_that_still_have_room),
		cmocka_unit_test(a_layout_that_is_cut_within_a_node_is_refused),
		cmocka_unit_test(a_node_has_tasks_and_a_step_not_too_many),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
