#include "bmc-agent/jobs/family.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "lib/file.h"
#include "lib/units.h"

#define LISTED_MAX 20000

typedef VEC(struct process) process_list;

static void process_list_free(process_list *list)
{
	VEC_FREE(list);
}

static bool read_proc_file(pid_t pid, const char *name, struct buf *out)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, pid, name);
	return file_read(AT_FDCWD, path, MIB, out, NULL) == 0;
}

bool process_read(pid_t pid, struct process *ret)
{
	AUTO(buf_free) struct buf text = { 0 };
	/* The name may hold anything, so fields are counted from its last parenthesis. */
	char *rest = read_proc_file(pid, "stat", &text) ? memrchr(text.data, ')', text.len) : NULL;
	enum {
		STATE = 1,
		PARENT = 2,
		SESSION = 4,
		STARTED = 20
	};
	*ret = (struct process){ .pid = pid };
	for (int i = 0; rest && i <= STARTED; i++) {
		const char *field = strsep(&rest, " ");
		if (i == STATE)
			ret->state = *field;
		if (i == PARENT)
			ret->parent = strtol(field, NULL, 10);
		if (i == SESSION)
			ret->session = strtol(field, NULL, 10);
		if (i == STARTED)
			ret->started = strtoull(field, NULL, 10);
	}
	return rest;
}

static bool is_owned(pid_t pid, uid_t uid)
{
	AUTO(buf_free) struct buf text = { 0 };
	const char *line = read_proc_file(pid, "status", &text) ? strstr(buf_str(&text), "\nUid:") : NULL;
	return line && strtoul(line + strlen("\nUid:"), NULL, 10) == uid;
}

void process_signal_if_owned(pid_t pid, uid_t uid, int signal)
{
	AUTO(closep) int fd = pidfd_open(pid, 0);
	if (fd >= 0 && is_owned(pid, uid))
		pidfd_send_signal(fd, signal, NULL, 0);
}

/* The pid may have gone to another process since it was listed, and this runs as root. */
static void signal_process(const struct process *listed, int signal)
{
	AUTO(closep) int fd = pidfd_open(listed->pid, 0);
	struct process now;
	if (fd >= 0 && process_read(listed->pid, &now) && now.started == listed->started)
		pidfd_send_signal(fd, signal, NULL, 0);
}

static process_list list_all(void)
{
	process_list all = { 0 };
	AUTO(closedirp) DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		struct process process;
		pid_t pid = strtol(entry->d_name, NULL, 10);
		if (pid > 0 && process_read(pid, &process))
			VEC_PUSH(&all, process);
	}
	return all;
}

/* Takes the parent away from those in @all that it adds, so that none is added twice. */
static void add_descendants(process_list *all, process_list *family)
{
	for (size_t i = 0; i < family->count; i++)
		VEC_EACH(process, all)
			if (process->parent == family->items[i].pid &&
			    process->started >= family->items[i].started) {
				VEC_PUSH(family, *process);
				process->parent = 0;
			}
}

DIR *process_open_listing(pid_t pid, const char *name)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/%s", pid, name);
	return opendir(path);
}

static void add_children(pid_t parent, pid_list *out)
{
	AUTO(closedirp) DIR *threads = process_open_listing(parent, "task");
	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		AUTO(buf_free) struct buf text = { 0 };
		pid_t thread = strtol(entry->d_name, NULL, 10);
		if (thread > 0 && read_proc_file(thread, "children", &text))
			pid_list_parse(out, buf_str(&text));
	}
}

void pid_list_parse(pid_list *out, const char *text)
{
	for (char *end;; text = end) {
		pid_t pid = strtol(text, &end, 10);
		if (end == text)
			return;
		/* A process in another pid namespace shows as 0. */
		if (pid > 0)
			VEC_PUSH(out, pid);
	}
}

void family_list(pid_t ancestor, pid_list *out)
{
	size_t next = out->count;
	add_children(ancestor, out);
	while (next < out->count && out->count < LISTED_MAX)
		add_children(out->items[next++], out);
}

void family_signal(int signal, pid_t spared)
{
	AUTO(process_list_free) process_list all = list_all();
	AUTO(process_list_free) process_list family = { 0 };
	VEC_PUSH(&family, (struct process){ .pid = getpid() });
	add_descendants(&all, &family);
	for (size_t i = 1; i < family.count; i++)
		if (family.items[i].pid != spared)
			signal_process(&family.items[i], signal);
}

/*
 * A process that keeps handing over to a child is gone before a walk through /proc reaches it. But no fork
 * slips past a signal to a group; and our children's pids and groups are safe to use until we reap them.
 */
static void kill_children(void)
{
	AUTO(pid_list_free) pid_list children = { 0 };
	add_children(getpid(), &children);
	/* The newest is the likeliest to be alive. */
	for (size_t i = children.count; i-- > 0;) {
		pid_t group = getpgid(children.items[i]);
		kill(group > 1 && group != getpgrp() ? -group : children.items[i], SIGKILL);
	}
}

void family_kill(void)
{
	kill_children();
	family_signal(SIGKILL, 0);
}

bool family_kill_orphans(pid_t session, uid_t uid)
{
	AUTO(process_list_free) process_list all = list_all();
	AUTO(process_list_free) process_list family = { 0 };
	VEC_EACH(process, &all) {
		if (process->session != session || process->state == 'Z')
			continue;
		/* A live leader shows that the number has gone to another session. */
		if (process->pid == session)
			return false;
		if (is_owned(process->pid, uid))
			VEC_PUSH(&family, *process);
	}
	add_descendants(&all, &family);
	VEC_EACH(process, &family)
		signal_process(process, SIGKILL);
	return family.count;
}
