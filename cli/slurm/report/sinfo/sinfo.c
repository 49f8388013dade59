#include <sys/param.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/listing.h"
#include "cli/slurm/report/node.h"
#include "cli/slurm/report/sinfo/fields.h"
#include "cli/slurm/report/sinfo/reservations.h"

#define PARTITION_FORMAT "%#P %.5a %.10l %.6D %.6t %N"
#define LONG_PARTITION_FORMAT "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
#define SUMMARY_FORMAT "%#P %.5a %.10l %.16F %N"
#define NODE_FORMAT "%#N %.6D %.#P %6t"
#define LONG_NODE_FORMAT "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
#define REASON_FORMAT "%#E %9u %19H %N"
#define LONG_REASON_FORMAT "%#E %12U %19H %6t %N"
#define ALL_FORMAT                                                                                           \
	"%a|%b|%c|%d|%e|%f|%g|%h|%l|%m|%n|%o|%p|%r|%s|%t|%u|%v|%w|%z|"                                       \
	"%A |%B |%C |%D |%E |%F |%G |%H |%I |%L |%M |%N |%O |%P |%R |%S |%T |%U |%V |%X |%Y |%Z "

struct sinfo {
	struct listing listing;
	const char *partitions, *states, *nodes;
	bool all, by_node, summary, reasons, responding, dead, exact, reservations;
	struct format format, order;
	json_t *node_set;
};

static void sinfo_free(struct sinfo *sinfo)
{
	format_free(&sinfo->format);
	format_free(&sinfo->order);
	json_decref(sinfo->node_set);
}

#define AT(member) offsetof(struct sinfo, member)

static const struct option_row options[] = {
	{ "partition", 'p', "NAMES", take_text, AT(partitions), .help = "only these partitions" },
	{ "all", 'a', NULL, take_flag, AT(all), .help = "partitions without nodes too" },
	{ "states", 't', "STATES", take_text, AT(states),
	  .help = "only nodes in these states, such as idle,mix" },
	{ "nodes", 'n', "NODES", take_text, AT(nodes), .help = "only these nodes" },
	{ "responding", 'r', NULL, take_flag, AT(responding), .help = "only nodes that are connected" },
	{ "dead", 'd', NULL, take_flag, AT(dead), .help = "only those that are not" },
	{ "Node", 'N', NULL, take_flag, AT(by_node), .help = "a row for each node" },
	{ "exact", 'e', NULL, take_flag, AT(exact), .help = "nodes of different sizes apart" },
	{ "summarize", 's', NULL, take_flag, AT(summary), .help = "a row for each partition" },
	{ "list-reasons", 'R', NULL, take_flag, AT(reasons), .help = "why nodes take no jobs" },
	{ "reservation", 'T', NULL, take_flag, AT(reservations), .help = "reservations instead" },
	{ 0 },
};

static const struct option_variable variables[] = { { "SINFO_ALL", "all" },
						    { "SINFO_PARTITION", "partition" },
						    { 0 } };

/* A node is in a state if it has one of @any and all of @all. As in Slurm, a drained node is also idle. */
static const struct {
	const char *names;
	unsigned any, all;
} states[] = {
	{ "idle", NODE_IS_IDLE, 0 },
	{ "mix,mixed", NODE_IS_MIXED, 0 },
	{ "alloc,allocated", NODE_IS_BUSY, 0 },
	{ "down", NODE_IS_DOWN, 0 },
	{ "drain", NODE_IS_DRAIN, 0 },
	{ "drng,draining", NODE_IS_BUSY, NODE_IS_DRAIN },
	{ "drained", NODE_IS_IDLE, NODE_IS_DRAIN },
	{ "comp,completing", NODE_IS_COMPLETING, 0 },
	{ "no_respond,not_responding", NODE_IS_SILENT, 0 },
	{ "maint", NODE_IS_MAINT, 0 },
	{ "resv,reserved", NODE_IS_RESERVED | NODE_IS_MAINT, 0 },
	{ "powered_down", NODE_IS_ASLEEP, 0 },
	{ "powering_up", NODE_IS_WAKING, 0 },
	{ "all", ~0u, 0 },
	/* A script may ask for Slurm's other states, and finds no node in them. */
	{ "cloud,fail,failing,futr,future,npc,perfctrs,planned,power_down,powering_down,"
	  "reboot,reboot_issued,reboot_requested,unk,unknown",
	  0, 0 },
};

/* 1 if a node with @flags is in any state of @list, or in all where they are joined by '&'. */
static int in_states(const char *list, unsigned flags, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(list);
	bool any = false, all = true;
	for (char *rest = copy, *name; (name = strsep(&rest, ",&"));) {
		size_t i = 0;
		while (i < ARRAY_SIZE(states) && !text_list_has_any_case(states[i].names, name))
			i++;
		if (i == ARRAY_SIZE(states))
			return err_set(
				err, -EINVAL,
				"Invalid node state specified: %s; expected idle, mix, alloc, drain or down",
				name);
		bool in = (flags & states[i].any) && (flags & states[i].all) == states[i].all;
		any |= in;
		all &= in;
	}
	return strchr(list, '&') ? all : any;
}

static bool node_wanted(const struct sinfo *sinfo, row_t node)
{
	bool silent = node_flags(node) & NODE_IS_SILENT;
	return (sinfo->states ? in_states(sinfo->states, node_flags(node), NULL) > 0
			      : !(sinfo->reasons && node_takes_jobs(node))) &&
	       (!sinfo->nodes || js_bool(sinfo->node_set, node[NODE_NAME])) &&
	       !(silent ? sinfo->responding : sinfo->dead);
}

struct groups {
	row_list list; /* of struct group */
	json_t *index; /* what a group prints: its place in the list */
};

static void groups_free(struct groups *groups)
{
	VEC_EACH(row, &groups->list) {
		struct group *group = (struct group *)group_of(*row);
		VEC_FREE(&group->members);
		free(group);
	}
	VEC_FREE(&groups->list);
	json_decref(groups->index);
}

static void add_likeness(const struct sinfo *sinfo, const struct group *group, struct buf *key)
{
	VEC_EACH(item, &sinfo->format.items)
		if (item->field && !(item->field->flags & (sinfo->exact ? SUMMED : SUMMED | RANGED))) {
			field_print(item->field, group->node, key);
			buf_add_str(key, "\n");
		}
	if (sinfo->by_node)
		buf_printf(key, "%s %s", group->node[NODE_NAME], js_str_or_empty(group->partition, "name"));
}

/* With @node NULL, adds a line for a partition that has none to show. */
static void add(struct groups *groups, const struct sinfo *sinfo, const json_t *partition, size_t place,
		row_t node)
{
	struct group alone = { .partition = partition, place, { &node, node != NULL, 0 } };
	for (size_t i = 0; i < NODE_COLUMNS; i++)
		alone.node[i] = node ? node[i] : "";
	AUTO(buf_free) struct buf key = { 0 };
	add_likeness(sinfo, &alone, &key);
	if (!json_object_get(groups->index, buf_str(&key))) {
		json_object_set_new_nocheck(groups->index, buf_str(&key), json_integer(groups->list.count));
		alone.members = (row_list){ 0 };
		VEC_PUSH(&groups->list, xmemdup(&alone, sizeof(alone)));
	}
	struct group *group =
		(struct group *)group_of(groups->list.items[js_int(groups->index, buf_str(&key))]);

	/* A node that is in two partitions counts once in a line that covers both. */
	buf_printf(&key, "\n\n%s", alone.node[NODE_NAME]);
	if (node && !json_object_get(groups->index, key.data)) {
		json_object_set_new_nocheck(groups->index, key.data, json_true());
		VEC_PUSH(&group->members, node);
	}
}

static bool prints_partition(const struct format *format)
{
	VEC_EACH(item, &format->items)
		if (item->field && (item->field->letter == 'P' || item->field->letter == 'R'))
			return true;
	return false;
}

static void gather(const struct sinfo *sinfo, const struct rows *rows, struct groups *groups)
{
	size_t place;
	json_t *partition;
	json_array_foreach(json_object_get(rows->reply.header, "partitions"), place, partition) {
		const char *name = js_str_or_empty(partition, "name");
		if (sinfo->partitions ? !text_list_has_any_case(sinfo->partitions, name)
				      : !sinfo->all && !partition_is_shown(partition, rows))
			continue;
		bool empty = true;
		for (size_t i = 0; i < rows->count; i++) {
			row_t node = rows_at(rows, i);
			if (text_list_has(node[NODE_PARTITIONS], name) && node_wanted(sinfo, node)) {
				add(groups, sinfo, partition, place, node);
				empty = false;
			}
		}
		if (empty && !sinfo->by_node && !sinfo->reasons && prints_partition(&sinfo->format))
			add(groups, sinfo, partition, place, NULL);
	}
}

/* Slurm cuts a reason at its least width. Drover's reasons are sentences, which are of no use cut. */
static void widen(struct format *format, const row_list *rows)
{
	AUTO(buf_free) struct buf value = { 0 };
	VEC_EACH(item, &format->items) {
		if (!item->widen)
			continue;
		item->width = item->field->letter == 'E' ? 20 : 9;
		VEC_EACH(row, rows) {
			buf_truncate(&value, 0);
			field_print(item->field, *row, &value);
			item->width = MAX(item->width, (int)value.len);
		}
	}
}

static int list(void *context)
{
	struct sinfo *sinfo = context;
	AUTO(rows_free) struct rows rows = { 0 };
	AUTO(groups_free) struct groups groups = { .index = json_object() };
	struct err err;
	int r = rows_fetch("partition.nodes", NULL, NODE_COLUMNS, &rows, &err);
	if (r < 0)
		return complain_of_load("slurm_load_partitions", r, &err);
	gather(sinfo, &rows, &groups);
	format_sort(&sinfo->order, &groups.list);
	widen(&sinfo->format, &groups.list);
	listing_print_top(&sinfo->listing, &sinfo->format);
	VEC_EACH(row, &groups.list)
		format_print(&sinfo->format, *row);
	return 0;
}

static int prepare_formats(struct sinfo *sinfo, struct err *err)
{
	const struct listing *listing = &sinfo->listing;
	const char *standard = listing->long_form ? LONG_PARTITION_FORMAT : PARTITION_FORMAT;
	if (sinfo->summary)
		standard = SUMMARY_FORMAT;
	else if (sinfo->by_node)
		standard = listing->long_form ? LONG_NODE_FORMAT : NODE_FORMAT;
	else if (sinfo->reasons)
		standard = listing->long_form ? LONG_REASON_FORMAT : REASON_FORMAT;
	const char *order = listing->order ? listing->order : getenv("SINFO_SORT");
	if (!order || !*order)
		order = sinfo->by_node || sinfo->reasons ? "N" : "#P,-t";
	int r = listing_format(listing, "SINFO", sinfo_fields, standard,
			       strcmp(standard, PARTITION_FORMAT) != 0, ALL_FORMAT, &sinfo->format, err);
	r = r < 0 ? r : format_parse_order(order, sinfo_fields, &sinfo->order, err);
	VEC_EACH(item, &sinfo->order.items)
		if (item->widen && (item->field->flags & OF_PARTITION))
			item->field = &sinfo_partition_place;
	return r;
}

int sinfo_main(int argc, char **argv)
{
	AUTO(sinfo_free) struct sinfo sinfo = { 0 };
	struct option_set set = { "sinfo [OPTION...]", .rows = listing_options, .own_rows = options };
	struct err err;
	int r = take_variables(variables, options, &sinfo, &err);
	r = r < 0 ? r : options_parse(&set, argc, argv, &sinfo, &err);
	if (r >= 0 && r < argc)
		r = err_set(&err, -EINVAL, "Unrecognized option: %s", argv[r]);
	/* A misspelt state would otherwise look like one that no node is in. */
	if (r >= 0 && sinfo.states)
		r = in_states(sinfo.states, 0, &err);
	if (r >= 0 && sinfo.nodes)
		r = node_set_parse(sinfo.nodes, &sinfo.node_set, &err);
	if (r < 0 || prepare_formats(&sinfo, &err) < 0 || check_clusters(sinfo.listing.clusters, &err) < 0)
		return complain(1, "%s", err.text);
	if (sinfo.listing.help_names)
		listing_print_names(sinfo_fields);
	else if (sinfo.reservations)
		return listing_repeat(&sinfo.listing, list_reservations, &sinfo.listing);
	else
		return listing_repeat(&sinfo.listing, list, &sinfo);
	return 0;
}
