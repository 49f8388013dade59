/* Hands mail to the site's sendmail, one message at a time. */
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "headnode/daemon/daemon.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/units.h"

#define MAILS_WAITING_MAX 10000
#define SENDMAIL_LIMIT_MS MINUTE_MS

struct mail {
	struct daemon *daemon;
	char *program;
	struct msg msg;
	int result;
	struct err err;
};

/* Returns 0 or an errno, as posix_spawn() does. */
static int spawn(const struct mail *mail, int input, pid_t *ret_pid)
{
	VEC(const char *) argv = { 0 };
	VEC_PUSH(&argv, mail->program);
	VEC_PUSH(&argv, "-i");
	VEC_PUSH(&argv, "--");
	size_t i;
	json_t *address;
	json_array_foreach(json_object_get(mail->msg.header, "to"), i, address)
		VEC_PUSH(&argv, json_string_value(address));
	VEC_PUSH(&argv, NULL);

	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	posix_spawnattr_t attributes;
	sigset_t none, all;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
	const char *const environment[] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL };
	int code = posix_spawn(ret_pid, mail->program, &files, &attributes, (char **)argv.items,
			       (char **)environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	VEC_FREE(&argv);
	return code;
}

static int run_sendmail(const struct mail *mail, struct err *err)
{
	/* A file, so that a sendmail which does not read cannot block us. */
	AUTO(closep) int input = memfd_create("mail", MFD_CLOEXEC);
	if (input < 0 || fd_write_all(input, mail->msg.payload.data, mail->msg.payload.len) < 0 ||
	    lseek(input, 0, SEEK_SET) < 0)
		return err_sys(err, "cannot write the message");
	pid_t pid;
	int code = spawn(mail, input, &pid), status = 0;
	if (code)
		return err_set(err, -code, "cannot run %s: %s", mail->program, strerror(code));
	AUTO(closep) int child = pidfd_open(pid, 0);
	if (child >= 0 && poll(&(struct pollfd){ .fd = child, .events = POLLIN }, 1, SENDMAIL_LIMIT_MS) == 0)
		kill(-pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return err_sys(err, "cannot wait for %s", mail->program);
	if (WIFSIGNALED(status))
		return err_set(err, -ETIMEDOUT, "%s hung or was killed", mail->program);
	return status ? err_set(err, -EIO, "%s ended with status %d", mail->program, WEXITSTATUS(status)) : 0;
}

static void work(void *task)
{
	struct mail *mail = task;
	mail->result = run_sendmail(mail, &mail->err);
}

static void done(void *task)
{
	AUTO(freep) struct mail *mail = task;
	if (mail->result < 0)
		log_line("mail about job %s was not sent: %s", js_str_or_empty(mail->msg.header, "job"),
			 mail->err.text);
	mail->daemon->mails_waiting--;
	msg_free(&mail->msg);
	free(mail->program);
}

void mail_send(struct daemon *daemon, struct msg msg)
{
	struct mail *mail = xcalloc(1, sizeof(*mail));
	*mail = (struct mail){ .daemon = daemon, .program = xstrdup(daemon->config->sendmail), .msg = msg };
	if (daemon->mails_waiting++ < MAILS_WAITING_MAX) {
		pool_run(daemon->mail_pool, work, done, mail);
		return;
	}
	mail->result = err_set(&mail->err, -ENOBUFS, "%d others are waiting", MAILS_WAITING_MAX);
	done(mail);
}
