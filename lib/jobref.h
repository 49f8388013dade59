/* jobref.h - how users name jobs: 44, 44_5, 44_[1-5,7], 44_*, 44.0, 44.batch and 44_5.0. */
#pragma once

#include "lib/indexes.h"

/* Zero it to start. */
struct job_ref {
	int64_t id;
	struct indexes tasks; /* empty: the job, and all of its array if it has one under that id */
	bool has_step;
	int64_t step;
};

/* An error starts "Invalid job id". */
int job_ref_parse(struct job_ref *ref, const char *text, struct err *err);
void job_ref_free(struct job_ref *ref);

/* Like strsep() on commas and blanks, but not within brackets, and without empty words. */
char *job_ref_next(char **rest);
