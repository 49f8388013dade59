/* The slow part of a submission: a name service that may be remote, and hashing megabytes. */
#include <grp.h>
#include <pwd.h>

#include "headnode/daemon/daemon.h"
#include "headnode/host/host.h"
#include "lib/text.h"
#include "lib/units.h"

#define GROUPS_MAX 4096
/* Long enough to serve a loop of submissions, and too short for anyone to notice a change of groups come
 * late. */
#define KEEP_ACCOUNT_MS SECOND_MS
/* Hashing this much costs the loop less than handing it to a thread does. */
#define QUICK_BYTES_MAX (32 * KIB)

struct preparation {
	struct daemon *daemon;
	struct caller caller;
	struct msg msg;
	uint32_t uid;
	int64_t asked_ms;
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

static int hash_parts(struct preparation *p)
{
	struct span parts[PART_COUNT];
	int r = launch_parts_split(buf_span(&p->msg.payload), parts, &p->err);
	for (int i = 0; r >= 0 && i < PART_COUNT; i++)
		hash_hex(parts[i].data, parts[i].len, p->submission.hashes[i]);
	return r;
}

static bool is_reservation(const struct msg *msg)
{
	return streq(js_str(msg->header, "method"), "reservation.set");
}

static void prepare(void *task)
{
	struct preparation *p = task;
	if (is_reservation(&p->msg)) {
		p->result = host_look_up_request(p->msg.header, &p->err);
		return;
	}
	p->result = hash_parts(p);
	if (p->result >= 0)
		p->result = look_up(p->uid, &p->submission, &p->err);
}

static void deliver(struct preparation *p)
{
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
}

static struct known_user *slot_of(struct daemon *daemon, uint32_t uid)
{
	return &daemon->known_users[uid % ARRAY_SIZE(daemon->known_users)];
}

static void free_account(struct submission *account)
{
	free(account->user);
	free(account->home);
	free(account->shell);
	free(account->groups);
}

static void prepared(void *task)
{
	AUTO(freep) struct preparation *p = task;
	deliver(p);
	if (p->result < 0 || !p->submission.user) {
		free_account(&p->submission);
		return;
	}
	struct known_user *known = slot_of(p->daemon, p->uid);
	free_account(&known->account);
	*known = (struct known_user){ p->uid, p->asked_ms, p->submission };
}

void submission_prepare(struct daemon *daemon, const struct caller *caller, struct msg msg, uint32_t uid)
{
	struct preparation p = { daemon, *caller, msg, uid, .asked_ms = clock_wall_ms() };
	const struct known_user *known = slot_of(daemon, uid);
	if (known->uid != uid || llabs(p.asked_ms - known->asked_ms) > KEEP_ACCOUNT_MS ||
	    msg.payload.len > QUICK_BYTES_MAX || is_reservation(&msg)) {
		pool_run(daemon->account_pool, prepare, prepared, xmemdup(&p, sizeof(p)));
		return;
	}
	p.submission = known->account;
	p.result = hash_parts(&p);
	deliver(&p);
}
