/* node.h - what sinfo and scontrol work out from the rows of "partition.nodes". */
#pragma once

#include "cli/slurm/report/rows.h"

/* Slurm's view of a node: what runs on it, and flags. By value, they sort as Slurm's states do. */
enum {
	NODE_IS_DOWN = 1 << 0,
	NODE_IS_IDLE = 1 << 1,
	NODE_IS_FULL = 1 << 2,
	NODE_IS_MIXED = 1 << 3,
	NODE_IS_DRAIN = 1 << 4,
	NODE_IS_COMPLETING = 1 << 5,
	NODE_IS_SILENT = 1 << 6,
	NODE_IS_MAINT = 1 << 7,
	NODE_IS_RESERVED = 1 << 8,
	NODE_IS_ASLEEP = 1 << 9,
	NODE_IS_WAKING = 1 << 10,
	NODE_IS_BUSY = NODE_IS_FULL | NODE_IS_MIXED,
};

unsigned node_flags(row_t node);
bool node_takes_jobs(row_t node);
/* "MIXED+DRAIN" */
void node_add_full_state(row_t node, struct buf *out);
/* NULL if there is none. */
const char *node_reason(row_t node);
/* Who holds it: root for an admin, or else the part of Drover. "" if nobody does. */
NONNULL_RESULT const char *node_holder(row_t node);
/* "gpu:a100:1" */
void node_add_gpus_used(row_t node, struct buf *out);

struct node_shape {
	int64_t sockets, cores_per_socket, threads_per_core;
};

struct node_shape node_shape(row_t node);

/* 0 if jobs simply get its longest time. */
int64_t partition_default_time_s(const json_t *partition);
/* Whether to list a partition that was not asked for. Classes of hardware that a cluster lacks are left out.
 */
bool partition_is_shown(const json_t *partition, const struct rows *nodes);
