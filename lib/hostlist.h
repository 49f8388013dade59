/* hostlist.h - lists of host names in the bracket form, such as "n[01-04,7],gpu[1-2]-ib". */
#pragma once

#include "lib/buf.h"
#include "lib/err.h"

#define HOSTLIST_MAX 131072

/* Owns its names. Zero it to start. */
struct hostlist {
	VEC(char *) names;
};

void hostlist_free(struct hostlist *list);
void hostlist_add(struct hostlist *list, const char *name);

/* Appends the names in the order written. On failure, some may have been appended. */
int hostlist_parse(struct hostlist *list, const char *text, struct err *err);

/* Orders n2 before n10. */
void hostlist_sort(struct hostlist *list);

/* Joins neighbours into ranges and keeps the order. The caller frees the result. */
NONNULL_RESULT char *hostlist_format(const struct hostlist *list);
