#include "cli/slurm/report/sinfo/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "cli/slurm/report/node.h"
#include "cli/slurm/report/values.h"
#include "lib/text.h"

#define CELL(name) CELL_OF(row, name)

CELL(partition_name)
{
	const json_t *partition = group_of(row)->partition;
	buf_add_str(out, js_str_or_empty(partition, "name"));
	buf_add_str(out, field->letter == 'P' && js_bool(partition, "default") ? "*" : "");
}

CELL(order_place)
{
	buf_add_u32(out, group_of(row)->partition_place);
}

static int64_t limit_of(const struct table_field *field, row_t row)
{
	const json_t *partition = group_of(row)->partition;
	return field->letter == 'l' ? js_int(partition, "max_time_s") : partition_default_time_s(partition);
}

CELL(time_limit)
{
	int64_t seconds = limit_of(field, row);
	if (seconds)
		buf_add_str(out, seconds == TIME_UNLIMITED ? "infinite" : format_duration(seconds).s);
}

CELL(order_time_limit)
{
	buf_add_u32(out, limit_of(field, row));
}

CELL(rule)
{
	const json_t *partition = group_of(row)->partition;
	int64_t nodes = js_int(partition, "max_nodes");
	if (field->letter == 'g')
		buf_add_str(out, js_str(partition, "groups") ?: "all");
	else if (field->letter == 'M')
		buf_add_str(out, js_bool(partition, "scavenger") ? "REQUEUE" : "OFF");
	else if (field->letter == 'p')
		buf_add_str(out, js_bool(partition, "scavenger") ? "0" : "1");
	else if (nodes > 1)
		buf_printf(out, "1-%" PRId64, nodes);
	else
		buf_add_str(out, nodes ? "1" : "1-infinite");
}

CELL(node_list)
{
	AUTO(hostlist_free) struct hostlist names = { 0 };
	VEC_EACH(node, &group_of(row)->members)
		hostlist_add(&names, (*node)[NODE_NAME]);
	hostlist_sort(&names);
	AUTO(freep) char *text = hostlist_format(&names);
	buf_add_str(out, text);
}

CELL(node_count)
{
	buf_printf(out, "%zu", group_of(row)->members.count);
}

/* Allocated, idle, other and total. */
CELL(tally)
{
	int64_t allocated = 0, idle = 0, other = 0;
	VEC_EACH(node, &group_of(row)->members) {
		int64_t used = cell_number(*node, NODE_CPUS_USED);
		int64_t left = field->letter == 'C' ? cell_number(*node, NODE_CPUS) - used : !used;
		allocated += field->letter == 'C' ? used : used > 0;
		*(node_takes_jobs(*node) ? &idle : &other) += left;
	}
	buf_printf(out, "%" PRId64 "/%" PRId64, allocated, idle);
	if (field->letter != 'A')
		buf_printf(out, "/%" PRId64 "/%" PRId64, other, allocated + idle + other);
}

static void add_range(row_t row, char letter, struct buf *out)
{
	int64_t least = INT64_MAX, most = 0;
	VEC_EACH(node, &group_of(row)->members) {
		struct node_shape shape = node_shape(*node);
		int64_t value = letter == 'X'   ? shape.sockets
				: letter == 'Y' ? shape.cores_per_socket
				: letter == 'Z'
					? shape.threads_per_core
					: cell_number(*node, letter == 'c' ? NODE_CPUS : NODE_MEMORY_MB);
		least = MIN(least, value);
		most = MAX(most, value);
	}
	buf_printf(out, "%" PRId64 "%s", MIN(least, most), least < most ? "+" : "");
}

CELL(range)
{
	add_range(row, field->letter, out);
}

CELL(topology)
{
	for (const char *letter = "XYZ"; *letter; letter++) {
		add_range(row, *letter, out);
		buf_add_str(out, letter[1] ? ":" : "");
	}
}

CELL(short_state)
{
	static const char *const names[][2] = { { "mixed", "mix" },     { "allocated", "alloc" },
						{ "draining", "drng" }, { "drained", "drain" },
						{ "reserved", "resv" }, { "completing", "comp" } };
	const char *rest = row[NODE_STATE];
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_after(rest, names[i][0])) {
			buf_add_str(out, names[i][1]);
			rest += strlen(names[i][0]);
		}
	buf_add_str(out, rest);
}

CELL(full_state)
{
	size_t start = out->len;
	if (*row[NODE_STATE])
		node_add_full_state(row, out);
	for (size_t i = start; i < out->len; i++)
		out->data[i] = tolower(out->data[i]);
}

CELL(order_state)
{
	buf_add_u32(out, node_flags(row));
}

CELL(held_since)
{
	add_time(out, cell_number(row, NODE_HOLD_MS));
}

CELL(holder)
{
	buf_add_str(out, node_holder(row));
	if (field->letter == 'U' && streq(node_holder(row), "root"))
		buf_add_str(out, "(0)");
}

CELL(gpus_used)
{
	node_add_gpus_used(row, out);
}

/* What no job has been given. Nodes do not report what is really in use. */
CELL(free_memory)
{
	buf_printf(out, "%" PRId64, cell_number(row, NODE_MEMORY_MB) - cell_number(row, NODE_MEMORY_USED_MB));
}

#define NONE "(null)"
#define ALWAYS(text) FIXED(text), .flags = OF_PARTITION
#define RULE .cell = rule, .flags = OF_PARTITION
#define SUM(fn) .cell = (fn), .order = order_natural, .flags = SUMMED
#define RANGE(fn) .cell = (fn), .order = order_natural, .flags = RANGED
#define STATE(fn) FROM(fn, NODE_STATE), "n/a", .order = order_state
#define LIMIT .cell = time_limit, .absent = "n/a", .order = order_time_limit, .flags = OF_PARTITION

const struct table_field sinfo_fields[] = {
	{ "AllocMem", 0, "ALLOCMEM", NUMBER(NODE_MEMORY_USED_MB) },
	{ "AllocNodes", 'S', "ALLOCNODES", ALWAYS("all") },
	{ "Available", 'a', "AVAIL", ALWAYS("up") },
	{ "Cluster", 'V', "CLUSTER", FIXED("N/A") },
	{ "Comment", 0, "COMMENT", TEXT(NODE_UNCONTAINED, NONE) },
	{ "Cores", 'Y', "CORES", RANGE(range) },
	{ "CPUs", 'c', "CPUS", RANGE(range) },
	{ "CPUsLoad", 'O', "CPU_LOAD", FIXED("N/A") },
	{ "CPUsState", 'C', "CPUS(A/I/O/T)", SUM(tally) },
	{ "DefaultTime", 'L', "DEFAULTTIME", LIMIT },
	{ "Disk", 'd', "TMP_DISK", FIXED("0") },
	{ "Extra", 0, "EXTRA", FIXED(NONE) },
	{ "Features", 'f', "AVAIL_FEATURES", TEXT(NODE_FEATURES, NONE) },
	{ "features_act", 'b', "ACTIVE_FEATURES", TEXT(NODE_FEATURES, NONE) },
	{ "FreeMem", 'e', "FREE_MEM", .cell = free_memory, .order = order_natural },
	{ "Gres", 'G', "GRES", TEXT(NODE_GRES, NONE) },
	{ "GresUsed", 0, "GRES_USED", .cell = gpus_used },
	{ "Groups", 'g', "GROUPS", RULE },
	{ "MaxCPUsPerNode", 'B', "MAX_CPUS_PER_NODE", ALWAYS("UNLIMITED") },
	{ "Memory", 'm', "MEMORY", RANGE(range) },
	{ "NodeAddr", 'o', "NODE_ADDR", TEXT(NODE_ADDRESS, ""), .order = order_natural },
	{ "NodeAI", 'A', "NODES(A/I)", SUM(tally) },
	{ "NodeAIOT", 'F', "NODES(A/I/O/T)", SUM(tally) },
	{ "NodeHost", 'n', "HOSTNAMES", TEXT(NODE_NAME, ""), .order = order_natural },
	{ "NodeList", 'N', "NODELIST", SUM(node_list) },
	{ "Nodes", 'D', "NODES", SUM(node_count) },
	{ "OverSubscribe", 'h', "OVERSUBSCRIBE", ALWAYS("NO") },
	{ "Partition", 'P', "PARTITION", .cell = partition_name, .flags = OF_PARTITION },
	{ "PartitionName", 'R', "PARTITION", .cell = partition_name, .flags = OF_PARTITION },
	{ "Port", 0, "PORT", FIXED("0") },
	{ "PreemptMode", 'M', "PREEMPT_MODE", RULE },
	{ "PriorityJobFactor", 'I', "PRIO_JOB_FACTOR", ALWAYS("1") },
	{ "PriorityTier", 'p', "PRIO_TIER", RULE },
	{ "Reason", 'E', "REASON", TEXT(NODE_REASON, "none") },
	{ "Root", 'r', "ROOT", ALWAYS("no") },
	{ "Size", 's', "JOB_SIZE", RULE },
	{ "SocketCoreThread", 'z', "S:C:T", RANGE(topology) },
	{ "Sockets", 'X', "SOCKETS", RANGE(range) },
	{ "StateCompact", 't', "STATE", STATE(short_state) },
	{ "StateComplete", 0, "STATECOMPLETE", STATE(full_state) },
	{ "StateLong", 'T', "STATE", STATE(cell_text) },
	{ "Threads", 'Z', "THREADS", RANGE(range) },
	{ "Time", 'l', "TIMELIMIT", LIMIT },
	{ "TimeStamp", 'H', "TIMESTAMP", FROM(held_since, NODE_HOLD_MS), "Unknown", .order = order_number },
	{ "User", 'u', "USER", .cell = holder, .absent = "Unknown" },
	{ "UserLong", 'U', "USER", .cell = holder, .absent = "Unknown" },
	{ "Version", 'v', "VERSION", FIXED("N/A") },
	{ "Weight", 'w', "WEIGHT", FIXED("1") },
	{ 0 },
};

const struct table_field sinfo_partition_place = { "", .order = order_place };
