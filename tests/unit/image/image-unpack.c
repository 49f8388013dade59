/* Unpacking onto what is already there, and from a source that misbehaves. */
#include "tests/unit/image/scratch.h"

enum fault {
	FAULT_FLIP,
	FAULT_SHORT,
	FAULT_ERROR,
};

struct flaky {
	enum fault fault;
	int faults_left, reads;
	size_t bytes;
};

static int flaky_read(void *context, const char *object, uint64_t offset, size_t len, struct buf *out,
		      struct err *read_err)
{
	struct flaky *flaky = context;
	assert_ok(image_folder_read(objects_folder, object, offset, len, out, &err));
	flaky->reads++;
	flaky->bytes += len;
	if (flaky->faults_left == 0)
		return 0;
	flaky->faults_left--;
	if (flaky->fault == FAULT_ERROR)
		return err_set(read_err, -ECONNRESET, "the link broke");
	if (flaky->fault == FAULT_FLIP)
		out->data[out->len - 1] ^= 1;
	else
		buf_truncate(out, out->len / 2);
	return 0;
}

static int unpack_through(struct flaky *flaky)
{
	AUTO(image_freep) struct image *image = build("tree");
	return unpack(image, &(struct image_source){ flaky_read, flaky });
}

TEST(an_overlay_replaces_names_and_keeps_the_rest)
{
	put("root/etc/kept", "old");
	put("root/etc/file", "old and longer");
	put("root/etc/now-link", "old");
	put("root/etc/now-twin", "old");
	put("root/now-dir", "old");
	assert_done(mkdir("root/was-dir", 0755));
	assert_done(symlink("nowhere", "root/dangling"));
	assert_done(symlink("loop", "root/loop"));
	put("tree/etc/file", "new");
	assert_done(symlink("file", "tree/etc/now-link"));
	assert_done(link("tree/etc/file", "tree/etc/now-twin"));
	put("tree/now-dir/x", "new");
	put("tree/dangling/x", "new");
	put("tree/loop/x", "new");
	put("tree/was-dir", "new");
	assert_done(chmod("tree/etc", 0750));
	assert_ok(round_trip());
	assert_text("root/etc/kept", "old");
	assert_text("root/etc/file", "new");
	assert_link("root/etc/now-link", "file");
	assert_int_equal(stat_of("root/etc/now-twin").st_ino, stat_of("root/etc/file").st_ino);
	assert_text("root/now-dir/x", "new");
	assert_text("root/dangling/x", "new");
	assert_text("root/loop/x", "new");
	assert_text("root/was-dir", "new");
	assert_int_equal(stat_of("root/etc").st_mode, S_IFDIR | 0750);
}

TEST(a_directory_with_contents_is_never_replaced)
{
	put("root/data\n/precious", "x");
	put("tree/data\n", "a file");
	assert_int_equal(round_trip(), -ENOTEMPTY);
	assert_string_equal(err.text, "/data?: cannot replace what is there: Directory not empty");
	assert_text("root/data\n/precious", "x");
}

TEST(a_merged_usr_is_followed)
{
	put("root/usr/bin/sh", "sh");
	assert_done(mkdir("root/usr/drover-test-lib", 0711));
	assert_done(symlink("usr/bin", "root/bin"));
	assert_done(symlink("/usr/drover-test-lib", "root/lib"));
	put("tree/bin/tool", "tool");
	put("tree/lib/sub/unit", "unit");
	put("tree/usr/bin/other", "other");
	assert_done(link("tree/bin/tool", "tree/usr/bin/tool"));
	assert_done(link("tree/lib/sub/unit", "tree/usr/unit"));
	assert_ok(round_trip());
	assert_link("root/bin", "usr/bin");
	assert_text("root/usr/bin/sh", "sh");
	assert_text("root/usr/bin/tool", "tool");
	assert_text("root/usr/drover-test-lib/sub/unit", "unit");
	assert_int_equal(stat_of("root/usr/unit").st_nlink, 2);
	assert_int_equal(stat_of("root/usr/drover-test-lib").st_mode, S_IFDIR | 0711);
}

TEST(links_in_the_target_lead_nowhere_outside)
{
	put("outside/file", "untouched");
	AUTO(freep) char *outside = realpath("outside", NULL);
	struct stat before = stat_of("outside");
	assert_done(symlink(outside, "root/absolute"));
	assert_done(symlink("../outside", "root/relative"));
	assert_done(symlink("..", "root/up"));
	assert_done(symlink("../outside/file", "root/to-file"));
	assert_done(symlink("../outside/file", "root/to-fifo"));
	assert_done(link("outside/file", "root/twin"));
	put("tree/absolute/file", "new");
	put("tree/relative/file", "new");
	put("tree/up/outside/file", "new");
	put("tree/to-file", "new");
	put("tree/twin", "new");
	assert_done(mkfifo("tree/to-fifo", 0600));
	assert_done(symlink(outside, "tree/zlink"));
	assert_ok(round_trip());
	assert_text("root/outside/file", "new");
	assert_text("outside/file", "untouched");
	assert_int_equal(stat_of("outside/file").st_mode, S_IFREG | 0644);
	struct stat after = stat_of("outside");
	assert_memory_equal(&before.st_ctim, &after.st_ctim, sizeof(after.st_ctim));
}

TEST(a_link_that_the_image_plants_leads_nowhere_outside)
{
	put("outside/file", "untouched");
	/* Through this, the image's /a/b is the target's /b, where the image then has a directory. */
	assert_done(symlink(".", "root/a"));
	assert_done(mkdir("tree/a", 0755));
	assert_done(symlink("../outside", "tree/a/b"));
	put("tree/b/file", "new");
	assert_ok(round_trip());
	assert_text("outside/file", "untouched");
	assert_text("root/b/file", "new");
}

TEST(many_files_take_one_read)
{
	for (int i = 0; i < 300; i++) {
		AUTO(freep) char *path = xasprintf("tree/%d", i);
		put_noise(path, 1000, i % 200);
	}
	struct flaky flaky = { 0 };
	assert_ok(unpack_through(&flaky));
	assert_int_equal(flaky.reads, 1);
	assert_same_bytes("root/299", "tree/99");
}

TEST(repeats_are_kept_as_far_as_memory_allows_and_then_read_again)
{
	put_noise("tree/a", 24 * MIB, 1);
	put_noise("tree/b", 9 * MIB, 2);
	put_noise("tree/c", 24 * MIB, 1);
	put("tree/d", "last");
	struct flaky flaky = { 0 };
	assert_ok(unpack_through(&flaky));
	assert_same_bytes("root/c", "tree/c");
	assert_text("root/d", "last");
	assert_in_range(flaky.bytes, 42 * MIB, 43 * MIB);
}

TEST(damaged_and_short_reads_are_made_again)
{
	put("tree/a", "first");
	put_noise("tree/b", 1000, 1);
	for (enum fault fault = FAULT_FLIP; fault <= FAULT_SHORT; fault++) {
		struct flaky flaky = { .fault = fault, .faults_left = 3 };
		assert_ok(unpack_through(&flaky));
		assert_int_equal(flaky.reads, 4);
		assert_same_bytes("root/b", "tree/b");
	}
}

TEST(lasting_damage_fails_and_leaves_no_bad_file)
{
	put("tree/a", "first");
	put_noise("tree/b", MIB + 10, 1);
	struct flaky flaky = { .fault = FAULT_FLIP, .faults_left = 100 };
	assert_int_equal(unpack_through(&flaky), -EBADMSG);
	assert_int_equal(flaky.reads, 4);
	assert_contains(err.text, "/b: pack ");
	assert_contains(err.text, "was damaged at byte");
	assert_text("root/a", "first");
	assert_false(exists("root/b"));
}

TEST(a_failed_read_is_reported_and_a_second_unpack_finishes)
{
	put("tree/dir/a", "first");
	struct flaky flaky = { .fault = FAULT_ERROR, .faults_left = 1 };
	assert_int_equal(unpack_through(&flaky), -ECONNRESET);
	assert_string_equal(err.text, "/dir/a: the link broke");
	assert_ok(unpack_through(&flaky));
	assert_text("root/dir/a", "first");
	assert_int_equal(stat_of("root/dir").st_mode, S_IFDIR | 0755);
}

TEST(reading_stops_soon_after_a_write_has_failed)
{
	put("root/a/precious", "x");
	put("tree/a", "a file");
	put_noise("tree/b", 30 * MIB, 1);
	struct flaky flaky = { 0 };
	assert_int_equal(unpack_through(&flaky), -ENOTEMPTY);
	assert_in_range(flaky.bytes, 0, 16 * MIB);
}

TEST(a_sync_that_fails_is_an_error)
{
	put("tree/a", "first");
	AUTO(image_freep) struct image *image = build("tree");
	AUTO(closep) int root = open("root", O_RDONLY | O_CLOEXEC);
	assert_ok(image_unpack_and_sync(image, &objects, root, &err));
	assert_text("root/a", "first");
	AUTO(closep) int cannot_sync = open("root", O_PATH | O_CLOEXEC);
	assert_int_equal(image_unpack_and_sync(image, &objects, cannot_sync, &err), -EBADF);
	assert_contains(err.text, "cannot write the image to the disk");
}

TEST(a_manifest_must_match_its_id)
{
	char id[HASH_HEX_SIZE];
	assert_ok(image_build("tree", objects_folder, IMAGE_OWNED_AS_FOUND, id, &err));
	struct flaky flaky = { .fault = FAULT_FLIP, .faults_left = 7 };
	const struct image_source source = { flaky_read, &flaky };
	AUTO(image_freep) struct image *image = NULL;
	assert_int_equal(image_open(&source, id, &image, &err), -EBADMSG);
	assert_contains(err.text, "the manifest did not match its hash in 4 reads");
	assert_int_equal(image_open(&source, "latest", &image, &err), -EINVAL);
	assert_ok(image_open(&source, id, &image, &err));
	assert_int_equal(image_entry_count(image), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_overlay_replaces_names_and_keeps_the_rest),
		SCRATCH_TEST(a_directory_with_contents_is_never_replaced),
		SCRATCH_TEST(a_merged_usr_is_followed),
		SCRATCH_TEST(links_in_the_target_lead_nowhere_outside),
		SCRATCH_TEST(a_link_that_the_image_plants_leads_nowhere_outside),
		SCRATCH_TEST(many_files_take_one_read),
		SCRATCH_TEST(repeats_are_kept_as_far_as_memory_allows_and_then_read_again),
		SCRATCH_TEST(damaged_and_short_reads_are_made_again),
		SCRATCH_TEST(lasting_damage_fails_and_leaves_no_bad_file),
		SCRATCH_TEST(a_failed_read_is_reported_and_a_second_unpack_finishes),
		SCRATCH_TEST(reading_stops_soon_after_a_write_has_failed),
		SCRATCH_TEST(a_sync_that_fails_is_an_error),
		SCRATCH_TEST(a_manifest_must_match_its_id),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
