#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/daemon/child.h"
#include "bmc-agent/daemon/daemon.h"
#include "bmc-agent/jobs/spool.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

/* Further signals are dropped, so that the FIFO always has room for the order to end. */
#define UNREAD_SIGNALS_MAX 64

struct shepherd {
	struct agent *agent;
	struct step_id id;
	int control_fd;
	struct event *gone;
};

struct spool_path {
	char s[96];
};

/* Relative to the spool. @file is "" for the folder itself. */
static struct spool_path path_of(struct step_id id, const char *file)
{
	struct spool_path path;
	snprintf(path.s, sizeof(path.s), "%" PRId64 ".%" PRId64 ".%" PRId64 "/%s", id.job, id.attempt,
		 id.step, file);
	return path;
}

void shepherds_forget(struct agent *agent, struct step_id id)
{
	int fd = openat(agent->spool_fd, path_of(id, "").s, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		unlinkat(fd, entry->d_name, 0);
	unlinkat(agent->spool_fd, path_of(id, "").s, AT_REMOVEDIR);
}

static json_t *read_result(const struct agent *agent, struct step_id id)
{
	AUTO(buf_free) struct buf text = { 0 };
	if (file_read(agent->spool_fd, path_of(id, SPOOL_RESULT).s, MIB, &text, NULL) < 0)
		return NULL;
	AUTO_JSON *result = json_loadb(text.data, text.len, 0, NULL);
	return js_int(result, "format") == SPOOL_FORMAT ? TAKE(result) : NULL;
}

static void report_end(struct agent *agent, struct step_id id, const char *failure)
{
	AUTO_JSON *result = read_result(agent, id);
	if (!result)
		result = js_pack("{s:i, s:o}", "exit_code", 1, "failure", js_text(failure));
	if (js_str(result, "failure"))
		log_line("job %" PRId64 ": %s", id.job, js_str(result, "failure"));
	agent_feed(agent, &(struct agent_event){ .type = AGENT_STEP_ENDED, .step = id, .result = result });
}

#define NO_RESULT "its shepherd process ended without leaving a result"

/* The writing end of a FIFO reports an error, and so turns readable, when its last reader has gone. */
static void on_gone(UNUSED int fd, UNUSED short what, void *arg)
{
	AUTO(freep) struct shepherd *shepherd = arg;
	struct agent *agent = shepherd->agent;
	VEC_EACH(slot, &agent->shepherds)
		if (*slot == shepherd) {
			VEC_REMOVE(&agent->shepherds, slot);
			break;
		}
	event_free(shepherd->gone);
	close(shepherd->control_fd);
	report_end(agent, shepherd->id, NO_RESULT);
}

/* -ENXIO if nobody holds the step's FIFO. */
static int follow(struct agent *agent, struct step_id id, struct err *err)
{
	int fd = openat(agent->spool_fd, path_of(id, SPOOL_CONTROL).s, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return err_sys(err, "cannot follow the step");
	struct shepherd *shepherd = xcalloc(1, sizeof(*shepherd));
	*shepherd =
		(struct shepherd){ agent, id, fd, event_new(agent->base, fd, EV_READ, on_gone, shepherd) };
	event_add(shepherd->gone, NULL);
	VEC_PUSH(&agent->shepherds, shepherd);
	return 0;
}

static int launch(struct agent *agent, struct step_id id, const struct msg *order, struct err *err)
{
	struct spool_path folder = path_of(id, ""), control = path_of(id, SPOOL_CONTROL);
	if (mkdirat(agent->spool_fd, folder.s, 0711) < 0 || mkfifoat(agent->spool_fd, control.s, 0600) < 0)
		return err_sys(err, "cannot make a folder for the step in %s", agent->state_dir);
	AUTO(buf_free) struct buf frame = { 0 };
	msg_encode(order, &frame);
	int r = file_replace(agent->spool_fd, path_of(id, SPOOL_ORDER).s, buf_span(&frame), 0600, FILE_ATOMIC,
			     err);
	if (r < 0)
		return r;

	AUTO(closep) int fifo = openat(agent->spool_fd, control.s, O_RDWR | O_CLOEXEC);
	r = fifo < 0 ? err_sys(err, "cannot open the step's FIFO") : follow(agent, id, err);
	if (r < 0)
		return r;
	/* If this fails, closing the FIFO reports the step's end. */
	AUTO(freep) char *path = xasprintf("%s/" SPOOL_FOLDER "/%s", agent->state_dir, folder.s);
	if (child_spawn(SELF, (const char *[]){ NAME_SHEPHERD, path, NULL }, (int[]){ -1, -1, fifo }, err) <
	    0)
		log_line("job %" PRId64 ": %s", id.job, err->text);
	return 0;
}

void shepherds_launch(struct agent *agent, struct step_id id, const struct msg *order)
{
	struct err err;
	if (launch(agent, id, order, &err) < 0)
		report_end(agent, id, err.text);
}

/* -1 if the step has ended. */
static int control_of(const struct agent *agent, struct step_id id)
{
	VEC_EACH(shepherd, &agent->shepherds)
		if (memcmp(&(*shepherd)->id, &id, sizeof(id)) == 0)
			return (*shepherd)->control_fd;
	return -1;
}

void shepherds_signal(const struct agent *agent, struct step_id id, int signal, bool main_only)
{
	char command[CONTROL_BYTES] = "";
	snprintf(command, sizeof(command), "%s %d", main_only ? "signal-main" : "signal", signal);
	int fd = control_of(agent, id), unread = 0;
	if (fd >= 0 && ioctl(fd, FIONREAD, &unread) == 0 && unread < UNREAD_SIGNALS_MAX * CONTROL_BYTES)
		fd_write_all(fd, command, sizeof(command));
}

void shepherds_end(const struct agent *agent, struct step_id id, const char *state)
{
	char command[CONTROL_BYTES] = "";
	snprintf(command, sizeof(command), "end %s", state);
	int fd = control_of(agent, id);
	if (fd >= 0)
		fd_write_all(fd, command, sizeof(command));
}

static bool launched_in_this_boot(const struct agent *agent, struct step_id id)
{
	AUTO(buf_free) struct buf frame = { 0 };
	AUTO(msg_free) struct msg order = { 0 };
	return file_read(agent->spool_fd, path_of(id, SPOOL_ORDER).s, 2 * FRAME_PAYLOAD_MAX, &frame, NULL) ==
		       0 &&
	       msg_decode(buf_span(&frame), &order, NULL) == 0 &&
	       streq(js_str(order.header, "boot_id"), agent->core.boot_id);
}

static void recover(struct agent *agent, struct step_id id)
{
	bool alive = follow(agent, id, NULL) == 0;
	AUTO_JSON *result = alive ? NULL : read_result(agent, id);
	/* The head node sees the new boot id and requeues the job; or, with no order here, sends it again. */
	if (!alive && !result && !launched_in_this_boot(agent, id)) {
		shepherds_forget(agent, id);
		return;
	}
	agent_feed(agent, &(struct agent_event){ .type = AGENT_STEP_FOUND, .step = id });
	if (!alive)
		report_end(agent, id, NO_RESULT);
}

int shepherds_recover(struct agent *agent, struct err *err)
{
	AUTO(freep) char *path = xasprintf("%s/" SPOOL_FOLDER, agent->state_dir);
	int r = file_make_dirs(path, 0711, err);
	if (r < 0)
		return r;
	agent->spool_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *spool = agent->spool_fd < 0 ? NULL : opendir(path);
	if (!spool)
		return err_sys(err, "cannot open %s", path);
	for (const struct dirent *entry; (entry = readdir(spool));) {
		struct step_id id;
		if (sscanf(entry->d_name, "%" SCNd64 ".%" SCNd64 ".%" SCNd64, &id.job, &id.attempt,
			   &id.step) == 3)
			recover(agent, id);
	}
	return 0;
}
