/* salloc: gets a job, runs a command here with the job's variables, and gives the job back. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "cli/slurm/submit/command.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

#define WATCH_AGAIN_MS 250
/* How long salloc lingers so that its job is gone from squeue by the time it exits. */
#define JOB_END_WAIT_MS (2 * SECOND_MS)

static const struct option_set salloc_options = { "salloc [OPTION...] [COMMAND [ARGUMENT...]]", spec_options,
						  FOR_SALLOC, true, NULL };

struct salloc {
	struct spec spec;
	int64_t job;
	int watch_fd, signal_fd;
	struct msg news; /* the latest of the job */
	bool over;
	sigset_t first_mask;
	pid_t child;
};

#define SAY(s, ...) ((s)->spec.quiet ? (void)0 : log_line(__VA_ARGS__))

static void salloc_free(struct salloc *s)
{
	closep(&s->watch_fd);
	closep(&s->signal_fd);
	msg_free(&s->news);
}

static bool state_is(const struct salloc *s, const char *state)
{
	return streq(js_str(s->news.header, "state"), state);
}

static bool stop_at_once(UNUSED void *context, UNUSED const struct msg *news)
{
	return true;
}

/* The job goes on while the head node restarts, so a lost connection is only made again. */
static void hear_news(struct salloc *s)
{
	AUTO(msg_free) struct msg news = { 0 };
	struct err err;
	int r;
	if (s->watch_fd >= 0) {
		r = client_receive(s->watch_fd, &news, &err);
	} else {
		json_t *fields = js_pack("{s:I, s:b}", "job", (json_int_t)s->job, "owner", true);
		r = client_call((struct call){ msg_call(MSG_REQUEST, "job.watch", fields), NO_WAITING,
					       stop_at_once, NULL, &s->watch_fd },
				&news, &err);
	}
	/* A job that has been forgotten is refused, on a connection that works. */
	s->over = r >= 0 ? news.kind == MSG_REPLY && js_str(news.header, "state")
			 : s->watch_fd >= 0 && r == -ENOENT;
	if (r < 0 || news.kind == MSG_REPLY)
		closep(&s->watch_fd);
	if (r >= 0 && js_str(news.header, "state")) {
		msg_free(&s->news);
		s->news = msg_take(&news);
	}
}

/* Waits for news or a signal, for up to @timeout_ms unless that is -1. The signal is 0 if none came. */
static struct signalfd_siginfo await_event(struct salloc *s, int64_t timeout_ms)
{
	bool lost = s->watch_fd < 0 && !s->over;
	if (lost && (timeout_ms < 0 || timeout_ms > WATCH_AGAIN_MS))
		timeout_ms = WATCH_AGAIN_MS;
	struct pollfd fds[] = { { .fd = s->signal_fd, .events = POLLIN },
				{ .fd = s->watch_fd, .events = POLLIN } };
	poll(fds, ARRAY_SIZE(fds), timeout_ms > INT32_MAX ? INT32_MAX : (int)timeout_ms);
	struct signalfd_siginfo signal = { 0 };
	if (fds[0].revents && read(s->signal_fd, &signal, sizeof(signal)) > 0)
		return signal;
	if (lost || fds[1].revents)
		hear_news(s);
	return signal;
}

static int catch_signals(struct salloc *s, struct err *err)
{
	static const int caught[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD };
	sigset_t set;
	sigemptyset(&set);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		/* A blocked signal arrives even if it is ignored, which would undo nohup. */
		struct sigaction action;
		if (sigaction(caught[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[i]);
	}
	s->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	/* So that the terminal can be taken back from the command. */
	sigaddset(&set, SIGTTOU);
	sigprocmask(SIG_BLOCK, &set, &s->first_mask);
	return s->signal_fd < 0 ? err_sys(err, "cannot catch signals") : 0;
}

/* Takes over @fields. Signals work as usual again, since the head node may be away. */
static void end_job(struct salloc *s, const char *method, json_t *fields)
{
	struct err err;
	while (read(s->signal_fd, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &s->first_mask, NULL);
	if (client_ask(method, fields, NULL, &err) < 0)
		complain(1, "job %" PRId64 ": %s", s->job, err.text);
	struct pollfd end = { .fd = s->watch_fd, .events = POLLIN };
	while (s->watch_fd >= 0 && poll(&end, 1, JOB_END_WAIT_MS) > 0)
		hear_news(s);
}

static void report_revoked(const struct salloc *s)
{
	const char *failure = js_str(s->news.header, "failure");
	if (state_is(s, "TIMEOUT"))
		log_line("Job %" PRId64 " has exceeded its time limit and its allocation has been revoked.",
			 s->job);
	else
		log_line("Job allocation %" PRId64 " has been revoked.", s->job);
	if (failure || !(state_is(s, "TIMEOUT") || state_is(s, "CANCELLED")))
		complain(1, "job %" PRId64 " is %s%s%s", s->job, js_str_or_empty(s->news.header, "state"),
			 failure ? ": " : "", failure ? failure : "");
}

static void give_up(struct salloc *s)
{
	end_job(s, "job.cancel", js_pack("{s:[I]}", "jobs", (json_int_t)s->job));
	log_line("Job allocation %" PRId64 " has been revoked.", s->job);
}

/* Returns 0 once the job runs, or else the exit status. */
static int await_grant(struct salloc *s)
{
	int64_t deadline_ms = clock_monotonic_ms() + s->spec.immediate_s * SECOND_MS;
	bool queued = false;
	hear_news(s);
	while (!s->over && !json_object_get(s->news.header, "variables")) {
		if (!queued && state_is(s, "PENDING")) {
			SAY(s, "Pending job allocation %" PRId64, s->job);
			SAY(s, "job %" PRId64 " queued and waiting for resources", s->job);
			queued = true;
		}
		bool hurried = s->spec.immediate_s && (!s->news.header || state_is(s, "PENDING"));
		int64_t left_ms = hurried ? deadline_ms - clock_monotonic_ms() : -1;
		if (hurried && left_ms <= 0) {
			give_up(s);
			return complain(command_status("SLURM_EXIT_IMMEDIATE", 1),
					"Unable to allocate resources: Requested nodes are busy");
		}
		uint32_t signal = await_event(s, left_ms).ssi_signo;
		if (signal && signal != SIGCHLD) {
			give_up(s);
			log_line("Job aborted due to signal");
			return 1;
		}
	}
	if (s->over) {
		report_revoked(s);
		return complain(1, "Job submit/allocate failed: the job ended before it started");
	}
	if (queued)
		SAY(s, "job %" PRId64 " has been allocated resources", s->job);
	SAY(s, "Granted job allocation %" PRId64, s->job);
	if (s->spec.bell && isatty(STDOUT_FILENO))
		fputs("\a", stdout);
	return 0;
}

static void run_command(const struct salloc *s, struct span environment, char **command)
{
	clearenv();
	for (const char *entry; (entry = span_next_field(&environment));)
		putenv((char *)entry);
	const char *name;
	json_t *value;
	json_object_foreach(json_object_get(s->news.header, "variables"), name, value)
		if (json_is_string(value))
			setenv(name, json_string_value(value), true);
	sigprocmask(SIG_SETMASK, &s->first_mask, NULL);
	execvp(command[0], command);
	_exit(complain(1, "Unable to %s command \"%s\": %s", errno == ENOENT ? "find" : "run", command[0],
		       strerror(errno)));
}

/*
 * The command stays in salloc's process group, so that the terminal's keys and pipelines work as if it had
 * been run alone. A shell leaves the group by itself. If that shell is then stopped, salloc stops with it.
 */
static void follow_stop(const struct salloc *s)
{
	if (tcgetpgrp(STDIN_FILENO) != s->child)
		return;
	tcsetpgrp(STDIN_FILENO, getpgrp());
	raise(SIGSTOP);
	if (tcgetpgrp(STDIN_FILENO) == getpgrp())
		tcsetpgrp(STDIN_FILENO, s->child);
	kill(-s->child, SIGCONT);
}

/* Returns the command's wait status, or that of a command killed by the signal that ends salloc. */
static int await_command(struct salloc *s)
{
	for (;;) {
		bool was_over = s->over;
		struct signalfd_siginfo signal = await_event(s, -1);
		int number = (int)signal.ssi_signo, status = 0;
		if (s->over && !was_over) {
			report_revoked(s);
			if (s->spec.kill_signal)
				kill(s->child, (int)s->spec.kill_signal);
		}
		/* The terminal has sent its keys to the command too. */
		if (number && number != SIGCHLD && (signal.ssi_code != SI_KERNEL || number == SIGHUP))
			kill(s->child, number);
		if (number == SIGHUP || number == SIGTERM) {
			/* A shell at its prompt ignores SIGTERM. */
			if (tcgetpgrp(STDIN_FILENO) == s->child)
				kill(s->child, SIGHUP);
			return W_EXITCODE(0, number);
		}
		if (number != SIGCHLD || waitpid(s->child, &status, WNOHANG | WUNTRACED) != s->child)
			continue;
		if (!WIFSTOPPED(status))
			return status;
		follow_stop(s);
	}
}

static int use_job(struct salloc *s, struct span environment, char **command)
{
	struct termios modes;
	bool in_front = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &modes) == 0;
	fflush(stdout);
	s->child = fork();
	if (s->child == 0)
		run_command(s, environment, command);
	int status = s->child > 0 ? await_command(s)
				  : W_EXITCODE(complain(1, "cannot start a process: %s", strerror(errno)), 0);
	/* A shell that was killed has had no chance to put the terminal back. */
	if (in_front && tcgetpgrp(STDIN_FILENO) == s->child && tcsetpgrp(STDIN_FILENO, getpgrp()) == 0)
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	if (!s->over) {
		SAY(s, "Relinquishing job allocation %" PRId64, s->job);
		end_job(s, "job.release",
			js_pack("{s:I, s:i, s:i}", "job", (json_int_t)s->job, "exit_code",
				WEXITSTATUS(status), "signal", signal));
	}
	return signal ? 128 + signal : WEXITSTATUS(status);
}

static int prepare(struct spec *spec, char **command, struct buf *environment, struct err *err)
{
	if (spec->no_shell && *command)
		return err_set(err, -EINVAL, "--no-shell runs no command, so leave out it or '%s'", *command);
	if (streq(*command, ":"))
		return err_set(err, -ENOTSUP, "this version of Drover has no heterogeneous jobs");
	if (!spec->name || !*spec->name)
		spec->name = spec->no_shell ? "no-shell" : "interactive";
	spec->command = *command;
	int r = spec_check(spec, err);
	r = r < 0 ? r : spec_environment(spec, false, environment, err);
	if (r >= 0 && spec->directory && chdir(spec->directory) < 0)
		return err_sys(err, "--chdir=%s", spec->directory);
	spec->directory = NULL;
	return r;
}

int salloc_main(int argc, char **argv)
{
	AUTO(salloc_free) struct salloc s = { .spec.allocation = true, .watch_fd = -1, .signal_fd = -1 };
	struct err err;
	int first = command_take_variables(&salloc_options, "SALLOC_", &s.spec, &err);
	spec_next_layer(&s.spec);
	first = first < 0 ? first : options_parse(&salloc_options, argc, argv, &s.spec, &err);
	if (first < 0)
		return command_refuse(first, &err);
	int failed = command_status("SLURM_EXIT_ERROR", 1);
	AUTO(buf_free) struct buf environment = { 0 };
	if (prepare(&s.spec, argv + first, &environment, &err) < 0)
		return complain(failed, "%s", err.text);
	if (spec_submit(&s.spec, NULL, argv + argc, &s.job, &err) < 0 || catch_signals(&s, &err) < 0)
		return complain(failed, "Job submit/allocate failed: %s", err.text);
	int status = await_grant(&s);
	if (status || s.spec.no_shell)
		return status;
	char *chosen = getenv("SHELL"), *shell[] = { chosen && *chosen ? chosen : (char *)"/bin/sh", NULL };
	return use_job(&s, buf_span(&environment), first < argc ? argv + first : shell);
}
