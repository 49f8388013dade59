/* Adds the PAM module to sshd's stack on a node. */
#include "bmc-agent/install/installer.h"
#include "bmc-agent/pam/login.h"
#include "lib/text.h"

/* Only the module's own refusal counts. Libpam's answer for a module that does not load is another. */
#define CONTROL "[perm_denied=die default=ignore]"

/* In libpam's order. Only Debian and RHEL are sure to have the first. */
const char *const login_stack_paths[] = { "/etc/pam.d/sshd", "/usr/lib/pam.d/sshd", "/usr/etc/pam.d/sshd",
					  NULL };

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

bool logins_add(const char *stack, const char *state_dir, struct buf *out)
{
	/* An image that names the module, even in a comment, has made its own choice. */
	if (strstr(stack, basename(LOGIN_MODULE)))
		return false;

	/* At the very ends, where they upset no rule that jumps over others. */
	AUTO(freep) char *arguments = module_arguments(state_dir);
	buf_add_str(
		out,
		"#%PAM-1.0\n# Drover: first, or a \"sufficient\" rule would let in users without a job.\n");
	add_rule(stack, "account", arguments, out);
	buf_printf(out, "\n%s\n", stack);
	buf_add_str(out, "# Drover: last, or pam_systemd would move the login out of its job again.\n");
	add_rule(stack, "session", arguments, out);
	return true;
}
