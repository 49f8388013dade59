/* Hands mail to the site's sendmail, one message at a time. */
#include <sys/mman.h>

#include "headnode/daemon/daemon.h"
#include "headnode/host/program.h"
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

static int run_sendmail(const struct mail *mail, struct err *err)
{
	/* A file, so that a sendmail which does not read cannot block us. */
	AUTO(closep) int input = memfd_create("mail", MFD_CLOEXEC);
	if (input < 0 || fd_write_all(input, mail->msg.payload.data, mail->msg.payload.len) < 0 ||
	    lseek(input, 0, SEEK_SET) < 0)
		return err_sys(err, "cannot write the message");
	VEC(const char *) argv = { 0 };
	VEC_PUSH(&argv, mail->program);
	VEC_PUSH(&argv, "-i");
	VEC_PUSH(&argv, "--");
	size_t i;
	json_t *address;
	json_array_foreach(json_object_get(mail->msg.header, "to"), i, address)
		VEC_PUSH(&argv, json_string_value(address));
	VEC_PUSH(&argv, NULL);
	AUTO(program_free)
	struct program program = { .argv = argv.items, .input = input, .limit_ms = SENDMAIL_LIMIT_MS };
	int r = program_run(&program, err);
	VEC_FREE(&argv);
	return r;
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
