/*
 * console.h - the core's side of serial consoles. It decides which are kept open, and who may see them. What
 * a console prints never passes through the core; see daemon/consoles/.
 */
#pragma once

#include "headnode/bmc/queue.h"

/* Tells the edge if the node's target has changed. */
void console_drive(struct step *step, struct node *node);

method_fn method_console_attach, method_console_log;
