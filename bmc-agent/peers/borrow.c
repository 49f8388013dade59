/* A peer is not trusted with this node's time or memory. What it sends is for the caller to check. */
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include "bmc-agent/peers/internal.h"
#include "lib/units.h"

/* A peer starts with this much time in hand, earns more with each byte, and can save up no more. */
#define CREDIT_MS (5 * SECOND_MS)
#define SLOWEST_BYTES_PER_MS 2000

struct visit {
	int fd;
	SSL *ssl;
	int64_t deadline_ms;
	bool late;
};

static void visit_end(struct visit *visit)
{
	SSL_free(visit->ssl);
	closep(&visit->fd);
	ERR_clear_error();
}

/* After a call to OpenSSL that gave @result and did not succeed: whether to make it again. */
static bool await(struct visit *visit, int result)
{
	int need = SSL_get_error(visit->ssl, result);
	if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
		return false;
	struct pollfd wish = { .fd = visit->fd, .events = need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT };
	int64_t left_ms = visit->deadline_ms - clock_monotonic_ms();
	visit->late = left_ms <= 0 || poll(&wish, 1, left_ms) == 0;
	return !visit->late;
}

static int read_exact(void *context, void *data, size_t len)
{
	struct visit *visit = context;
	for (size_t done = 0, n = 0; done < len; done += n)
		while (!SSL_read_ex(visit->ssl, (char *)data + done, len - done, &n))
			if (!await(visit, 0))
				return -ECONNRESET;
	return 0;
}

static int lost(const struct visit *visit, struct err *err)
{
	return visit->late ? err_set(err, -ETIMEDOUT, "it is too slow")
			   : err_set(err, -ECONNRESET, "the connection failed");
}

static int dial(struct visit *visit, SSL_CTX *tls, const json_t *found, struct err *err)
{
	uint32_t address = 0;
	int r = parse_address(js_str_or_empty(found, "address"), &address, err);
	if (r < 0)
		return r;
	struct sockaddr_in to = socket_address(address, js_int(found, "port"));
	visit->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (visit->fd < 0 ||
	    (connect(visit->fd, (struct sockaddr *)&to, sizeof(to)) < 0 && errno != EINPROGRESS))
		return err_sys(err, "cannot connect");
	tcp_tune(visit->fd, READER_PROMPT);
	visit->ssl = SSL_new(tls);
	SSL_set_fd(visit->ssl, visit->fd);
	SSL_set_read_ahead(visit->ssl, true);
	/* An impostor would learn only a pass, which is of no use without this node's key. */
	SSL_set_verify(visit->ssl, SSL_VERIFY_NONE, NULL);
	while ((r = SSL_connect(visit->ssl)) != 1)
		if (!await(visit, r))
			return lost(visit, err);
	return 0;
}

static int read_reply(struct visit *visit, struct msg *ret_reply, struct err *err)
{
	AUTO(buf_free) struct buf frame = { 0 };
	if (read_exact(visit, buf_extend(&frame, FRAME_PREFIX_BYTES), FRAME_PREFIX_BYTES) < 0)
		return lost(visit, err);
	ssize_t len = frame_length(frame.data, PEER_READ_MAX, err);
	if (len < 0)
		return (int)len;
	len -= FRAME_PREFIX_BYTES;
	if (read_exact(visit, buf_extend(&frame, len), len) < 0)
		return lost(visit, err);
	int r = msg_decode(buf_span(&frame), ret_reply, err);
	return r < 0 ? r : msg_check(ret_reply, err);
}

static int read_range(struct visit *visit, const json_t *found, size_t len, struct buf *bytes,
		      struct err *err)
{
	AUTO(msg_free)
	struct msg request =
		msg_call(MSG_REQUEST, "pack.read",
			 js_pack("{s:s, s:s, s:I, s:I}", "object", js_str_or_empty(found, "object"), "pass",
				 js_str_or_empty(found, "pass"), "offset", (json_int_t)bytes->len, "length",
				 (json_int_t)len));
	AUTO(buf_free) struct buf frame = { 0 };
	msg_encode(&request, &frame);
	for (size_t written; !SSL_write_ex(visit->ssl, frame.data, frame.len, &written);)
		if (!await(visit, 0))
			return lost(visit, err);

	AUTO(msg_free) struct msg reply = { 0 };
	int r = read_reply(visit, &reply, err);
	if (r < 0)
		return r;
	if (reply.payload.len != len)
		return err_set(err, -EPROTO, "it sent %zu bytes in place of %zu", reply.payload.len, len);
	buf_add(bytes, reply.payload.data, len);
	visit->deadline_ms = MIN(visit->deadline_ms + (int64_t)len / SLOWEST_BYTES_PER_MS,
				 clock_monotonic_ms() + CREDIT_MS);
	return 0;
}

int borrow(SSL_CTX *tls, const json_t *found, struct buf *bytes, struct err *err)
{
	AUTO(visit_end) struct visit visit = { .fd = -1, .deadline_ms = clock_monotonic_ms() + CREDIT_MS };
	size_t size = js_int(found, "size");
	int r = dial(&visit, tls, found, err);
	while (r >= 0 && bytes->len < size)
		r = read_range(&visit, found, MIN(size - bytes->len, PEER_READ_MAX), bytes, err);
	return r;
}
