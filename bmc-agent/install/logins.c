/* Adds the PAM module to sshd's stack in the new system. */
#include <sys/stat.h>

#include "bmc-agent/install/installer.h"
#include "bmc-agent/pam/login.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

/* Only the module's own refusal counts. Libpam's answer for a module that does not load is another. */
#define CONTROL "[perm_denied=die default=ignore]"

/* In libpam's order. Only Debian and RHEL are sure to have the first. */
static const char *const stack_paths[] = { "/etc/pam.d/sshd", "/usr/lib/pam.d/sshd", "/usr/etc/pam.d/sshd" };

static int read_stack(int root_fd, struct buf *out, struct err *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(stack_paths); i++) {
		AUTO(closep) int fd = file_open_in_root(root_fd, stack_paths[i], O_RDONLY | O_NONBLOCK, 0);
		if (fd == -ENOENT || fd == -ENOTDIR)
			continue;
		struct stat st;
		if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || fd_read_all(fd, MIB, out) < 0)
			return err_set(err, -EIO, "the image's %s is not a readable file of at most 1 MiB",
				       stack_paths[i]);
		return 1;
	}
	return 0;
}

/* Debian's "@include common-account" counts too. */
static bool has_rule(const char *stack, const char *type)
{
	AUTO(freep) char *copy = xstrdup(stack);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " \t-");
		line[strcspn(line, "#")] = '\0';
		if (strncasecmp(line, type, strlen(type)) == 0 ||
		    (text_after(line, "@include") && strstr(line, type)))
			return true;
	}
	return false;
}

static void add_rule(const char *stack, const char *type, const char *arguments, struct buf *out)
{
	buf_printf(out, "%s " CONTROL " " LOGIN_MODULE "%s\n", type, arguments);
	/* Libpam takes a type without rules from "other", and refuses everyone if all its rules are ignored.
	 */
	if (!has_rule(stack, type))
		buf_printf(out, "%s include other\n", type);
}

/* A second copy of the admins' groups, for when the access file is lost. */
static char *module_arguments(const char *state_dir)
{
	struct access_rule rule;
	bool known = access_read(state_dir, &rule) == 0 && *rule.admin_groups &&
		     !strpbrk(rule.admin_groups, "[]#\\");
	char *arguments = known ? xasprintf(" [admin_groups=%s]", rule.admin_groups) : xstrdup("");
	entries_free(&rule.entries);
	return arguments;
}

int logins_enable(int root_fd, const char *state_dir, struct err *err)
{
	AUTO(buf_free) struct buf old = { 0 };
	int r = read_stack(root_fd, &old, err);
	const char *stack = buf_str(&old);
	/* An image that names the module, even in a comment, has made its own choice. */
	if (r <= 0 || strstr(stack, basename(LOGIN_MODULE)))
		return r < 0 ? r : 0;

	/* At the very ends, where they upset no rule that jumps over others. */
	AUTO(freep) char *arguments = module_arguments(state_dir);
	AUTO(buf_free) struct buf new = { 0 };
	buf_add_str(
		&new,
		"#%PAM-1.0\n# Drover: first, or a \"sufficient\" rule would let in users without a job.\n");
	add_rule(stack, "account", arguments, &new);
	buf_printf(&new, "\n%s\n", stack);
	buf_add_str(&new, "# Drover: last, or pam_systemd would move the login out of its job again.\n");
	add_rule(stack, "session", arguments, &new);

	AUTO(closep) int folder = root_folder_open(root_fd, "/etc/pam.d", err);
	return folder < 0 ? folder : file_replace(folder, "sshd", buf_span(&new), 0644, FILE_ATOMIC, err);
}
