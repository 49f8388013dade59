#include "lib/link.h"

#include <event2/buffer.h>
#include <event2/event.h>

#include "lib/log.h"

#define WRITE_STALL_S 120
#define BACKLOG_MAX ((size_t)1 << 20)

struct link {
	struct bufferevent *bev;
	const struct link_handlers *handlers;
	void *context;
	size_t payload_max;
	bool dispatching, freed;
};

void link_free(struct link *link)
{
	if (!link)
		return;
	if (link->dispatching) {
		link->freed = true;
		return;
	}
	bufferevent_free(link->bev);
	free(link);
}

/* 1 if it took a message, 0 if none is whole yet. */
static int next_msg(struct link *link, struct msg *ret, struct err *err)
{
	struct evbuffer *input = bufferevent_get_input(link->bev);
	if (evbuffer_get_length(input) < FRAME_PREFIX_BYTES)
		return 0;
	ssize_t len = frame_length(evbuffer_pullup(input, FRAME_PREFIX_BYTES), link->payload_max, err);
	if (len < 0)
		return (int)len;
	if (evbuffer_get_length(input) < (size_t)len)
		return 0;
	int r = msg_decode((struct span){ (char *)evbuffer_pullup(input, len), len }, ret, err);
	evbuffer_drain(input, len);
	return r < 0 ? r : 1;
}

static void on_drained(struct bufferevent *bev, UNUSED void *arg)
{
	if (!(bufferevent_get_enabled(bev) & EV_READ))
		bufferevent_enable(bev, EV_READ);
}

static void on_readable(struct bufferevent *bev, void *arg)
{
	struct link *link = arg;
	struct err err;
	int r;
	bool asked = false;
	link->dispatching = true;
	do {
		AUTO(msg_free) struct msg msg = { 0 };
		r = next_msg(link, &msg, &err);
		asked |= msg.kind == MSG_REQUEST;
		if (r > 0)
			link->handlers->on_msg(link->context, &msg);
	} while (r > 0 && !link->freed);
	link->dispatching = false;

	/* Requests go one way on a link, so its two ends never both wait for the other to read. */
	if (asked && evbuffer_get_length(bufferevent_get_output(bev)) > BACKLOG_MAX)
		bufferevent_disable(bev, EV_READ);
	if (link->freed)
		link_free(link);
	else if (r < 0)
		link->handlers->on_close(link->context, err.text);
}

static void on_event(UNUSED struct bufferevent *bev, short what, void *arg)
{
	struct link *link = arg;
	if (what & BEV_EVENT_CONNECTED) {
		if (link->handlers->on_open)
			link->handlers->on_open(link->context);
		return;
	}
	const char *why = "the connection was closed";
	if (what & BEV_EVENT_TIMEOUT)
		why = "no answer in time";
	else if ((what & BEV_EVENT_ERROR) && errno && errno != EAGAIN && errno != EINPROGRESS)
		why = strerror(errno);
	link->handlers->on_close(link->context, why);
}

struct link *link_new(struct bufferevent *bev, size_t payload_max, const struct link_handlers *handlers,
		      void *context)
{
	struct link *link = xcalloc(1, sizeof(*link));
	*link = (struct link){
		.bev = bev, .handlers = handlers, .context = context, .payload_max = payload_max
	};
	bufferevent_setcb(bev, on_readable, on_drained, on_event, link);
	bufferevent_set_max_single_write(bev, 1 << 20);
	link_set_idle_limit(link, 0);
	bufferevent_enable(bev, EV_READ | EV_WRITE);
	return link;
}

void link_set_payload_max(struct link *link, size_t payload_max)
{
	link->payload_max = payload_max;
}

void link_set_idle_limit(struct link *link, int seconds)
{
	struct timeval idle = { .tv_sec = seconds }, stall = { .tv_sec = WRITE_STALL_S };
	bufferevent_set_timeouts(link->bev, seconds ? &idle : NULL, &stall);
}

void link_send(struct link *link, const struct msg *msg)
{
	AUTO(buf_free) struct buf frame = { 0 };
	msg_encode(msg, &frame);
	bufferevent_write(link->bev, frame.data, frame.len);
}

static void resume_listening(UNUSED int fd, UNUSED short what, void *listener)
{
	evconnlistener_enable(listener);
}

static void on_accept_error(struct evconnlistener *listener, UNUSED void *context)
{
	log_line("cannot accept a connection: %s", strerror(errno));
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_listening, listener,
			&(struct timeval){ .tv_sec = 1 });
}

struct evconnlistener *link_listen(struct event_base *base, int fd, evconnlistener_cb on_accept,
				   void *context)
{
	struct evconnlistener *listener = evconnlistener_new(
		base, on_accept, context, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	if (!listener)
		abort();
	evconnlistener_set_error_cb(listener, on_accept_error);
	return listener;
}
