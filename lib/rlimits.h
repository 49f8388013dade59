/* rlimits.h - the resource limits that a job can take from its submitter. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

/* Checks a list of Slurm's names for limits, such as "NOFILE,STACK", "ALL" or "NONE". */
int rlimits_check(const char *names, struct err *err);

/* This process's soft limits of those @names, as an object of numbers. -1 is no limit. */
NONNULL_RESULT json_t *rlimits_get(const char *names);

/*
 * Makes those in @limits the soft limits, as far as the hard limits allow. It needs no privilege and gives
 * none, so @limits may come from anybody.
 */
void rlimits_apply(const json_t *limits);
