/* The shepherd is a subreaper, so all that a job starts stays its descendant, however often it forks. */
#include <sys/pidfd.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/file.h"

struct process {
	pid_t pid, parent;
	unsigned long long started;
};

static bool read_process(pid_t pid, struct process *ret)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	AUTO(buf_free) struct buf text = { 0 };
	/* The name may hold anything, so fields are counted from its last parenthesis. */
	char *rest =
		file_read(AT_FDCWD, path, 4096, &text, NULL) == 0 ? memrchr(text.data, ')', text.len) : NULL;
	enum {
		PARENT = 2,
		STARTED = 20
	};
	*ret = (struct process){ .pid = pid };
	for (int i = 0; rest && i <= STARTED; i++) {
		const char *field = strsep(&rest, " ");
		if (i == PARENT)
			ret->parent = strtol(field, NULL, 10);
		if (i == STARTED)
			ret->started = strtoull(field, NULL, 10);
	}
	return rest;
}

/* The pid may have gone to another process since it was listed, and this runs as root. */
static void signal_process(const struct process *listed, int signal)
{
	AUTO(closep) int fd = pidfd_open(listed->pid, 0);
	struct process now;
	if (fd >= 0 && read_process(listed->pid, &now) && now.started == listed->started)
		pidfd_send_signal(fd, signal, NULL, 0);
}

void family_signal(int signal, pid_t spared)
{
	VEC(struct process) all = { 0 }, family = { 0 };
	AUTO(closedirp) DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		struct process process;
		pid_t pid = strtol(entry->d_name, NULL, 10);
		if (pid > 0 && read_process(pid, &process))
			VEC_PUSH(&all, process);
	}

	VEC_PUSH(&family, (struct process){ .pid = getpid() });
	for (size_t i = 0; i < family.count; i++)
		VEC_EACH(process, &all)
			if (process->parent == family.items[i].pid &&
			    process->started >= family.items[i].started) {
				VEC_PUSH(&family, *process);
				process->parent = 0;
			}
	for (size_t i = 1; i < family.count; i++)
		if (family.items[i].pid != spared)
			signal_process(&family.items[i], signal);
	VEC_FREE(&all);
	VEC_FREE(&family);
}
