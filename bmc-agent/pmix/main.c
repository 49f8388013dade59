#include <ftw.h>
#include <signal.h>

#include "bmc-agent/pmix/server.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

#define OPEN_FOLDERS_MAX 16

/* Drops the @*len bytes of the last frame, and waits for the next. False once the runner has gone. */
static bool next_frame(struct buf *in, size_t *len, struct record *ret)
{
	buf_consume(in, *len);
	while (!(*len = frame_peek(in, ret))) {
		char chunk[STREAM_DATA_MAX];
		ssize_t n = TEMP_FAILURE_RETRY(read(PMIX_RUNNER_FD, chunk, sizeof(chunk)));
		if (n <= 0)
			return false;
		buf_add(in, chunk, n);
	}
	return true;
}

static int start_library(const struct pmix_step *step, struct err *err)
{
	/* The tasks were told so before this started. The other stores would each need a path from it. */
	setenv("PMIX_MCA_gds", "hash", true);
	/* Otherwise hwloc loads its X11 and OpenCL plug-ins, which is slow and may open the GPUs. */
	setenv("HWLOC_PLUGINS_PATH", step->folder, true);
	/* libpmix 4.2 crashes without it, for a user whom the node cannot look up. */
	setenv("HOME", step->folder, true);
	pmix_rank_t rank = step->node;
	pmix_info_t info[5] = { 0 };
	PMIx_Info_load(&info[0], PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
	PMIx_Info_load(&info[1], PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
	PMIx_Info_load(&info[2], PMIX_SERVER_TMPDIR, step->folder, PMIX_STRING);
	PMIx_Info_load(&info[3], PMIX_SYSTEM_TMPDIR, step->folder, PMIX_STRING);
	PMIx_Info_load(&info[4], PMIX_HOSTNAME, step->layout.nodes.items[step->node].name, PMIX_STRING);
	return pmix_check(PMIx_server_init(pmix_requests_module(step), info, ARRAY_SIZE(info)), "start", err);
}

static int serve(struct pmix_step *step, struct err *err)
{
	AUTO(buf_free) struct buf in = { 0 };
	struct record record;
	size_t len = 0;
	if (!next_frame(&in, &len, &record) || record.type != RECORD_HELLO ||
	    !layout_decode(&step->layout, record.data) || step->node >= step->layout.nodes.count)
		return err_set(err, -EINVAL, "it was not told where the step's tasks are");
	int r = start_library(step, err);
	if (r < 0)
		return r;
	r = pmix_job_register(step, err);
	r = r < 0 ? r : pmix_relay_start(step, err);
	while (r >= 0 && next_frame(&in, &len, &record))
		pmix_requests_take(&record);
	/* This removes the shared memory of tasks that were killed. */
	PMIx_server_finalize();
	return r;
}

static int remove_entry(const char *path, UNUSED const struct stat *st, UNUSED int type,
			UNUSED struct FTW *at)
{
	remove(path);
	return 0;
}

int main(int argc, char **argv)
{
	static struct pmix_step step;
	struct err err;
	int64_t node = 0;
	log_start(PMIX_PROGRAM, false);
	const char *name = getenv("PMIX_NAMESPACE"), *tmp = getenv("TMPDIR");
	if (argc != 2 || parse_int(argv[1], 0, LAYOUT_TASKS_MAX, &node, NULL) < 0 || !name || !tmp ||
	    !text_copy(step.name, sizeof(step.name), name)) {
		log_line("this is the PMIx server that srun starts on a node; it is not run by hand");
		return 2;
	}
	step.node = node;
	step.folder = xasprintf("%s/pmix-XXXXXX", tmp);
	unsetenv("PMIX_NAMESPACE");
	/* Signals to the step are meant for its tasks. */
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);

	bool made = mkdtemp(step.folder);
	int r = made ? serve(&step, &err) : err_sys(&err, "cannot make a folder in %s", tmp);
	if (made)
		nftw(step.folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	if (r < 0)
		log_line("error: %s", err.text);
	/* The relays are still running, so exit handlers must not. */
	_exit(r < 0);
}
