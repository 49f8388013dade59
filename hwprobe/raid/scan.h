/* scan.h - reads the "key : value" text and the state words that RAID tools print. */
#pragma once

#include "hwprobe/hwprobe.h"
#include "lib/text.h"

struct scan {
	struct span rest;
	struct buf line, parts;
	/* Of the current line, all trimmed. Without a colon, @key is the whole line and @value is empty. */
	const char *text, *key, *value;
	size_t indent;
	bool ended; /* by a newline */
};

#define SCAN(name, file) AUTO(scan_free) struct scan name = { .rest = (file)->bytes }

bool scan_next(struct scan *scan); /* skips blank lines */
void scan_free(struct scan *scan);

/* Whether @text, which may be NULL, fits a shell pattern or one of several joined by '|'. Ignores case. */
bool like(const char *text, const char *patterns);

/* The first row whose patterns fit gives the meaning. A table ends with a zeroed row. */
struct word {
	const char *patterns, *meaning;
};

const char *word_meaning(const struct word *words, const char *text); /* NULL if none fits */

/* A setter stores nothing for a value that it cannot read, so the key stays unknown. */
struct field;
typedef void field_fn(json_t *object, const struct field *field, const char *value);

struct field {
	const char *patterns; /* for the tool's key; NULL ends the table */
	field_fn *set;
	const char *key;
	const struct word *words;
};

/* Applies every row that fits @key. */
void fields_apply(const struct field *fields, json_t *object, const char *key, const char *value);

field_fn set_text, set_number, set_word, set_level, set_pci_address;
field_fn set_state;        /* "state" from the words, and "state_text" as the tool put it */
field_fn set_percent;      /* the number before a '%', or else the one at the start */
field_fn set_size;         /* "1.5 TB" in powers of 1024 */
field_fn set_decimal_size; /* in powers of 1000 */

#define cut_short(err, ...) (err_format(err, "the output is cut short: " __VA_ARGS__), -EBADMSG)

/* The error for output that is empty or of another kind. It quotes the first line. */
int not_recognised(const struct capture *file, const char *tool, struct err *err);
