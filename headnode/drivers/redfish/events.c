/*
 * The hardware's event log. BMCs list it in any order, their ids wrap and their clocks jump, so it is read
 * whole and sorted by time. The cursor has the key of the last entry that was handed over, how many that
 * made, and the highest id among them. The last two show up new entries with an earlier time.
 */
#include <sys/param.h>
#include <time.h>

#include "headnode/drivers/redfish/redfish.h"
#include "lib/digits.h"
#include "lib/text.h"
#include "lib/units.h"

#define SERVICES_MAX 64
#define ENTRIES_MAX 20000
#define ENTRIES_PER_ERRAND 250
#define TEXT_MAX 300
#define KEY_DIGITS 32

enum rank {
	RANK_NONE,
	RANK_UNKNOWN,
	RANK_GENERAL,
	RANK_HARDWARE,
};

struct choice {
	enum rank rank;
	json_t *service;
};

struct entry {
	char *line, key[KEY_DIGITS + 1];
	int64_t number, time_s; /* 0 where unknown */
	size_t listed;
};

typedef VEC(struct entry) entry_list;

/* A BMC also keeps logs of its own logins and daemons, of dumps and of POST codes. */
static enum rank rank_of(const json_t *service)
{
	static const char *const others[] = { "audit", "dump", "journal", "post", "logger", "diag", "fault" };
	const char *id = js_str(service, "Id") ?: "?";
	if (!redfish_link(service, "Entries") || json_is_false(json_object_get(service, "ServiceEnabled")))
		return RANK_NONE;
	if (text_list_has_any_case("SEL,IML", id) || redfish_is(service, "LogEntryType", "SEL"))
		return RANK_HARDWARE;
	if (text_list_has_any_case("EventLog,PlatformLog,StandardLog,Log1,Log", id))
		return RANK_GENERAL;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strcasestr(id, others[i]))
			return RANK_NONE;
	return RANK_UNKNOWN;
}

static int consider(UNUSED struct redfish *rf, json_t *service, void *context)
{
	struct choice *choice = context;
	if (rank_of(service) > choice->rank) {
		choice->rank = rank_of(service);
		json_decref(choice->service);
		choice->service = json_incref(service);
	}
	return choice->rank == RANK_HARDWARE;
}

static int choose_log(struct redfish *rf, struct choice *choice)
{
	AUTO_JSON *system = NULL;
	AUTO_JSON *manager = NULL;
	int r = redfish_system(rf, &system);
	if (r < 0)
		return r;
	r = redfish_each(rf, redfish_link(system, "LogServices"), SERVICES_MAX, consider, choice);
	if ((r >= 0 || r == BMC_UNSUPPORTED) && choice->rank != RANK_HARDWARE) {
		r = redfish_related(rf, system, "ManagedBy", "Managers", &manager);
		if (r >= 0)
			r = redfish_each(rf, redfish_link(manager, "LogServices"), SERVICES_MAX, consider,
					 choice);
	}
	if (r < 0 && r != BMC_UNSUPPORTED)
		return r;
	return choice->service ? 0 : redfish_fail(rf, BMC_UNSUPPORTED, "shows no event log");
}

int64_t redfish_parse_time(const char *text)
{
	struct tm date = { 0 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &date);
	if (!rest)
		return 0;
	if (*rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	if (*rest && !strptime(rest, "%z", &zone))
		return 0;
	int64_t seconds = timegm(&date) - zone.tm_gmtoff;
	return seconds > 0 ? seconds : 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	if (a->time_s != b->time_s)
		return a->time_s < b->time_s ? -1 : 1;
	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return a->listed < b->listed ? -1 : a->listed > b->listed;
}

static void set_cut_text(json_t *line, const char *key, const char *text)
{
	AUTO(freep) char *printable = text_printable(text, strnlen(text, TEXT_MAX));
	js_set_text(line, key, text_trim(printable));
}

static int add_entry(UNUSED struct redfish *rf, json_t *member, void *context)
{
	entry_list *log = context;
	const char *when = js_str(member, "Created") ?: js_str_or_empty(member, "EventTimestamp");
	const char *id = js_str(member, "Id") ?: js_str_or_empty(member, "@odata.id");
	const char *text = js_str_or_empty(member, "Message");
	if (!*text)
		text = js_str(member, "EntryCode") ?: js_str(member, "MessageId") ?: "an entry without a message";
	struct entry entry = { .time_s = redfish_parse_time(when), .listed = log->count };
	if (parse_int(id, 0, INT64_MAX - 1, &entry.number, NULL) >= 0)
		entry.number++;

	/* Ids start again when a log is cleared. */
	AUTO(freep) char *identity = xasprintf("%s\n%lld\n%s", id, (long long)entry.time_s, text);
	char key[HASH_HEX_SIZE];
	hash_hex(identity, strlen(identity), key);
	key[KEY_DIGITS] = '\0';
	AUTO_JSON *line = js_pack("{s:s, s:s}", "key", key, "severity",
				  redfish_is(member, "Severity", "Critical")  ? "critical"
				  : redfish_is(member, "Severity", "Warning") ? "warning"
									      : "info");
	set_cut_text(line, "text", text);
	if (js_str(member, "SensorType"))
		set_cut_text(line, "sensor", js_str(member, "SensorType"));
	if (entry.time_s)
		js_set_int(line, "time_s", entry.time_s);
	AUTO(buf_free) struct buf dumped = { 0 };
	js_dump(line, &dumped);
	entry.line = buf_take(&dumped);
	memcpy(entry.key, key, sizeof(entry.key));
	VEC_PUSH(log, entry);
	return 0;
}

/* Returns whether there was anything new. */
static bool hand_over(const entry_list *log, struct bmc_errand *errand, struct buf *answer)
{
	char cursor[sizeof(errand->cursor)], *rest = cursor;
	text_copy(cursor, sizeof(cursor), errand->cursor);
	const char *key = strsep(&rest, " ");
	size_t handed = (size_t)digits_get(strsep(&rest, " ") ?: ""), first = 0, backdated = 0;
	int64_t highest = digits_get(rest ?: "");
	while (first < log->count && !streq(log->items[first].key, key))
		backdated += log->items[first++].number > highest;
	first = first == log->count || first + 1 - backdated > handed ? 0 : first + 1;

	size_t end = MIN(log->count, first + ENTRIES_PER_ERRAND), before = answer->len;
	int64_t next_highest = 0;
	for (size_t i = 0; i < end; i++) {
		if (i >= first || log->items[i].number > highest)
			buf_printf(answer, "%s\n", log->items[i].line);
		next_highest = MAX(next_highest, log->items[i].number);
	}
	if (end)
		snprintf(errand->cursor, sizeof(errand->cursor), "%s %zu %lld", log->items[end - 1].key, end,
			 (long long)next_highest);
	errand->more = end < log->count;
	return answer->len > before;
}

/* Whether it has stopped taking entries. */
static bool is_full(const json_t *service, double count)
{
	double most = json_number_value(json_object_get(service, "MaxNumberOfRecords"));
	return redfish_is(service, "OverWritePolicy", "NeverOverWrites") &&
	       (js_bool(service, "Overflow") || (most > 0 && count >= most));
}

static int clear(struct redfish *rf, const json_t *service)
{
	const char *target = js_str(
		json_object_get(json_object_get(service, "Actions"), "#LogService.ClearLog"), "target");
	if (!target)
		return 0;
	AUTO_JSON *body = json_object();
	int r = redfish_post(rf, target, body);
	r = r < 0 ? r : redfish_await(rf);
	if (r >= 0) {
		rf->errand->cleared = true;
		rf->errand->log_full = false;
	}
	return r;
}

int redfish_read_events(void *session, struct bmc_errand *errand, struct buf *answer)
{
	struct redfish *rf = redfish_enter(session, errand);
	struct choice choice = { 0 };
	entry_list log = { 0 };
	int r = choose_log(rf, &choice);
	r = r < 0 ? r
		  : redfish_each(rf, redfish_link(choice.service, "Entries"), ENTRIES_MAX, add_entry, &log);
	if (r >= 0) {
		if (log.count)
			qsort(log.items, log.count, sizeof(*log.items), compare_entries);
		errand->log_full = is_full(choice.service, (double)log.count);
		if (!hand_over(&log, errand, answer) && errand->clear)
			r = clear(rf, choice.service);
	}
	VEC_EACH(entry, &log)
		free(entry->line);
	VEC_FREE(&log);
	json_decref(choice.service);
	return r;
}
