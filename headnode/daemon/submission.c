/* The slow part of a submission: a name service that may be remote, and hashing megabytes. */
#include <grp.h>
#include <pwd.h>

#include "headnode/daemon/daemon.h"
#include "lib/text.h"

#define GROUPS_MAX 4096

struct preparation {
	struct daemon *daemon;
	struct caller caller;
	struct msg msg;
	uint32_t uid;
	struct submission submission;
	int result;
	struct err err;
};

static int list_groups(const struct passwd *account, struct buf *out, struct err *err)
{
	int count = GROUPS_MAX;
	AUTO(freep) gid_t *groups = xcalloc(GROUPS_MAX, sizeof(gid_t));
	if (getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0)
		return err_set(err, -E2BIG, "%s is in more than %d groups", account->pw_name, GROUPS_MAX);
	for (int i = 0; i < count; i++)
		buf_printf(out, "%s%u", i ? "," : "", groups[i]);
	return 0;
}

/* A uid without an account runs under its number, with no home and no further groups. */
static int look_up(uint32_t uid, struct submission *out, struct err *err)
{
	char strings[16384];
	struct passwd entry, *account = NULL;
	int code = getpwuid_r(uid, &entry, strings, sizeof(strings), &account);
	if (code && code != ENOENT)
		return err_set(err, -EIO, "cannot look up user %u: %s", uid, strerror(code));
	AUTO(buf_free) struct buf groups = { 0 };
	int r = account ? list_groups(account, &groups, err) : 0;
	out->user =
		account ? text_printable(account->pw_name, strlen(account->pw_name)) : xasprintf("%u", uid);
	out->home = account ? text_printable(account->pw_dir, strlen(account->pw_dir)) : xstrdup("/");
	out->shell = account && *account->pw_shell
			     ? text_printable(account->pw_shell, strlen(account->pw_shell))
			     : xstrdup("/bin/sh");
	out->gid = account ? account->pw_gid : GID_UNKNOWN;
	out->groups = buf_take(&groups);
	return r;
}

static void prepare(void *task)
{
	struct preparation *p = task;
	struct span parts[PART_COUNT];
	p->result = launch_parts_split(buf_span(&p->msg.payload), parts, &p->err);
	if (p->result < 0)
		return;
	for (int i = 0; i < PART_COUNT; i++)
		hash_hex(parts[i].data, parts[i].len, p->submission.hashes[i]);
	p->result = look_up(p->uid, &p->submission, &p->err);
}

static void prepared(void *task)
{
	AUTO(freep) struct preparation *p = task;
	if (p->result < 0) {
		AUTO(msg_free) struct msg refusal = msg_refusal(p->msg.id, p->result, p->err.text);
		peers_send(p->daemon, p->caller.peer, &refusal);
	} else if (peers_has(p->daemon, p->caller.peer)) {
		daemon_feed(p->daemon, &(struct input){ .type = EVENT_MESSAGE,
							.caller = &p->caller,
							.msg = &p->msg,
							.submission = &p->submission });
	}
	msg_free(&p->msg);
	free(p->submission.user);
	free(p->submission.home);
	free(p->submission.shell);
	free(p->submission.groups);
}

void submission_prepare(struct daemon *daemon, const struct caller *caller, struct msg msg, uint32_t uid)
{
	struct preparation *p = xcalloc(1, sizeof(*p));
	*p = (struct preparation){ .daemon = daemon, .caller = *caller, .msg = msg, .uid = uid };
	pool_run(daemon->account_pool, prepare, prepared, p);
}
