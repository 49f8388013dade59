/* admin.h - an admin of the simulated world. */
#pragma once

#include "headnode/accounts/accounts.h"
#include "lib/account-columns.h"
#include "tests/unit/headnode/world.h"

/* @words is "VERB KIND NAME [@ACCOUNT...] [KEY=VALUE...]". The users are u1000 and u1001. */
struct exchange *try_change(const char *words);
#define change(words) assert_success(try_change(words))

/* The cell for an account and user, who may be "", or NULL if there is no such row. */
const char *account_cell(const char *account, const char *user, int column);
NONNULL_RESULT const char *reason_of(int64_t job);
NONNULL_RESULT const char *explanation_of(int64_t job);
void restart(void);
