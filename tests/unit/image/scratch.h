/* scratch.h - each image test runs in a new folder, which starts with the empty folders "tree" and "root". */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "image/image.h"
#include "lib/file.h"
#include "lib/units.h"
#include "tests/unit/unit.h"

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

/* For system calls. */
#define assert_done(call)                                                                                    \
	do {                                                                                                 \
		if ((call) < 0)                                                                              \
			fail_msg("%s: %s", #call, strerror(errno));                                          \
	} while (0)

/* For calls that take &err. */
#define assert_ok(call)                                                                                      \
	do {                                                                                                 \
		if ((call) != 0)                                                                             \
			fail_msg("%s: %s", #call, err.text);                                                 \
	} while (0)

static struct err err;
static char objects_folder[] = "objects";
static const struct image_source objects = { image_folder_read, objects_folder };

static inline int remove_one(const char *path, UNUSED const struct stat *st, UNUSED int type,
			     UNUSED struct FTW *ftw)
{
	return remove(path);
}

static inline int remove_tree(const char *path)
{
	return nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static inline int scratch_enter(void **state)
{
	char *path = xstrdup("/tmp/drover-image-test.XXXXXX");
	*state = path;
	umask(022);
	return mkdtemp(path) && chdir(path) == 0 && mkdir("tree", 0755) == 0 ? mkdir("root", 0755) : -1;
}

static inline int scratch_leave(void **state)
{
	AUTO(freep) char *path = *state;
	return chdir("/") < 0 ? -1 : remove_tree(path);
}

static inline void put_bytes(const char *path, const void *data, size_t len, off_t offset)
{
	AUTO(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	assert_done(fd);
	assert_int_equal(pwrite(fd, data, len, offset), len);
}

/* Makes the missing folders too. */
static inline void put(const char *path, const char *text)
{
	AUTO(freep) char *folder = xmemdup(path, strrchr(path, '/') - path);
	assert_ok(file_make_dirs(folder, 0755, &err));
	put_bytes(path, text, strlen(text), 0);
	assert_done(truncate(path, strlen(text)));
}

/* Bytes that do not compress, and that depend on @seed alone. */
static inline void put_noise(const char *path, size_t len, uint64_t seed)
{
	AUTO(freep) uint64_t *words = xcalloc(len / 8 + 1, 8);
	uint64_t x = seed * 0x9e3779b97f4a7c15 + 1;
	for (size_t i = 0; i <= len / 8; i++) {
		x ^= x << 13;
		x ^= x >> 7;
		words[i] = x ^= x << 17;
	}
	put_bytes(path, words, len, 0);
}

static inline struct stat stat_of(const char *path)
{
	struct stat st = { 0 };
	assert_done(lstat(path, &st));
	return st;
}

static inline bool exists(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0;
}

static inline void assert_text(const char *path, const char *text)
{
	AUTO(buf_free) struct buf got = { 0 };
	assert_ok(file_read(AT_FDCWD, path, MIB, &got, &err));
	assert_string_equal(buf_str(&got), text);
}

static inline void assert_same_bytes(const char *path, const char *other)
{
	AUTO(buf_free) struct buf a = { 0 }, b = { 0 };
	assert_ok(file_read(AT_FDCWD, path, GIB, &a, &err));
	assert_ok(file_read(AT_FDCWD, other, GIB, &b, &err));
	assert_int_equal(a.len, b.len);
	assert_int_equal(memcmp(buf_str(&a), buf_str(&b), a.len), 0);
}

static inline void assert_link(const char *path, const char *target)
{
	char got[PATH_MAX] = "";
	assert_done(readlink(path, got, sizeof(got) - 1));
	assert_string_equal(got, target);
}

static inline struct image *build(const char *tree)
{
	char id[HASH_HEX_SIZE];
	struct image *image = NULL;
	assert_ok(image_build(tree, objects_folder, IMAGE_OWNED_AS_FOUND, id, &err));
	assert_ok(image_open(&objects, id, &image, &err));
	return image;
}

static inline int unpack(const struct image *image, const struct image_source *source)
{
	AUTO(closep) int fd = open("root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	assert_done(fd);
	return image_unpack(image, source, fd, &err);
}

/* Builds "tree" and unpacks it onto "root". */
static inline int round_trip(void)
{
	AUTO(image_freep) struct image *image = build("tree");
	return unpack(image, &objects);
}

static inline void note_change(void *context, enum image_change change, const char *path)
{
	static const char signs[] = { [IMAGE_ADDED] = '+', [IMAGE_REMOVED] = '-', [IMAGE_CHANGED] = '~' };
	buf_printf(context, "%c%s ", signs[change], path);
}

static inline void assert_changes(const struct image *from, const struct image *to, const char *expected)
{
	AUTO(buf_free) struct buf changes = { 0 };
	image_compare(from, to, note_change, &changes);
	assert_string_equal(buf_str(&changes), expected);
}
