/* Where a disk is plugged in, in the form of udev's by-path names. The initramfs has no udevd to ask. */
#include <inttypes.h>
#include <limits.h>

#include "hwprobe/disks/disks.h"
#include "lib/file.h"
#include "lib/text.h"

char *disk_devpath(int root_fd, const struct block *block)
{
	AUTO(closep) int fd = file_open_in_root(root_fd, block->dir, O_PATH | O_NOFOLLOW, 0);
	char target[PATH_MAX] = "";
	if (fd < 0 || readlinkat(fd, "", target, sizeof(target) - 1) < 0)
		return NULL;
	const char *devices = strstr(target, "devices/");
	return devices ? xasprintf("sys/%s", devices) : NULL;
}

/* One folder of a device's path. */
struct step {
	char name[NAME_MAX + 1];
	int parent_len; /* of the path before it */
};

/* Finds the last folder whose name has @shape, in which '#' is a number and '%' a hexadecimal one. */
static bool find_step(const char *devpath, const char *shape, struct step *ret)
{
	bool found = false;
	for (const char *name = strchr(devpath, '/'); name; name = strchr(name, '/')) {
		const char *at = ++name, *want = shape;
		for (size_t len = 1; *want && len; want += len > 0, at += len)
			len = *want == '#'   ? strspn(at, "0123456789")
			      : *want == '%' ? strspn(at, "0123456789abcdef")
					     : *want == *at;
		if (*want || (*at && *at != '/'))
			continue;
		snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(at - name), name);
		ret->parent_len = (int)(name - 1 - devpath);
		found = true;
	}
	return found;
}

static const char *after(const char *s, char mark)
{
	const char *at = strchr(s, mark);
	return at ? at + 1 : "";
}

/* The rest of the names in @step's parent folder that start with @prefix. */
static void list_beside(int root_fd, const char *devpath, const struct step *step, const char *prefix,
			struct names *out)
{
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, "%.*s", step->parent_len, devpath);
	VEC_EACH(name, &names.list)
		if (text_after(*name, prefix))
			VEC_PUSH(&out->list, xstrdup(text_after(*name, prefix)));
}

static char *sas_place(int root_fd, const char *devpath, const struct step *end)
{
	AUTO(names_free) struct names phys = { 0 };
	list_beside(root_fd, devpath, end, "phy-", &phys);
	if (phys.list.count != 1) {
		AUTO(freep)
		char *address = sysfs_text(root_fd, "sys/class/sas_device/%s/sas_address", end->name);
		return address ? xasprintf("sas-%s", address) : NULL;
	}
	AUTO(freep) char *phy = sysfs_text(root_fd, "sys/class/sas_device/%s/phy_identifier", end->name);
	struct step expander;
	if (!find_step(devpath, "expander-#:#", &expander))
		return phy ? xasprintf("sas-phy%s", phy) : NULL;
	AUTO(freep) char *address = sysfs_text(root_fd, "sys/class/sas_device/%s/sas_address", expander.name);
	return phy && address ? xasprintf("sas-exp%s-phy%s", address, phy) : NULL;
}

static char *fc_place(int root_fd, const struct step *port)
{
	AUTO(freep) char *name = sysfs_text(root_fd, "sys/class/fc_remote_ports/%s/port_name", port->name);
	return name ? xasprintf("fc-%s", name) : NULL;
}

/* Hosts are numbered in the order that drivers load, so they are counted from the adapter's first. */
static char *host_place(int root_fd, const char *devpath, const struct step *unit)
{
	struct step host;
	AUTO(names_free) struct names hosts = { 0 };
	if (find_step(devpath, "host#", &host))
		list_beside(root_fd, devpath, &host, "host", &hosts);
	if (!hosts.list.count)
		return NULL;
	return xasprintf("scsi-%lu:%s",
			 strtoul(unit->name, NULL, 10) - strtoul(hosts.list.items[0], NULL, 10),
			 after(unit->name, ':'));
}

static char *ata_place(int root_fd, const struct step *port, const struct step *unit)
{
	int64_t number = sysfs_number(root_fd, "sys/class/ata_port/%s/port_no", port->name);
	const char *bus = after(unit->name, ':'), *target = after(bus, ':');
	if (number < 0)
		return NULL;
	/* Behind a port multiplier, the bus number tells the disks apart. */
	if (*bus != '0')
		return xasprintf("ata-%" PRId64 ".%lu.0", number, strtoul(bus, NULL, 10));
	return xasprintf("ata-%" PRId64 ".%lu", number, strtoul(target, NULL, 10));
}

static char *scsi_place(int root_fd, const char *devpath, const struct step *unit)
{
	struct step step;
	AUTO(freep) char *target = NULL;
	if (find_step(devpath, "ata#", &step))
		return ata_place(root_fd, &step, unit);
	if (find_step(devpath, "end_device-#:#", &step) || find_step(devpath, "end_device-#:#:#", &step))
		target = sas_place(root_fd, devpath, &step);
	else if (find_step(devpath, "rport-#:#-#", &step))
		target = fc_place(root_fd, &step);
	else if (!find_step(devpath, "session#", &step))
		return host_place(root_fd, devpath, unit);
	return target ? xasprintf("%s-lun-%s", target, after(after(after(unit->name, ':'), ':'), ':')) : NULL;
}

/* The interface's folder, as "2-1.4:1.0", is the one that holds the SCSI host. */
static void add_usb(const char *devpath, struct buf *path)
{
	struct step step;
	if (!find_step(devpath, "usb#", &step) || !find_step(devpath, "host#", &step))
		return;
	AUTO(freep) char *parent = xmemdup(devpath, step.parent_len);
	buf_printf(path, "-usb-0:%s", after(basename(parent), '-'));
}

char *disk_by_path(int root_fd, const char *devpath)
{
	struct step step;
	AUTO(buf_free) struct buf path = { 0 };
	if (!devpath || !find_step(devpath, "%:%:%.#", &step))
		return NULL;
	buf_printf(&path, "pci-%s", step.name);
	add_usb(devpath, &path);
	if (find_step(devpath, "#:#:#:#", &step)) {
		AUTO(freep) char *place = scsi_place(root_fd, devpath, &step);
		return place ? xasprintf("%s-%s", path.data, place) : NULL;
	}
	if (text_after(basename(devpath), "nvme")) {
		int64_t id = sysfs_number(root_fd, "%s/nsid", devpath);
		return id < 0 ? NULL : xasprintf("%s-nvme-%" PRId64, path.data, id);
	}
	return find_step(devpath, "virtio#", &step) ? buf_take(&path) : NULL;
}
