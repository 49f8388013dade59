/* PID 1 in the initramfs. It mounts, starts the agent, reaps, and never exits. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bmc-agent/agent.h"

#define RESTART_PAUSE_S 2

bool agent_in_initramfs(void)
{
	return getppid() == 1 && access(INITRAMFS_MARKER, F_OK) == 0;
}

static void mount_all(void)
{
	static const struct {
		const char *type, *target;
		unsigned long flags;
	} mounts[] = {
		{ "devtmpfs", "/dev", MS_NOSUID },
		{ "proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC },
		{ "sysfs", "/sys", MS_NOSUID | MS_NODEV | MS_NOEXEC },
		{ "tmpfs", "/run", MS_NOSUID | MS_NODEV },
	};
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		mkdir(mounts[i].target, 0755);
		if (mount(mounts[i].type, mounts[i].target, mounts[i].type, mounts[i].flags, NULL) < 0 &&
		    errno != EBUSY)
			dprintf(STDERR_FILENO, "drover-init: cannot mount %s: %s\n", mounts[i].target,
				strerror(errno));
	}
}

static void run_agent(void)
{
	pid_t agent = fork();
	if (agent == 0) {
		setsid();
		execle("/init", NAME_AGENT, NULL, (const char *[]){ ROOT_PATH, NULL });
		_exit(127);
	}
	int status = 0;
	for (pid_t ended = 0; agent > 0 && ended != agent && (ended >= 0 || errno == EINTR);)
		ended = wait(&status);
	dprintf(STDERR_FILENO, "drover-init: the agent ended (%s %d); starting it again\n",
		WIFSIGNALED(status) ? "signal" : "status",
		WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

void init_main(void)
{
	umask(022);
	mount_all();
	/* On a machine without a console, the kernel opens nothing for us. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	for (;;) {
		run_agent();
		sleep(RESTART_PAUSE_S);
	}
}
