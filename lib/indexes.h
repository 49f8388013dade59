/* indexes.h - sets of array task indexes, such as "1-3,7,10-1000000:5". They stay ranges in memory. */
#pragma once

#include "lib/buf.h"
#include "lib/err.h"

#define INDEX_MAX 4000000
/* So that both 0-1000000 and 1-1000000 pass. */
#define INDEXES_COUNT_MAX 1000001

struct index_run {
	uint32_t first, last, step;
};

/* Zero it to start. The runs rise, and do not interleave. */
struct indexes {
	SHORT_VEC(struct index_run) runs;
	uint32_t count;
};

void indexes_free(struct indexes *set); /* leaves it empty and usable */

/* Takes parts in any order, with repeats and within brackets. @set must be empty. */
int indexes_parse(struct indexes *set, const char *text, struct err *err);
/* As Slurm prints them: a short stepped range in full, and a long one with its step. */
void indexes_format(const struct indexes *set, struct buf *out);

/* @index must be higher than every member. */
void indexes_append(struct indexes *set, uint32_t index);
bool indexes_has(const struct indexes *set, uint32_t index);
bool indexes_overlap(const struct indexes *a, const struct indexes *b);
/* Moves the members that are also in @wanted to @ret_taken, which must be empty. */
void indexes_take(struct indexes *set, const struct indexes *wanted, struct indexes *ret_taken);
/* False if it was no member. */
bool indexes_remove(struct indexes *set, uint32_t index);

/* For the union of many sets. A pile is a set again only once it has been sorted. */
void indexes_pile(struct indexes *pile, const struct indexes *more);
void indexes_sort(struct indexes *pile);

/* A "break" leaves only the current run. */
#define INDEXES_EACH(index, set)                                                                             \
	VEC_EACH(index##_run, &(set)->runs)                                                                  \
		for (uint32_t(index) = index##_run->first; (index) <= index##_run->last;                     \
		     (index) += index##_run->step)
