/* methods.h - the one table that every request goes through, whether from a command, HTTP or an agent. */
#pragma once

#include "headnode/api/request.h"

void methods_dispatch(struct step *step, const struct input *event);

/* Whether the edge must work out a struct submission for this message first, and for which user. */
bool methods_need_submission(const struct caller *caller, const struct msg *msg, uint32_t *ret_uid);
