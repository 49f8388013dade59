/*
 * A display on the node's loopback, whose clients are carried to srun. Any user of the node can reach the
 * port, so a client must show a cookie that was made here. The real display's cookie stays with srun.
 */
#include <limits.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <sys/param.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/file.h"
#include "lib/net.h"

#define FIRST_DISPLAY 10
#define LAST_DISPLAY 999
/* Past this many who have not shown the cookie, the oldest is dropped. */
#define CALLERS_MAX 64
#define NAME_BYTES (sizeof(X11_COOKIE_NAME) - 1)
#define COOKIE_AT (X11_SETUP_BYTES + roundup(NAME_BYTES, 4))
#define WHOLE_SETUP_BYTES (COOKIE_AT + X11_COOKIE_BYTES)

static int listen_as_display(struct x11 *x, struct err *err)
{
	for (int display = FIRST_DISPLAY; display <= LAST_DISPLAY; display++) {
		struct sockaddr_in where = socket_address(INADDR_LOOPBACK, X11_FIRST_PORT + display);
		x->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		if (bind(x->listener, (struct sockaddr *)&where, sizeof(where)) == 0 &&
		    listen(x->listener, SOMAXCONN) == 0)
			return display;
		closep(&x->listener);
	}
	return err_set(err, -EADDRINUSE, "no X11 display number is free");
}

static void add_counted(struct buf *entry, const void *data, size_t len)
{
	buf_add(entry, &(uint16_t){ htons(len) }, sizeof(uint16_t));
	buf_add(entry, data, len);
}

static int write_authority(struct runner *r, int display, struct err *err)
{
	AUTO(buf_free) struct buf entry = { 0 };
	AUTO(freep) char *number = xasprintf("%d", display);
	buf_add(&entry, &(uint16_t){ X11_FAMILY_WILD }, sizeof(uint16_t));
	add_counted(&entry, "", 0);
	add_counted(&entry, number, strlen(number));
	add_counted(&entry, X11_COOKIE_NAME, NAME_BYTES);
	add_counted(&entry, r->x11.cookie, X11_COOKIE_BYTES);

	AUTO(freep) char *path = xasprintf("%s/xauthority-XXXXXX", runner_temporary_folder(r));
	AUTO(closep) int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		r->x11.authority = TAKE(path);
	if (fd < 0 || fd_write_all(fd, entry.data, entry.len) < 0)
		return err_sys(err, "cannot write the X11 cookie into %s", runner_temporary_folder(r));
	return 0;
}

int x11_open(struct runner *r, struct err *err)
{
	enum x11_nodes nodes = js_int(r->settings, "x11");
	if (nodes == X11_NONE)
		return 0;
	if (nodes != X11_ALL && r->node != (nodes == X11_FIRST ? 0 : r->layout.nodes.count - 1)) {
		user_set_variable(r->launch, "DISPLAY", NULL);
		return 0;
	}
	randombytes_buf(r->x11.cookie, X11_COOKIE_BYTES);
	int display = listen_as_display(&r->x11, err);
	int result = display < 0 ? display : write_authority(r, display, err);
	/* Not "localhost", which could lead to another user's listener on ::1. */
	task_set_variable(r, "DISPLAY", "127.0.0.1:%d.0", display);
	user_set_variable(r->launch, "XAUTHORITY", r->x11.authority);
	return result;
}

void x11_close(struct runner *r)
{
	if (r->x11.authority)
		unlink(r->x11.authority);
	closep(&r->x11.listener);
}

void x11_want(struct runner *r)
{
	pollset_add(&r->polls, r->x11.listener, POLLIN);
	VEC_EACH(caller, &r->x11.callers)
		pollset_add(&r->polls, caller->fd, POLLIN);
	channels_want(&r->x11.channels, &r->polls);
}

/* The first byte gives the order of the bytes in the two lengths. */
static bool announces_a_cookie(const unsigned char *setup)
{
	int low = setup[0] == 'B';
	return setup[6 + low] == NAME_BYTES && !setup[7 - low] && setup[8 + low] == X11_COOKIE_BYTES &&
	       !setup[9 - low];
}

/* False once there is no more to wait for. */
static bool hear(struct runner *r, struct x11_caller *caller)
{
	char chunk[WHOLE_SETUP_BYTES];
	ssize_t n = recv(caller->fd, chunk, sizeof(chunk) - caller->setup.len, MSG_DONTWAIT);
	if (n <= 0)
		return n < 0 && errno == EAGAIN;
	buf_add(&caller->setup, chunk, n);
	const char *setup = caller->setup.data;
	if (caller->setup.len >= X11_SETUP_BYTES && !announces_a_cookie((const unsigned char *)setup))
		return false;
	if (caller->setup.len < WHOLE_SETUP_BYTES)
		return true;
	if (memcmp(setup + X11_SETUP_BYTES, X11_COOKIE_NAME, NAME_BYTES) != 0 ||
	    sodium_memcmp(setup + COOKIE_AT, r->x11.cookie, X11_COOKIE_BYTES) != 0)
		return false;
	setsockopt(caller->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	stream_put(&r->stream, RECORD_CHANNEL_OPEN, r->x11.next_id, (struct span){ setup, X11_SETUP_BYTES });
	channels_add(&r->x11.channels, r->x11.next_id++, take_fd(&caller->fd), (struct span){ 0 });
	return false;
}

static void drop(struct x11 *x, struct x11_caller *caller)
{
	closep(&caller->fd);
	buf_free(&caller->setup);
	VEC_REMOVE(&x->callers, caller);
}

void x11_serve(struct runner *r)
{
	struct x11 *x = &r->x11;
	channels_serve(&x->channels, &r->polls, &r->stream);
	for (size_t i = x->callers.count; i-- > 0;)
		if (pollset_readable(&r->polls, x->callers.items[i].fd) && !hear(r, &x->callers.items[i]))
			drop(x, &x->callers.items[i]);
	int fd = pollset_readable(&r->polls, x->listener) ? accept4(x->listener, NULL, NULL, SOCK_CLOEXEC)
							  : -1;
	if (fd >= 0)
		VEC_PUSH(&x->callers, (struct x11_caller){ .fd = fd });
	if (x->callers.count > CALLERS_MAX)
		drop(x, x->callers.items);
}
