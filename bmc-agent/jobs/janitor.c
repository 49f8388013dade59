/* Removes what jobs left on this node when no keeper could: after a power cut, or a lost spool. */
#include <inttypes.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/jobs/cgroup.h"
#include "bmc-agent/jobs/scratch.h"
#include "bmc-agent/jobs/shepherd.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"

/* A keeper holds its FIFO from before it makes anything until it has removed it all. */
static bool is_abandoned(int spool_fd, const char *name)
{
	struct step_id id = { 0 };
	if (sscanf(name, SITE_PREFIX "%" SCNd64 ".%" SCNd64, &id.job, &id.attempt) != 2 ||
	    !streq(name, site_name(id).s))
		return false;
	AUTO(closep) int keeper = spool_follow(spool_fd, spool_keeper(spool_fd, id));
	return keeper < 0;
}

/* A live shepherd may rename its spare at any moment, and so hand it to a job. */
static bool is_stray_spare(const char *name)
{
	const char *pid = text_after(name, SCRATCH_SPARE);
	return pid && !process_read(strtol(pid, NULL, 10), &(struct process){ 0 });
}

int janitor_main(UNUSED int argc, char **argv)
{
	AUTO(closep) int spool_fd = chdir(argv[1]) < 0 ? -1 : open(SPOOL_FOLDER, O_PATH | O_DIRECTORY);
	if (spool_fd < 0)
		return 1;
	AUTO(closedirp) DIR *cgroups = *argv[2] ? opendir(argv[2]) : NULL;
	for (const struct dirent *entry; cgroups && (entry = readdir(cgroups));)
		if (is_abandoned(spool_fd, entry->d_name))
			cgroup_remove(dirfd(cgroups), entry->d_name);

	struct err err;
	AUTO(closedirp) DIR *folders = opendir(SCRATCH_FOLDER);
	for (const struct dirent *entry; folders && (entry = readdir(folders));)
		if ((is_abandoned(spool_fd, entry->d_name) || is_stray_spare(entry->d_name)) &&
		    scratch_remove(dirfd(folders), entry->d_name, &err) < 0)
			log_line("%s", err.text);
	return 0;
}
