/* A job's script, with its standard streams in files. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/text.h"
#include "lib/units.h"

#define DEFAULT_OUTPUT "slurm-%j.out"

/* Always appending, so that the two streams and our own last line never overwrite each other. */
static int open_output(const struct launch *launch, enum context_field field, int flags, struct err *err)
{
	if (!*launch->context[field])
		field = CONTEXT_STDOUT;
	return user_open(launch, field, DEFAULT_OUTPUT, O_WRONLY | O_APPEND | flags, err);
}

int batch_run(const struct launch *launch, struct err *err)
{
	int fds[3];
	fds[STDOUT_FILENO] = open_output(launch, CONTEXT_STDOUT, O_CREAT | O_TRUNC, err);
	if (fds[STDOUT_FILENO] < 0)
		return fds[STDOUT_FILENO];
	fds[STDERR_FILENO] = open_output(launch, CONTEXT_STDERR, O_CREAT | O_TRUNC, err);
	if (fds[STDERR_FILENO] < 0)
		return fds[STDERR_FILENO];
	fds[STDIN_FILENO] = user_open(launch, CONTEXT_STDIN, "/dev/null", O_RDONLY, err);
	if (fds[STDIN_FILENO] < 0)
		return fds[STDIN_FILENO];
	for (int i = 0; i < 3; i++)
		if (dup2(fds[i], i) < 0)
			return err_sys(err, "cannot set up the script's streams");
	user_enter_directory(launch);
	user_exec(launch, 0, 0, 0);
}

void batch_announce_end(const struct launch *launch, const char *state)
{
	AUTO(closep) int fd = open_output(launch, CONTEXT_STDERR, O_NONBLOCK, NULL);
	const char *why = streq(state, "TIMEOUT")     ? " DUE TO TIME LIMIT"
			  : streq(state, "NODE_FAIL") ? " DUE TO NODE FAILURE"
						      : "";
	if (fd >= 0)
		dprintf(fd, "drover: error: *** JOB %" PRId64 " ON %s CANCELLED AT %s%s ***\n", launch->job,
			js_str_or_empty(json_object_get(launch->order.header, "variables"),
					"SLURMD_NODENAME"),
			format_time(clock_wall_ms()).s, why);
}
