/*
 * Those who are attached. The connection of a "console.attach" comes here once the core has allowed it. Each
 * partial reply says whether the console is "open", and has a "note" or output. A request on it is keys, or
 * a "break", and gets its reply once they are on their way.
 */
#include <event2/buffer.h>
#include <sys/param.h>

#include "headnode/daemon/consoles/internal.h"
#include "lib/link.h"
#include "lib/units.h"

#define UNREAD_MAX ((size_t)256 << 10)
#define KEYS_MAX 4096
/* The speed of the slowest usual line, 9600 bit/s. The library drops a session that is fed faster than it
 * drains. */
#define KEYS_AT_ONCE 48
#define KEYS_PAUSE_MS 50

struct watcher {
	struct console *console;
	struct link *link;
	struct bufferevent *bev; /* the link's */
	uint32_t id;
	char *who;
	bool types;
	size_t missed_bytes;
	struct msg keys; /* the request that is being served */
	struct event *timer;
};

static bool lags(const struct watcher *watcher)
{
	return evbuffer_get_length(bufferevent_get_output(watcher->bev)) > UNREAD_MAX;
}

static void send_part(struct watcher *watcher, const char *note, struct span bytes)
{
	AUTO(msg_free)
	struct msg msg = { MSG_PARTIAL, watcher->id,
			   .header = js_pack("{s:b, s:o}", "open", watcher->console->opened_ms != 0, "note",
					     js_text(note)) };
	buf_add(&msg.payload, bytes.data, bytes.len);
	link_send(watcher->link, &msg);
}

static void tell(struct watcher *watcher, const char *note)
{
	send_part(watcher, note, (struct span){ "", 0 });
}

static void own_up(struct watcher *watcher)
{
	AUTO(freep)
	char *note = xasprintf("this terminal fell behind, and missed %zu bytes; they are in the log",
			       watcher->missed_bytes);
	watcher->missed_bytes = 0;
	tell(watcher, note);
}

static void on_sent(struct evbuffer *output, UNUSED const struct evbuffer_cb_info *change, void *arg)
{
	struct watcher *watcher = arg;
	if (watcher->missed_bytes && !evbuffer_get_length(output))
		own_up(watcher);
}

void watchers_show(struct console *console, struct span bytes)
{
	VEC_EACH(each, &console->watchers) {
		if ((*each)->missed_bytes || lags(*each))
			(*each)->missed_bytes += bytes.len;
		else if (bytes.len)
			send_part(*each, NULL, bytes);
	}
}

void watchers_tell(struct console *console, const char *note)
{
	VEC_EACH(each, &console->watchers)
		tell(*each, note);
}

static void tell_others(const struct watcher *watcher, const char *what)
{
	AUTO(freep) char *note = xasprintf("%s %s", watcher->who, what);
	VEC_EACH(each, &watcher->console->watchers)
		if (*each != watcher)
			tell(*each, note);
}

static void leave(void *context, UNUSED const char *why)
{
	struct watcher *watcher = context;
	struct console *console = watcher->console;
	tell_others(watcher, "has left");
	VEC_EACH(each, &console->watchers)
		if (*each == watcher)
			VEC_REMOVE(&console->watchers, each);
	if (console->typist == watcher)
		console->typist = NULL;
	evbuffer_remove_cb(bufferevent_get_output(watcher->bev), on_sent, watcher);
	link_free(watcher->link);
	event_free(watcher->timer);
	msg_free(&watcher->keys);
	free(watcher->who);
	free(watcher);
}

static void refuse(struct watcher *watcher, uint32_t id, int code, const char *text)
{
	AUTO(msg_free) struct msg refusal = msg_refusal(id, code, text);
	link_send(watcher->link, &refusal);
}

void watchers_dismiss(struct console *console, const char *why)
{
	VEC_EACH(each, &console->watchers)
		refuse(*each, (*each)->id, -ENOTSUP, why);
}

static void send_keys(UNUSED int fd, UNUSED short what, void *arg)
{
	struct watcher *watcher = arg;
	struct console *console = watcher->console;
	struct buf *keys = &watcher->keys.payload;
	if (!watcher->keys.kind)
		return;
	if (!console->opened_ms) {
		refuse(watcher, watcher->keys.id, -ENOTCONN,
		       "the console is not connected, so keys were lost");
		msg_free(&watcher->keys);
		return;
	}
	if (js_bool(watcher->keys.header, "break")) {
		sol_send_break(&console->session);
		console_note(console, "%s sent a break", watcher->who);
		buf_truncate(keys, 0);
	} else if (keys->len) {
		ssize_t sent = write(console->session.fd, keys->data, MIN(keys->len, KEYS_AT_ONCE));
		buf_consume(keys, MAX(sent, 0));
		timer_set(watcher->timer, KEYS_PAUSE_MS * MAX(sent, 1) / KEYS_AT_ONCE);
	}
	if (keys->len)
		return;
	link_send(watcher->link, &(struct msg){ .kind = MSG_REPLY, .id = watcher->keys.id });
	msg_free(&watcher->keys);
}

static void on_keys(void *context, struct msg *msg)
{
	struct watcher *watcher = context;
	struct console *console = watcher->console;
	if (!watcher->types || watcher->keys.kind || msg->kind != MSG_REQUEST) {
		refuse(watcher, msg->id, -EPERM,
		       watcher->types ? "keys come one request at a time" : "a watcher cannot type");
		return;
	}
	if (console->typist != watcher && console->opened_ms) {
		console->typist = watcher;
		AUTO(freep) char *note = xasprintf("%s is typing", watcher->who);
		logging_note(console, note);
		tell_others(watcher, "is typing");
	}
	watcher->keys = msg_take(msg);
	if (!evtimer_pending(watcher->timer, NULL))
		send_keys(-1, 0, watcher);
}

void watcher_new(struct console *console, const struct msg *attach, int fd)
{
	static const struct link_handlers handlers = { .on_msg = on_keys, .on_close = leave };
	struct event_base *base = console->all->base;
	struct watcher *watcher = xcalloc(1, sizeof(*watcher));
	*watcher = (struct watcher){ console,
				     .bev = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE),
				     .id = attach->id,
				     .who = xstrdup(js_str_or_empty(attach->header, "who")),
				     .types = !js_bool(attach->header, "watch"),
				     .timer = evtimer_new(base, send_keys, watcher) };
	watcher->link = link_new(watcher->bev, KEYS_MAX, &handlers, watcher);
	evbuffer_add_cb(bufferevent_get_output(watcher->bev), on_sent, watcher);

	tell(watcher, console->state ?: "connecting");
	VEC_EACH(other, &console->watchers) {
		AUTO(freep)
		char *note = xasprintf("%s is %s", (*other)->who, (*other)->types ? "attached" : "watching");
		tell(watcher, note);
	}
	VEC_PUSH(&console->watchers, watcher);
	tell_others(watcher, watcher->types ? "is attached" : "is watching");
	if (watcher->types)
		console_insist(console);
}
