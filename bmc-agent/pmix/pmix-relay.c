/*
 * Most steps never use MPI, so the runner opens the port and starts this program only once a task calls.
 * libpmix cannot take over a listening socket, so those connections are copied to and from its own.
 */
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>

#include "bmc-agent/pmix/server.h"
#include "lib/file.h"
#include "lib/net.h"
#include "lib/text.h"

#define STACK_BYTES ((size_t)256 << 10)
#define ACCEPT_PAUSE_MS 100

static struct sockaddr_in library_address;

static bool run_detached(void *(*work)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	bool started = pthread_create(&thread, &attributes, work, argument) == 0;
	pthread_attr_destroy(&attributes);
	return started;
}

/* Both ends read on threads of their own, so a write never waits for a read here. */
static bool copy_some(int from, int to)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = read(from, chunk, sizeof(chunk));
	return n > 0 && fd_write_all(to, chunk, n) >= 0;
}

static void *relay(void *argument)
{
	AUTO(freep) int *given = argument;
	AUTO(closep) int task = *given;
	AUTO(closep) int library = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connect(library, (struct sockaddr *)&library_address, sizeof(library_address)) < 0)
		return NULL;
	struct pollfd fds[] = { { .fd = task, .events = POLLIN }, { .fd = library, .events = POLLIN } };
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		setsockopt(fds[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	while (poll(fds, ARRAY_SIZE(fds), -1) > 0 && (!fds[0].revents || copy_some(task, library)) &&
	       (!fds[1].revents || copy_some(library, task)))
		continue;
	return NULL;
}

static void *accept_tasks(UNUSED void *argument)
{
	for (;;) {
		int fd = accept4(PMIX_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
		int *given = xmemdup(&fd, sizeof(fd));
		if (fd >= 0 && run_detached(relay, given))
			continue;
		closep(&fd);
		free(given);
		poll(NULL, 0, ACCEPT_PAUSE_MS);
	}
	return NULL;
}

/* libpmix would tell a task "PMIX_SERVER_URI2=NAME.RANK;tcp4://ADDRESS:PORT". */
static bool find_library(const struct pmix_step *step)
{
	static const char scheme[] = "tcp4://";
	pmix_proc_t anyone;
	PMIX_LOAD_PROCID(&anyone, step->name, 0);
	char **entries = NULL;
	PMIx_server_setup_fork(&anyone, &entries);
	for (char **entry = entries; entry && *entry; entry++) {
		char *port = text_after(*entry, "PMIX_SERVER_URI") ? strstr(*entry, scheme) : NULL;
		port = port ? port + strlen(scheme) : NULL;
		const char *host = strsep(&port, ":");
		uint32_t address = 0;
		if (port && parse_address(host, &address, NULL) >= 0)
			library_address = socket_address(address, strtoul(port, NULL, 10));
		free(*entry);
	}
	free(entries);
	return library_address.sin_port;
}

int pmix_relay_start(const struct pmix_step *step, struct err *err)
{
	if (!find_library(step))
		return err_set(err, -ENOTSUP, "libpmix does not listen on an IPv4 port");
	return run_detached(accept_tasks, NULL) ? 0 : err_set(err, -EAGAIN, "cannot start a thread");
}
