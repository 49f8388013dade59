/* Sensor records and the event log, from a BMC that lives in ipmi_ask() and has each known fault in turn. */
#include <math.h>
#include <time.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/text.h"
#include "lib/units.h"
#include "tests/unit/literal.h"

#define BMC_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
#define DATE 1600000000
#define LOG_MAX 700

static struct {
	uint8_t records[1200][SENSOR_RECORD_MAX], log[LOG_MAX][SEL_RECORD_BYTES];
	int record_count, entries, room, next_id;
	uint32_t records_changed, clock, added, erased, manufacturer;
	uint16_t reservation, after_last; /* the second follows the last record and entry */
	int piece_max, broken_after, cancels, record_reads, entry_reads;
	uint8_t firmware, high_limit, power_state;
	bool empty_pieces, endless, ignores_clear, logs_before_clear, noise;
} bmc;

static struct bmc_errand errand;
static json_t *known; /* as the store would have them, by key */

static int begin(UNUSED void **state)
{
	static uint32_t address;
	memset(&bmc, 0, sizeof(bmc));
	bmc.room = LOG_MAX;
	bmc.next_id = 1;
	bmc.clock = DATE;
	bmc.after_last = LAST_RECORD;
	errand = (struct bmc_errand){ .login.address = ++address };
	known = json_object();
	return 0;
}

static int end(UNUSED void **state)
{
	json_decref(known);
	return 0;
}

/* Waiting for a log to be cleared takes no time here. */
int nanosleep(UNUSED const struct timespec *time, UNUSED struct timespec *left)
{
	return 0;
}

static void put(uint8_t *to, uint32_t value, int len)
{
	for (int i = 0; i < len; i++)
		to[i] = value >> 8 * i;
}

static uint8_t *log_bytes(const uint8_t *bytes, size_t len)
{
	uint8_t *entry = memset(bmc.log[bmc.entries++], 0, SEL_RECORD_BYTES);
	put(entry, bmc.next_id++, 2);
	entry[SEL_TYPE] = IPMI_SEL_RECORD_TYPE_SYSTEM_EVENT_RECORD;
	put(entry + SEL_TIME, bmc.clock, 4);
	memcpy(entry + SEL_OWNER, bytes, len);
	bmc.added++;
	bmc.reservation++;
	return entry;
}

/* Each digit is the number of a power supply that fails. */
static void log_failures(const char *digits)
{
	for (; *digits; digits++)
		log_bytes(IPMI_BYTES(0x20, 0, 4, IPMI_SENSOR_TYPE_POWER_SUPPLY, *digits - '0', 0x6f, 1, 0xff,
				     0xff));
}

static void delete_entry(int place)
{
	memmove(bmc.log[place], bmc.log[place + 1], (size_t)(--bmc.entries - place) * SEL_RECORD_BYTES);
	bmc.erased++;
}

static void clear_log(void)
{
	bmc.entries = 0;
	bmc.next_id = 1;
	bmc.erased++;
}

static uint8_t give_entry(uint16_t id, struct ipmi_reply *reply)
{
	bmc.entry_reads++;
	int place = id == LAST_RECORD ? bmc.entries - 1 : 0;
	while (id != FIRST_RECORD && id != LAST_RECORD && place < bmc.entries &&
	       get_le16(bmc.log[place]) != id)
		place++;
	if (place < 0 || place == bmc.entries)
		return IPMI_COMP_CODE_REQUESTED_SENSOR_DATA_OR_RECORD_NOT_PRESENT;
	bool last = place + 1 == bmc.entries || place + 1 == bmc.broken_after;
	put(reply->data, last ? bmc.after_last : get_le16(bmc.log[place + 1]), 2);
	memcpy(reply->data + 2, bmc.log[place], SEL_RECORD_BYTES);
	return 0;
}

static uint8_t give_record(const uint8_t *request, struct ipmi_reply *reply)
{
	int id = get_le16(request + 3) ?: 1, offset = request[5], len = request[6];
	bmc.record_reads++;
	if (bmc.cancels && bmc.record_reads % bmc.cancels == 0)
		bmc.reservation++;
	if (get_le16(request + 1) != bmc.reservation)
		return IPMI_COMP_CODE_RESERVATION_CANCELLED;
	if (id > bmc.record_count && !bmc.endless)
		return IPMI_COMP_CODE_REQUESTED_SENSOR_DATA_OR_RECORD_NOT_PRESENT;
	if (bmc.piece_max && len > bmc.piece_max)
		return IPMI_COMP_CODE_CANNOT_RETURN_REQUESTED_NUMBER_OF_BYTES;
	put(reply->data, id == bmc.record_count && !bmc.endless ? bmc.after_last : id + 1, 2);
	assert_in_range(offset + len, 1, SENSOR_RECORD_MAX);
	memcpy(reply->data + 2, bmc.records[(id - 1) % bmc.record_count] + offset, len);
	reply->len = 2 + (bmc.empty_pieces && offset && id == 1 ? 0 : len);
	return 0;
}

static uint8_t answer(const uint8_t *request, struct ipmi_reply *reply)
{
	uint8_t *data = reply->data;
	switch (*request) {
	case IPMI_CMD_GET_DEVICE_ID:
		data[2] = bmc.firmware;
		put(data + 6, bmc.manufacturer, 3);
		return 0;
	case IPMI_CMD_GET_SDR_REPOSITORY_INFO:
		put(data + 1, bmc.record_count, 2);
		put(data + 5, bmc.records_changed, 4);
		return 0;
	case IPMI_CMD_RESERVE_SDR_REPOSITORY:
	case IPMI_CMD_RESERVE_SEL:
		put(data, ++bmc.reservation, 2);
		return 0;
	case IPMI_CMD_GET_SDR:
		return give_record(request, reply);
	case IPMI_CMD_GET_SENSOR_THRESHOLDS:
		data[0] = 1 << 4;
		data[5] = bmc.high_limit;
		return bmc.high_limit ? 0 : IPMI_COMP_CODE_INVALID_COMMAND;
	case IPMI_CMD_GET_SEL_INFO:
		put(data + 1, bmc.entries, 2);
		put(data + 3, (bmc.room - bmc.entries) * SEL_RECORD_BYTES, 2);
		put(data + 5, bmc.added, 4);
		put(data + 9, bmc.erased, 4);
		return 0;
	case IPMI_CMD_DCMI_GET_POWER_READING:
		memcpy(data, IPMI_BYTES(0xdc, 0x2c, 0x01, 9, 0, 0xff, 3));
		data[17] = bmc.power_state;
		return bmc.power_state ? 0 : IPMI_COMP_CODE_INVALID_COMMAND;
	case IPMI_CMD_GET_SEL_TIME:
		put(data, bmc.clock, 4);
		return 0;
	case IPMI_CMD_GET_SEL_ENTRY:
		return give_entry(get_le16(request + 3), reply);
	default:
		assert_int_equal(*request, IPMI_CMD_CLEAR_SEL);
		if (bmc.logs_before_clear)
			log_failures("9");
		bmc.logs_before_clear = false;
		if (get_le16(request + 1) != bmc.reservation)
			return IPMI_COMP_CODE_RESERVATION_CANCELLED;
		if (!bmc.ignores_clear)
			clear_log();
		return 0;
	}
}

int ipmi_ask(UNUSED struct ipmi_session *session, struct bmc_errand *asker, UNUSED uint8_t function,
	     const uint8_t *request, UNUSED size_t len, size_t need, struct ipmi_reply *ret_reply)
{
	*ret_reply = (struct ipmi_reply){ .len = 18 };
	if (bmc.noise) {
		ret_reply->len = random() % 8 ? 18 + random() % 60 : random() % 18;
		for (size_t i = 0; i < ret_reply->len; i++)
			ret_reply->data[i] = random() % 2 ? random() : random() % 4;
		ret_reply->code = random() % 20 ? 0 : 0xc0 + random() % 16;
	} else {
		ret_reply->code = answer(request, ret_reply);
	}
	if (ret_reply->code)
		return err_set(&asker->err, BMC_UNSUPPORTED, "refused");
	return ret_reply->len < need ? err_set(&asker->err, BMC_NONSENSE, "too short") : 0;
}

int ipmi_failure(UNUSED const struct ipmi_session *session, UNUSED struct bmc_errand *asker)
{
	return BMC_UNREACHABLE;
}

/* FreeIPMI calls this to see whether a session is open. */
int ipmi_ctx_get_target(UNUSED ipmi_ctx_t ctx, UNUSED uint8_t *channel, UNUSED uint8_t *address)
{
	return 0;
}

/* Tenths of a degree less 5, with critical limits at 1 and 9 degrees. */
static uint8_t *add_sensor(uint8_t number, const char *name)
{
	uint8_t *record = bmc.records[bmc.record_count++];
	const uint8_t fixed[48] = { [2] = 0x51,
				    1,
				    43 + strlen(name),
				    0x20,
				    0,
				    number,
				    3,
				    number,
				    [11] = 4,
				    1,
				    1,
				    [18] = 0x12,
				    [21] = 1,
				    [24] = 1,
				    [26] = 0xce,
				    0xc0,
				    [29] = 0xf0,
				    [37] = 140,
				    [40] = 60,
				    [47] = 0xc0 | strlen(name) };
	memcpy(record, fixed, sizeof(fixed));
	put(record, bmc.record_count, 2);
	memcpy(record + sizeof(fixed), name, strnlen(name, 16));
	return record;
}

static void assert_names(const char *expected)
{
	AUTO(catalogue_releasep) struct catalogue *catalogue = NULL;
	AUTO(buf_free) struct buf names = { 0 };
	assert_int_equal(catalogue_get(NULL, &errand, &catalogue), 0);
	VEC_EACH(sensor, &catalogue->sensors)
		buf_printf(&names, "%s%s", names.len ? "|" : "", sensor->name);
	assert_string_equal(buf_str(&names), expected);
}

/* The numbers of the sensors of the entries that are new. */
static const char *read_log(void)
{
	static char news[LOG_MAX + 1];
	size_t count = 0, errands = 0;
	do {
		assert_true(errands++ < 10);
		AUTO(buf_free) struct buf lines = { 0 };
		errand.result = ipmi_read_events(NULL, &errand, &lines);
		for (const char *line = buf_str(&lines); *line; line = strchr(line, '\n') + 1) {
			AUTO_JSON *entry = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
			const char *sensor = js_str(entry, "sensor") ?: "-";
			if (!json_object_get(known, js_str(entry, "key")))
				news[count++] = sensor[strlen(sensor) - 1];
			json_object_set(known, js_str(entry, "key"), entry);
			json_object_set(known, "last", entry);
		}
	} while (errand.result >= 0 && (errand.more || (errand.clear && !errand.cleared)));
	news[count] = '\0';
	return news;
}

static const json_t *last_entry(void)
{
	read_log();
	return json_object_get(known, "last");
}

TEST(a_record_gives_the_unit_and_the_limits_now_in_force)
{
	add_sensor(1, "Inlet");
	AUTO(catalogue_releasep) struct catalogue *factory = NULL;
	assert_int_equal(catalogue_get(NULL, &errand, &factory), 0);
	const struct sensor *sensor = factory->sensors.items;
	assert_string_equal(sensor->unit, "C");
	assert_string_equal(sensor->kind, "temperature");
	assert_float_equal(sensor_value(sensor, 25), -2.5, 0.001);
	assert_true(fabs(sensor->low - 1) < 0.001 && fabs(sensor->high - 9) < 0.001);

	bmc.high_limit = 120;
	errand.login.address += 1000;
	AUTO(catalogue_releasep) struct catalogue *changed = NULL;
	assert_int_equal(catalogue_get(NULL, &errand, &changed), 0);
	assert_true(isnan(changed->sensors.items->low) && fabs(changed->sensors.items->high - 7) < 0.001);
}

TEST(records_are_read_again_only_after_a_change_and_equal_ones_are_shared)
{
	add_sensor(1, "Old");
	assert_names("Old");
	int reads = bmc.record_reads;
	assert_names("Old");
	assert_int_equal(bmc.record_reads, reads);
	add_sensor(2, "Two");
	assert_names("Old|Two");
	bmc.records[0][48] = 'E';
	bmc.records_changed++;
	assert_names("Eld|Two");
	bmc.records[0][48] = 'A';
	bmc.firmware++;
	assert_names("Ald|Two");

	AUTO(catalogue_releasep) struct catalogue *one = NULL;
	AUTO(catalogue_releasep) struct catalogue *other = NULL;
	catalogue_get(NULL, &errand, &one);
	errand.login.address += 1000;
	catalogue_get(NULL, &errand, &other);
	assert_ptr_equal(one, other);
}

TEST(names_are_decoded_and_told_apart)
{
	add_sensor(1, "Temp");
	add_sensor(2, "Temp");
	add_sensor(3, "Fan")[SDR_INSTANCE] = 4;
	add_sensor(4, "Fan ");
	add_sensor(5, "");
	add_sensor(6, "Padded??")[47] = 0xc6;
	add_sensor(7, "\x29\xdc\xa6")[47] = 0x83;
	uint8_t *shared = add_sensor(8, "");
	shared[SDR_TYPE] = IPMI_SDR_FORMAT_COMPACT_SENSOR_RECORD;
	memcpy(shared + 23, IPMI_BYTES(0x12, 25));
	memcpy(shared + 31, IPMI_BYTES(0xc4, 'D', 'I', 'M', 'M'));
	assert_names("Processor 1 Temp|Processor 2 Temp|Processor 4 Fan #3|Processor 4 Fan #4|Sensor "
		     "5|Padded|IPMI|"
		     "DIMM Z|DIMM AA");
}

TEST(small_pieces_lost_reservations_and_a_list_that_loops_cost_no_sensor)
{
	add_sensor(1, "Sixteen letters!");
	add_sensor(2, "B");
	bmc.piece_max = 7;
	bmc.cancels = 3;
	for (bmc.after_last = 0; bmc.after_last <= 3; bmc.after_last++) {
		bmc.records_changed++;
		assert_names("Sixteen letters!|B");
	}
}

TEST(a_bad_record_costs_only_its_own_sensor)
{
	add_sensor(1, "A");
	add_sensor(2, "B")[SDR_LENGTH] = 3;
	add_sensor(3, "C")[SDR_LENGTH] = 255;
	add_sensor(4, "D")[SDR_TYPE] = 0xc0;
	bmc.empty_pieces = true;
	assert_names("Record 1|Record 2|C");
}

TEST(records_without_end_are_nonsense_and_the_log_is_still_read)
{
	struct catalogue *catalogue = NULL;
	add_sensor(1, "A");
	bmc.endless = true;
	assert_int_equal(catalogue_get(NULL, &errand, &catalogue), BMC_NONSENSE);
	log_failures("1");
	assert_string_equal(js_str(last_entry(), "sensor"), "Sensor 1");
	bmc.cancels = 1;
	assert_int_equal(catalogue_get(NULL, &errand, &catalogue), BMC_BUSY);
}

TEST(the_power_draw_is_shown_where_dcmi_is_measuring)
{
	static const uint8_t states[] = { 0, 0x01, 0x40 };
	AUTO(buf_free) struct buf lines = { 0 };
	struct ipmi_session session = { .ctx = ipmi_ctx_create() };
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		bmc.power_state = states[i];
		assert_int_equal(ipmi_read_sensors(&session, &errand, &lines), 0);
	}
	ipmi_ctx_destroy(session.ctx);
	AUTO_JSON *line = json_loads(buf_str(&lines), 0, NULL);
	assert_json(line,
		    "{'name': 'Power draw', 'kind': 'power', 'state': 'ok', 'value': 300.0, 'unit': 'W'}");
}

static void assert_entry(const char *severity, const char *text)
{
	const json_t *entry = last_entry();
	assert_string_equal(js_str(entry, "text"), text);
	assert_string_equal(js_str(entry, "severity"), severity);
}

TEST(entries_are_put_in_words_with_a_severity)
{
	add_sensor(7, "In\x1b[2J\xfflet");
	log_bytes(IPMI_BYTES(0x20, 0, 4, 1, 7, 0x01, 0x59, 145, 140));
	assert_entry("critical", "Temperature: Upper Critical - going high; reading 9.5 C; limit 9 C");
	assert_string_equal(js_str(last_entry(), "sensor"), "In?[2J?let");
	log_bytes(IPMI_BYTES(0x20, 0, 4, 1, 7, 0x81, 0x09, 0xff, 0xff));
	assert_entry("info", "Temperature: Upper Critical - going high (no longer)");
	log_bytes(IPMI_BYTES(0x01, 0, 4, 0x0c, 7, 0x6f, 0x00, 0xff, 0xff));
	assert_entry("warning", "Memory: Correctable memory error");
	assert_string_equal(js_str(last_entry(), "sensor"), "Sensor 7");
	memcpy(log_bytes(IPMI_BYTES(0)) + SEL_TYPE, IPMI_BYTES(0xf0, 0x20, 0, 'O', 'o', 'p', 's'));
	assert_entry("critical", "Kernel panic, part 1: Oops");
	memcpy(log_bytes(IPMI_BYTES(0)) + SEL_TYPE, IPMI_BYTES(0xe5, 1, 2, 3, 4));
	assert_entry("info", "Vendor's record e5: 01 02 03 04 00 00 00 00 00 00 00 00 00");
}

TEST(a_wrong_clock_is_corrected_for_where_it_has_run_on)
{
	static const struct {
		uint32_t logged, now;
		int64_t age_s; /* 0 for the time as logged, and -1 for none */
	} cases[] = {
		{ DATE, DATE + 600, 600 }, { 90, 150, 60 }, { 90, DATE, -1 }, { 90, 20, -1 }, { DATE, 150, 0 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bmc.clock = cases[i].logged;
		log_failures("1");
		bmc.clock = cases[i].now;
		int64_t before_s = clock_wall_ms() / SECOND_MS, time_s = js_int(last_entry(), "time_s");
		if (cases[i].age_s > 0)
			assert_in_range(time_s + cases[i].age_s, before_s, clock_wall_ms() / SECOND_MS);
		else
			assert_int_equal(time_s, cases[i].age_s ? 0 : DATE);
		assert_int_equal(js_int(last_entry(), "bmc_time_s"), cases[i].logged);
	}
}

TEST(a_long_log_comes_in_parts_and_is_not_read_twice)
{
	for (int i = 0; i < 600; i++)
		log_failures("1");
	AUTO(buf_free) struct buf lines = { 0 };
	assert_int_equal(ipmi_read_events(NULL, &errand, &lines), 0);
	assert_true(errand.more);
	assert_int_equal(strlen(read_log()), 350);
	bmc.entry_reads = 0;
	assert_string_equal(read_log(), "");
	log_failures("2");
	assert_string_equal(read_log(), "2");
	assert_int_equal(bmc.entry_reads, 5);
}

TEST(proofs_are_never_shown_and_their_coming_and_going_repeats_nothing)
{
	bmc.clock = 93;
	log_bytes(IPMI_BYTES(0))[SEL_TYPE] = 0xe0;
	log_failures("12");
	log_bytes(IPMI_BYTES(0))[SEL_TYPE] = 0xe0;
	assert_string_equal(read_log(), "12");
	delete_entry(3);
	delete_entry(0);
	log_failures("3");
	assert_string_equal(read_log(), "3");
	log_bytes(IPMI_BYTES(0))[SEL_TYPE] = 0xe0;
	delete_entry(3);
	assert_string_equal(read_log(), "");
}

TEST(after_a_clearing_equal_entries_with_equal_ids_and_times_are_new)
{
	bmc.clock = 93;
	log_failures("123");
	assert_string_equal(read_log(), "123");
	clear_log();
	log_failures("4235");
	assert_string_equal(read_log(), "4235");
	clear_log();
	assert_string_equal(read_log(), "");
	log_failures("4235");
	assert_string_equal(read_log(), "4235");
	bmc.clock = DATE;
	for (int i = 0; i < 2; i++) {
		clear_log();
		log_failures(i ? "762" : "867");
		assert_string_equal(read_log(), i ? "762" : "867");
	}
}

TEST(deleted_entries_and_a_log_that_is_empty_for_a_moment_repeat_nothing)
{
	log_failures("12345");
	read_log();
	delete_entry(4);
	delete_entry(0);
	log_failures("6");
	assert_string_equal(read_log(), "6");
	bmc.entries = 0;
	assert_string_equal(read_log(), "");
	bmc.entries = 4;
	assert_string_equal(read_log(), "");
	text_copy(errand.cursor, sizeof(errand.cursor), "i1:another driver's");
	assert_string_equal(read_log(), "");
}

static void wrap_with(void (*make_room)(void))
{
	bmc.room = 4;
	log_failures("1234");
	assert_string_equal(read_log(), "1234");
	assert_true(errand.log_full);
	for (const char *news = "5 67 8 912 ", *rest; (rest = strchr(news, ' ')); news = rest + 1) {
		AUTO(freep) char *expected = xmemdup(news, rest - news);
		for (const char *digit = expected; *digit; digit++) {
			bmc.clock++;
			log_failures((char[]){ *digit, 0 });
			make_room();
		}
		assert_string_equal(read_log(), expected);
	}
}

static void drop_first(void)
{
	delete_entry(0);
}

static void move_down(void)
{
	delete_entry(0);
	for (int i = 0; i < bmc.entries; i++)
		put(bmc.log[i], i + 1, 2);
}

static void overwrite_in_place(void)
{
	int place = (bmc.next_id - 2) % bmc.room;
	memcpy(bmc.log[place] + SEL_TYPE, bmc.log[--bmc.entries] + SEL_TYPE, SEL_RECORD_BYTES - SEL_TYPE);
}

TEST(a_log_may_wrap_by_dropping_its_first_entry)
{
	wrap_with(drop_first);
}

TEST(a_log_may_wrap_by_moving_its_entries_down)
{
	wrap_with(move_down);
}

TEST(a_log_may_wrap_by_overwriting_entries_in_place)
{
	wrap_with(overwrite_in_place);
}

TEST(a_log_that_loops_at_its_end_is_read_and_one_that_hides_entries_is_not_cleared)
{
	log_failures("123");
	for (bmc.after_last = 0; bmc.after_last <= 4; bmc.after_last++) {
		assert_string_equal(read_log(), bmc.after_last ? "" : "123");
		assert_int_equal(errand.result, 0);
		AUTO(buf_free) struct buf lines = { 0 };
		assert_true(ipmi_read_events(NULL, &errand, &lines) >= 0 && !lines.len);
	}
	log_failures("45");
	bmc.broken_after = 3;
	bmc.after_last = 2;
	errand.clear = true;
	read_log();
	assert_int_equal(errand.result, BMC_NONSENSE);
	assert_contains(errand.err.text, "cannot be read past entry 3");
	assert_int_equal(bmc.entries, 5);
}

TEST(clearing_waits_for_every_entry_even_one_logged_at_the_last_moment)
{
	log_failures("12");
	errand.clear = bmc.logs_before_clear = true;
	assert_string_equal(read_log(), "129");
	assert_true(errand.cleared && !bmc.entries);
	errand.clear = false;
	log_failures("129");
	assert_string_equal(read_log(), "129");
}

TEST(a_clearing_that_is_accepted_and_ignored_is_a_failure_and_repeats_nothing)
{
	log_failures("12");
	errand.clear = bmc.ignores_clear = true;
	read_log();
	assert_int_equal(errand.result, BMC_IGNORED);
	errand.clear = false;
	assert_string_equal(read_log(), "");
}

TEST(random_answers_give_errors_or_lines_of_json)
{
	int lines = 0;
	bmc.noise = true;
	for (int seed = 0; seed < 500; seed++) {
		AUTO(buf_free) struct buf text = { 0 };
		srandom(seed);
		errand.clear = seed % 2;
		if (ipmi_read_events(NULL, &errand, &text) < 0)
			continue;
		for (const char *line = buf_str(&text); *line; line = strchr(line, '\n') + 1, lines++) {
			AUTO_JSON *entry = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
			assert_true(js_str(entry, "key") && *js_str_or_empty(entry, "text"));
		}
	}
	assert_true(lines > 100);
}

TEST(any_entry_of_any_vendor_has_words)
{
	static const struct vendor vendors[] = {
		{ 674, 256 },     { 343, 0x3e }, { 343, 0x48 }, { 343, 0x71 }, { 10876, 0 }, { 47488, 0 },
		{ 10368, 0x200 }, { 7244, 0 },   { 20569, 0 },  { 42, 0 },     { 11, 0 },    { 15370, 0 }
	};
	srandom(1);
	for (size_t i = 0; i < 500 * ARRAY_SIZE(vendors); i++) {
		struct catalogue catalogue = { .vendor = vendors[i % ARRAY_SIZE(vendors)] };
		uint8_t entry[SEL_RECORD_BYTES];
		for (int at = 0; at < SEL_RECORD_BYTES; at++)
			entry[at] = random();
		entry[SEL_TYPE] = random() % 8 ? IPMI_SEL_RECORD_TYPE_SYSTEM_EVENT_RECORD : entry[SEL_TYPE];
		entry[SEL_SENSOR_TYPE] %= random() % 4 ? 0x2d : 256;
		entry[SEL_EVENT_TYPE] = random() % 2 ? 0x6f : entry[SEL_EVENT_TYPE];
		AUTO_JSON *line = sel_describe(entry, &catalogue);
		assert_true(*js_str_or_empty(line, "text"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BMC_TEST(a_record_gives_the_unit_and_the_limits_now_in_force),
		BMC_TEST(records_are_read_again_only_after_a_change_and_equal_ones_are_shared),
		BMC_TEST(names_are_decoded_and_told_apart),
		BMC_TEST(small_pieces_lost_reservations_and_a_list_that_loops_cost_no_sensor),
		BMC_TEST(a_bad_record_costs_only_its_own_sensor),
		BMC_TEST(records_without_end_are_nonsense_and_the_log_is_still_read),
		BMC_TEST(the_power_draw_is_shown_where_dcmi_is_measuring),
		BMC_TEST(entries_are_put_in_words_with_a_severity),
		BMC_TEST(a_wrong_clock_is_corrected_for_where_it_has_run_on),
		BMC_TEST(a_long_log_comes_in_parts_and_is_not_read_twice),
		BMC_TEST(proofs_are_never_shown_and_their_coming_and_going_repeats_nothing),
		BMC_TEST(after_a_clearing_equal_entries_with_equal_ids_and_times_are_new),
		BMC_TEST(deleted_entries_and_a_log_that_is_empty_for_a_moment_repeat_nothing),
		BMC_TEST(a_log_may_wrap_by_dropping_its_first_entry),
		BMC_TEST(a_log_may_wrap_by_moving_its_entries_down),
		BMC_TEST(a_log_may_wrap_by_overwriting_entries_in_place),
		BMC_TEST(a_log_that_loops_at_its_end_is_read_and_one_that_hides_entries_is_not_cleared),
		BMC_TEST(clearing_waits_for_every_entry_even_one_logged_at_the_last_moment),
		BMC_TEST(a_clearing_that_is_accepted_and_ignored_is_a_failure_and_repeats_nothing),
		BMC_TEST(random_answers_give_errors_or_lines_of_json),
		BMC_TEST(any_entry_of_any_vendor_has_words),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
