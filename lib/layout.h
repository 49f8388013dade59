/* layout.h - which of a step's tasks run on which of its nodes. srun and every node work it out alike. */
#pragma once

#include "lib/buf.h"

#define LAYOUT_TASKS_MAX 10000000

struct layout_node {
	char *name;
	uint32_t tasks;
};

/* Zero it to start. */
struct layout {
	VEC(struct layout_node) nodes;
	uint32_t task_count, plane;
	uint32_t *node_of; /* for each task, once they are dealt */
};

void layout_free(struct layout *layout);

/* False if the step would have too many tasks. */
bool layout_add(struct layout *layout, const char *name, int64_t tasks);

/* Deals @plane tasks at a time to each node that still has room. 0 fills one node after another. */
void layout_deal(struct layout *layout, uint32_t plane);

void layout_encode(const struct layout *layout, struct buf *out);
/* Adds the nodes and deals the tasks. False if @data is not a layout. */
bool layout_decode(struct layout *layout, struct span data);

/* Appends the numbers of a node's tasks, such as "0,2,4". */
void layout_list_tasks(const struct layout *layout, uint32_t node, struct buf *out);
