/* A dying disk, a stuck BMC or a library's crash must cost one section and not the report. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "hwprobe/probe.h"
#include "hwprobe/tool.h"
#include "lib/file.h"
#include "lib/units.h"

static __attribute__((noreturn)) void run_and_report(section_fn *run, struct probe *probe, int fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* If it gets stuck for good, it must not keep whoever reads our output waiting. */
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
	struct err err = { "" };
	int r = run(probe, &err);
	AUTO_JSON *outcome =
		js_pack("{si so sO}", "code", r, "error", js_text(err.text), "report", probe->report);
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(outcome, &text);
	_exit(fd_write_all(fd, text.data, text.len) < 0);
}

int section_isolated(section_fn *run, struct probe *probe, int64_t limit_ms, struct err *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_sys(err, "cannot start its process");
	AUTO(closep) int output = ends[0];
	pid_t pid = fork();
	if (pid == 0)
		run_and_report(run, probe, ends[1]);
	close(ends[1]);
	if (pid < 0)
		return err_sys(err, "cannot start its process");

	AUTO(buf_free) struct buf text = { 0 };
	int64_t deadline_ms = clock_monotonic_ms() + limit_ms;
	int r = read_until(output, deadline_ms, &text), status = wait_until(pid, r < 0 ? 0 : deadline_ms);
	if (r == -ETIMEDOUT)
		return err_set(err, r, "it did not finish within %g s", (double)limit_ms / SECOND_MS);
	AUTO_JSON *outcome = json_loadb(buf_str(&text), text.len, 0, NULL);
	if (!outcome)
		return err_set(err, -EIO, "its process crashed (%s %d)",
			       WIFSIGNALED(status) ? "signal" : "status",
			       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
	json_object_update(probe->report, json_object_get(outcome, "report"));
	return err_set(err, (int)js_int(outcome, "code"), "%s", js_str_or_empty(outcome, "error"));
}
