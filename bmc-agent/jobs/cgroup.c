#include "bmc-agent/jobs/cgroup.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

#define KILL_AGAIN_MS 200
#define REMOVE_TRIES 20

int cgroup_open(int parent_fd, const char *name, struct err *err)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? err_sys(err, "cannot open the cgroup %s", name) : fd;
}

int cgroup_make(int parent_fd, const char *name, struct err *err)
{
	if (mkdirat(parent_fd, name, 0755) < 0 && errno != EEXIST)
		return err_sys(err, "cannot make the cgroup %s", name);
	return cgroup_open(parent_fd, name, err);
}

int cgroup_write(int fd, const char *file, struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	AUTO(closep) int to = openat(fd, file, O_WRONLY | O_CLOEXEC);
	return to < 0 || fd_write_all(to, text, strlen(text)) < 0
		       ? err_sys(err, "cannot write '%.60s' to a cgroup's %s", text, file)
		       : 0;
}

int cgroup_enter(int fd, pid_t pid, struct err *err)
{
	return cgroup_write(fd, "cgroup.procs", err, "%d", pid);
}

int64_t cgroup_number(int fd, const char *file, const char *key)
{
	AUTO(buf_free) struct buf text = { 0 };
	if (file_read(fd, file, MIB, &text, NULL) < 0)
		return -1;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		int64_t value;
		if ((!key || streq(strsep(&line, " "), key)) && line &&
		    parse_int(line, 0, INT64_MAX, &value, NULL) == 0)
			return value;
	}
	return -1;
}

static DIR *open_children(int fd)
{
	int own = cgroup_open(fd, ".", NULL);
	return own < 0 ? NULL : fdopendir(own);
}

static const char *next_child(DIR *children)
{
	for (const struct dirent *entry; children && (entry = readdir(children));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			return entry->d_name;
	return NULL;
}

/* Only root can make cgroups here, so the depth is ours. */
void cgroup_processes(int fd, pid_list *out) /* NOLINT(misc-no-recursion) */
{
	AUTO(buf_free) struct buf text = { 0 };
	file_read(fd, "cgroup.procs", 64 * MIB, &text, NULL);
	pid_list_parse(out, buf_str(&text));
	AUTO(closedirp) DIR *children = open_children(fd);
	for (const char *name; (name = next_child(children));) {
		AUTO(closep) int child = cgroup_open(fd, name, NULL);
		if (child >= 0)
			cgroup_processes(child, out);
	}
}

void cgroup_kill(int fd)
{
	if (cgroup_write(fd, "cgroup.kill", NULL, "1") == 0)
		return;
	/* Before Linux 5.14. Frozen processes can neither fork nor give up their pids, but can be killed. */
	AUTO(pid_list_free) pid_list pids = { 0 };
	cgroup_write(fd, "cgroup.freeze", NULL, "1");
	cgroup_processes(fd, &pids);
	VEC_EACH(pid, &pids)
		kill(*pid, SIGKILL);
	cgroup_write(fd, "cgroup.freeze", NULL, "0");
}

void cgroup_empty(int fd)
{
	AUTO(closep) int events = openat(fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
	for (char text[64]; events >= 0;) {
		ssize_t len = pread(events, text, sizeof(text) - 1, 0);
		text[len > 0 ? len : 0] = '\0';
		if (!strstr(text, "populated 1"))
			return;
		cgroup_kill(fd);
		poll(&(struct pollfd){ .fd = events, .events = POLLPRI }, 1, KILL_AGAIN_MS);
	}
}

void cgroup_remove(int parent_fd, const char *name) /* NOLINT(misc-no-recursion) */
{
	/* More than one try, because a login may join at the last moment. */
	for (int tries = 0; unlinkat(parent_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT; tries++) {
		if (errno != EBUSY || tries == REMOVE_TRIES) {
			log_line("cannot remove the cgroup %s: %s", name, strerror(errno));
			return;
		}
		AUTO(closep) int fd = cgroup_open(parent_fd, name, NULL);
		cgroup_empty(fd);
		AUTO(closedirp) DIR *children = open_children(fd);
		for (const char *child; (child = next_child(children));)
			cgroup_remove(fd, child);
	}
}
