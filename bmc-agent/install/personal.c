/* An image's links may point anywhere, so every path here is resolved inside the new root. */
#include <libgen.h>
#include <sys/stat.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/install/installer.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

int root_folder_open(int root_fd, const char *path, struct err *err)
{
	int fd = file_open_in_root(root_fd, path, O_RDONLY | O_DIRECTORY, 0);
	if (fd == -ENOENT) {
		AUTO(freep) char *copy = xstrdup(path);
		AUTO(closep) int parent = root_folder_open(root_fd, dirname(copy), err);
		if (parent < 0)
			return parent;
		mkdirat(parent, strrchr(path, '/') + 1, 0755);
		fd = file_open_in_root(root_fd, path, O_RDONLY | O_DIRECTORY, 0);
	}
	return fd < 0 ? err_set(err, fd, "cannot make %s in the new system: %s", path, strerror(-fd)) : fd;
}

static PRINTF(4, 5) int put(int folder, const char *name, struct err *err, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	return file_replace(folder, name, (struct span){ text, strlen(text) }, 0644, FILE_ATOMIC, err);
}

/* The image's own lines stay, but for those about the disk that it was made on. */
static int write_fstab(int root_fd, int etc, const char *root_uuid, struct err *err)
{
	AUTO(buf_free) struct buf old = { 0 };
	AUTO(buf_free) struct buf kept = { 0 };
	AUTO(closep) int fd = file_open_in_root(root_fd, "/etc/fstab", O_RDONLY, 0);
	if (fd >= 0 && fd_read_all(fd, MIB, &old) < 0)
		return err_set(err, -EIO, "cannot read the image's /etc/fstab");
	for (char *rest = old.data, *line; (line = strsep(&rest, "\r\n"));) {
		char where[16] = "";
		sscanf(line, "%*s %15s", where);
		if (*line && !streq(where, "/") && !streq(where, "/boot") && !streq(where, ESP_PATH))
			buf_printf(&kept, "%s\n", line);
	}
	return put(etc, "fstab", err, "UUID=%s / ext4 errors=remount-ro 0 1\n%s", root_uuid, buf_str(&kept));
}

static int write_etc(int root_fd, const struct identity *identity, const char *root_uuid, struct err *err)
{
	AUTO(closep) int etc = root_folder_open(root_fd, "/etc", err);
	if (etc < 0)
		return etc;
	unsigned char random[16];
	char machine_id[2 * sizeof(random) + 1];
	arc4random_buf(random, sizeof(random));
	text_hex(machine_id, random, sizeof(random));

	int r = write_fstab(root_fd, etc, root_uuid, err);
	r = r < 0 ? r : put(etc, "hostname", err, "%s\n", identity->name);
	r = r < 0 ? r : put(etc, "machine-id", err, "%s\n", machine_id);
	return r < 0 ? r
		     : put(etc, "resolv.conf", err, "search %s\nnameserver %s\n", identity->domain,
			   format_address(ntohl(identity->head_addresses[0].sin_addr.s_addr)).s);
}

/* With these, the agent comes back as the same node and need not enrol again. */
static int copy_identity(int root_fd, const struct identity *identity, const char *state_dir, struct err *err)
{
	AUTO(freep) char *key_path = xasprintf("%s/" KEY_FILE, state_dir);
	AUTO(buf_free) struct buf key = { 0 };
	AUTO(closep) int folder = root_folder_open(root_fd, DEFAULT_STATE_DIR, err);
	AUTO(freep) char *folder_path = xasprintf("/proc/self/fd/%d", folder);
	int r = folder < 0 ? folder : file_read(AT_FDCWD, key_path, MIB, &key, err);
	r = r < 0 ? r : file_replace(folder, KEY_FILE, buf_span(&key), 0600, FILE_ATOMIC, err);
	return r < 0 ? r : identity_save(identity, folder_path, err);
}

int personalise(int root_fd, const struct identity *identity, const char *state_dir, const char *root_uuid,
		struct err *err)
{
	AUTO(closep) int esp = root_folder_open(root_fd, ESP_PATH, err);
	int r = esp < 0 ? esp : write_etc(root_fd, identity, root_uuid, err);
	r = r < 0 ? r : logins_enable(root_fd, state_dir, err);
	return r < 0 ? r : copy_identity(root_fd, identity, state_dir, err);
}
