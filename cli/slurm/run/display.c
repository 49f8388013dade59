/* The user's X server, and its cookie, which goes nowhere but to that server. */
#include <limits.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include "cli/slurm/run/srun.h"
#include "lib/file.h"
#include "lib/net.h"
#include "lib/text.h"

#define AUTHORITY_BYTES_MAX ((size_t)4 << 20)
#define FAMILY_INTERNET 0
#define FAMILY_LOCAL 256

static bool next_u16(struct span *rest, size_t *ret)
{
	if (rest->len < 2)
		return false;
	*ret = (unsigned char)rest->data[0] << 8 | (unsigned char)rest->data[1];
	*rest = (struct span){ rest->data + 2, rest->len - 2 };
	return true;
}

static bool next_counted(struct span *rest, struct span *ret)
{
	if (!next_u16(rest, &ret->len) || ret->len > rest->len)
		return false;
	ret->data = rest->data;
	*rest = (struct span){ rest->data + ret->len, rest->len - ret->len };
	return true;
}

static bool holds(struct span span, const void *data, size_t len)
{
	return span.len == len && memcmp(span.data, data, len) == 0;
}

/* Entries for this machine's displays are under its name, whichever way they are reached. */
static void find_cookie(struct display *display, const char *host, uint32_t remote, const char *number)
{
	const char *chosen = getenv("XAUTHORITY"), *home = getenv("HOME");
	AUTO(freep)
	char *path = chosen && *chosen ? xstrdup(chosen) : xasprintf("%s/.Xauthority", home ? home : "");
	AUTO(buf_free) struct buf file = { 0 };
	file_read(AT_FDCWD, path, AUTHORITY_BYTES_MAX, &file, NULL);
	struct span rest = buf_span(&file), address, screen, name, cookie;
	size_t family;
	while (!display->cookie.len && next_u16(&rest, &family) && next_counted(&rest, &address) &&
	       next_counted(&rest, &screen) && next_counted(&rest, &name) && next_counted(&rest, &cookie)) {
		bool ours =
			remote ? family == FAMILY_INTERNET && holds(address, &(uint32_t){ htonl(remote) }, 4)
			       : family == FAMILY_LOCAL && holds(address, host, strlen(host));
		if ((ours || family == X11_FAMILY_WILD) &&
		    (!screen.len || holds(screen, number, strlen(number))) &&
		    holds(name, X11_COOKIE_NAME, strlen(X11_COOKIE_NAME)))
			buf_add(&display->cookie, cookie.data, cookie.len);
	}
}

static int dial(const struct display *display, struct err *err)
{
	AUTO(closep) int fd = socket(display->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (const struct sockaddr *)&display->address, display->address_len) < 0)
		return err_sys(err, "cannot connect to the X server that $DISPLAY names");
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return take_fd(&fd);
}

/* A server listens under both a file's name and an abstract one, but a private /tmp hides the first. */
static void choose_local_socket(struct display *display, long number)
{
	struct sockaddr_un *name = (struct sockaddr_un *)&display->address;
	AUTO(freep) char *path = xasprintf("/tmp/.X11-unix/X%ld", number);
	bool abstract = access(path, F_OK) < 0;
	name->sun_family = AF_UNIX;
	memcpy(name->sun_path + abstract, path, strlen(path));
	display->address_len = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(path);
}

int display_find(struct display *display, struct err *err)
{
	const char *given = getenv("DISPLAY");
	if (!given || !*given)
		return err_set(err, -EINVAL, "No DISPLAY variable set, cannot setup x11 forwarding.");
	AUTO(freep) char *where = xstrdup(given);
	char *screen = where, host[HOST_NAME_MAX + 1] = "";
	strsep(&screen, ":");
	const char *digits = strsep(&screen, ".");
	gethostname(host, sizeof(host) - 1);
	bool local = !*where || streq(where, "unix");
	uint32_t address = INADDR_LOOPBACK;
	long number =
		digits && *digits && !digits[strspn(digits, "0123456789")] ? strtol(digits, NULL, 10) : -1;
	if (number < 0 || number > UINT16_MAX - X11_FIRST_PORT ||
	    (!local && !streq(where, "localhost") && !streq(where, host) &&
	     parse_address(where, &address, NULL) < 0))
		return err_set(err, -EINVAL,
			       "cannot forward DISPLAY=%s; expected :N, localhost:N or ADDRESS:N", given);

	if (local) {
		choose_local_socket(display, number);
	} else {
		struct sockaddr_in to = socket_address(address, X11_FIRST_PORT + number);
		memcpy(&display->address, &to, sizeof(to));
		display->address_len = sizeof(to);
	}
	find_cookie(display, host, address == INADDR_LOOPBACK ? 0 : address, digits);
	/* Not tried here: a server may reset itself when its only client leaves. */
	return 0;
}

static void add_padded(struct buf *out, const void *data, size_t len)
{
	buf_add(out, data, len);
	buf_add(out, "\0\0\0", -len % 4);
}

int display_connect(const struct display *display, struct span setup, struct buf *ret_first, struct err *err)
{
	if (!display->address_len || setup.len != X11_SETUP_BYTES)
		return err_set(err, -EPROTO, "a node asked for an X11 connection that was not offered");
	size_t lengths[] = { display->cookie.len ? strlen(X11_COOKIE_NAME) : 0, display->cookie.len };
	/* The first byte gives the client's byte order. */
	int low = setup.data[0] == 'B';
	buf_add(ret_first, setup.data, setup.len);
	for (int i = 0; i < 2; i++) {
		ret_first->data[6 + 2 * i + low] = (char)lengths[i];
		ret_first->data[7 + 2 * i - low] = (char)(lengths[i] >> 8);
	}
	add_padded(ret_first, X11_COOKIE_NAME, lengths[0]);
	add_padded(ret_first, display->cookie.data, lengths[1]);
	return dial(display, err);
}
