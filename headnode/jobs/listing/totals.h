/* totals.h - adds up what jobs held within a period, into rows of enum total_column. */
#pragma once

#include "headnode/jobs/job.h"

struct totals;

/* Reads "totals", the columns to group by, and "since_ms" and "until_ms", which defaults to "now_ms". */
NONNULL_RESULT struct totals *totals_new(const json_t *asked);
void totals_free(struct totals *totals);
DEFINE_CLEANUP(struct totals *, totals_free)

/* For each run of a job in turn. The job counts once in each group that it has a run in. */
void totals_add(struct totals *totals, const struct job *job);
void totals_write(const struct totals *totals, struct buf *rows);
