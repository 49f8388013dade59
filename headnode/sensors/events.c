/*
 * Event logs. The store takes each key once, so reading an entry again is harmless. An errand leaves only
 * after the batch before it is on disk, so a log is cleared only of what is stored.
 */
#include <sys/param.h>

#include "headnode/sensors/internal.h"
#include "lib/text.h"
#include "lib/units.h"

/* A log that takes more errands than this is gone on with at the next sweep. */
#define ROUNDS_MAX 40
#define TEXT_MAX 400
/* What a BMC's clock may be off by, before its times are not believed. */
#define CLOCK_SLACK_MS (2 * MINUTE_MS)
/* 2005. BMCs that have lost the time start at 1970 or 2000. */
#define EARLIEST_MS (1104537600 * SECOND_MS)

static const char *const severities[] = { "info", "warning", "critical" };

static int64_t key_of(struct span text)
{
	unsigned char hash[HASH_BYTES];
	hash_bytes(text.data, text.len, hash);
	return (int64_t)((uint64_t)get_u32(hash) << 32 | get_u32(hash + 4));
}

static json_t *short_text(const char *text)
{
	AUTO(freep) char *cut = text ? xasprintf("%.*s", TEXT_MAX, text) : NULL;
	return js_text(cut);
}

/* An entry without a believable time gets @later_ms. Returns the time that it got. */
static int64_t add_event(struct step *step, const struct node *node, const json_t *entry, int64_t later_ms)
{
	const char *key = js_str_or_empty(entry, "key");
	int severity = text_index(severities, ARRAY_SIZE(severities), js_str_or_empty(entry, "severity"));
	severity = severity < 0 ? 0 : severity;
	int64_t time_s = js_int(entry, "time_s"), read_ms = node->sensors->log.read_ms;
	bool believed = time_s >= (read_ms ? read_ms - CLOCK_SLACK_MS : EARLIEST_MS) / SECOND_MS &&
			time_s <= (step->now_ms + CLOCK_SLACK_MS) / SECOND_MS;
	int64_t time_ms = !believed ? later_ms : MIN(time_s * SECOND_MS, step->now_ms);

	json_t *logged = json_object_get(entry, "bmc_time_s") ?: json_object_get(entry, "time_s");
	AUTO_JSON *body = js_pack("{s:s, s:o, s:o, s:O?, s:b}", "severity", severities[severity], "sensor",
				  short_text(js_str(entry, "sensor")), "text",
				  short_text(js_str_or_empty(entry, "text")), "bmc_time_s",
				  json_is_integer(logged) ? logged : NULL, "estimated", !believed);
	struct change *change = batch_add(&step->out->batch, CHANGE_ADD_EVENT, node->id, (struct span){ 0 });
	change->time_ms = time_ms;
	change->event.key = key_of((struct span){ key, strlen(key) });
	change->event.severity = severity;
	js_dump(body, &change->body);
	return time_ms;
}

/* They are dated from the last backwards, since a BMC logs its start before it is told the time. */
static void add_events(struct step *step, const struct node *node, struct span lines)
{
	struct batch *batch = &step->out->batch;
	size_t first = batch->changes.count;
	int64_t later_ms = step->now_ms;
	while (lines.len) {
		const char *before = memrchr(lines.data, '\n', lines.len - 1);
		size_t start = before ? before + 1 - lines.data : 0;
		AUTO_JSON *entry = json_loadb(lines.data + start, lines.len - start, 0, NULL);
		if (js_str(entry, "key"))
			later_ms = add_event(step, node, entry, later_ms);
		lines.len = start;
	}
	for (size_t low = first, high = batch->changes.count; low + 1 < high; low++, high--) {
		struct change swapped = batch->changes.items[low];
		batch->changes.items[low] = batch->changes.items[high - 1];
		batch->changes.items[high - 1] = swapped;
	}
	batch_add(batch, CHANGE_PRUNE_EVENTS, node->id, (struct span){ 0 });
}

/* A sweep that finds nothing new commits nothing, even where the BMC gives its whole log each time. */
static void keep_answer(struct step *step, struct node *node, const struct bmc_outcome *outcome)
{
	const struct bmc_errand *errand = outcome->errand;
	struct node_sensors *sensors = node->sensors;
	struct log_place *log = &sensors->log;
	int64_t key = outcome->answer.len ? key_of(outcome->answer) : sensors->answer_key;
	bool changed = key != sensors->answer_key || !streq(log->cursor ?: "", errand->cursor) ||
		       log->full != errand->log_full;
	if (key != sensors->answer_key)
		add_events(step, node, outcome->answer);
	if (errand->cleared)
		node_note(step, node, "its BMC's event log was stored and cleared");
	if (errand->log_full && !log->full)
		node_note(step, node,
			  "its BMC's event log is full, and may lose new events; see 'drover bmc clear-log'");
	sensors->answer_key = key;
	str_replace(&log->cursor, errand->cursor);
	log->full = errand->log_full;
	log->read_ms = errand->more ? log->read_ms : sensors->round_ms;
	if (changed)
		sensors_save(step, node);
}

static void report(struct step *step, struct node *node, struct fanout *fanout, const char *failure,
		   const char *outcome)
{
	fanout_finish(step, fanout, node->name, failure,
		      js_pack("{s:I, s:s, s:b}", "id", (json_int_t)node->id, "outcome", outcome, "full",
			      node->bmc.address && node->sensors && node->sensors->log.full),
		      NULL);
}

/* Answers those for whom the errand settles the matter. */
static void tell_waiters(struct step *step, struct node *node, const struct bmc_outcome *outcome)
{
	struct node_sensors *sensors = node->sensors;
	const struct bmc_errand *errand = outcome->errand;
	size_t kept = 0;
	VEC_EACH(waiter, &sensors->waiters) {
		if (sensors->log_failure)
			report(step, node, waiter->fanout, sensors->log_failure, "");
		else if (waiter->served && (waiter->clear ? errand->cleared : !errand->more))
			report(step, node, waiter->fanout, NULL,
			       waiter->clear ? "stored and cleared" : "stored");
		else if (waiter->served && !errand->more && !outcome->answer.len)
			report(step, node, waiter->fanout, "its BMC's event log cannot be cleared by Drover",
			       "");
		else
			sensors->waiters.items[kept++] = *waiter;
	}
	sensors->waiters.count = kept;
}

static bmc_done_fn round_done;

static void start_round(struct step *step, struct node *node)
{
	struct node_sensors *sensors = node->sensors;
	struct bmc_errand errand = { .command = BMC_EVENTS };
	/* The cursor stays: the driver finds out whether this is the same BMC at a new address. */
	if (sensors->log.address != node->bmc.address)
		sensors->log.read_ms = 0;
	sensors->log.address = node->bmc.address;
	text_copy(errand.cursor, sizeof(errand.cursor), sensors->log.cursor ?: "");
	VEC_EACH(waiter, &sensors->waiters) {
		waiter->served = true;
		errand.clear |= waiter->clear;
	}
	sensors->rounds++;
	sensors->round_ms = step->now_ms;
	bmc_ask(step, node, &errand, round_done, NULL);
}

static void round_done(struct step *step, struct node *node, const struct bmc_outcome *outcome)
{
	struct node_sensors *sensors = node->sensors;
	const struct bmc_errand *errand = outcome->errand;
	if (errand->result >= 0)
		keep_answer(step, node, outcome);
	bool unfinished = errand->more || (errand->clear && !errand->cleared);
	str_replace(
		&sensors->log_failure,
		errand->result < 0   ? errand->err.text
		: !node->bmc.address ? BMC_NO_LOGIN
		: unfinished && sensors->rounds >= ROUNDS_MAX
			? "its BMC's event log was not read to its end; the next reading goes on from here"
			: NULL);
	tell_waiters(step, node, outcome);
	if (sensors->log_failure || !unfinished)
		sensors->rounds = 0;
	if (!sensors->log_failure && (errand->more || sensors->waiters.count)) {
		start_round(step, node);
	} else {
		sensors->rounds = 0;
		sweep_log_read(step, node);
	}
}

void log_read(struct step *step, struct node *node)
{
	if (!sensors_of(node)->rounds)
		start_round(step, node);
}

/* Without "nodes" it means all, and those without a BMC are no failure. */
static int read_logs(struct step *step, const struct request *request, bool clear, struct err *err)
{
	bool named = clear || js_str(request->header, "nodes");
	AUTO(node_list_free) node_list nodes = { 0 };
	int r = named ? nodes_requested(step, request, &nodes, err)
		      : nodes_select(step->cluster, "all", SELECT_GROUPS_TOO, &nodes, err);
	if (r < 0 || !nodes.count)
		return r < 0 ? r : reply(step, request->ticket, NULL, NULL);
	struct fanout *fanout = fanout_new(request->ticket, nodes.count);
	VEC_EACH(each, &nodes) {
		struct node *node = *each;
		if (!node->bmc.address) {
			report(step, node, fanout, named ? BMC_NO_LOGIN : NULL, "");
		} else if (!clear && js_bool(request->header, "cached")) {
			report(step, node, fanout, sensors_of(node)->log_failure, "");
		} else {
			VEC_PUSH(&sensors_of(node)->waiters, (struct log_waiter){ fanout, clear, false });
			log_read(step, node);
		}
	}
	return 0;
}

static int drop_filter(struct msg *msg, UNUSED bool more, UNUSED struct err *err)
{
	return json_object_clear(msg->header);
}

static int list_events(struct step *step, const struct request *request, struct err *err)
{
	const char *least = js_str(request->header, "severity") ?: severities[0];
	int severity = text_index(severities, ARRAY_SIZE(severities), least);
	json_t *ids = json_object_get(request->header, "ids");
	if (severity < 0)
		return err_set(err, -EINVAL, "expected the severity info, warning or critical, not '%.40s'",
			       least);
	if (ids && !json_is_array(ids))
		return err_set(err, -EINVAL, "expected a list of ids");
	struct msg msg = { .kind = MSG_REPLY,
			   .id = request->ticket.id,
			   .header = json_deep_copy(request->header) };
	js_set_int(msg.header, "severity", severity);
	step_act(step, ACTION_HISTORY, request->ticket.peer, msg)->inquiry =
		(struct inquiry){ { .type = HISTORY_EVENTS }, drop_filter };
	return 0;
}

int method_bmc_events(struct step *step, const struct request *request, struct err *err)
{
	const char *action = js_str(request->header, "action");
	if (streq(action, "list"))
		return list_events(step, request, err);
	if (streq(action, "read") || streq(action, "clear"))
		return read_logs(step, request, streq(action, "clear"), err);
	return err_set(err, -EINVAL, "expected the action read, clear or list");
}
