/* "account.list" and "job.shares". */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/accounts/tree.h"
#include "lib/columns.h"

struct query {
	const struct cluster *cluster;
	bool own, usage;
};

static void add_figure(struct buf *rows, int decimals, double value)
{
	buf_printf(rows, "%.*f", decimals, value);
	buf_add_field(rows, "");
}

static void add_number(struct buf *rows, int64_t value)
{
	if (value != NO_LIMIT)
		buf_printf(rows, "%" PRId64, value);
	buf_add_field(rows, "");
}

/* As Slurm shows them: among all who are listed beside it, whether or not they have jobs now. */
static void add_parts(struct jobs *jobs, struct entry *entry, struct buf *rows)
{
	const struct entry *parent = entry->set.parent;
	int64_t cpu_s = sched_owner_past(jobs->sched, entry->owner).cpu_s;
	add_figure(rows, 6, (double)entry->set.shares / (double)parent->listed.shares);
	add_number(rows, cpu_s);
	add_figure(rows, 6, (double)cpu_s / (double)MAX(parent->listed.cpu_s, 1));
	add_figure(rows, 6, sched_standing_of(jobs->sched, entry->owner).fair_share);
}

/* Each account comes before what is in it. */
static void add_up(struct jobs *jobs, const entry_list *entries)
{
	VEC_EACH(each, entries) {
		struct entry *entry = *each, *parent = entry->set.parent;
		entry->listed.shares = entry->listed.cpu_s = 0;
		if (!parent)
			continue;
		parent->listed.shares += entry->set.shares;
		parent->listed.cpu_s += sched_owner_past(jobs->sched, entry_owner(jobs, entry)).cpu_s;
	}
}

static const char *organization_of(const struct entry *account)
{
	const struct entry *parent = account->set.parent;
	return account->set.organization ?: parent && parent->set.parent ? parent->name : account->name;
}

static void add_qos(const struct query *query, const struct entry *entry, struct buf *rows)
{
	const struct entry *above = entry;
	if (query->own || entry->kind == ENTRY_QOS)
		buf_add_str(rows, entry->set.qos ?: "");
	else
		entry_list_qos(query->cluster, entry, rows);
	buf_add_field(rows, "");
	while (!query->own && !above->set.default_qos && above->set.parent)
		above = above->set.parent;
	buf_add_field(rows, above->set.default_qos
				    ? entry_default_qos(accounts_of(query->cluster), entry)->name
				    : "");
}

static void add_row(const struct query *query, struct entry *entry, struct buf *rows)
{
	const struct entry *named = entry->user ? entry->set.parent : entry;
	add_number(rows, entry->number);
	buf_add_field(rows, named->name);
	buf_add_field(rows, entry->user ? entry->name : "");
	add_number(rows, entry->user && entry->had_job ? (int64_t)entry->uid : NO_LIMIT);
	buf_add_field(rows, !entry->user && entry->set.parent ? entry->set.parent->name : "");
	add_number(rows, entry_depth(entry));
	buf_add_field(rows, entry->user ? entry->user->set.default_account ?: "" : "");
	buf_add_field(rows, named->set.description ?: query->own ? "" : named->name);
	buf_add_field(rows, query->own ? named->set.organization ?: "" : organization_of(named));
	add_number(rows, entry->set.shares);
	add_number(rows, entry->kind == ENTRY_QOS ? entry->set.priority : NO_LIMIT);
	buf_add_field(rows, entry->set.deny_on_limit ? "DenyOnLimit" : "");
	add_qos(query, entry, rows);
	if (query->usage && entry->set.parent)
		add_parts(jobs_of(query->cluster), entry, rows);
	else
		for (int column = ACCOUNT_PART; column < ACCOUNT_LIMITS; column++)
			buf_add_field(rows, "");
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			add_number(rows, query->own ? entry->set.limits[scope][measure]
						    : entry_limit(entry, scope, measure));
}

/* Each account comes before its users, and they before its accounts. */
static int by_place(const void *pa, const void *pb)
{
	const struct entry *a = *(struct entry *const *)pa, *b = *(struct entry *const *)pb;
	int depth_a = entry_depth(a), depth_b = entry_depth(b);
	for (int depth = depth_a; depth > depth_b; depth--)
		a = a->set.parent;
	for (int depth = depth_b; depth > depth_a; depth--)
		b = b->set.parent;
	if (a == b)
		return depth_a - depth_b;
	while (a->set.parent != b->set.parent) {
		a = a->set.parent;
		b = b->set.parent;
	}
	return a->kind != b->kind ? (int)b->kind - (int)a->kind : strcmp(a->name, b->name);
}

static bool is_guest(const struct entry *entry)
{
	return entry->user && entry->had_job && entry->set.parent->set.added && !entry->user->set.added;
}

static bool is_wanted(const struct entry *entry, const json_t *header)
{
	if (entry->kind == ENTRY_USER || (entry->kind == ENTRY_QOS) != js_bool(header, "qos"))
		return false;
	return entry->set.added || (js_bool(header, "usage") && is_guest(entry));
}

static bool page_is_full(const struct buf *rows, size_t next, json_t *header)
{
	if (rows->len >= PAGE_BYTES)
		js_set_int(header, "after", (int64_t)next);
	return rows->len >= PAGE_BYTES;
}

int method_account_list(struct step *step, const struct request *request, UNUSED struct err *err)
{
	struct query query = { step->cluster, js_bool(request->header, "own"),
			       js_bool(request->header, "usage") };
	AUTO(entry_list_free) entry_list entries = { 0 };
	VEC_EACH(entry, &accounts_of(step->cluster)->all)
		if (is_wanted(*entry, request->header))
			VEC_PUSH(&entries, *entry);
	if (entries.count && !js_bool(request->header, "qos"))
		qsort(entries.items, entries.count, sizeof(struct entry *), by_place);
	if (query.usage)
		add_up(jobs_of(step->cluster), &entries);
	json_t *header = js_pack("{s:i}", "columns", ACCOUNT_COLUMNS);
	struct buf rows = { 0 };
	for (size_t i = MAX(js_int(request->header, "after"), 0);
	     i < entries.count && !page_is_full(&rows, i, header); i++)
		add_row(&query, entries.items[i], &rows);
	return reply(step, request->ticket, header, &rows);
}

int method_job_shares(struct step *step, const struct request *request, UNUSED struct err *err)
{
	const struct sched_policy *policy = &step->cluster->config->policy;
	json_t *weights = json_object();
	js_set_int(weights, "fair_share", policy->fair_share_weight);
	js_set_int(weights, "age", policy->age_weight);
	js_set_int(weights, "brevity", policy->brevity_weight);
	js_set_int(weights, "size", policy->size_weight);
	js_set_int(weights, "qos", policy->qos_weight);
	return reply(step, request->ticket, js_pack("{s:o}", "weights", weights), NULL);
}
