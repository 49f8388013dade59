/* The cgroup that holds this node's jobs: a scope that systemd delegates, or else one that we make. */
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/daemon/child.h"
#include "bmc-agent/daemon/daemon.h"
#include "bmc-agent/jobs/cgroup.h"
#include "bmc-agent/jobs/filter.h"
#include "bmc-agent/jobs/shepherd.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

#define MOUNT "/sys/fs/cgroup"
#define PLAIN_ROOT MOUNT "/drover"
#define SCOPE "drover-jobs.scope"
#define SCOPE_ROOT MOUNT "/system.slice/" SCOPE
#define CONTROLLERS "+cpuset +memory"
#define SYSTEMD_LIMIT_MS (20 * SECOND_MS)
#define SYSTEMD_PAUSE_MS 10

/* systemd ends a scope that has no process, and there are times with no job. */
int anchor_main(UNUSED int argc, UNUSED char **argv)
{
	shepherd_set_oom_score(OOM_SCORE_NEVER);
	for (;;)
		pause();
}

/* A small system may have no bus daemon. Root can still reach systemd by the socket that systemctl uses. */
static int connect_to_systemd(sd_bus **ret)
{
	if (sd_bus_open_system(ret) >= 0)
		return 0;
	int r = sd_bus_new(ret);
	r = r < 0 ? r : sd_bus_set_address(*ret, "unix:path=/run/systemd/private");
	return r < 0 ? r : sd_bus_start(*ret);
}

static int ask_for_scope(pid_t anchor, struct err *err)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
	int r = connect_to_systemd(&bus);
	r = r < 0 ? r : sd_bus_set_method_call_timeout(bus, SYSTEMD_LIMIT_MS * 1000);
	/* "Before" makes a shutdown stop the agent first, so that it reports no job as failed. */
	if (r >= 0)
		r = sd_bus_call_method(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
				       "org.freedesktop.systemd1.Manager", "StartTransientUnit", &error, NULL,
				       "ssa(sv)a(sa(sv))", SCOPE, "replace", 7, "Description", "s",
				       "Drover's jobs", "Slice", "s", "system.slice", "Delegate", "b", 1,
				       "TasksMax", "t", UINT64_MAX, "Before", "as", 1, "drover-agent.service",
				       "CollectMode", "s", "inactive-or-failed", "PIDs", "au", 1,
				       (uint32_t)anchor, 0);
	/* Jobs have kept it going since its anchor was killed. */
	if (sd_bus_error_has_name(&error, "org.freedesktop.systemd1.UnitExists"))
		return 1;
	return r < 0 ? err_set(err, r, "systemd delegates no cgroup: %s",
			       error.message ? error.message : strerror(-r))
		     : 0;
}

/* systemd answers before it acts. */
static int await_scope(pid_t anchor, struct err *err)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/cgroup", anchor);
	for (int waited_ms = 0; waited_ms < SYSTEMD_LIMIT_MS; waited_ms += SYSTEMD_PAUSE_MS) {
		AUTO(buf_free) struct buf text = { 0 };
		if (file_read(AT_FDCWD, path, MIB, &text, NULL) == 0 && strstr(buf_str(&text), "/" SCOPE))
			return 0;
		poll(NULL, 0, SYSTEMD_PAUSE_MS);
	}
	return err_set(err, -ETIMEDOUT, "systemd did not start " SCOPE);
}

static int move_into_scope(pid_t anchor, struct err *err)
{
	int r = ask_for_scope(anchor, err);
	r = r == 0 ? await_scope(anchor, err) : r;
	/* A cgroup that hands controllers down may hold no process itself. */
	AUTO(closep) int leaf = r < 0 ? r : cgroup_make(AT_FDCWD, SCOPE_ROOT "/" CGROUP_ANCHOR, err);
	return leaf < 0 ? leaf : cgroup_enter(leaf, anchor, err);
}

static int start_scope(struct err *err)
{
	AUTO(closep) int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	pid_t anchor =
		child_spawn(SELF, (const char *[]){ NAME_ANCHOR, NULL }, (int[]){ null, null, -1 }, err);
	if (anchor < 0)
		return anchor;
	int r = move_into_scope(anchor, err);
	/* The old scope was just being taken down. */
	if (r == -ENOENT || r == -ENODEV)
		r = move_into_scope(anchor, err);
	if (r < 0)
		kill(anchor, SIGKILL);
	return r;
}

static int make_plain_root(struct err *err)
{
	int r = cgroup_write(AT_FDCWD, MOUNT "/cgroup.subtree_control", err, CONTROLLERS);
	AUTO(closep) int root = r < 0 ? r : cgroup_make(AT_FDCWD, PLAIN_ROOT, err);
	return root < 0 ? root : 0;
}

static int check_mount(struct err *err)
{
	struct statfs fs;
	if (statfs(MOUNT, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
		return err_set(err, -ENOTSUP, "cgroup v2 is not mounted at " MOUNT);
	return fs.f_flags & ST_RDONLY ? err_set(err, -EROFS, MOUNT " is read-only") : 0;
}

static int try_filter(int root, struct err *err)
{
	/* Before Linux 5.11, programs count as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	AUTO(closep) int trial = cgroup_make(root, "trial", err);
	int r = trial < 0 ? trial : filter_attach(trial, &(device_list){ 0 }, err);
	cgroup_remove(root, "trial");
	return r;
}

bool subtree_is_lost(const char *root)
{
	if (streq(root, SCOPE_ROOT))
		return cgroup_number(AT_FDCWD, SCOPE_ROOT "/" CGROUP_ANCHOR "/cgroup.events", "populated") <
		       1;
	return access(PLAIN_ROOT "/" CGROUP_SHEPHERDS, F_OK) < 0;
}

static int check_controllers(struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	int r = file_read(AT_FDCWD, MOUNT "/cgroup.controllers", MIB, &text, err);
	const char *missing = !strstr(buf_str(&text), "cpuset")   ? "cpuset"
			      : !strstr(buf_str(&text), "memory") ? "memory"
								  : NULL;
	return r >= 0 && missing ? err_set(err, -ENOTSUP, "cgroup v2 lacks the %s controller", missing) : r;
}

const char *subtree_prepare(struct err *err)
{
	const char *path = sd_booted() > 0 ? SCOPE_ROOT : PLAIN_ROOT;
	int r = check_mount(err);
	r = r < 0 ? r : check_controllers(err);
	if (r >= 0 && subtree_is_lost(path))
		r = sd_booted() > 0 ? start_scope(err) : make_plain_root(err);
	AUTO(closep) int root = r < 0 ? r : cgroup_open(AT_FDCWD, path, err);
	r = root < 0 ? root : cgroup_write(root, "cgroup.subtree_control", err, CONTROLLERS);
	AUTO(closep) int leaf = r < 0 ? r : cgroup_make(root, CGROUP_SHEPHERDS, err);
	r = leaf < 0 ? leaf : try_filter(root, err);
	return r < 0 ? NULL : path;
}
