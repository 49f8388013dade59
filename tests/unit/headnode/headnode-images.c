/* Versions of images, whom they are assigned to, and which of them may go. */
#include "headnode/images/images.h"
#include "tests/unit/headnode/world.h"

/* Version N of these tests has the id of 64 times the digit N. The world starts with default:1, IMAGE_A. */
static struct image_version id_of(int digit)
{
	struct image_version version = { 0 };
	memset(version.id, '0' + digit, HASH_HEX_SIZE - 1);
	return version;
}

static void add(const char *name, int digit)
{
	assert_success(admin("image.add", "{'name': '%s', 'id': '%s'}", name, id_of(digit).id));
}

static json_t *payload_of(const struct exchange *exchange)
{
	assert_success(exchange);
	return json_loads(buf_str(&exchange->reply.payload), 0, NULL);
}

/* The current ones have a star. */
static void assert_versions(const char *expected)
{
	AUTO(buf_free) struct buf got = { 0 };
	AUTO(freep) char *lines = xstrdup(buf_str(&admin("image.list", "{}")->reply.payload));
	for (char *rest = lines, *line; *(line = strsep(&rest, "\n"));) {
		AUTO_JSON *row = json_loads(line, 0, NULL);
		buf_printf(&got, "%s:%d%s ", js_str_or_empty(row, "name"), (int)js_int(row, "version"),
			   js_bool(row, "current") ? "*" : "");
	}
	assert_string_equal(buf_str(&got), expected);
}

static void assert_wants(const struct machine *machine, const char *label)
{
	struct image_version version = { 0 };
	assert_int_equal(images_wanted(world.cluster, node_of(machine), &version, NULL), 0);
	assert_string_equal(version.label, label);
}

static void restart(void)
{
	world_crash();
	world_run();
}

TEST(only_a_change_is_a_new_version)
{
	add("default", 2);
	add("default", 2);
	add("gpu", 3);
	restart();
	assert_versions("default:1 default:2* gpu:1* ");
	assert_string_equal(images_identify(world.cluster, id_of(2).id).label, "default:2");
	assert_string_equal(images_identify(world.cluster, IMAGE_B).label, "bbbbbbbbbbbb");
}

TEST(an_image_stored_without_versions_is_version_one)
{
	const char *old = "{\"old\": {\"id\": \"" IMAGE_B "\", \"bytes\": 5, \"added_ms\": 7}}";
	assert_int_equal(
		cluster_load(world.cluster, RECORD_IMAGES, 0, (struct span){ old, strlen(old) }, NULL), 0);
	AUTO_JSON *row = payload_of(admin("image.list", "{'version': 'old'}"));
	assert_string_equal(js_str(row, "id"), IMAGE_B);
	assert_int_equal(js_int(row, "added_ms"), 7);
	add("old", 2);
	assert_success(admin("image.rollback", "{'version': 'old'}"));
	assert_versions("default:1* old:1* old:2 ");
}

TEST(a_rollback_skips_what_was_rolled_back_before)
{
	assert_refused(admin("image.rollback", "{'version': 'default'}"), -ENOENT, "no earlier version");
	add("default", 2);
	assert_success(admin("image.rollback", "{'version': 'default'}"));
	add("default", 3);
	assert_success(admin("image.rollback", "{'version': 'default'}"));
	restart();
	assert_versions("default:1* default:2 default:3 ");
	assert_success(admin("image.rollback", "{'version': 'default:3'}"));
	assert_versions("default:1 default:2 default:3* ");
	assert_refused(admin("image.rollback", "{'version': 'default:4'}"), -ENOENT, "no version '4'");
}

TEST(an_edit_that_was_overtaken_is_stored_once_and_is_not_current)
{
	add("default", 2);
	for (int tries = 0; tries < 2; tries++)
		assert_success(admin("image.add", "{'name': 'default', 'id': '" IMAGE_B "', 'replaces': 1}"));
	assert_versions("default:1 default:2* default:3 ");
}

TEST(a_node_gets_its_own_image_before_that_of_its_class)
{
	struct machine *machine = machine_ready("");
	add("plain", 2);
	add("special", 3);
	assert_success(admin("image.assign", "{'class': 'gpu', 'image': 'special'}"));
	assert_wants(machine, "default:1");
	assert_success(admin("image.assign", "{'class': 'Standard', 'image': 'plain'}"));
	assert_success(admin("image.assign", "{'nodes': 'n1', 'image': 'special:1'}"));
	add("special", 4);
	add("plain", 5);
	restart();
	assert_success(admin("node.reimage", "{'nodes': 'n1', 'wait': true}"));
	assert_string_equal(machine->image, id_of(3).id);
	assert_success(admin("image.assign", "{'nodes': 'n1'}"));
	assert_wants(machine, "plain:2");
	world_configure("[classes]\nlogin_nodes = n1\n");
	assert_success(admin("image.assign", "{'class': 'login', 'image': 'special'}"));
	assert_wants(machine, "special:2");
	assert_refused(admin("image.assign", "{'nodes': 'n1', 'image': 'none'}"), -ENOENT, "no image 'none'");
	assert_refused(admin("image.assign", "{'class': 'fast', 'image': 'plain'}"), -EINVAL, "not 'fast'");
}

TEST(pruning_spares_what_is_current_assigned_installed_or_on_its_way)
{
	machine_ready("");
	struct machine *second = machine_ready("");
	add("default", 2);
	second->installer_pauses_at = INSTALLER_FILL;
	admin("node.reimage", "{'nodes': 'n2'}");
	for (int digit = 3; digit <= 7; digit++)
		add("default", digit);
	assert_success(admin("image.assign", "{'class': 'gpu', 'image': 'default:4'}"));
	assert_success(admin("image.rollback", "{'version': 'default:5'}"));

	AUTO_JSON *rehearsal = payload_of(admin("image.prune", "{'keep': 1, 'dry_run': true}"));
	assert_versions("default:1 default:2 default:3 default:4 default:5* default:6 default:7 ");
	AUTO_JSON *answer = payload_of(admin("image.prune", "{'keep': 1}"));
	assert_true(json_equal(rehearsal, answer));
	restart();
	assert_versions("default:1 default:2 default:4 default:5* default:7 ");
	assert_non_null(json_object_get(json_object_get(answer, "needed"), id_of(2).id));
	assert_null(json_object_get(json_object_get(answer, "needed"), id_of(3).id));
	assert_refused(admin("image.remove", "{'version': 'default:1'}"), -EBUSY, "n1 has it");
	assert_refused(admin("image.remove", "{'version': 'default:2'}"), -EBUSY, "n2 is getting it");
	assert_refused(admin("image.remove", "{'version': 'default:4'}"), -EBUSY, "class gpu is assigned it");
	assert_refused(admin("image.remove", "{'version': 'default:5'}"), -EBUSY, "roll it back first");
	assert_refused(admin("image.remove", "{'version': 'default'}"), -EBUSY, "[nodes]");
}

TEST(what_a_node_has_is_needed_although_no_version_names_it)
{
	str_replace(&node_of(machine_ready(""))->image, IMAGE_B);
	AUTO_JSON *answer = payload_of(admin("image.prune", "{'keep': 0}"));
	assert_non_null(json_object_get(json_object_get(answer, "needed"), IMAGE_B));
}

TEST(a_removed_image_does_not_give_its_numbers_out_again)
{
	add("gpu", 1);
	add("gpu", 2);
	assert_success(admin("image.assign", "{'class': 'gpu', 'image': 'gpu'}"));
	assert_refused(admin("image.remove", "{'version': 'gpu'}"), -EBUSY, "class gpu is assigned it");
	assert_success(admin("image.assign", "{'class': 'gpu'}"));
	assert_success(admin("image.remove", "{'version': 'gpu'}"));
	restart();
	assert_refused(admin("image.list", "{'name': 'gpu'}"), -ENOENT, "no image 'gpu'");
	add("gpu", 3);
	assert_versions("default:1* gpu:3* ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(only_a_change_is_a_new_version),
		WORLD_TEST(an_image_stored_without_versions_is_version_one),
		WORLD_TEST(a_rollback_skips_what_was_rolled_back_before),
		WORLD_TEST(an_edit_that_was_overtaken_is_stored_once_and_is_not_current),
		WORLD_TEST(a_node_gets_its_own_image_before_that_of_its_class),
		WORLD_TEST(pruning_spares_what_is_current_assigned_installed_or_on_its_way),
		WORLD_TEST(what_a_node_has_is_needed_although_no_version_names_it),
		WORLD_TEST(a_removed_image_does_not_give_its_numbers_out_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
