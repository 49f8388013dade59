/* Checking a change as a whole, and then keeping it or undoing it. */

#include "headnode/accounts/edit.h"
#include "lib/units.h"

struct edit *edits_touch(struct edits *edits, struct entry *entry)
{
	if (!entry->edit) {
		VEC_PUSH(&edits->list, (struct edit){ entry, .before = settings_copy(&entry->set) });
		entry->edit = edits->list.count;
	}
	struct edit *edit = &edits->list.items[entry->edit - 1];
	edit->line = edits->line;
	return edit;
}

static void forget(struct edits *edits)
{
	VEC_EACH(edit, &edits->list) {
		settings_free(&edit->before);
		edit->entry->edit = 0;
	}
	VEC_FREE(&edits->list);
}

void edits_free(struct edits *edits)
{
	if (!edits->list.count)
		return;
	VEC_EACH(edit, &edits->list) {
		struct settings made = edit->entry->set;
		edit->entry->set = edit->before;
		edit->before = made;
	}
	forget(edits);
	tree_survey(edits->accounts);
}

static int check_user(struct edits *edits, struct entry *user, struct err *err)
{
	const char *name = user->set.default_account;
	const struct entry *account = entry_added(edits->accounts, ENTRY_ACCOUNT, name);
	if (!member_added(user, account))
		return err_set(err, -ENOENT,
			       "user %s is not in account '%.100s', so that cannot be the DefaultAccount",
			       user->name, name ?: "");
	if (user->edit)
		str_replace(&user->set.default_account, account->name);
	return 0;
}

static int check_entry(struct edits *edits, struct entry *entry, struct err *err)
{
	if (entry->kind == ENTRY_USER)
		return entry->edit ? check_user(edits, entry, err) : 0;
	if (entry->kind == ENTRY_ACCOUNT && entry_depth(entry) > TREE_DEPTH_MAX)
		return err_set(err, -ELOOP, "account %s would be more than %d levels deep", entry->name,
			       TREE_DEPTH_MAX);
	const struct entry *qos = entry_find(edits->accounts, ENTRY_QOS, entry->set.default_qos);
	if (qos && !qos->set.added)
		return err_set(err, -EBUSY, "QOS %s is the DefaultQOS of %s; change that first", qos->name,
			       entry_title(entry).s);
	/* One that was left alone is not judged by a require_account that came after it. */
	if (qos && !entry_may_use(entry, qos, !entry->edit || !edits->cluster->config->require_account))
		return err_set(err, -EINVAL,
			       "%s would have DefaultQOS=%s, but no right to it; give it QOS+=%s",
			       entry_title(entry).s, qos->name, qos->name);
	return 0;
}

int edits_check(struct edits *edits, struct err *err)
{
	edits->reopened = tree_survey(edits->accounts);
	VEC_EACH(each, &edits->accounts->all) {
		struct entry *entry = *each;
		int r = entry->set.added ? check_entry(edits, entry, err) : 0;
		if (r < 0) {
			edits->line = entry->edit ? edits->list.items[entry->edit - 1].line : 0;
			return r;
		}
	}
	return 0;
}

static bool has_moved(const struct edit *edit)
{
	return edit->entry->owner && edit->entry->set.parent != edit->before.parent;
}

/* By way of the top, so that no order of moves can look like a cycle. */
static void move_owners(const struct edits *edits, struct jobs *jobs)
{
	VEC_EACH(edit, &edits->list)
		if (has_moved(edit)) {
			sched_move_owner(jobs->sched, edit->entry->owner, NULL);
			usage_mark(edit->before.parent);
			usage_mark(edit->entry);
		}
	VEC_EACH(edit, &edits->list)
		if (has_moved(edit))
			sched_move_owner(jobs->sched, edit->entry->owner,
					 entry_owner(jobs, edit->entry->set.parent));
}

static int64_t usage_of(struct jobs *jobs, struct entry *entry)
{
	return sched_owner_past(jobs->sched, entry_owner(jobs, entry)).cpu_s;
}

/* It goes from all below @top too, and the accounts above no longer count it. */
static void clear_usage(struct jobs *jobs, struct entry *top)
{
	int64_t cpu_s = top->set.parent ? usage_of(jobs, top) : 0;
	for (struct entry *above = top->set.parent; above && above->set.parent; above = above->set.parent) {
		int64_t left_s = usage_of(jobs, above) - cpu_s;
		sched_set_usage(jobs->sched, above->owner, left_s > 0 ? left_s : 0);
	}
	VEC_EACH(each, &jobs->accounts->all) {
		struct entry *entry = *each;
		if (!entry->set.parent || !(entry->owner || entry->usage_number) || !entry_within(entry, top))
			continue;
		sched_set_usage(jobs->sched, entry_owner(jobs, entry), 0);
		usage_mark(entry);
	}
}

/* Adding a user to a busy cluster should not cost a look at every job. */
static bool concerns_jobs(const struct edits *edits)
{
	VEC_EACH(edit, &edits->list) {
		const struct entry *user = edit->entry->user ?: edit->entry;
		if (user->kind != ENTRY_USER || user->submitted)
			return true;
	}
	return edits->reopened;
}

void edits_commit(struct edits *edits, struct step *step, const char *request_id)
{
	struct jobs *jobs = jobs_of(step->cluster);
	/* Before the shares and the usage change, they must be up to date. */
	sched_set_time(jobs->sched, step->now_ms / SECOND_MS);
	move_owners(edits, jobs);
	tree_install(jobs);
	VEC_EACH(edit, &edits->list) {
		if (edit->clear_usage)
			clear_usage(jobs, edit->entry);
		/* So that sshare no longer lists a member that is deleted. */
		if (!edit->entry->set.added && edit->entry->had_job) {
			edit->entry->had_job = false;
			usage_mark(edit->entry);
		}
		str_replace(&edit->entry->set.request, request_id);
		entry_save(step, edit->entry);
	}
	if (concerns_jobs(edits)) {
		tally_again(step);
		queue_again(step);
	}
	accounts_sweep(step);
	forget(edits);
}
