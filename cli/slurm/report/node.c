#include "cli/slurm/report/node.h"

#include <inttypes.h>
#include <sys/param.h>

#include "lib/text.h"

unsigned node_flags(row_t node)
{
	const char *state = node[NODE_STATE];
	int64_t used = cell_number(node, NODE_CPUS_USED);
	unsigned base = text_after(state, "down")             ? NODE_IS_DOWN
			: !used                               ? NODE_IS_IDLE
			: used < cell_number(node, NODE_CPUS) ? NODE_IS_MIXED
							      : NODE_IS_FULL;
	return base | (text_after(state, "drain") ? NODE_IS_DRAIN : 0) |
	       (text_after(state, "completing") ? NODE_IS_COMPLETING : 0) |
	       (text_after(state, "maint") ? NODE_IS_MAINT : 0) |
	       (text_after(state, "reserved") ? NODE_IS_RESERVED : 0) |
	       (strchr(state, '~') ? NODE_IS_ASLEEP : 0) | (strchr(state, '#') ? NODE_IS_WAKING : 0) |
	       (strchr(state, '*') ? NODE_IS_SILENT : 0);
}

bool node_takes_jobs(row_t node)
{
	return !(node_flags(node) & (NODE_IS_DOWN | NODE_IS_DRAIN | NODE_IS_SILENT));
}

void node_add_full_state(row_t node, struct buf *out)
{
	static const char *const names[] = {
		"DOWN",      "IDLE",          "ALLOCATED",       "MIXED",
		"+DRAIN",    "+COMPLETING",   "+NOT_RESPONDING", "+MAINTENANCE+RESERVED",
		"+RESERVED", "+POWERED_DOWN", "+POWERING_UP"
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (node_flags(node) >> i & 1)
			buf_add_str(out, names[i]);
}

const char *node_reason(row_t node)
{
	return *node[NODE_REASON] && !streq(node[NODE_REASON], "none") ? node[NODE_REASON] : NULL;
}

const char *node_holder(row_t node)
{
	return streq(node[NODE_HOLD_OWNER], "admin") ? "root" : node[NODE_HOLD_OWNER];
}

void node_add_gpus_used(row_t node, struct buf *out)
{
	/* The head node counts them together, so a type is known only where there is just one. */
	const char *gres = node[NODE_GRES], *count = strchr(gres, ',') ? NULL : strrchr(gres, ':');
	buf_add(out, count ? gres : "gpu", count ? (size_t)(count - gres) : strlen("gpu"));
	buf_printf(out, ":%" PRId64, cell_number(node, NODE_GPUS_USED));
}

struct node_shape node_shape(row_t node)
{
	int64_t cpus = cell_number(node, NODE_CPUS), sockets = MAX(cell_number(node, NODE_SOCKETS), 1);
	int64_t cores = cell_number(node, NODE_CORES) ? cell_number(node, NODE_CORES) : cpus;
	return cores ? (struct node_shape){ sockets, cores / sockets, MAX(cpus / cores, 1) }
		     : (struct node_shape){ 0 };
}

int64_t partition_default_time_s(const json_t *partition)
{
	int64_t seconds = js_int(partition, "default_time_s");
	return seconds == js_int(partition, "max_time_s") ? 0 : seconds;
}

bool partition_is_shown(const json_t *partition, const struct rows *nodes)
{
	for (size_t i = 0; i < nodes->count; i++)
		if (text_list_has(rows_at(nodes, i)[NODE_PARTITIONS], js_str_or_empty(partition, "name")))
			return true;
	return js_bool(partition, "default");
}
