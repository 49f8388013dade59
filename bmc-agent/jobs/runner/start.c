/* A task's process, from the fork to its program, and the user's hooks around it. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/file.h"
#include "lib/text.h"

#define PROLOG_OUTPUT_MAX ((size_t)1 << 20)

void task_set_variable(const struct runner *r, const char *name, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *value = xvasprintf(fmt, ap);
	va_end(ap);
	user_set_variable(r->launch, name, value);
}

const char *runner_temporary_folder(const struct runner *r)
{
	const char *own = js_str(r->launch->local_variables, "TMPDIR");
	return own ? own : "/tmp";
}

__attribute__((noreturn)) static void run(const struct runner *r, const struct task *task,
					  struct span command)
{
	struct launch launch = *r->launch;
	if (command.len)
		launch.arguments = command;
	user_exec(&launch, r->node, task->number, task->local);
}

static struct span hook_command(const char *program)
{
	return (struct span){ program, strlen(program) + 1 };
}

static void obey_prolog(const struct runner *r, char *line)
{
	line[strcspn(line, "\r")] = '\0';
	char *argument = line;
	const char *verb = strsep(&argument, " \t");
	if (!argument)
		return;
	if (streq(verb, "print")) {
		dprintf(STDOUT_FILENO, "%s\n", argument);
	} else if (streq(verb, "unset")) {
		user_set_variable(r->launch, text_trim(argument), NULL);
	} else if (streq(verb, "export") && strchr(argument, '=')) {
		const char *name = text_trim(strsep(&argument, "="));
		user_set_variable(r->launch, name, argument);
	}
}

static int run_prolog(const struct runner *r, const struct task *task, const char *program, struct err *err)
{
	int ends[2], status = 0;
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid < 0)
		return err_sys(err, "cannot start the task prolog");
	if (pid == 0) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		run(r, task, hook_command(program));
	}
	close(ends[1]);
	AUTO(buf_free) struct buf output = { 0 };
	int result = fd_read_all(ends[0], PROLOG_OUTPUT_MAX, &output);
	close(ends[0]);
	if (waitpid(pid, &status, 0) < 0 || status || result < 0)
		return err_set(err, -ECANCELED, "the task prolog %s %s", program,
			       result < 0 ? "printed more than 1 MiB" : "failed");
	for (char *rest = output.data, *line; (line = strsep(&rest, "\n"));)
		obey_prolog(r, line);
	return 0;
}

__attribute__((noreturn)) static void become_task(const struct runner *r, const struct task *task, int pmi_fd)
{
	for (int i = 0; i < 3; i++)
		dup2(task->theirs[i], i);
	setsid();
	if (task->has_terminal)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	bind_task(r, task);
	user_enter_directory(r->launch);

	struct err err;
	const char *prolog = js_str(r->settings, "task_prolog");
	if (prolog && run_prolog(r, task, prolog, &err) < 0) {
		dprintf(STDERR_FILENO, "drover: error: on %s, %s\n", r->layout.nodes.items[r->node].name,
			err.text);
		_exit(1);
	}
	pmix_enter(r, task);
	pmi_enter(r, task, pmi_fd);
	run(r, task, buf_span(&task->command));
}

int task_start(struct runner *r, struct task *task, struct err *err)
{
	AUTO(closep) int pmi_fd = pmi_open(r, task);
	task->pid = fork();
	if (task->pid == 0)
		become_task(r, task, pmi_fd);
	if (task->pid < 0)
		return err_sys(err, "cannot start task %u", task->number);
	for (int i = 0; i < 3; i++)
		closep(&task->theirs[i]);
	r->running++;
	return 0;
}

bool task_start_epilog(const struct runner *r, struct task *task)
{
	const char *epilog = js_str(r->settings, "task_epilog");
	task->pid = epilog ? fork() : -1;
	if (task->pid == 0) {
		setsid();
		bind_task(r, task);
		user_enter_directory(r->launch);
		run(r, task, hook_command(epilog));
	}
	return task->pid > 0;
}
