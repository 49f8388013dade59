/* stages.h - the stages of operations. Each looks at the node and asks for what is missing. */
#pragma once

#include "headnode/ops/operation.h"

enum progress {
	WAITING,
	PASSED,
};

/* Returns an enum progress, or a negative errno that fails the operation. */
typedef int stage_fn(struct step *step, struct node *node, struct operation *op, struct err *err);

/* drain.c and power.c */
stage_fn stage_check_idle, stage_drain, stage_power_off, stage_power_on, stage_await_agent;
stage_fn stage_shut_down, stage_reboot, stage_reset;
/* Drops what the stage that is over has asked of the BMC. */
void stage_forget_errands(struct step *step, struct node *node);
/* True once for each link, since an order may have been lost with the link before. */
bool order_due(const struct node *node, struct operation *op);

/* install.c */
stage_fn stage_prepare, stage_stop, stage_netboot, stage_await_installer, stage_install, stage_first_boot;

/* Puts the node in a safe state after an install that did not finish. */
void install_ended_early(struct step *step, struct node *node, struct operation *op, bool failed);

/* The node's operation if it is at @stage, or NULL. */
struct operation *operation_at(const struct node *node, enum stage stage);

/* Starts the current stage's time limit again. */
void operation_extend(const struct step *step, struct operation *op);
