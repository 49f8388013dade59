#include "hwprobe/hwprobe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "hwprobe/probe.h"

static const struct section {
	const char *name;
	int (*run)(struct probe *probe, struct err *err);
	bool follows_links; /* hands the root to a library that cannot be kept inside it */
	bool live_only;
} sections[] = {
	{ .name = "system", .run = probe_system },
	{ .name = "cpu", .run = probe_cpu, .follows_links = true },
	{ .name = "memory", .run = probe_memory },
	{ .name = "dimms", .run = probe_dimms },
	{ .name = "pci", .run = probe_pci, .follows_links = true },
	{ .name = "nics", .run = probe_nics },
	{ .name = "disks", .run = probe_disks },
	{ .name = "smart", .run = probe_smart, .live_only = true },
	{ .name = "bmc", .run = probe_bmc, .live_only = true },
};

/* Every key is there whatever fails. */
static json_t *empty_report(void)
{
	json_t *system = js_pack("{sn sn sn sn sn}", "vendor", "product", "serial", "uuid", "firmware");
	json_t *cpu = js_pack("{sn sn sn sn sn}", "model", "sockets", "cores", "logical_cpus", "numa_nodes");
	json_t *memory = js_pack("{sn sn}", "total_bytes", "dimms");
	return js_pack("{si so so so s[] s[] s[] s[] s[] sn s{}}", "format", HWPROBE_FORMAT, "system", system,
		       "cpu", cpu, "memory", memory, "gpus", "nics", "network_controllers", "disks",
		       "storage_controllers", "bmc", "errors");
}

static bool is_our_root(int fd)
{
	struct stat theirs, ours;
	return fstat(fd, &theirs) == 0 && stat("/", &ours) == 0 && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

static int run_section(struct probe *probe, const struct section *section, struct err *err)
{
	if (section->live_only && !probe->live)
		return 0;
	if (section->follows_links && probe->unsafe.text[0])
		return err_set(err, -EXDEV, "not probed: %s", probe->unsafe.text);
	return section->run(probe, err);
}

json_t *hwprobe_run(const char *root)
{
	struct probe probe = { .root = root ? root : "/", .live = !root, .report = empty_report() };
	struct err err = { "" };
	AUTO(closep) int root_fd = open(probe.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	probe.root_fd = root_fd;
	if (root_fd < 0)
		err_format_sys(&err, "cannot open %s", probe.root);
	else if (!is_our_root(root_fd))
		tree_check(root_fd, &probe.unsafe);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (root_fd < 0 || run_section(&probe, &sections[i], &err) < 0)
			js_set_text(probe_key(&probe, "errors"), sections[i].name, err.text);
	return probe.report;
}
