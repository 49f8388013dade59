/* Entries as they are stored. One that is deleted keeps its record, by which a repeated request is known. */
#include <sys/param.h>

#include "headnode/accounts/tree.h"

struct limit_key {
	char s[32];
};

static struct limit_key limit_key(enum limit_scope scope, enum limit_measure measure)
{
	static const char *const scopes[SCOPE_COUNT] = { "group", "job", "user", "account" };
	static const char *const measures[MEASURE_COUNT] = { "jobs",  "cpus",      "memory_mb", "gpus",
							     "nodes", "submitted", "wall_s" };
	struct limit_key key;
	snprintf(key.s, sizeof(key.s), "%s_%s", scopes[scope], measures[measure]);
	return key;
}

void entry_save(struct step *step, struct entry *entry)
{
	json_t *body = fields_write(settings_fields, &entry->set), *limits = json_object();
	js_set_text(body, entry->kind == ENTRY_USER || entry->user ? "user" : "name", entry->name);
	if (entry->set.parent)
		js_set_text(body, "parent", entry->set.parent->name);
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			if (entry->set.limits[scope][measure] != NO_LIMIT)
				js_set_int(limits, limit_key(scope, measure).s,
					   entry->set.limits[scope][measure]);
	json_object_set_new(body, "limits", limits);
	if (!entry->number)
		entry->number = ++accounts_of(step->cluster)->last_number;
	batch_put(&step->out->batch, entry->kind == ENTRY_QOS ? RECORD_QOS : RECORD_ACCOUNT, entry->number,
		  body);
}

static void read_limits(const json_t *limits, struct settings *set)
{
	for (int scope = 0; json_object_size(limits) && scope < SCOPE_COUNT; scope++)
		for (int measure = 0; measure < MEASURE_COUNT; measure++) {
			const json_t *value = json_object_get(limits, limit_key(scope, measure).s);
			if (json_is_integer(value))
				set->limits[scope][measure] = MAX(json_integer_value(value), NO_LIMIT);
		}
}

/* An account that was moved can come before its parent, which stands under root until its own turn. */
static struct entry *account_for(struct accounts *accounts, const char *name)
{
	struct entry *account = entry_get(accounts, ENTRY_ACCOUNT, name);
	if (account != accounts->root && !account->set.parent)
		account->set.parent = accounts->root;
	return account;
}

int accounts_load(struct jobs *jobs, enum record_kind kind, int64_t number, const json_t *body,
		  struct err *err)
{
	struct accounts *accounts = jobs->accounts;
	if (kind == RECORD_USAGE)
		return usage_load(accounts, number, body, err);
	const char *name = js_str(body, "name"), *user = js_str(body, "user"),
		   *above = js_str(body, "parent");
	if (!name == !user || (user && kind == RECORD_QOS))
		return err_set(err, -EBADMSG, "it has no name");
	struct entry *parent = above && kind != RECORD_QOS ? account_for(accounts, above) : NULL;
	struct entry *entry = kind == RECORD_QOS ? entry_get(accounts, ENTRY_QOS, name)
			      : name             ? account_for(accounts, name)
						 : entry_get(accounts, ENTRY_USER, user);
	if (user && parent)
		entry = member_get(accounts, entry, parent);
	if (entry_within(parent, entry))
		return err_set(err, -EBADMSG, "%s is below itself", entry_title(entry).s);
	parent = parent ?: entry->set.parent;
	settings_free(&entry->set);
	entry->set = settings_default();
	entry->set.parent = parent;
	entry->number = number;
	accounts->last_number = MAX(accounts->last_number, number);
	read_limits(json_object_get(body, "limits"), &entry->set);
	return fields_read(settings_fields, body, &entry->set, err);
}
