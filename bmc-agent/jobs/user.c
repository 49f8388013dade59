/* Becoming the job's user, and starting its program as they would expect. */
#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/rlimits.h"
#include "lib/text.h"

/* What programs that use select() can cope with. They may raise it, as after a login. */
#define USUAL_OPEN_FILES 1024

int user_become(const struct launch *launch, struct err *err)
{
	const json_t *order = launch->order.header;
	/* A missing number would read as 0, which is root; and -1 means "leave as it is" to the kernel. */
	int64_t uid = js_int(order, "uid"), gid = js_int(order, "gid");
	if (!json_is_integer(json_object_get(order, "uid")) ||
	    !json_is_integer(json_object_get(order, "gid")) || uid < 0 || uid >= UINT32_MAX || gid < 0 ||
	    gid >= UINT32_MAX)
		return err_set(err, -EINVAL, "the order does not name a user and a group");

	VEC(gid_t) groups = { 0 };
	VEC_PUSH(&groups, gid);
	AUTO(freep) char *list = xstrdup(js_str_or_empty(order, "groups"));
	for (char *rest = list, *word; (word = strsep(&rest, ","));)
		if (isdigit((unsigned char)*word) && strtoll(word, NULL, 10) != gid)
			VEC_PUSH(&groups, strtoul(word, NULL, 10));
	bool done = setgroups(groups.count, groups.items) == 0 && setresgid(gid, gid, gid) == 0 &&
		    setresuid(uid, uid, uid) == 0;
	int r = done ? 0 : err_sys(err, "cannot become user %" PRId64, uid);
	VEC_FREE(&groups);
	umask(js_int(launch->settings, "umask") & 0777);
	return r;
}

void user_enter_directory(const struct launch *launch)
{
	const char *directory = launch->context[CONTEXT_DIRECTORY];
	if (chdir(directory) == 0)
		return;
	dprintf(STDERR_FILENO, "drover: warning: cannot enter %s on this node (%s); running in /tmp\n",
		directory, strerror(errno));
	if (chdir("/tmp") < 0)
		_exit(1);
}

/* A job that is submitted from another job inherits variables that describe the wrong one. */
static bool describes_a_job(const char *entry)
{
	static const char *const prefixes[] = { "SLURM_JOB",
						"SLURM_STEP",
						"SLURM_NTASKS",
						"SLURM_NPROCS=",
						"SLURM_MEM_PER_",
						"SLURM_CPUS_",
						"SLURM_GPUS_ON_NODE=",
						"SLURM_RESTART_COUNT=",
						"DROVER_SOCKET=",
						"CUDA_VISIBLE_DEVICES=",
						"ROCR_VISIBLE_DEVICES=" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_after(entry, prefixes[i]))
			return true;
	return false;
}

static void set_number(const char *name, int64_t value)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRId64, value);
	setenv(name, text, true);
}

static void build_environment(const struct launch *launch)
{
	const json_t *order = launch->order.header;
	static string_list entries;
	struct span rest = launch->parts[PART_ENVIRONMENT];
	for (const char *entry; (entry = span_next_field(&rest));)
		if (strchr(entry, '=') && !describes_a_job(entry))
			VEC_PUSH(&entries, (char *)entry);
	VEC_PUSH(&entries, NULL);
	environ = entries.items;

	const char *name;
	json_t *value;
	json_object_foreach(json_object_get(order, "variables"), name, value)
		if (json_is_string(value))
			setenv(name, json_string_value(value), true);
	json_object_foreach(launch->local_variables, name, value)
		if (json_is_string(value))
			setenv(name, json_string_value(value), true);
		else
			unsetenv(name);
	setenv("HOME", js_str_or_empty(order, "home"), false);
	setenv("USER", js_str_or_empty(order, "user"), false);
	setenv("LOGNAME", js_str_or_empty(order, "user"), false);
	setenv("PATH", "/usr/local/bin:/usr/bin:/bin", false);
	setenv("TMPDIR", "/tmp", false);
	AUTO(freep) char *directory = getcwd(NULL, 0);
	if (directory)
		setenv("PWD", directory, true);
	if (launch->step == STEP_BATCH)
		setenv("ENVIRONMENT", "BATCH", true);
}

static void reset_process(void)
{
	sigset_t none;
	sigemptyset(&none);
	for (int s = 1; s < NSIG; s++)
		signal(s, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > USUAL_OPEN_FILES)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ USUAL_OPEN_FILES, files.rlim_max });
}

void user_set_variable(const struct launch *launch, const char *name, const char *value)
{
	json_object_set_new(launch->local_variables, name, value ? json_string_nocheck(value) : json_null());
}

void user_exec(const struct launch *launch, int64_t node, int64_t task, int64_t local)
{
	build_environment(launch);
	set_number("SLURM_NODEID", node);
	set_number("SLURM_PROCID", task);
	set_number("SLURM_LOCALID", local);
	set_number("SLURM_TASK_PID", getpid());

	string_list argv = { 0 };
	if (launch->script_path)
		VEC_PUSH(&argv, launch->script_path);
	struct span rest = launch->arguments;
	do
		VEC_PUSH(&argv, (char *)span_next_field(&rest));
	while (argv.items[argv.count - 1]);

	reset_process();
	rlimits_apply(json_object_get(launch->settings, "limits"));
	const char *program = argv.items[0] ? argv.items[0] : "";
	/* execvp() also hands a script without a "#!" line to /bin/sh. */
	execvp(program, argv.items);
	dprintf(STDERR_FILENO, "drover: error: on %s, execve(): %s: %s%s\n",
		launch_variable(launch, "SLURMD_NODENAME"), program, strerror(errno),
		launch->script_path && errno == ENOENT ? " (the interpreter that its #! line names)" : "");
	_exit(2);
}
