/* "account.change": adding, modifying and deleting accounts, users and QOS. */
#include <inttypes.h>

#include "headnode/access/access.h"
#include "headnode/accounts/edit.h"
#include "lib/hostlist.h"
#include "lib/text.h"

static const char *const kind_names[] = {
	[ENTRY_ACCOUNT] = "account", [ENTRY_USER] = "user", [ENTRY_QOS] = "qos"
};

#define EACH_NAME(name, list)                                                                                \
	for (size_t name##_at = 0; name##_at < json_array_size(list); name##_at++)                           \
		for (const char *(name) = json_string_value(json_array_get(list, name##_at)) ?: ""; (name);  \
		     (name) = NULL)

int edits_find(const struct edits *edits, enum entry_kind kind, const char *name, struct entry **ret_entry,
	       struct err *err)
{
	*ret_entry = entry_added(edits->accounts, kind, name);
	if (*ret_entry)
		return 0;
	return err_set(err, -ENOENT, "This %s '%.100s' doesn't exist; 'sacctmgr show %s' lists those that do",
		       kind_names[kind], name, kind_names[kind]);
}

/* It must stay one word in a list, a table and a dump. */
static int check_name(enum entry_kind kind, const char *name, struct err *err)
{
	AUTO(freep) char *printable = text_printable(name, strlen(name));
	if (*name && !strchr("+-", *name) && !strpbrk(name, " ,:'\"|=") && streq(printable, name) &&
	    strlen(name) <= ENTRY_NAME_MAX)
		return 0;
	return err_set(
		err, -EINVAL,
		"'%.100s' cannot name a %s: expected up to %d bytes with no space, quote or any of , : | = "
		"and no + or - in front",
		printable, kind == ENTRY_ACCOUNT ? "new account" : kind_names[kind], ENTRY_NAME_MAX);
}

static int set_all(struct edits *edits, struct entry *entry, const json_t *change, struct err *err)
{
	const json_t *pair;
	size_t i;
	int r = 0;
	edits_touch(edits, entry);
	json_array_foreach(json_object_get(change, "set"), i, pair) {
		const char *key = json_string_value(json_array_get(pair, 0));
		const char *value = json_string_value(json_array_get(pair, 1));
		r = key && value ? edits_set(edits, entry, key, value, err)
				 : err_set(err, -EINVAL, "a setting must be a pair of strings");
		if (r < 0)
			break;
	}
	return r;
}

static void enter(struct edits *edits, struct entry *entry)
{
	edits_touch(edits, entry);
	entry->set.added = true;
	if (entry->kind == ENTRY_ACCOUNT)
		entry->set.parent = edits->accounts->root;
	if (!entry->user || entry->user->set.added)
		return;
	edits_touch(edits, entry->user);
	entry->user->set.added = true;
	str_replace(&entry->user->set.default_account, entry->set.parent->name);
}

static int add_entry(struct edits *edits, struct entry *entry, const json_t *change, struct err *err)
{
	if (entry->set.added && !js_bool(change, "or_modify"))
		return 0;
	if (!entry->set.added)
		enter(edits, entry);
	return set_all(edits, entry, change, err);
}

static void clear(struct edits *edits, struct entry *entry)
{
	struct entry *parent = entry->set.parent;
	edits_touch(edits, entry)->clear_usage = entry->kind == ENTRY_ACCOUNT;
	settings_free(&entry->set);
	entry->set = settings_default();
	entry->set.parent = parent;
}

/* Left in root, an adopted user would escape either the account's limits or their own. */
static struct settings end_adoption(struct edits *edits, struct entry *user)
{
	struct entry *member = member_added(user, edits->accounts->root);
	if (!member || !member->set.adopted)
		return settings_default();
	struct settings own = settings_copy(&member->set);
	own.adopted = false;
	clear(edits, member);
	clear(edits, user);
	return own;
}

static int add_members(struct edits *edits, struct entry *user, const json_t *change, struct err *err)
{
	const json_t *names = json_object_get(change, "accounts");
	if (!json_array_size(names))
		return err_set(err, -EINVAL, "Need name of account to add user to, as in account=NAME");
	AUTO(settings_free) struct settings own = end_adoption(edits, user);
	EACH_NAME(name, names)
	{
		struct entry *account;
		int r = edits_find(edits, ENTRY_ACCOUNT, name, &account, err);
		if (r < 0)
			return r;
		struct entry *member = member_get(edits->accounts, user, account);
		if (member->set.added && !js_bool(change, "or_modify"))
			continue;
		if (!member->set.added) {
			edits_touch(edits, member);
			settings_free(&member->set);
			member->set = settings_copy(&own);
			member->set.parent = account;
			enter(edits, member);
		}
		r = set_all(edits, member, change, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add(struct edits *edits, enum entry_kind kind, const json_t *change, struct err *err)
{
	const json_t *names = json_object_get(change, "names");
	if (!json_array_size(names))
		return err_set(err, -EINVAL, "Need name of %s to add", kind_names[kind]);
	EACH_NAME(name, names)
	{
		int r = check_name(kind, name, err);
		if (r < 0)
			return r;
		struct entry *entry = entry_get(edits->accounts, kind, name);
		r = (kind == ENTRY_USER ? add_members : add_entry)(edits, entry, change, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool lists(const json_t *names, const char *wanted)
{
	EACH_NAME(name, names)
	if (strcasecmp(name, wanted) == 0)
		return true;
	return false;
}

/* Where anyone may run, a limit must hold for a user whom nobody has added. A misspelt name must not pass. */
static int adopt_users(struct edits *edits, const json_t *change, struct err *err)
{
	const json_t *accounts = json_object_get(change, "accounts");
	if (edits->cluster->config->require_account ||
	    (json_array_size(accounts) && !lists(accounts, ROOT_ACCOUNT)))
		return 0;
	EACH_NAME(name, json_object_get(change, "names"))
	{
		const struct entry *user = entry_find(edits->accounts, ENTRY_USER, name);
		if (user && user->set.added)
			continue;
		if (lists(json_object_get(change, "strangers"), name) && !(user && user->submitted))
			return err_set(err, -ENOENT, "There is no uid for user '%.100s'", name);
		int r = check_name(ENTRY_USER, name, err);
		if (r < 0)
			return r;
		struct entry *member = member_get(
			edits->accounts, entry_get(edits->accounts, ENTRY_USER, name), edits->accounts->root);
		enter(edits, member);
		member->set.adopted = true;
	}
	return 0;
}

static int check_known(const struct edits *edits, enum entry_kind kind, const json_t *names, struct err *err)
{
	struct entry *entry;
	EACH_NAME(name, names)
	if (edits_find(edits, kind, name, &entry, err) < 0)
		return -ENOENT;
	return 0;
}

/* For users, their members. "accounts" are those that an entry is directly in. */
static int choose(struct edits *edits, enum entry_kind kind, const json_t *change, entry_list *ret,
		  struct err *err)
{
	const json_t *names = json_object_get(change, "names"),
		     *accounts = json_object_get(change, "accounts");
	if (!json_array_size(names) && !json_array_size(accounts) && !js_bool(change, "all"))
		return err_set(err, -EINVAL, "No conditions given: say which %s, as in name=NAME",
			       kind_names[kind]);
	int r = check_known(edits, kind, names, err);
	r = r < 0 ? r : check_known(edits, ENTRY_ACCOUNT, accounts, err);
	if (r < 0)
		return r;
	VEC_EACH(each, &edits->accounts->all) {
		struct entry *entry = *each;
		if (entry->kind == (kind == ENTRY_USER ? ENTRY_MEMBER : kind) && entry->set.added &&
		    (!json_array_size(names) || lists(names, entry->name)) &&
		    (!json_array_size(accounts) ||
		     (entry->set.parent && lists(accounts, entry->set.parent->name))))
			VEC_PUSH(ret, entry);
	}
	return ret->count ? 0 : err_set(err, -ENOENT, "No %s meets those conditions", kind_names[kind]);
}

static int modify(struct edits *edits, enum entry_kind kind, const json_t *change, struct err *err)
{
	AUTO(entry_list_free) entry_list chosen = { 0 };
	if (!json_array_size(json_object_get(change, "set")))
		return err_set(err, -EINVAL, "You didn't give me anything to set, as in 'set GrpCPUs=32'");
	int r = kind == ENTRY_USER ? adopt_users(edits, change, err) : 0;
	r = r < 0 ? r : choose(edits, kind, change, &chosen, err);
	for (size_t i = 0; r >= 0 && i < chosen.count; i++)
		r = set_all(edits, chosen.items[i], change, err);
	return r;
}

static int settle_user(struct edits *edits, struct entry *user, struct err *err)
{
	AUTO(entry_list_free) entry_list left = { 0 };
	if (member_added(user, entry_find(edits->accounts, ENTRY_ACCOUNT, user->set.default_account)))
		return 0;
	VEC_EACH(member, &user->members)
		if ((*member)->set.added)
			VEC_PUSH(&left, *member);
	if (left.count > 1)
		return err_set(err, -EBUSY, "%s is the DefaultAccount of user %s; choose another first",
			       user->set.default_account, user->name);
	clear(edits, user);
	user->set.added = left.count;
	str_replace(&user->set.default_account, left.count ? left.items[0]->set.parent->name : NULL);
	return 0;
}

/* What the other entries must do, or have done, when @gone is deleted. */
static int settle_others(struct edits *edits, const struct entry *gone, struct err *err)
{
	VEC_EACH(each, &edits->accounts->all) {
		struct entry *entry = *each;
		if (entry->set.added && entry->set.parent == gone)
			return err_set(err, -ENOTEMPTY,
				       "account %s still has %s %s in it; move or delete that first",
				       gone->name, entry->user ? "user" : "account", entry->name);
		if (gone->kind != ENTRY_QOS || !qos_list_says(entry->set.qos, gone->name))
			continue;
		if (streq(entry->set.qos, gone->name))
			return err_set(err, -EBUSY, "QOS %s is the only one of %s; change that first",
				       gone->name, entry_title(entry).s);
		edits_touch(edits, entry);
		qos_list_set(&entry->set.qos, gone->name, 0);
	}
	return 0;
}

static int check_unused(const struct edits *edits, const struct entry *entry, struct err *err)
{
	AUTO(buf_free) struct buf where = { 0 };
	if (entry == edits->accounts->root || entry == edits->accounts->normal)
		return err_set(err, -EPERM, "%s is built in, and cannot be deleted", entry_title(entry).s);
	if (entry->submitted)
		return err_set(err, -EBUSY,
			       "%s has %" PRId64 " waiting or running job%s; cancel or wait for that first",
			       entry_title(entry).s, entry->submitted, entry->submitted == 1 ? "" : "s");
	if (!entry->user && (entry->kind == ENTRY_QOS ? access_names_qos : access_names_account)(
				    edits->cluster, entry->name, &where))
		return err_set(err, -EBUSY, "%s is named by %s; change that first", entry_title(entry).s,
			       buf_str(&where));
	return 0;
}

static int erase(struct edits *edits, enum entry_kind kind, const json_t *change, struct err *err)
{
	AUTO(entry_list_free) entry_list chosen = { 0 };
	int r = choose(edits, kind, change, &chosen, err);
	for (size_t i = 0; r >= 0 && i < chosen.count; i++) {
		r = check_unused(edits, chosen.items[i], err);
		clear(edits, chosen.items[i]);
	}
	for (size_t i = 0; r >= 0 && i < chosen.count; i++)
		r = kind == ENTRY_USER ? settle_user(edits, chosen.items[i]->user, err)
				       : settle_others(edits, chosen.items[i], err);
	return r;
}

static int make(struct edits *edits, const json_t *change, struct err *err)
{
	static const char *const verbs[] = { "add", "modify", "delete" };
	int verb = text_index(verbs, ARRAY_SIZE(verbs), js_str_or_empty(change, "verb"));
	int kind = text_index(kind_names, ARRAY_SIZE(kind_names), js_str_or_empty(change, "kind"));
	edits->line = js_int(change, "line");
	if (verb < 0 || kind < 0)
		return err_set(err, -EINVAL,
			       "a change must add, modify or delete an account, a user or a qos");
	return (verb == 0 ? add : verb == 1 ? modify : erase)(edits, kind, change, err);
}

static void report(json_t *changed, const struct entry *entry)
{
	json_t *item = js_pack("{s:s, s:b}", "kind", entry->user ? "member" : kind_names[entry->kind],
			       "deleted", !entry->set.added);
	js_set_text(item, "name", entry->name);
	js_set_text(item, "parent", entry->set.parent ? entry->set.parent->name : NULL);
	json_array_append_new(changed, item);
}

static int reply_with(struct step *step, const struct request *request, const json_t *changed)
{
	struct buf payload = { 0 };
	js_dump(changed, &payload);
	return reply(step, request->ticket, js_pack("{s:I}", "changed", (json_int_t)json_array_size(changed)),
		     &payload);
}

int method_account_change(struct step *step, const struct request *request, struct err *err)
{
	AUTO(edits_free) struct edits edits = { step->cluster, .accounts = accounts_of(step->cluster) };
	AUTO_JSON *changed = json_array();
	const char *id = js_str_or_empty(request->header, "request");
	id = host_label_valid(id, strlen(id)) ? id : NULL;
	VEC_EACH(entry, &edits.accounts->all)
		if (id && streq((*entry)->set.request, id))
			report(changed, *entry);
	if (json_array_size(changed))
		return reply_with(step, request, changed);

	AUTO_JSON *changes = json_incref(json_object_get(request->header, "changes"))
				     ?: json_loadb(request->payload.data, request->payload.len, 0, NULL);
	int r = json_is_array(changes) ? 0 : err_set(err, -EINVAL, "expected a list of changes");
	for (size_t i = 0; r >= 0 && i < json_array_size(changes); i++)
		r = make(&edits, json_array_get(changes, i), err);
	r = r < 0 || !edits.list.count ? r : edits_check(&edits, err);
	if (r < 0)
		return edits.line ? err_prefix(err, r, "line %" PRId64, edits.line) : r;
	VEC_EACH(edit, &edits.list)
		report(changed, edit->entry);
	if (edits.list.count && !js_bool(request->header, "test_only"))
		edits_commit(&edits, step, id);
	return reply_with(step, request, changed);
}
