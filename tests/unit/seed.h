/* seed.h - random numbers that a failure can name: SEED=N in the environment runs that one again. */
#pragma once

#include <inttypes.h>

#include "tests/unit/unit.h"

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return (*state >> 33) % limit;
}

/* @trial returns what went wrong, or NULL. */
static inline void for_seeds(uint64_t count, const char *(*trial)(uint64_t seed))
{
	const char *chosen = getenv("SEED");
	uint64_t first = chosen ? strtoull(chosen, NULL, 10) : 1;
	for (uint64_t seed = first; seed < first + (chosen ? 1 : count); seed++) {
		const char *fault = trial(seed);
		if (fault)
			fail_msg("%s (replay: SEED=%" PRIu64 ")", fault, seed);
	}
}
