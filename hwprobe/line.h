/* line.h - the lines of a summary. What is unknown is left out. */
#pragma once

#include "lib/json.h"

/* A label and a list of facts, written out when it leaves scope. */
struct line {
	struct buf *out;
	const char *label;
	struct buf facts;
};

#define LINE(name, to, text) AUTO(line_end) struct line name = { .out = (to), .label = (text) }

void line_end(struct line *line);
void line_add(struct line *line, const char *prefix, const char *text); /* nothing if @text is NULL */
void line_add_flag(struct line *line, const json_t *object, const char *key, const char *text);
void line_add_size(struct line *line, int64_t bytes);
void line_add_count(struct line *line, int64_t count, const char *noun);

/* Calls @show for what is under @key: an object, or each item of an array. */
void show_each(const json_t *report, const char *key, void (*show)(const json_t *object, struct buf *out),
	       struct buf *out);

/* Each folder's part. They are in files of their own, so that printing a report links no probe. */
void platform_summary(const json_t *report, struct buf *out);
void devices_summary(const json_t *report, struct buf *out);
void disks_summary(const json_t *report, struct buf *out);
void raid_summary(const json_t *report, struct buf *out);
