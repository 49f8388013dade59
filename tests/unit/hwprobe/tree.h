/* tree.h - a made-up machine in a temporary folder, fresh for each test. */
#pragma once

#include <ftw.h>
#include <libgen.h>

#include "hwprobe/hwprobe.h"
#include "lib/file.h"
#include "tests/unit/unit.h"

static char tree[64];
static int tree_fd = -1;

static inline int tree_make(UNUSED void **state)
{
	snprintf(tree, sizeof(tree), "/tmp/hwprobe-test-XXXXXX");
	tree_fd = mkdtemp(tree) ? open(tree, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	return tree_fd < 0;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *st, UNUSED int type,
			       UNUSED struct FTW *at)
{
	return remove(path);
}

static inline int tree_remove(UNUSED void **state)
{
	closep(&tree_fd);
	return nftw(tree, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

#define tree_test(name) cmocka_unit_test_setup_teardown(name, tree_make, tree_remove)

/* The full path of @dir/@name, with the folders above it made. The caller frees it. */
static inline char *tree_path(const char *dir, const char *name)
{
	char *path = xasprintf("%s/%s/%s", tree, dir, name);
	AUTO(freep) char *copy = xstrdup(path);
	assert_int_equal(file_make_dirs(dirname(copy), 0700, NULL), 0);
	return path;
}

static inline void put_bytes(const char *dir, const char *name, const void *data, size_t len)
{
	AUTO(freep) char *path = tree_path(dir, name);
	assert_int_equal(file_replace(AT_FDCWD, path, (struct span){ data, len }, 0600, FILE_ATOMIC, NULL),
			 0);
}

/* Adds a newline, as sysfs does. */
static inline void put(const char *dir, const char *name, const char *text)
{
	AUTO(freep) char *line = xasprintf("%s\n", text);
	put_bytes(dir, name, line, strlen(line));
}

static inline void put_link(const char *dir, const char *name, const char *target)
{
	AUTO(freep) char *path = tree_path(dir, name);
	assert_int_equal(symlink(target, path), 0);
}

/* Compares with compact JSON that is written with ' for ". */
#define assert_json(value, expected)                                                                         \
	do {                                                                                                 \
		AUTO(buf_free) struct buf text_ = { 0 };                                                     \
		js_dump(value, &text_);                                                                      \
		for (size_t i_ = 0; i_ < text_.len; i_++)                                                    \
			if (text_.data[i_] == '"')                                                           \
				text_.data[i_] = '\'';                                                       \
		assert_string_equal(buf_str(&text_), expected);                                              \
	} while (0)

/* The values of @key in the report's @list. */
static inline json_t *column(const json_t *report, const char *list, const char *key)
{
	json_t *values = json_array();
	const json_t *rows = json_object_get(report, list);
	for (size_t i = 0; i < json_array_size(rows); i++)
		json_array_append(values, json_object_get(json_array_get(rows, i), key));
	return values;
}

#define assert_column(report, list, key, expected)                                                           \
	do {                                                                                                 \
		AUTO_JSON *column_ = column(report, list, key);                                              \
		assert_json(column_, expected);                                                              \
	} while (0)

/* "" if the section has none. */
static inline const char *error_of(const json_t *report, const char *section)
{
	return js_str_or_empty(json_object_get(report, "errors"), section);
}
