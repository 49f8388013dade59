/*
 * family.h - finds and signals processes through /proc.
 *
 * A shepherd is a subreaper, so all that its step starts stays its descendant, however often it forks.
 */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "lib/mem.h"

struct process {
	pid_t pid, parent, session;
	char state; /* as in ps: 'R' wants a CPU */
	unsigned long long started;
};

typedef VEC(pid_t) pid_list;

static inline void pid_list_free(pid_list *pids)
{
	VEC_FREE(pids);
}

/* Appends the pids in @text, which has white space between them. */
void pid_list_parse(pid_list *out, const char *text);

/* False if it has gone. @pid may be a thread's. */
bool process_read(pid_t pid, struct process *ret);
/* Does nothing unless its real user is @uid. */
void process_signal_if_owned(pid_t pid, uid_t uid, int signal);

/* Its "task" or "fd" folder, or NULL. */
DIR *process_open_listing(pid_t pid, const char *name);

/* Appends its descendants. It is cheap, but may miss some while others exit, so it serves only for samples.
 */
void family_list(pid_t ancestor, pid_list *out);

/* These read all of /proc. */
/* Signals every descendant of this process but @spared. */
void family_signal(int signal, pid_t spared);
/* Kills them all. Call it until there is no child left to reap. */
void family_kill(void);
/* Kills what @uid runs in the session of a shepherd that has died, with its descendants. True if any was. */
bool family_kill_orphans(pid_t session, uid_t uid);
