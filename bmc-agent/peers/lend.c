/* Anyone on the network can connect, so all is bounded before a pass has been shown. */
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <sys/eventfd.h>

#include "bmc-agent/peers/internal.h"
#include "lib/link.h"

#define GUESTS_MAX 16
#define UNREAD_MAX 4096
#define IDLE_S 10
/* Someone may have been sent here just before the end. */
#define LINGER_STEP_US 200000
#define LINGER_STEPS_MAX 50

struct guest {
	struct lender *lender;
	struct link *link;
	struct bufferevent *bev; /* the link's */
	bool welcome;            /* it has shown a pass */
};

struct lender {
	struct shelf *shelf;
	const char *secret;
	SSL_CTX *tls;
	pthread_t thread;
	int stop_fd;

	/* The thread's own. */
	struct event_base *base;
	struct evconnlistener *listener;
	VEC(struct guest *) guests; /* the oldest first */
	unsigned lingered;
};

static void send_away(void *context, UNUSED const char *why)
{
	struct guest *guest = context;
	struct lender *lender = guest->lender;
	VEC_EACH(each, &lender->guests)
		if (*each == guest) {
			VEC_REMOVE(&lender->guests, each);
			break;
		}
	link_free(guest->link);
	free(guest);
	ERR_clear_error();
}

static bool has_pass(const struct guest *guest, const char *object, const char *pass)
{
	X509 *cert = SSL_get0_peer_certificate(bufferevent_openssl_get_ssl(guest->bev));
	if (!cert || !hash_hex_valid(object) || !hash_hex_valid(pass))
		return false;
	char key[HASH_HEX_SIZE], expected[HASH_HEX_SIZE];
	tls_key_hash(X509_get0_pubkey(cert), key);
	pack_pass(guest->lender->secret, key, object, expected);
	return CRYPTO_memcmp(pass, expected, sizeof(expected)) == 0;
}

static struct msg answer(struct guest *guest, const struct msg *request)
{
	const json_t *header = request->header;
	const char *object = js_str(header, "object");
	uint64_t len = js_int(header, "length");
	if (!has_pass(guest, object, js_str(header, "pass")))
		return msg_refusal(request->id, -EPERM, "this needs a pass from the head node");
	guest->welcome = true;
	if (!streq(js_str(header, "method"), "pack.read") || len > PEER_READ_MAX)
		return msg_refusal(request->id, -EINVAL, "a node answers only pack.read, of up to 1 MiB");
	struct msg reply = { .kind = MSG_REPLY, .id = request->id };
	if (!shelf_read(guest->lender->shelf, object, js_int(header, "offset"), len, &reply.payload))
		return msg_refusal(request->id, -ENOENT, "it no longer holds the object");
	return reply;
}

static void on_msg(void *context, struct msg *request)
{
	struct guest *guest = context;
	if (evbuffer_get_length(bufferevent_get_output(guest->bev))) {
		send_away(guest, "it asks faster than it reads");
		return;
	}
	AUTO(msg_free) struct msg reply = answer(guest, request);
	link_send(guest->link, &reply);
}

static struct guest *oldest(const struct lender *lender, bool welcome)
{
	VEC_EACH(guest, &lender->guests)
		if ((*guest)->welcome == welcome)
			return *guest;
	return NULL;
}

static void on_accept(UNUSED struct evconnlistener *listener, int fd, UNUSED struct sockaddr *from,
		      UNUSED int len, void *context)
{
	static const struct link_handlers handlers = { NULL, on_msg, send_away };
	struct lender *lender = context;
	if (lender->guests.count == GUESTS_MAX)
		send_away(oldest(lender, false) ?: oldest(lender, true), "there are too many");
	tcp_tune(fd, READER_PROMPT);
	struct guest *guest = xcalloc(1, sizeof(*guest));
	guest->lender = lender;
	guest->bev = bufferevent_openssl_socket_new(lender->base, fd, SSL_new(lender->tls),
						    BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setwatermark(guest->bev, EV_READ, 0, UNREAD_MAX);
	guest->link = link_new(guest->bev, 0, &handlers, guest);
	link_set_idle_limit(guest->link, IDLE_S);
	VEC_PUSH(&lender->guests, guest);
}

static void linger(UNUSED int fd, UNUSED short what, void *context)
{
	struct lender *lender = context;
	if (lender->lingered++ && (!oldest(lender, true) || lender->lingered > LINGER_STEPS_MAX))
		event_base_loopbreak(lender->base);
	else
		event_base_once(lender->base, -1, EV_TIMEOUT, linger, lender,
				&(struct timeval){ .tv_usec = LINGER_STEP_US });
}

static void *serve(void *context)
{
	struct lender *lender = context;
	event_base_once(lender->base, lender->stop_fd, EV_READ, linger, lender, NULL);
	event_base_dispatch(lender->base);
	for (size_t left = lender->guests.count; left > 0; left--)
		send_away(lender->guests.items[left - 1], "this node is leaving");
	return NULL;
}

static void lender_free(struct lender *lender)
{
	if (lender->listener)
		evconnlistener_free(lender->listener);
	if (lender->base)
		event_base_free(lender->base);
	SSL_CTX_free(lender->tls);
	closep(&lender->stop_fd);
	VEC_FREE(&lender->guests);
	free(lender);
}
DEFINE_CLEANUP(struct lender *, lender_free)

int lender_start(const struct identity *identity, struct shelf *shelf, const char *secret,
		 struct lender **ret_lender, struct err *err)
{
	AUTO(lender_freep) struct lender *lender = xcalloc(1, sizeof(*lender));
	*lender = (struct lender){
		.shelf = shelf, .secret = secret, .stop_fd = eventfd(0, EFD_CLOEXEC), .base = event_base_new()
	};
	struct sockaddr_in where = socket_address(identity->network.address, 0);
	AUTO(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (lender->stop_fd < 0 || !lender->base || fd < 0 ||
	    bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&where, &(socklen_t){ sizeof(where) }) < 0)
		return err_sys(err, "cannot listen at %s", identity->address);

	/* Readers check what they get, and not who sends it. */
	AUTO(X509_freep) X509 *cert = tls_cert_new(CERT_NODE, "peer", identity->key, NULL, identity->key);
	lender->tls = tls_server_new(cert, identity->key, cert);
	lender->listener = link_listen(lender->base, take_fd(&fd), on_accept, lender);
	errno = pthread_create(&lender->thread, NULL, serve, lender);
	if (errno)
		return err_sys(err, "cannot start a thread");
	*ret_lender = TAKE(lender);
	return ntohs(where.sin_port);
}

void lender_stop(struct lender *lender)
{
	if (!lender)
		return;
	eventfd_write(lender->stop_fd, 1);
	pthread_join(lender->thread, NULL);
	lender_free(lender);
}
