#include <sys/socket.h>

#include "headnode/daemon/daemon.h"

int provisioning_socket(const struct daemon *daemon, int type, uint32_t address, uint16_t port,
			const char *purpose, struct err *err)
{
	const char *interface = daemon->config->interface;
	struct sockaddr_in where = socket_address(address, port);
	bool tcp = type == SOCK_STREAM;
	/* Linux answers for an address on every interface, so binding to the address is not enough. */
	AUTO(closep) int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ tcp }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0 || (tcp && listen(fd, SOMAXCONN) < 0)) {
		if (errno == EADDRINUSE)
			return err_set(err, -EADDRINUSE,
				       "%s port %u (%s) is already in use on %s; 'ss -%cnlp' shows by what",
				       tcp ? "TCP" : "UDP", port, purpose, interface, tcp ? 't' : 'u');
		return err_sys(err, "cannot use %s port %u (%s) on %s", tcp ? "TCP" : "UDP", port, purpose,
			       interface);
	}
	return take_fd(&fd);
}
