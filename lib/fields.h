/* fields.h - one table of a struct's members both writes it as JSON and reads it back. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

enum field_type {
	FIELD_BOOL,
	FIELD_U32,
	FIELD_I64,
	FIELD_STRING, /* char *, owned by the struct; may be NULL */
	FIELD_ENUM,   /* stored by name, so that the numbers may change */
};

struct field {
	const char *key; /* NULL ends the table */
	unsigned key_len;
	enum field_type type;
	size_t offset;
	const char *const *names;
	size_t name_count;
};

/* clang-format off */
#define FIELD_AS(key, type, member) \
	{ key, sizeof("" key) - 1, _Generic(((type *)0)->member, bool: FIELD_BOOL, uint32_t: FIELD_U32, int64_t: FIELD_I64, \
			char *: FIELD_STRING), offsetof(type, member), NULL, 0 }
#define FIELD(type, member) FIELD_AS(#member, type, member)
#define ENUM_FIELD(type, member, names) \
	{ #member, sizeof(#member) - 1, FIELD_ENUM, offsetof(type, member), names, ARRAY_SIZE(names) }
/* clang-format on */

/* Leaves out false, 0 and NULL. A string that is UTF-8 is written as it is, control characters too. */
NONNULL_RESULT json_t *fields_write(const struct field *table, const void *from);

/* The same, into an object that is there already. */
void fields_add(const struct field *table, const void *from, json_t *object);

/* A missing or null key leaves its member alone; a value of the wrong type or range is an error. */
int fields_read(const struct field *table, const json_t *object, void *to, struct err *err);

/* After the struct was copied by assignment, gives the copy strings of its own. */
void fields_unshare(const struct field *table, void *copy);

/* Frees the strings. */
void fields_free(const struct field *table, void *of);

/* The two halves of those, for one value. */
json_t *fields_exact_text(const char *s);
int field_read(const struct field *f, const json_t *value, void *to, struct err *err);

/* fields-text.c: the same JSON without a tree, for records that come in millions. */

/* Each of these adds keys to the object that is open at the end of @out. Keys need no escapes. */
void fields_print(const struct field *table, const void *from, struct buf *out);
void fields_print_number(const char *key, int64_t value, struct buf *out);
void fields_print_string(const char *key, const char *value, struct buf *out);
void fields_print_raw(const char *key, const char *json, struct buf *out);

/* Where some of an object's keys go: into the members of a table, or else one key's objects to a function. */
struct field_target {
	void *to; /* NULL ends the list */
	const struct field *table;
	const char *key; /* its value is an object, or a list of them */
	int (*scan)(struct span *rest, void *to, struct err *err);
};

/* Takes one object off the front of @rest, as fields_read() would read it. */
int fields_scan(struct span *rest, const struct field_target *targets, struct err *err);
