/* Sees one step through, whatever happens to the agent or the head node meanwhile. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/jobs/launch.h"
#include "bmc-agent/jobs/spool.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

/* From SIGTERM to SIGKILL, as in Slurm. */
#define GRACE_MS (30 * SECOND_MS)
#define ANNOUNCE_LIMIT_MS (2 * SECOND_MS)
#define SWEEP_MS 100

struct shepherd {
	struct launch launch;
	int folder_fd, children_fd;
	pid_t runner; /* 0 once it has ended */
	int status;
	int64_t kill_at_ms; /* 0 until the step is told to end */
};

static int read_order(struct shepherd *s, struct err *err)
{
	struct launch *launch = &s->launch;
	AUTO(buf_free) struct buf frame = { 0 };
	int r = file_read(s->folder_fd, SPOOL_ORDER, 2 * FRAME_PAYLOAD_MAX, &frame, err);
	r = r < 0 ? r : msg_decode(buf_span(&frame), &launch->order, err);
	r = r < 0 ? r : launch_parts_split(buf_span(&launch->order.payload), launch->parts, err);
	if (r < 0)
		return err_prefix(err, r, "cannot read the order to start it");
	launch->job = js_int(launch->order.header, "job");
	launch->step = js_int(launch->order.header, "step");
	launch->arguments = launch->parts[PART_CONTEXT];
	for (int i = 0; i < CONTEXT_COUNT; i++)
		launch->context[i] = span_next_field(&launch->arguments);
	const char *settings = launch->context[CONTEXT_SETTINGS];
	launch->settings = *settings == '{'
				   ? json_loads(settings, 0, NULL)
				   : js_pack("{s:i}", "umask", (int)(strtol(settings, NULL, 8) & 0777));
	launch->local_variables = json_object();
	return 0;
}

static int write_script(struct shepherd *s, const char *folder, struct err *err)
{
	struct span script = s->launch.parts[PART_SCRIPT];
	AUTO(closep)
	int fd = openat(s->folder_fd, SPOOL_SCRIPT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
	if (fd < 0 || fd_write_all(fd, script.data, script.len) < 0 ||
	    fchown(fd, js_int(s->launch.order.header, "uid"), -1) < 0)
		return err_sys(err, "cannot write the script into %s", folder);
	s->launch.script_path = xasprintf("%s" SPOOL_SCRIPT, folder);
	return 0;
}

/* The child keeps nothing of root's but @kept_fd, which it finds at CONTROL_FD. */
static pid_t fork_as_user(const struct launch *launch, int kept_fd, int *ret_result, struct err *err)
{
	pid_t pid = fork();
	if (pid != 0)
		return pid;
	int null = open("/dev/null", O_RDWR);
	bool clean = null >= 0 && dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0 &&
		     dup3(kept_fd, CONTROL_FD, O_CLOEXEC) >= 0 && setpgid(0, 0) == 0;
	closefrom(CONTROL_FD + 1);
	*ret_result = clean ? user_become(launch, err) : err_sys(err, "cannot set up its process");
	return 0;
}

/* Returns the end of a pipe that gets a sentence if the step cannot start. */
static int start_runner(struct shepherd *s, struct err *err)
{
	int ends[2], r = 0;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return err_sys(err, "cannot make a pipe");
	s->runner = fork_as_user(&s->launch, ends[1], &r, err);
	if (s->runner == 0) {
		if (r >= 0)
			r = s->launch.step == STEP_BATCH ? batch_run(&s->launch, err)
							 : tasks_run(&s->launch, err);
		if (r < 0)
			fd_write_all(CONTROL_FD, err->text, strlen(err->text));
		_exit(r < 0 ? 1 : r);
	}
	r = s->runner < 0 ? err_sys(err, "cannot start a process") : ends[0];
	close(ends[1]);
	return r;
}

/* srun's runner is spared, so that it can pass on its tasks' last words. */
static void signal_step(const struct shepherd *s, int signal)
{
	family_signal(signal, s->launch.step == STEP_BATCH ? 0 : s->runner);
}

static void announce_end(const struct shepherd *s, const char *state)
{
	int ends[2], r = 0;
	if (s->launch.step != STEP_BATCH || pipe2(ends, O_CLOEXEC) < 0)
		return;
	if (fork_as_user(&s->launch, ends[1], &r, NULL) == 0) {
		if (r >= 0)
			batch_announce_end(&s->launch, state);
		_exit(0);
	}
	/* Its file system may hang. */
	close(ends[1]);
	poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, ANNOUNCE_LIMIT_MS);
	close(ends[0]);
}

static void obey(struct shepherd *s)
{
	char command[CONTROL_BYTES + 1] = "";
	if (read(CONTROL_FD, command, CONTROL_BYTES) != CONTROL_BYTES)
		return;
	const char *all = text_after(command, "signal "), *main_only = text_after(command, "signal-main ");
	const char *state = text_after(command, "end ");
	if (all) {
		signal_step(s, strtol(all, NULL, 10));
	} else if (main_only && s->runner) {
		kill(s->runner, strtol(main_only, NULL, 10));
	} else if (state && s->runner && !s->kill_at_ms) {
		announce_end(s, state);
		s->kill_at_ms = clock_monotonic_ms() + GRACE_MS;
		/* srun's runner dies of this only if it has not started its tasks, which would miss theirs.
		 */
		if (s->launch.step != STEP_BATCH)
			kill(s->runner, SIGTERM);
		family_signal(SIGCONT, 0);
		signal_step(s, SIGTERM);
	}
}

/* False once no process of the step is left. */
static bool reap(struct shepherd *s)
{
	struct signalfd_siginfo ignored;
	while (read(s->children_fd, &ignored, sizeof(ignored)) > 0)
		continue;
	int status;
	pid_t pid;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == s->runner) {
			s->runner = 0;
			s->status = status;
		}
	return pid == 0;
}

static void watch_over(struct shepherd *s)
{
	while (reap(s)) {
		/* What a script leaves behind goes at once, unless it is within the grace of a SIGTERM. */
		bool overdue = s->kill_at_ms ? clock_monotonic_ms() >= s->kill_at_ms : !s->runner;
		if (overdue)
			family_signal(SIGKILL, 0);
		struct pollfd fds[] = { { .fd = CONTROL_FD, .events = POLLIN },
					{ .fd = s->children_fd, .events = POLLIN } };
		if (poll(fds, ARRAY_SIZE(fds), overdue || s->kill_at_ms ? SWEEP_MS : -1) > 0 &&
		    fds[0].revents)
			obey(s);
	}
}

static int run(struct shepherd *s, const char *folder, struct err *err)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	s->children_fd = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
	if (s->children_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || chdir("/") < 0)
		return err_sys(err, "cannot set up its shepherd");
	int r = read_order(s, err);
	if (r >= 0 && s->launch.step == STEP_BATCH)
		r = write_script(s, folder, err);
	AUTO(closep) int complaint = r < 0 ? r : start_runner(s, err);
	if (complaint < 0)
		return complaint;
	watch_over(s);

	ssize_t len = read(complaint, err->text, sizeof(err->text) - 1);
	err->text[len > 0 ? len : 0] = '\0';
	return len > 0 ? -ENOEXEC : 0;
}

int shepherd_main(UNUSED int argc, char **argv)
{
	static struct shepherd shepherd;
	struct err err;
	shepherd.folder_fd = open(argv[1], O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool failed = run(&shepherd, argv[1], &err) < 0;

	int status = shepherd.status;
	AUTO_JSON *result = js_pack("{s:i, s:i, s:i, s:o}", "format", SPOOL_FORMAT, "exit_code",
				    failed              ? 1
				    : WIFEXITED(status) ? WEXITSTATUS(status)
							: 0,
				    "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0, "failure",
				    js_text(failed ? err.text : NULL));
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(result, &text);
	if (file_replace(shepherd.folder_fd, SPOOL_RESULT, buf_span(&text), 0600, FILE_ATOMIC, &err) < 0) {
		log_line("%s: %s", argv[1], err.text);
		return 1;
	}
	return 0;
}
