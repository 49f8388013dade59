#include "lib/protocol.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/text.h"

const char *const agent_mode_names[MODE_COUNT] = {
	[MODE_INITRAMFS] = "initramfs",
	[MODE_INSTALLED] = "installed",
	[MODE_STATELESS] = "stateless",
};

int launch_parts_split(struct span payload, struct span ret_parts[PART_COUNT], struct err *err)
{
	static const char *const names[PART_COUNT] = { "script", "environment", "command line" };
	int r = parts_split(payload, ret_parts, PART_COUNT, err);
	if (r < 0)
		return r;
	for (int i = 0; i < PART_COUNT; i++)
		if (ret_parts[i].len > LAUNCH_PART_MAX)
			return err_set(err, -E2BIG, "the %s is larger than the limit of %zu MiB", names[i],
				       LAUNCH_PART_MAX >> 20);
	struct span context = ret_parts[PART_CONTEXT];
	for (int i = 0; i < CONTEXT_COUNT; i++)
		if (!span_next_field(&context))
			return err_set(err, -EPROTO, "the job's context is cut short");
	return 0;
}

static int local_socket(const char *path, int flags, struct sockaddr_un *ret_address, struct err *err)
{
	*ret_address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!text_copy(ret_address->sun_path, sizeof(ret_address->sun_path), path))
		return err_set(err, -ENAMETOOLONG, "%s is too long a path for a socket", path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	return fd < 0 ? err_sys(err, "cannot make a socket") : fd;
}

int local_socket_connect(const char *path, struct err *err)
{
	struct sockaddr_un address;
	AUTO(closep) int fd = local_socket(path, 0, &address, err);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return err_sys(err, "cannot connect to %s", path);
	return take_fd(&fd);
}

int local_socket_listen(const char *path, struct err *err)
{
	AUTO(closep) int live = local_socket_connect(path, NULL);
	if (live >= 0)
		return err_set(err, -EADDRINUSE, "another daemon already answers on %s", path);

	/* Renamed into place, so that a command never finds the name missing during a restart. */
	AUTO(freep) char *temp = xasprintf("%s~", path);
	struct sockaddr_un address;
	AUTO(closep) int fd = local_socket(temp, SOCK_NONBLOCK, &address, err);
	if (fd < 0)
		return fd;
	unlink(temp);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(temp, 0666) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || rename(temp, path) < 0)
		return err_sys(err, "cannot listen on %s", path);
	return take_fd(&fd);
}
