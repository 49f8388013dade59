/* A read from a dying disk can block for minutes and cannot be interrupted, so each disk gets a process. */
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "hwprobe/disks/disks.h"
#include "hwprobe/tool.h"
#include "lib/file.h"
#include "lib/units.h"

/* Bounds the descriptors and the memory in use. */
#define BATCH 128

/* Once the time is up, answers that are already waiting must still be collected. */
#define COLLECT_MS 20

struct errand {
	json_t *disk;
	pid_t pid;
	int fd;
};

/* A process that is stuck for good must hold no pipe whose end somebody is waiting for. */
static void keep_only(int one, int other)
{
	int null = open("/dev/null", O_RDWR), last = MAX(one, other);
	for (int fd = 0; fd <= MAX(last, STDERR_FILENO); fd++) {
		if (fd == one || fd == other)
			continue;
		if (fd > STDERR_FILENO)
			close(fd);
		else if (null >= 0)
			dup2(null, fd);
	}
	closefrom(MAX(last, STDERR_FILENO) + 1);
}

static __attribute__((noreturn)) void answer(const struct probe *probe, disk_fn *ask, json_t *disk, int fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	keep_only(fd, probe->root_fd);
	struct err err = { "" };
	int r = ask(probe, disk, &err);
	AUTO_JSON *outcome = js_pack("{si so sO}", "code", r, "error", js_text(err.text), "disk", disk);
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(outcome, &text);
	_exit(fd_write_all(fd, text.data, text.len) < 0);
}

static struct errand start(const struct probe *probe, disk_fn *ask, json_t *disk)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return (struct errand){ disk, -1, -1 };
	pid_t pid = fork();
	if (pid == 0)
		answer(probe, ask, disk, ends[1]);
	close(ends[1]);
	return (struct errand){ disk, pid, ends[0] };
}

static int collect(struct errand *errand, int64_t deadline_ms, struct err *err)
{
	AUTO(closep) int fd = take_fd(&errand->fd);
	if (errand->pid < 0)
		return err_set(err, -EAGAIN, "cannot start a process for it");
	AUTO(buf_free) struct buf text = { 0 };
	int r = read_until(fd, MAX(deadline_ms, clock_monotonic_ms() + COLLECT_MS), &text);
	if (r < 0) {
		/* Not waited for: it may never die. */
		kill(errand->pid, SIGKILL);
		return err_set(err, r, "it did not answer in time");
	}
	TEMP_FAILURE_RETRY(waitpid(errand->pid, NULL, 0));
	AUTO_JSON *outcome = json_loadb(buf_str(&text), text.len, 0, NULL);
	if (!outcome)
		return err_set(err, -EIO, "the process that asked it crashed");
	json_object_update(errand->disk, json_object_get(outcome, "disk"));
	return err_set(err, (int)js_int(outcome, "code"), "%s", js_str_or_empty(outcome, "error"));
}

int disks_ask_each(struct probe *probe, disk_fn *ask, int64_t limit_ms, struct err *err)
{
	const json_t *disks = probe_key(probe, "disks");
	size_t total = json_array_size(disks), batches = (total + BATCH - 1) / BATCH;
	AUTO(buf_free) struct buf failures = { 0 };
	int result = 0;
	for (size_t first = 0; first < total; first += BATCH) {
		struct errand errands[BATCH];
		size_t count = MIN(BATCH, total - first);
		for (size_t i = 0; i < count; i++)
			errands[i] = start(probe, ask, json_array_get(disks, first + i));
		/* The batches share the limit, so that the section ends in time however many disks hang. */
		int64_t deadline_ms = clock_monotonic_ms() + limit_ms / (int64_t)MAX(batches, 1);
		for (size_t i = 0; i < count; i++) {
			struct err why;
			int r = collect(&errands[i], deadline_ms, &why);
			if (r >= 0)
				continue;
			result = r;
			buf_printf(&failures, "%s%s: %s", failures.len ? "; " : "",
				   js_str_or_empty(errands[i].disk, "name"), why.text);
		}
	}
	return err_set(err, result, "%s", buf_str(&failures));
}
