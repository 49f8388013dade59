/* pager.h - fetches a listing a page at a time. The head node works on the next while the caller reads this
 * one. */
#pragma once

#include "cli/slurm/slurm.h"

struct pager {
	const char *method;
	json_t *query;
	struct msg page;
	size_t pages;
	bool done;
	int fd; /* on which the next page has been asked for, or -1 */
};

/* Takes over @query. */
void pager_start(struct pager *pager, const char *method, json_t *query);
/* Replaces @page. Returns 1, or 0 after the last. */
int pager_next(struct pager *pager, struct err *err);
void pager_free(struct pager *pager); /* accepts a zeroed one */
