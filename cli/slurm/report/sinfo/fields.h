/* fields.h - what sinfo can print. Each line of its output is a group of nodes that agree in what is printed.
 */
#pragma once

#include "cli/slurm/report/table.h"
#include "lib/hostlist.h"

/* A group is passed as a row, which is that of its first node. */
struct group {
	const char *node[NODE_COLUMNS]; /* all empty if it has no node */
	const json_t *partition;
	int64_t partition_place;
	row_list members;
};

static inline const struct group *group_of(row_t row)
{
	return (const struct group *)row;
}

/* A field's flags. With none, nodes that differ in it get lines of their own. */
enum {
	SUMMED = 1 << 0,       /* it covers all of a group */
	RANGED = 1 << 1,       /* "128000+", unless --exact parts them */
	OF_PARTITION = 1 << 2, /* it does not depend on the node */
};

extern const struct table_field sinfo_fields[];
/* For "#P": the order of the configuration. */
extern const struct table_field sinfo_partition_place;
