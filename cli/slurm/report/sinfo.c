#include <assert.h>
#include <inttypes.h>

#include "cli/slurm/options.h"
#include "cli/slurm/report/table.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

#define PARTITION_FORMAT "%9P %.5a %.10l %.6D %.6t %N"
#define SUMMARY_FORMAT "%9P %.5a %.10l %.16F %N"
#define NODE_FORMAT "%10N %.6D %.9P %6t"
#define LONG_NODE_FORMAT "%10N %.6D %.9P %.11T %.4c %.8m %.10f %E"
#define REASON_FORMAT "%16N %E"

/* Their values are sums over a row's nodes, so they do not tell rows apart. */
#define SUMMED_LETTERS "DNCF"

struct sinfo {
	const char *format, *partitions, *states, *nodes;
	bool no_header, by_node, long_form, summary, reasons, responding, ignored;
};

#define AT(member) offsetof(struct sinfo, member)

static const struct option_row options[] = {
	{ "partition", 'p', "NAMES", take_text, AT(partitions), .help = "only these partitions" },
	{ "states", 't', "STATES", take_text, AT(states),
	  .help = "only nodes in these states, such as idle,mix" },
	{ "nodes", 'n', "NODES", take_text, AT(nodes), .help = "only these nodes" },
	{ "responding", 'r', NULL, take_flag, AT(responding), .help = "only nodes that are connected" },
	{ "Node", 'N', NULL, take_flag, AT(by_node), .help = "a row for each node" },
	{ "long", 'l', NULL, take_flag, AT(long_form), .help = "a row for each node, with its size" },
	{ "summarize", 's', NULL, take_flag, AT(summary), .help = "a row for each partition" },
	{ "list-reasons", 'R', NULL, take_flag, AT(reasons), .help = "why nodes take no jobs" },
	{ "format", 'o', "FORMAT", take_text, AT(format), .help = "the columns, such as '%P %c %m %N'" },
	{ "noheader", 'h', NULL, take_flag, AT(no_header), .help = "no headings" },
	/* There are no hidden partitions. */
	{ "all", 'a', NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

static const struct column_kind kinds[] = {
	{ 'P', "PARTITION" },      { 'R', "PARTITION" },   { 'a', "AVAIL" },
	{ 'l', "TIMELIMIT" },      { 'L', "DEFAULTTIME" }, { 'D', "NODES" },
	{ 'F', "NODES(A/I/O/T)" }, { 't', "STATE" },       { 'T', "STATE" },
	{ 'N', "NODELIST" },       { 'n', "HOSTNAMES" },   { 'c', "CPUS" },
	{ 'C', "CPUS(A/I/O/T)" },  { 'm', "MEMORY" },      { 'G', "GRES" },
	{ 'f', "AVAIL_FEATURES" }, { 'E', "REASON" },      { 0 },
};

enum {
	ALLOCATED,
	IDLE,
	OTHER,
	TALLIES
};

/* One line of output: nodes that agree in all that is printed. */
struct group {
	const json_t *partition;
	row_t node; /* any one of them; NULL for an empty partition */
	struct hostlist names;
	int64_t nodes[TALLIES], cpus[TALLIES];
};

struct groups {
	VEC(struct group) list;
	json_t *index; /* printed values: place in the list */
};

static const char *const states[][2] = {
	{ "idle", "idle" },     { "mixed", "mix" },     { "allocated", "alloc" },
	{ "draining", "drng" }, { "drained", "drain" }, { "down", "down" },
};

static size_t state_of(row_t node)
{
	size_t i = 0;
	while (i + 1 < ARRAY_SIZE(states) && !text_after(node[NODE_STATE], states[i][0]))
		i++;
	return i;
}

/* A misspelt state would otherwise look like one that no node is in. */
static int check_states(const char *list, struct err *err)
{
	/* A script may ask for Slurm's other states, and finds no node in them. */
	static const char others[] =
		"all,comp,completing,fail,failing,future,maint,no_respond,npc,planned,"
		"power_down,powered_down,powering_down,powering_up,reboot,reserved,resv,unk,unknown";
	AUTO(freep) char *copy = xstrdup(list);
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		bool known = text_list_has_any_case(others, item);
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			known |= text_index(states[i], ARRAY_SIZE(states[i]), item) >= 0;
		if (!known)
			return err_set(err, -EINVAL, "Invalid node state specified: %s", item);
	}
	return 0;
}

static bool takes_jobs(row_t node)
{
	return !strchr(node[NODE_STATE], '*') && states[state_of(node)][0][0] != 'd';
}

static void add_tally(const int64_t tally[TALLIES], struct buf *out)
{
	buf_printf(out, "%" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, tally[ALLOCATED], tally[IDLE],
		   tally[OTHER], tally[ALLOCATED] + tally[IDLE] + tally[OTHER]);
}

static void node_cell(char letter, row_t node, struct buf *out)
{
	static const signed char plain[] = {
		['T'] = NODE_STATE, ['n'] = NODE_NAME,     ['c'] = NODE_CPUS,  ['m'] = NODE_MEMORY_MB,
		['G'] = NODE_GRES,  ['f'] = NODE_FEATURES, ['E'] = NODE_REASON
	};
	if (!node)
		buf_add_str(out, "n/a");
	else if (letter == 't')
		buf_printf(out, "%s%s", states[state_of(node)][1], strchr(node[NODE_STATE], '*') ? "*" : "");
	else
		buf_add_str(out, *node[plain[(unsigned char)letter]] ? node[plain[(unsigned char)letter]]
								     : "(null)");
}

static void group_cell(char letter, const void *row, struct buf *out)
{
	const struct group *group = row;
	int64_t seconds = js_int(group->partition, letter == 'l' ? "max_time_s" : "default_time_s");
	AUTO(freep) char *names = letter == 'N' ? hostlist_format(&group->names) : NULL;
	if (letter == 'P' || letter == 'R')
		buf_printf(out, "%s%s", js_str_or_empty(group->partition, "name"),
			   letter == 'P' && js_bool(group->partition, "default") ? "*" : "");
	else if (letter == 'a')
		buf_add_str(out, "up");
	else if (letter == 'l' || letter == 'L')
		buf_add_str(out, seconds == TIME_UNLIMITED ? "infinite" : format_duration(seconds).s);
	else if (letter == 'D')
		buf_printf(out, "%zu", group->names.names.count);
	else if (letter == 'F' || letter == 'C')
		add_tally(letter == 'F' ? group->nodes : group->cpus, out);
	else if (names)
		buf_add_str(out, names);
	else
		node_cell(letter, group->node, out);
}

static void add(struct groups *groups, const struct sinfo *sinfo, const struct format *format,
		const json_t *partition, row_t node)
{
	struct group fresh = { partition, .node = node };
	AUTO(buf_free) struct buf key = { 0 };
	VEC_EACH(item, &format->items)
		if (item->kind && !strchr(SUMMED_LETTERS, item->kind->letter)) {
			group_cell(item->kind->letter, &fresh, &key);
			buf_add_str(&key, "\n");
		}
	if (sinfo->by_node && node)
		buf_printf(&key, "%s %s", node[NODE_NAME], js_str_or_empty(partition, "name"));
	const json_t *known = json_object_get(groups->index, buf_str(&key));
	size_t place = known ? (size_t)json_integer_value(known) : groups->list.count;
	if (!known) {
		js_set_int(groups->index, buf_str(&key), place);
		VEC_PUSH(&groups->list, fresh);
	}
	assert(groups->list.items);
	struct group *group = &groups->list.items[place];

	/* A node that is in two partitions counts once in a row that covers both. */
	buf_printf(&key, "\n\n%s", node ? node[NODE_NAME] : "");
	if (!node || json_object_get(groups->index, key.data))
		return;
	js_set_bool(groups->index, key.data, true);
	int64_t used = cell_number(node, NODE_CPUS_USED);
	hostlist_add(&group->names, node[NODE_NAME]);
	group->nodes[used ? ALLOCATED : takes_jobs(node) ? IDLE : OTHER]++;
	group->cpus[ALLOCATED] += used;
	group->cpus[takes_jobs(node) ? IDLE : OTHER] += cell_number(node, NODE_CPUS) - used;
}

static bool node_wanted(const struct sinfo *sinfo, const json_t *named, row_t node)
{
	const char *const *state = states[state_of(node)];
	bool in_state = !sinfo->states || text_list_has_any_case(sinfo->states, state[0]) ||
			text_list_has_any_case(sinfo->states, state[1]) ||
			text_list_has_any_case(sinfo->states, "all") ||
			(text_after(state[0], "drain") && text_list_has_any_case(sinfo->states, "drain"));
	return in_state && (!sinfo->nodes || js_bool(named, node[NODE_NAME])) &&
	       !(sinfo->responding && strchr(node[NODE_STATE], '*')) && !(sinfo->reasons && takes_jobs(node));
}

static int by_node_name(const void *a, const void *b)
{
	const struct group *x = a, *y = b;
	int r = strverscmp(x->node[NODE_NAME], y->node[NODE_NAME]);
	return r ? r : strcmp(js_str_or_empty(x->partition, "name"), js_str_or_empty(y->partition, "name"));
}

static void gather(const struct sinfo *sinfo, const struct format *format, const struct rows *rows,
		   const json_t *named, struct groups *groups)
{
	bool plain =
		!sinfo->by_node && !sinfo->reasons && !sinfo->states && !sinfo->nodes && !sinfo->responding;
	size_t p;
	json_t *partition;
	json_array_foreach(json_object_get(rows->reply.header, "partitions"), p, partition) {
		const char *name = js_str_or_empty(partition, "name");
		if (sinfo->partitions && !text_list_has_any_case(sinfo->partitions, name))
			continue;
		bool empty = true;
		for (size_t i = 0; i < rows->count; i++) {
			row_t node = rows_at(rows, i);
			if (text_list_has(node[NODE_PARTITIONS], name) && node_wanted(sinfo, named, node)) {
				add(groups, sinfo, format, partition, node);
				empty = false;
			}
		}
		/* Classes of hardware that a cluster lacks are shown only on request. */
		if (empty && plain && (sinfo->partitions || js_bool(partition, "default")))
			add(groups, sinfo, format, partition, NULL);
	}
	if (sinfo->by_node && groups->list.count)
		qsort(groups->list.items, groups->list.count, sizeof(struct group), by_node_name);
}

static int list(const struct sinfo *sinfo, struct err *err)
{
	AUTO(format_free) struct format format = { 0 };
	AUTO(rows_free) struct rows rows = { 0 };
	AUTO(hostlist_free) struct hostlist nodes = { 0 };
	int r = format_parse(sinfo->format, kinds, &format, err);
	if (r >= 0 && sinfo->states)
		r = check_states(sinfo->states, err);
	if (r >= 0 && sinfo->nodes)
		r = hostlist_parse(&nodes, sinfo->nodes, err);
	r = r < 0 ? r : rows_fetch("partition.nodes", NULL, NODE_COLUMNS, &rows, err);
	if (r < 0)
		return r;

	AUTO_JSON *named = json_object();
	AUTO_JSON *index = json_object();
	VEC_EACH(name, &nodes.names)
		js_set_bool(named, *name, true);
	struct groups groups = { .index = index };
	gather(sinfo, &format, &rows, named, &groups);
	if (!sinfo->no_header)
		format_print(&format, NULL, NULL);
	VEC_EACH(group, &groups.list) {
		hostlist_sort(&group->names);
		format_print(&format, group_cell, group);
		hostlist_free(&group->names);
	}
	VEC_FREE(&groups.list);
	return 0;
}

int sinfo_main(int argc, char **argv)
{
	struct sinfo sinfo = { .format = getenv("SINFO_FORMAT") };
	struct err err;
	int first = options_parse(&(struct option_set){ "sinfo [OPTION...]", .rows = options }, argc, argv,
				  &sinfo, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	if (first < argc)
		return complain(1, "Unrecognized option: %s", argv[first]);
	if (!sinfo.format) {
		sinfo.by_node |= sinfo.long_form;
		sinfo.format = sinfo.reasons     ? REASON_FORMAT
			       : sinfo.long_form ? LONG_NODE_FORMAT
			       : sinfo.by_node   ? NODE_FORMAT
			       : sinfo.summary   ? SUMMARY_FORMAT
						 : PARTITION_FORMAT;
	}
	return list(&sinfo, &err) < 0 ? complain(1, "%s", err.text) : 0;
}
