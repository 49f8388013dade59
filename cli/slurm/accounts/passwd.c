/* A static program has no name service, so it asks getent about users who are not in /etc/passwd. */
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/slurm/accounts/sacctmgr.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

#define ENTRY_BYTES_MAX 65536

static char *from_file(const char *user)
{
	AUTO(fclosep) FILE *file = fopen("/etc/passwd", "re");
	int64_t uid = -1;
	parse_int(user, 0, UINT32_MAX, &uid, NULL);
	for (const struct passwd *entry; file && (entry = fgetpwent(file));)
		if (streq(entry->pw_name, user) || entry->pw_uid == uid)
			return xstrdup(entry->pw_name);
	return NULL;
}

static char *from_getent(const char *user)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return NULL;
	AUTO(closep) int from = ends[0];
	AUTO(buf_free) struct buf entry = { 0 };
	const char *argv[] = { "getent", "passwd", "--", user, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	int failed = posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (failed)
		return NULL;
	fd_read_all(from, ENTRY_BYTES_MAX, &entry);
	closep(&from);
	waitpid(pid, NULL, 0);
	return entry.len ? xmemdup(entry.data, strcspn(entry.data, ":")) : NULL;
}

char *passwd_name(const char *user)
{
	return from_file(user) ?: from_getent(user);
}
