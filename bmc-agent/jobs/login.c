/* The variables that a login on this node would have, for --get-user-env. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

/* Start-up files print what they like before it. */
#define MARK "drover-login-environment"
/* In words that sh, csh and fish all read. */
#define DUMP "echo " MARK "; exec /bin/cat /proc/self/environ"
#define OUTPUT_MAX (2 * LAUNCH_PART_MAX)
#define TIMEOUT_MAX_S 9999

static void run_shell(const json_t *order, int output)
{
	const char *shell = js_str_or_empty(order, "shell"), *home = js_str_or_empty(order, "home");
	const char *user = js_str_or_empty(order, "user");
	char *environment[] = { xasprintf("HOME=%s", home),    xasprintf("USER=%s", user),
				xasprintf("LOGNAME=%s", user), xasprintf("SHELL=%s", shell),
				xstrdup("PATH=" USER_PATH),    NULL };
	int null = open("/dev/null", O_RDWR);
	if (setpgid(0, 0) < 0 || null < 0 || dup2(output, STDOUT_FILENO) < 0 ||
	    dup2(null, STDIN_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
	    (chdir(home) < 0 && chdir("/") < 0))
		_exit(1);
	closefrom(STDERR_FILENO + 1);
	user_reset_signals();
	execle(shell, xasprintf("-%s", basename(shell)), "-c", DUMP, NULL, environment);
	_exit(1);
}

static bool ends_within(pid_t pid, int64_t timeout_s, const sigset_t *children)
{
	int64_t deadline_ms = clock_monotonic_ms() + timeout_s * SECOND_MS;
	while (waitpid(pid, NULL, WNOHANG) == 0) {
		if (clock_monotonic_ms() >= deadline_ms)
			return false;
		sigtimedwait(children, NULL, &(struct timespec){ .tv_sec = 1 });
	}
	return true;
}

int login_environment(const struct launch *launch, struct buf *out, struct err *err)
{
	int64_t timeout_s = js_int(launch->settings, "login_timeout_s");
	const char *shell = js_str_or_empty(launch->order.header, "shell");
	if (timeout_s <= 0 || timeout_s > TIMEOUT_MAX_S || !*shell ||
	    text_list_has("nologin,false", basename(shell)))
		return 0;
	/* Not a pipe, which an ssh-agent that the start-up files leave behind would hold open. */
	AUTO(closep) int output = memfd_create("login", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (output < 0 || ftruncate(output, OUTPUT_MAX) < 0 || fcntl(output, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return err_sys(err, "cannot make a file in memory");
	sigset_t children;
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	pid_t pid = fork();
	if (pid < 0)
		return err_sys(err, "cannot start a process");
	if (pid == 0)
		run_shell(launch->order.header, output);
	if (!ends_within(pid, timeout_s, &children)) {
		kill(-pid, SIGKILL);
		return err_set(err, -ETIMEDOUT,
			       "%s has not finished its start-up files in %" PRId64 " seconds", shell,
			       timeout_s);
	}

	off_t len = lseek(output, 0, SEEK_CUR);
	AUTO(buf_free) struct buf text = { 0 };
	if (len > 0 && (size_t)len <= OUTPUT_MAX && pread(output, buf_extend(&text, len), len, 0) != len)
		return err_sys(err, "cannot read what %s printed", shell);
	const char *mark = memmem(buf_str(&text), text.len, MARK "\n", strlen(MARK "\n"));
	if (!mark)
		return err_set(err, -ENODATA, "%s did not get past its start-up files", shell);
	mark += strlen(MARK "\n");
	buf_add(out, mark, text.data + text.len - mark);
	return 0;
}
