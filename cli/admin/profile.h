/* profile.h - a node's hardware in a few words for each aspect, such that like nodes get the same words. */
#pragma once

#include "lib/json.h"

/* An object from each aspect's name to its words, always in the same order. "" means none, or not known. */
NONNULL_RESULT json_t *profile_of(const json_t *inventory);
