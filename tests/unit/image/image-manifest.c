/* The stored format: an image that must open for ever, and manifests that must not. */
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "image/fetch.h"
#include "lib/text.h"
#include "tests/unit/image/format1.h"
#include "tests/unit/image/scratch.h"

static void store(struct span bytes, char ret_name[HASH_HEX_SIZE])
{
	hash_hex(bytes.data, bytes.len, ret_name);
	AUTO(freep) char *path = xasprintf("objects/%s", ret_name);
	assert_ok(file_make_dirs(objects_folder, 0700, &err));
	put_bytes(path, bytes.data, bytes.len, 0);
}

static struct buf unhex(const char *hex)
{
	struct buf bytes = { 0 };
	size_t len = strlen(hex) / 2;
	assert_true(text_unhex(buf_extend(&bytes, len), len, hex));
	return bytes;
}

static struct image *open_frozen(void)
{
	AUTO(buf_free) struct buf pack = unhex(format1_pack), manifest = unhex(format1_manifest);
	char name[HASH_HEX_SIZE];
	store(buf_span(&pack), name);
	store(buf_span(&manifest), name);
	struct image *image = NULL;
	assert_ok(image_open(&objects, format1_id, &image, &err));
	return image;
}

/* Parses @bytes, as a manifest that matches its id, and asks all that can be asked of one that is accepted.
 */
static int try_manifest(struct span bytes)
{
	AUTO(image_freep) struct image *image = xcalloc(1, sizeof(*image));
	/* Of the exact size, so that the sanitizer sees a read past the end. */
	image->bytes = (struct buf){ .data = xmemdup(bytes.data, bytes.len), .len = bytes.len };
	int r = manifest_parse(image, &err);
	if (r < 0)
		return r;
	const char *kernel, *initrd;
	image_find_kernel(image, &kernel, &initrd, NULL);
	assert_true(image_disk_bytes(image) > 0);
	assert_changes(image, image, "");
	AUTO(fetcher_freep) struct fetcher *fetcher = fetcher_new(image, &objects);
	static char plain[CHUNK_BYTES];
	VEC_EACH(piece, &image->pieces)
		fetcher_get(fetcher, piece->frame, plain, NULL);
	return 0;
}

TEST(the_frozen_image_opens)
{
	AUTO(image_freep) struct image *image = open_frozen();
	assert_int_equal(image_entry_count(image), 10);
	const char *kernel = NULL, *initrd = NULL;
	assert_ok(image_find_kernel(image, &kernel, &initrd, &err));
	assert_string_equal(kernel, "/boot/vmlinuz-1");
	AUTO(fetcher_freep) struct fetcher *fetcher = fetcher_new(image, &objects);
	char plain[8] = "";
	assert_int_equal(image->frames.items[0].plain_len, 7);
	assert_ok(fetcher_get(fetcher, 0, plain, &err));
	assert_string_equal(plain, "kernel\n");
}

TEST(the_frozen_image_unpacks)
{
	if (mknod("tree/probe", S_IFCHR, makedev(240, 1)) < 0)
		skip();
	AUTO(image_freep) struct image *image = open_frozen();
	assert_ok(unpack(image, &objects));
	assert_text("root/boot/vmlinuz-1", "kernel\n");
	assert_text("root/boot-copy", "kernel\n");
	struct stat st = stat_of("root/twin");
	assert_int_equal(st.st_ino, stat_of("root/boot-copy").st_ino);
	assert_int_equal(st.st_mode, S_IFREG | 04750);
	assert_int_equal(st.st_uid, 12);
	assert_int_equal(st.st_gid, 34);
	assert_int_equal(st.st_mtim.tv_sec, 1700000000);
	assert_int_equal(st.st_mtim.tv_nsec, 5);
	assert_int_equal(getxattr("root/twin", "user.note", NULL, 0), 2);
	assert_link("root/link", "boot/vmlinuz-1");
	assert_int_equal(stat_of("root/block").st_mode, S_IFBLK | 0600);
	assert_int_equal(stat_of("root/char").st_rdev, makedev(240, 2));
	assert_int_equal(stat_of("root/fifo").st_mode, S_IFIFO | 0600);
	put_bytes("tree/sparse", "end", 3, 2 * MIB);
	assert_same_bytes("root/sparse", "tree/sparse");
}

TEST(every_truncation_and_any_extra_byte_is_refused)
{
	AUTO(buf_free) struct buf bytes = unhex(format1_manifest);
	for (size_t len = 0; len < bytes.len; len++)
		assert_int_equal(try_manifest((struct span){ bytes.data, len }), -EBADMSG);
	assert_contains(err.text, "it ends early");
	buf_add(&bytes, "", 1);
	assert_int_equal(try_manifest(buf_span(&bytes)), -EBADMSG);
	assert_contains(err.text, "bytes follow its last entry");
}

TEST(no_changed_byte_does_harm)
{
	static const char values[] = { 0, 1, '/', 'h', (char)0xff };
	image_free(open_frozen());
	AUTO(buf_free) struct buf bytes = unhex(format1_manifest);
	for (size_t at = 0; at < bytes.len; at++) {
		char original = bytes.data[at];
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			bytes.data[at] = values[i];
			int r = try_manifest(buf_span(&bytes));
			assert_true(r == 0 || r == -EBADMSG || r == -ENOTSUP);
		}
		bytes.data[at] = original;
	}
}

TEST(a_newer_format_and_a_pack_are_told_from_damage)
{
	char id[HASH_HEX_SIZE];
	struct image *image = NULL;
	store((struct span){ "DROVRIMG\0\0\0\2anything", 20 }, id);
	assert_int_equal(image_open(&objects, id, &image, &err), -ENOTSUP);
	assert_contains(err.text, "it has format 2, but this Drover reads up to 1; upgrade Drover");
	AUTO(buf_free) struct buf pack = unhex(format1_pack);
	store(buf_span(&pack), id);
	assert_int_equal(image_open(&objects, id, &image, &err), -EBADMSG);
	assert_contains(err.text, "this object is not a manifest");
}

struct sketch {
	const char *path;
	char kind;
	const char *target;
};

static void add_sketch(struct buf *manifest, struct sketch entry)
{
	static const char blank_attributes[28];
	buf_add_field(manifest, entry.path);
	buf_add(manifest, &entry.kind, 1);
	if (entry.kind != 'h')
		buf_add(manifest, blank_attributes, sizeof(blank_attributes));
	if (entry.target)
		buf_add_field(manifest, entry.target);
}

TEST(paths_that_could_escape_are_refused)
{
	static const struct {
		struct sketch first, second;
		const char *fault;
	} cases[] = {
		{ { "/a", 'd', NULL }, { "/a/b", 'p', NULL }, NULL },
		{ { "/..", 'd', NULL }, { "/../b", 'p', NULL }, "impossible name" },
		{ { "/a", 'd', NULL }, { "/a/.", 'd', NULL }, "impossible name" },
		{ { "/a", 'd', NULL }, { "/a/", 'd', NULL }, "impossible name" },
		{ { "/a", 'd', NULL }, { "b", 'p', NULL }, "relative" },
		{ { "//a", 'd', NULL }, { "/b", 'p', NULL }, "parent" },
		{ { "/a", 'd', NULL }, { "/a/../b", 'p', NULL }, "parent" },
		{ { "/a", 'd', NULL }, { "/ab/c", 'p', NULL }, "parent" },
		{ { "/a", 'l', ".." }, { "/a/b", 'p', NULL }, "parent" },
		{ { "/a", 'l', ".." }, { "/a", 'd', NULL }, "repeated" },
		{ { "/b", 'p', NULL }, { "/a", 'p', NULL }, "out of order" },
		{ { "/a", 'l', ".." }, { "/b", 'h', "/a/file" }, "no earlier file" },
		{ { "/a", 'p', NULL }, { "/b", 'h', "/../a" }, "no earlier file" },
		{ { "/a", 'd', NULL }, { "/b", 'h', "/a" }, "no earlier file" },
		{ { "/a", 'd', NULL }, { "/b", 's', NULL }, "unknown kind" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(buf_free) struct buf manifest = { 0 };
		buf_add(&manifest, "DROVRIMG\0\0\0\1\0\0\0\0\0\0\0\3", 20);
		add_sketch(&manifest, (struct sketch){ "/", 'd', NULL });
		add_sketch(&manifest, cases[i].first);
		add_sketch(&manifest, cases[i].second);
		assert_int_equal(try_manifest(buf_span(&manifest)), cases[i].fault ? -EBADMSG : 0);
		if (cases[i].fault)
			assert_contains(err.text, cases[i].fault);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(the_frozen_image_opens),
		SCRATCH_TEST(the_frozen_image_unpacks),
		SCRATCH_TEST(every_truncation_and_any_extra_byte_is_refused),
		SCRATCH_TEST(no_changed_byte_does_harm),
		SCRATCH_TEST(a_newer_format_and_a_pack_are_told_from_damage),
		SCRATCH_TEST(paths_that_could_escape_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
