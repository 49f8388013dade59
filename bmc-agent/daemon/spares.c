/*
 * Shepherds and folders whose steps have ended. A stream of short jobs uses them again and again, and a node
 * that falls idle soon has none.
 */
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/daemon/child.h"
#include "bmc-agent/daemon/daemon.h"
#include "bmc-agent/jobs/leash.h"
#include "bmc-agent/jobs/spool.h"
#include "lib/file.h"
#include "lib/text.h"

#define SPARES_MAX 256
/* A spare goes once it has been idle for between one and two of these. */
#define ROUND_S 5

static struct spool_path spare_name(size_t number)
{
	struct spool_path name;
	snprintf(name.s, sizeof(name.s), SPOOL_SPARE "%zu", number);
	return name;
}

/* True if nothing but @kept is left in it. */
static bool empty_folder(int spool_fd, const char *name, const char *kept)
{
	int fd = openat(spool_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	bool emptied = folder;
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && !streq(entry->d_name, kept))
			emptied &= unlinkat(fd, entry->d_name, 0) == 0;
	return emptied;
}

void spares_remove_folder(const struct agent *agent, const char *name)
{
	empty_folder(agent->spool_fd, name, NULL);
	unlinkat(agent->spool_fd, name, AT_REMOVEDIR);
}

static void expire_later(struct agent *agent);

static void expire(UNUSED int fd, UNUSED short what, void *arg)
{
	struct agent *agent = arg;
	struct spares *spares = &agent->spares;
	for (size_t i = spares->shepherds.count; i-- > 0;) {
		struct leashed *shepherd = &spares->shepherds.items[i];
		if (shepherd->idle_rounds++) {
			close(shepherd->fd);
			VEC_REMOVE(&spares->shepherds, shepherd);
		}
	}
	for (; spares->unused_folders; spares->unused_folders--)
		spares_remove_folder(agent, spare_name(--spares->folders).s);
	spares->unused_folders = spares->folders;
	spares->expiring = false;
	if (spares->folders || spares->shepherds.count)
		expire_later(agent);
}

static void expire_later(struct agent *agent)
{
	if (!agent->spares.expiring)
		event_base_once(agent->base, -1, EV_TIMEOUT, expire, agent,
				&(struct timeval){ .tv_sec = ROUND_S });
	agent->spares.expiring = true;
}

int spares_get_folder(struct agent *agent, struct step_id id)
{
	struct spares *spares = &agent->spares;
	int spool = agent->spool_fd;
	if (spares->folders) {
		struct spool_path spare = spare_name(--spares->folders);
		if (spares->unused_folders > spares->folders)
			spares->unused_folders = spares->folders;
		if (renameat2(spool, spare.s, spool, spool_path(id, "").s, RENAME_NOREPLACE) == 0)
			return 0;
		spares_remove_folder(agent, spare.s);
	}
	return mkdirat(spool, spool_path(id, "").s, 0711);
}

/* Its FIFO is not kept: a keeper that still had it open would take the next step for its own. */
void spares_put_folder(struct agent *agent, struct step_id id)
{
	struct spool_path name = spool_path(id, "");
	int spool = agent->spool_fd;
	if (agent->spares.folders < SPARES_MAX && empty_folder(spool, name.s, SPOOL_ORDER) &&
	    renameat(spool, name.s, spool, spare_name(agent->spares.folders).s) == 0) {
		agent->spares.folders++;
		expire_later(agent);
	} else {
		spares_remove_folder(agent, name.s);
	}
}

static int start_shepherd(const struct agent *agent, struct step_id id, int fifo_fd, struct err *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return err_sys(err, "cannot make a socket for its shepherd");
	AUTO(closep) int ours = ends[0];
	AUTO(closep) int theirs = ends[1];
	if (!leash_give(ours, id, fifo_fd))
		return err_sys(err, "cannot hand it to a shepherd");
	pid_t pid = child_spawn(SELF, (const char *[]){ NAME_SHEPHERD, agent->state_dir, NULL },
				(int[]){ -1, -1, theirs }, err);
	return pid < 0 ? pid : take_fd(&ours);
}

int spares_get_shepherd(struct agent *agent, struct step_id id, int fifo_fd, struct leashed *wanted,
			struct err *err)
{
	for (size_t i = agent->spares.shepherds.count; i-- > 0;) {
		struct leashed *spare = &agent->spares.shepherds.items[i];
		/* The children that become the user begin as copies of its memory. */
		if (spare->uid != wanted->uid || spare->gid != wanted->gid)
			continue;
		wanted->fd = spare->fd;
		VEC_REMOVE(&agent->spares.shepherds, spare);
		if (leash_give(wanted->fd, id, fifo_fd))
			return 0;
		closep(&wanted->fd);
	}
	int r = start_shepherd(agent, id, fifo_fd, err);
	wanted->fd = r < 0 ? -1 : r;
	return r < 0 ? r : 0;
}

void spares_put_shepherd(struct agent *agent, struct leashed shepherd)
{
	if (shepherd.fd >= 0 && agent->spares.shepherds.count < SPARES_MAX && leash_is_offered(shepherd.fd)) {
		VEC_PUSH(&agent->spares.shepherds, shepherd);
		expire_later(agent);
	} else {
		closep(&shepherd.fd);
	}
}
