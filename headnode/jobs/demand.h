/* demand.h - the built-in engine's answers for saving power. See engine.h. */
#pragma once

#include "headnode/jobs/job.h"
#include "lib/units.h"

size_t jobs_demand(const struct step *step, size_t from, struct node_demand *nodes);
int64_t jobs_last_busy_ms(const struct step *step, const struct node *node);
