/* The order of an install. All that can be checked is checked before the first write. */
#include "bmc-agent/install/installer.h"

#include <sched.h>
#include <signal.h>
#include <sys/mount.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/peers/swarm.h"
#include "bmc-agent/sync/sync.h"
#include "hwprobe/disk.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/units.h"

/* The two boot partitions, and the file system's own structures. */
#define LAYOUT_BYTES (640 * MIB)

struct install {
	const char *state_dir;
	json_t *order;
	struct identity identity;
	struct depot depot;
	struct image_source source;
	struct image *system, *overlay;
	const char *kernel, *initrd;
	char *disk; /* its name in /dev */
	char root_uuid[37];
	struct buf payload; /* it starts with the node's secret */
	char *fstab;
	struct own_files own;
	sync_files files;
};

/* Shown on the console and in the node's timeline. Fails if the head node has called the install off. */
static PRINTF(4, 5) int begin(struct install *in, bool writes, struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	log_line("%s", text);
	json_t *fields = js_pack("{s:I, s:o, s:b}", "attempt", (json_int_t)js_int(in->order, "attempt"),
				 "text", js_text(text), "writes", writes);
	return depot_call(&in->depot, msg_call(MSG_REQUEST, "install.stage", fields), NULL, err);
}

static int fetch(struct install *in, struct err *err)
{
	static const char *const file_systems[] = { "ext4", "vfat", "nls_cp437", "nls_ascii", "nls_utf8" };
	int r = begin(in, false, err, "fetching the tools and the image's manifest");
	r = r < 0 ? r : tools_unpack(&in->source, js_str(in->order, "stage2"), err);
	r = r < 0 ? r : image_open(&in->source, js_str_or_empty(in->order, "overlay"), &in->overlay, err);
	r = r < 0 ? r : image_open(&in->source, js_str_or_empty(in->order, "image"), &in->system, err);
	r = r < 0 ? r : image_find_kernel(in->system, &in->kernel, &in->initrd, err);
	modules_load(file_systems, ARRAY_SIZE(file_systems));
	return r;
}

static int erase(struct install *in, struct err *err)
{
	const json_t *disk = json_object_get(in->order, "disk");
	struct disk_id id = { js_str(disk, "wwn"), js_str(disk, "serial"), js_int(disk, "size_bytes") };
	const char *label = id.serial ? id.serial : id.wwn;
	int64_t bytes = image_disk_bytes(in->system) + image_disk_bytes(in->overlay);
	bytes += bytes / 8 + LAYOUT_BYTES;
	if (id.size_bytes < bytes)
		return err_set(err, -ENOSPC, "the image needs %s, but the disk has only %s",
			       format_size(bytes).s, format_size(id.size_bytes).s);

	AUTO(closep) int fd = disk_open_exclusive(&id, &in->disk, err);
	if (fd < 0)
		return fd;
	int r = js_bool(disk, "may_erase") ? 0 : disk_check_blank(fd, err);
	if (r < 0)
		return err_prefix(err, r,
				  "disk %s was chosen as blank, and is left alone (--disk %s erases it)",
				  in->disk, label);
	r = begin(in, true, err, "erasing disk %s (%s, %s)", in->disk, label, format_size(id.size_bytes).s);
	return r < 0 ? r : disk_partition(fd, in->disk, err);
}

static void make_uuid(char ret[37])
{
	unsigned char bytes[16];
	char hex[2 * sizeof(bytes) + 1];
	arc4random_buf(bytes, sizeof(bytes));
	bytes[6] = (bytes[6] & 0x0f) | 0x40;
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	text_hex(hex, bytes, sizeof(bytes));
	snprintf(ret, 37, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

/* An overlay that does not fit the image shows here, while the disk is still whole. */
static int prepare_files(struct install *in, struct err *err)
{
	int r = personal_read_payload(&in->payload, err);
	if (r >= 0 && !hash_hex_valid(buf_str(&in->payload)))
		return err_set(err, -EPROTO, "the head node sent no identity for this node");
	make_uuid(in->root_uuid);
	in->fstab = xasprintf("UUID=%s / ext4 errors=remount-ro 0 1\n", in->root_uuid);
	in->own = (struct own_files){ in->system, &in->source, buf_span(&in->payload), in->state_dir,
				      in->fstab };
	return r < 0 ? r : own_files_make(&in->own, &in->files, err);
}

static int format(struct install *in, struct err *err)
{
	AUTO(freep) char *esp = disk_partition_path(in->disk, PARTITION_ESP);
	AUTO(freep) char *root = disk_partition_path(in->disk, PARTITION_ROOT);
	int r = tools_run((const char *[]){ "/install/format", esp, root, in->root_uuid, NULL }, err);
	if (r >= 0 && mount(root, TARGET, "ext4", MS_NOATIME, NULL) < 0)
		return err_sys(err, "cannot mount %s", root);
	return r;
}

static int fill(struct install *in, struct err *err)
{
	AUTO(closep) int root = open(TARGET, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return err_sys(err, "cannot open the new file system");
	int r = begin(in, false, err, "unpacking the image (%zu files, %s)", image_entry_count(in->system),
		      format_size(image_disk_bytes(in->system)).s);
	r = r < 0 ? r : image_unpack_and_sync(in->system, &in->source, root, err);
	r = r < 0 ? r : image_unpack(in->overlay, &in->source, root, err);
	r = r < 0 ? r : personalise(root, &in->identity, in->state_dir, buf_str(&in->payload), err);
	r = r < 0 ? r
		  : record_install(root, &in->own, js_str_or_empty(in->order, "image"), in->overlay,
				   &in->files, err);
	if (r >= 0 && syncfs(root) < 0)
		return err_sys(err, "cannot write the new system to the disk");
	return r;
}

static int make_bootable(struct install *in, struct err *err)
{
	AUTO(freep) char *disk = xasprintf("/dev/%s", in->disk);
	AUTO(freep) char *esp = disk_partition_path(in->disk, PARTITION_ESP);
	int r = begin(in, false, err, "installing the boot loader");
	if (r >= 0 && mount(esp, TARGET ESP_PATH, "vfat", 0, NULL) < 0)
		return err_sys(err, "cannot mount %s", esp);
	r = r < 0 ? r
		  : tools_run((const char *[]){ "/install/bootloader", disk, in->root_uuid, in->kernel,
						in->initrd ? in->initrd : "",
						js_str_or_empty(in->order, "kernel_arguments"), NULL },
			      err);
	if (r >= 0 && (umount(TARGET ESP_PATH) < 0 || umount(TARGET) < 0))
		return err_sys(err, "cannot unmount the new system");
	sync();
	return r;
}

static int install(struct install *in, struct err *err)
{
	if (access(INITRAMFS_MARKER, F_OK) < 0)
		return err_set(err, -EPERM, "the installer runs only in Drover's initramfs");
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return err_sys(err, "cannot make a mount namespace");
	in->depot.identity = &in->identity;
	int r = identity_load(&in->identity, in->state_dir, "", err);
	in->identity.installed_by = js_int(in->order, "attempt");
	if (r < 0)
		return r;
	AUTO(swarm_freep) struct swarm *swarm = swarm_new(&in->depot, swarm_spare_bytes());
	in->source = swarm_source(swarm);
	r = fetch(in, err);
	r = r < 0 ? r : prepare_files(in, err);
	r = r < 0 ? r : erase(in, err);
	r = r < 0 ? r : format(in, err);
	r = r < 0 ? r : fill(in, err);
	return r < 0 ? r : make_bootable(in, err);
}

int installer_main(UNUSED int argc, char **argv)
{
	static struct install in;
	in = (struct install){ .state_dir = argv[1], .order = json_loads(argv[2], 0, NULL) };
	signal(SIGPIPE, SIG_IGN);
	tls_start();
	struct err err;
	if (install(&in, &err) >= 0)
		return 0;
	fputs(err.text, stdout);
	return 1;
}
