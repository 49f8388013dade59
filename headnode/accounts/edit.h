/* edit.h - a change is made in place, and then either checked and stored, or undone. */
#pragma once

#include "headnode/accounts/tree.h"

struct edit {
	struct entry *entry;
	struct settings before;
	int64_t line; /* in the file that is loaded, or 0 */
	bool clear_usage;
};

struct edits {
	struct cluster *cluster;
	struct accounts *accounts;
	VEC(struct edit) list;
	int64_t line;  /* the one that is being made, or is at fault */
	bool reopened; /* something has become closed, or open */
};

/* commit.c */
/* Call it before changing @entry. The result moves at the next call. */
NONNULL_RESULT struct edit *edits_touch(struct edits *edits, struct entry *entry);
/* What can only be judged once every part of a change is made. */
int edits_check(struct edits *edits, struct err *err);
void edits_commit(struct edits *edits, struct step *step, const char *request_id);
/* Undoes what was not committed. */
void edits_free(struct edits *edits);

/* settings.c. @key is as typed, with the '+' or '-' of "+=" or "-=". @entry is never a user. */
int edits_set(struct edits *edits, struct entry *entry, const char *key, const char *value, struct err *err);
int edits_find(const struct edits *edits, enum entry_kind kind, const char *name, struct entry **ret_entry,
	       struct err *err);
