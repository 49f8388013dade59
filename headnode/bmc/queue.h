/* queue.h - the core's side of BMCs. Each runs one errand at a time, since rapid commands can crash one. */
#pragma once

#include "headnode/nodes/node.h"

/* Asks for an errand, unless the same one already waits. Only for a node with a BMC login. */
void bmc_want(struct step *step, struct node *node, enum bmc_command command);

/* Drops the power changes that have not been sent yet. */
void bmc_cancel_power(struct node *node);

void bmc_dispatch(struct step *step, struct node *node);
void bmc_done(struct step *step, const struct bmc_errand *errand);

/* Keeps the power state of nodes without a link fresh. */
void bmc_poll(struct step *step);

method_fn method_bmc_add, method_power_status;
