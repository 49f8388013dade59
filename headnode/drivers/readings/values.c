/* BMC_SENSORS over IPMI. */
#include <math.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/units.h"

#define TIME_LIMIT_MS (60 * SECOND_MS)
#define DCMI_MEASURING 0x40

DEFINE_CLEANUP(ipmi_sensor_read_ctx_t, ipmi_sensor_read_ctx_destroy)

static const char *const state_names[] = { [IPMI_INTERPRET_STATE_NOMINAL] = "ok",
					   [IPMI_INTERPRET_STATE_WARNING] = "warning",
					   [IPMI_INTERPRET_STATE_CRITICAL] = "critical",
					   [IPMI_INTERPRET_STATE_UNKNOWN] = "unknown" };

/* By the bits of a reading, the worst first. */
static const struct {
	unsigned bit;
	const char *text;
} excesses[] = {
	{ 5, "above the non-recoverable limit" }, { 2, "below the non-recoverable limit" },
	{ 4, "above the critical limit" },        { 1, "below the critical limit" },
	{ 3, "above the warning limit" },         { 0, "below the warning limit" },
};

struct sweep {
	struct ipmi_session *session;
	const struct catalogue *catalogue;
	ipmi_sensor_read_ctx_t reader;
	int64_t deadline_ms;
	bool lost; /* the session has timed out */
	struct buf *answer;
};

static void set_number(json_t *line, const char *key, double value)
{
	if (isfinite(value))
		json_object_set_new(line, key, json_real(value));
}

/* Takes over @line. Fewer digits than a double has hide the noise of the conversion. */
static void add_line(struct sweep *sweep, json_t *line)
{
	AUTO(freep) char *text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(9));
	buf_printf(sweep->answer, "%s\n", text);
	json_decref(line);
}

static void describe_states(struct vendor vendor, const struct sensor *sensor, uint16_t states,
			    struct buf *text)
{
	if (sensor->event_type == IPMI_EVENT_READING_TYPE_CODE_THRESHOLD) {
		for (size_t i = 0; i < ARRAY_SIZE(excesses) && !text->len; i++)
			if (states >> excesses[i].bit & 1)
				buf_add_str(text, excesses[i].text);
		return;
	}
	char **messages = NULL;
	unsigned count = 0;
	ipmi_get_event_messages(sensor->event_type, sensor->type, sensor->record[SDR_NUMBER] + sensor->offset,
				states, vendor.manufacturer, vendor.product, &messages, &count, NULL,
				IPMI_GET_EVENT_MESSAGES_FLAGS_SHORT |
					IPMI_GET_EVENT_MESSAGES_FLAGS_INTERPRET_OEM_DATA |
					IPMI_GET_EVENT_MESSAGES_FLAGS_SENSOR_READING |
					IPMI_GET_EVENT_MESSAGES_FLAGS_IGNORE_UNRECOGNIZED_EVENTS);
	for (unsigned i = 0; i < count; i++) {
		buf_printf(text, "%s%s", i ? "; " : "", messages[i]);
		free(messages[i]);
	}
	free(messages);
}

static bool timed_out(const struct sweep *sweep)
{
	return ipmi_sensor_read_ctx_errnum(sweep->reader) == IPMI_SENSOR_READ_ERR_IPMI_ERROR &&
	       ipmi_ctx_errnum(sweep->session->ctx) == IPMI_ERR_SESSION_TIMEOUT;
}

static void read_sensor(struct sweep *sweep, const struct sensor *sensor)
{
	AUTO(freep) double *value = NULL;
	AUTO(buf_free) struct buf text = { 0 };
	unsigned state = IPMI_INTERPRET_STATE_UNKNOWN;
	uint16_t states;
	if (!sensor->record_len) {
		buf_add_str(&text, "its description makes no sense");
	} else if (sweep->lost || clock_monotonic_ms() > sweep->deadline_ms) {
		buf_add_str(&text, "no answer in time");
	} else if (ipmi_sensor_read(sweep->reader, sensor->record, sensor->record_len, sensor->offset, NULL,
				    &value, &states) < 0) {
		sweep->lost = timed_out(sweep);
		buf_add_str(&text, sweep->lost ? "no answer in time" : "no reading");
	} else {
		state = interpret_sensor(sweep->catalogue->vendor, sensor, states);
		describe_states(sweep->catalogue->vendor, sensor, states, &text);
		/* FreeIPMI sees nothing wrong with a reading beyond only the warning limit. */
		if (sensor->event_type == IPMI_EVENT_READING_TYPE_CODE_THRESHOLD && text.len &&
		    state == IPMI_INTERPRET_STATE_NOMINAL)
			state = IPMI_INTERPRET_STATE_WARNING;
	}
	json_t *line = js_pack("{s:o, s:s, s:s}", "name", js_text(sensor->name), "kind", sensor->kind,
			       "state", state_names[state]);
	set_number(line, "value", value ? *value : NAN);
	if (*sensor->unit)
		js_set_text(line, "unit", sensor->unit);
	if (text.len)
		js_set_text(line, "text", text.data);
	set_number(line, "low", sensor->low);
	set_number(line, "high", sensor->high);
	add_line(sweep, line);
}

/* The others are for events only. */
static bool has_readings(const struct sensor *sensor)
{
	bool of_software = sensor->record[SDR_OWNER] & 1;
	return sensor->record[SDR_TYPE] != IPMI_SDR_FORMAT_EVENT_ONLY_RECORD &&
	       !(sensor->record_len && of_software);
}

static bool is_bridged(const struct sensor *sensor)
{
	return sensor->record[SDR_OWNER] != IPMI_SLAVE_ADDRESS_BMC || sensor->record[SDR_LUN] & 3;
}

static void read_sensors(struct sweep *sweep, bool bridged)
{
	VEC_EACH(sensor, &sweep->catalogue->sensors)
		if (has_readings(sensor) && is_bridged(sensor) == bridged)
			read_sensor(sweep, sensor);
}

static void read_power_draw(struct sweep *sweep, struct bmc_errand *errand)
{
	struct ipmi_reply reply;
	int r = ipmi_ask(sweep->session, errand, IPMI_NET_FN_GROUP_EXTENSION_RQ,
			 IPMI_BYTES(IPMI_CMD_DCMI_GET_POWER_READING,
				    IPMI_NET_FN_GROUP_EXTENSION_IDENTIFICATION_DCMI,
				    IPMI_DCMI_POWER_READING_MODE_SYSTEM_POWER_STATISTICS, 0, 0),
			 18, &reply);
	sweep->lost = r == BMC_UNREACHABLE;
	if (r >= 0 && reply.data[0] == IPMI_NET_FN_GROUP_EXTENSION_IDENTIFICATION_DCMI &&
	    reply.data[17] & DCMI_MEASURING)
		add_line(sweep,
			 js_pack("{s:s, s:s, s:s, s:f, s:s}", "name", "Power draw", "kind", "power", "state",
				 "ok", "value", (double)get_le16(reply.data + 1), "unit", "W"));
}

int ipmi_read_sensors(void *opened, struct bmc_errand *errand, struct buf *answer)
{
	struct ipmi_session *session = opened;
	AUTO(catalogue_releasep) struct catalogue *catalogue = NULL;
	int r = catalogue_get(session, errand, &catalogue);
	if (r < 0)
		return r;
	AUTO(ipmi_sensor_read_ctx_destroyp)
	ipmi_sensor_read_ctx_t reader = ipmi_sensor_read_ctx_create(session->ctx);
	if (!reader)
		return err_sys(&errand->err, "cannot read sensors");
	/* HPE gives fans' speeds and supplies' watts as discrete sensors. */
	ipmi_sensor_read_ctx_set_flags(reader, IPMI_SENSOR_READ_FLAGS_BRIDGE_SENSORS |
						       IPMI_SENSOR_READ_FLAGS_DISCRETE_READING);
	struct sweep sweep = { session, catalogue, reader, clock_monotonic_ms() + TIME_LIMIT_MS,
			       .answer = answer };
	read_sensors(&sweep, false);
	if (sweep.lost)
		return ipmi_failure(session, errand);
	/* These come last, since silence ends the session. */
	read_power_draw(&sweep, errand);
	read_sensors(&sweep, true);
	return 0;
}
