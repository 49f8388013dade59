/* Keeps one console's session open, and notes each gap. */
#include <sys/param.h>

#include "headnode/daemon/consoles/internal.h"
#include "lib/text.h"
#include "lib/units.h"

/* Between any two logins. Dead BMCs take a turn each, but hold nobody up while they time out. */
#define TURN_MS 5

static void open_session(UNUSED int fd, UNUSED short what, void *arg);

static bool has_name(const void *console, const void *name)
{
	return streq(((const struct console *)console)->name, name);
}

struct console *console_named(struct consoles *all, const char *name)
{
	uint32_t hash = table_hash(name, 0);
	struct console *console = table_find(&all->by_name, hash, has_name, name);
	if (console)
		return console;
	console = xcalloc(1, sizeof(*console));
	*console = (struct console){ all, xstrdup(name),
				     .timer = evtimer_new(all->base, open_session, console) };
	table_add(&all->by_name, hash, console);
	VEC_PUSH(&all->list, console);
	return console;
}

void console_note(struct console *console, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *note = xvasprintf(fmt, ap);
	va_end(ap);
	logging_note(console, note);
	watchers_tell(console, note);
}

/* Only a change is noted, so that a dead BMC does not push its last words out of the log. */
static void set_state(struct console *console, const char *why_not_open)
{
	AUTO(freep)
	char *state = why_not_open ? xasprintf("not connected: %s", why_not_open) : xstrdup("connected");
	if (streq(state, console->state))
		return;
	str_replace(&console->state, state);
	console_note(console, "%s", state);
}

static void try_again(struct console *console, enum console_end end)
{
	int64_t now_ms = clock_monotonic_ms(),
		lasted_ms = console->opened_ms ? now_ms - console->opened_ms : -1;
	int64_t pause_ms = console_retry_after(&console->retry, end, lasted_ms, now_ms, arc4random());
	timer_set(console->timer, console->hurried ? 0 : pause_ms);
	console->opened_ms = 0;
}

static void end_session(struct console *console)
{
	struct err why;
	event_free(console->readable);
	enum console_end end = sol_finish(&console->session, &console->target, &why);
	console->all->sessions--;
	console->screen = (struct screen){ 0 };
	try_again(console, end);
	if (end != END_CLOSED)
		set_state(console, why.text);
}

static void read_session(int fd, UNUSED short what, void *arg)
{
	struct console *console = arg;
	char data[16384];
	ssize_t len = read(fd, data, sizeof(data));
	if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
		end_session(console);
	if (len <= 0 || console->session.closing)
		return;
	struct span bytes = { data, len };
	if (!console->opened_ms) {
		console->opened_ms = clock_monotonic_ms();
		console->hurried = console->insisted = false;
		set_state(console, NULL);
		bytes = (struct span){ data + 1, len - 1 };
	}
	AUTO(buf_free) struct buf shown = { 0 };
	AUTO(buf_free) struct buf text = { 0 };
	screen_filter(&console->screen, bytes, &shown, &text);
	logging_add(console, buf_span(&text));
	watchers_show(console, buf_span(&shown));
}

static void open_session(UNUSED int fd, UNUSED short what, void *arg)
{
	struct console *console = arg;
	struct consoles *all = console->all;
	int64_t now_ms = clock_monotonic_ms();
	if (!console->target.cipher_suite)
		return;
	if (!console->has_turn && !console->watchers.count) {
		all->next_turn_ms = MAX(all->next_turn_ms + TURN_MS, now_ms);
		console->has_turn = true;
		timer_set(console->timer, all->next_turn_ms - now_ms);
		return;
	}
	bool take = console->insisted || console_may_take(&console->retry, now_ms);
	console->has_turn = console->hurried = console->insisted = false;
	struct err err;
	int r = all->sessions < all->sessions_max
			? sol_open(&console->session, &console->target, &console->retry, take, &err)
			: err_set(&err, -EMFILE,
				  "the head node's limit on open files allows only %zu consoles; raise "
				  "LimitNOFILE",
				  all->sessions_max);
	if (r < 0) {
		try_again(console, END_BUSY);
		set_state(console, err.text);
		return;
	}
	all->sessions++;
	console->readable =
		event_new(all->base, console->session.fd, EV_READ | EV_PERSIST, read_session, console);
	event_add(console->readable, NULL);
}

/* An attempt that is under way is not cut short, but the next follows at once. */
static void hurry(struct console *console)
{
	if (console->opened_ms)
		return;
	if (console->session.ctx)
		console->hurried = true;
	else if (!console->has_turn || console->watchers.count)
		timer_set(console->timer, 0);
}

void console_insist(struct console *console)
{
	console->insisted = !console->opened_ms;
	hurry(console);
}

void console_set_target(struct console *console, const struct console_target *target, const char *why)
{
	const struct console_target old = console->target;
	if (!old.address && !target->address)
		return;
	console->target = *target;
	console->log_bytes = target->log_bytes ?: console->log_bytes;
	if (!old.address)
		logging_note(console, "logging starts");

	/* A session outlasts a change of login. */
	bool outdated = target->address != old.address || target->nul_keepalive != old.nul_keepalive;
	if (outdated && console->session.ctx) {
		sol_hang_up(&console->session);
		console->opened_ms = 0;
		if (target->address)
			set_state(console, "its address or keepalive has changed");
	}
	if (outdated || !console_same_login(target, &old))
		console->retry = (struct console_retry){ 0 };
	if (outdated || !console_same_login(target, &old) || (old.troubled && !target->troubled))
		hurry(console);
	if (why && !target->cipher_suite && !console->opened_ms)
		set_state(console, why);
	if (!target->address && !console->all->stop_by_ms)
		watchers_dismiss(console, why);
}
