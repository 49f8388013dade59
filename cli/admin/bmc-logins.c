/* How Drover comes by BMCs' logins. */
#include "cli/admin/admin.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"

#define PASSWORD_FILE_MAX 4096

/* A password never goes on a command line, where other users could see it. */
static int read_password(const char *path, struct buf *out, struct err *err)
{
	if (!streq(path, "-"))
		return file_read_secret(AT_FDCWD, path, PASSWORD_FILE_MAX, out, err);
	if (isatty(STDIN_FILENO)) {
		const char *typed = getpass("Password: ");
		buf_add_str(out, typed ? typed : "");
		return 0;
	}
	int r = fd_read_all(STDIN_FILENO, PASSWORD_FILE_MAX, out);
	return r < 0 ? err_set(err, r, "cannot read the password: %s", strerror(-r)) : 0;
}

static int verb_bmc_add(const struct invocation *in, struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	int r = read_password(in->options[OPT_PASSWORD_FILE], &text, err);
	if (r < 0)
		return r;
	text_drop_bom(&text);
	size_t line = strcspn(text.data, "\r\n");
	if (line + strspn(text.data + line, " \t\r\n") == text.len)
		buf_truncate(&text, line);
	AUTO(freep) char *password = text_printable(text.data, text.len);
	if (memcmp(password, text.data, text.len) != 0)
		return err_set(err, -EINVAL, "expected the password to be one line of UTF-8 text");
	if (text.len && (password[0] == ' ' || password[text.len - 1] == ' '))
		log_line("warning: the password starts or ends with a space, which counts as part of it");

	AUTO(msg_free) struct msg reply = { 0 };
	r = client_ask("bmc.add",
		       js_pack("{s:o, s:o, s:o, s:s}", "address", js_text(in->operands[0]), "name",
			       js_text(in->options[OPT_NAME]), "user", js_text(in->options[OPT_USER]),
			       "password", password),
		       &reply, err);
	if (r >= 0)
		printf("%s: BMC at %s\n", js_str_or_empty(reply.header, "node"), in->operands[0]);
	return r;
}

const struct command bmc_login_commands[] = {
	{ "bmc", "add", verb_bmc_add, "ADDRESS", 1, 1, O(NAME), O(USER) | O(PASSWORD_FILE),
	  "Give Drover a BMC's login" },
	{ 0 },
};
