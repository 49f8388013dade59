/* drover inventory: nodes in groups of identical hardware, and how the odd ones differ from their peers. */
#include <sys/param.h>

#include "cli/admin/admin.h"
#include "cli/admin/profile.h"
#include "lib/hostlist.h"
#include "lib/text.h"

struct group {
	json_t *profile;
	int64_t memory_mb;
	struct hostlist names;
};

typedef VEC(struct group) groups;

static void groups_free(groups *all)
{
	VEC_EACH(group, all) {
		json_decref(group->profile);
		hostlist_free(&group->names);
	}
	VEC_FREE(all);
}

/* What the kernel leaves of like nodes' memory differs a little. */
static bool differs(const struct group *a, const struct group *b, const char *aspect)
{
	if (streq(aspect, "memory"))
		return llabs(a->memory_mb - b->memory_mb) > MAX(a->memory_mb / 128, 16);
	return !streq(js_str(a->profile, aspect), js_str(b->profile, aspect));
}

static size_t count_differences(const struct group *a, const struct group *b)
{
	size_t count = 0;
	const char *aspect;
	json_t *words;
	json_object_foreach(a->profile, aspect, words)
		count += differs(a, b, aspect);
	return count;
}

static void add_node(groups *all, const json_t *node)
{
	struct group fresh = { profile_of(json_object_get(node, "inventory")),
			       .memory_mb = js_int(node, "memory_mb") };
	size_t i = 0;
	while (i < all->count && count_differences(&all->items[i], &fresh))
		i++;
	if (i == all->count)
		VEC_PUSH(all, fresh);
	else
		json_decref(fresh.profile);
	hostlist_add(&all->items[i].names, js_str_or_empty(node, "name"));
}

/* The most alike of the groups of the same product that are at least twice as large, or NULL. */
static const struct group *find_peers(const groups *all, const struct group *odd)
{
	const struct group *best = NULL;
	VEC_EACH(group, all)
		if (group->names.names.count >= 2 * odd->names.names.count &&
		    !differs(odd, group, "product") &&
		    (!best || count_differences(odd, group) < count_differences(odd, best)))
			best = group;
	return best;
}

static json_t *describe(const groups *all, const struct group *group)
{
	const struct group *peers = find_peers(all, group);
	AUTO(freep) char *names = hostlist_format(&group->names);
	AUTO(freep) char *peer_names = peers ? hostlist_format(&peers->names) : NULL;
	json_t *differences = json_object(), *words;
	const char *aspect;
	json_object_foreach(peers ? peers->profile : NULL, aspect, words)
		if (differs(group, peers, aspect))
			json_object_set(differences, aspect, words);
	return js_pack("{s:s, s:I, s:O, s:s?, s:o}", "nodes", names, "count",
		       (json_int_t)group->names.names.count, "hardware", group->profile, "peers", peer_names,
		       "peers_have", differences);
}

static void print_group(const json_t *group)
{
	const char *peers = js_str(group, "peers"), *aspect;
	int count = js_int(group, "count");
	json_t *words;
	printf("%s: %d node%s%s%s\n", js_str(group, "nodes"), count, count == 1 ? "" : "s",
	       peers ? ", odd beside " : "", peers ? peers : "");
	json_object_foreach(json_object_get(group, "hardware"), aspect, words) {
		const char *own = json_string_value(words),
			   *theirs = js_str(json_object_get(group, "peers_have"), aspect);
		if (theirs)
			printf("! %-11s %s, where its peers have %s\n", aspect, *own ? own : "none",
			       *theirs ? theirs : "none");
		else if (*own)
			printf("  %-11s %s\n", aspect, own);
	}
}

static void print_row(const char *name, const char *class, const char *serial, json_t *profile, bool headings)
{
	size_t left = json_object_size(profile);
	const char *aspect;
	json_t *words;
	print_csv_cell(name, ',');
	print_csv_cell(class, ',');
	print_csv_cell(serial, ',');
	json_object_foreach(profile, aspect, words)
		print_csv_cell(headings ? aspect : json_string_value(words), --left ? ',' : '\n');
}

static void print_csv(const json_t *nodes)
{
	AUTO_JSON *empty = profile_of(NULL);
	print_row("node", "class", "serial", empty, true);
	size_t i;
	json_t *node;
	json_array_foreach(nodes, i, node) {
		const json_t *inventory = json_object_get(node, "inventory");
		AUTO_JSON *profile = profile_of(inventory);
		print_row(js_str_or_empty(node, "name"), js_str_or_empty(node, "class"),
			  js_str_or_empty(json_object_get(inventory, "system"), "serial"), profile, false);
	}
}

static json_t *group_nodes(const json_t *nodes)
{
	AUTO(groups_free) groups all = { 0 };
	size_t i;
	json_t *node, *list = json_array();
	json_array_foreach(nodes, i, node)
		if (js_str(node, "class"))
			add_node(&all, node);
	VEC_EACH(group, &all)
		hostlist_sort(&group->names);
	VEC_EACH(group, &all)
		json_array_append_new(list, describe(&all, group));
	return list;
}

int verb_inventory(const struct invocation *in, struct err *err)
{
	if (in->options[OPT_JSON] && in->options[OPT_CSV])
		return err_set(err, -EINVAL, "expected only one of --json and --csv");
	AUTO_JSON *nodes = NULL;
	int r = nodes_fetch(js_pack("{s:o, s:b}", "nodes", js_text(in->operands[0]), "inventory", true),
			    &nodes, err);
	if (r < 0)
		return r;
	if (in->options[OPT_CSV]) {
		print_csv(nodes);
		return 0;
	}
	AUTO_JSON *list = group_nodes(nodes);
	size_t i;
	json_t *item;
	if (!in->options[OPT_JSON]) {
		json_array_foreach(list, i, item) {
			fputs(i ? "\n" : "", stdout);
			print_group(item);
		}
		return 0;
	}
	AUTO_JSON *export = js_pack("{s:O, s:{}}", "groups", list, "nodes");
	json_array_foreach(nodes, i, item)
		json_object_set(json_object_get(export, "nodes"), js_str_or_empty(item, "name"),
				json_object_get(item, "inventory"));
	print_json(export);
	return 0;
}
