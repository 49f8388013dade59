/* What a sensor's record says of it. */
#include <math.h>
#include <sys/param.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/text.h"

#define SENSORS_MAX 1024
#define NAME_BYTES_MAX 16
#define NAME_IN_SIX_BITS 2

DEFINE_CLEANUP(ipmi_sdr_ctx_t, ipmi_sdr_ctx_destroy)

#define RECORD(sensor) (sensor)->record, (sensor)->record_len

/* The unit decides, and otherwise the type. */
static const struct {
	const char *kind, *units;
	uint8_t type;
} kinds[] = {
	{ "temperature", "C,F,K", IPMI_SENSOR_TYPE_TEMPERATURE },
	{ "fan", "RPM", IPMI_SENSOR_TYPE_FAN },
	{ "voltage", "V", IPMI_SENSOR_TYPE_VOLTAGE },
	{ "current", "A", IPMI_SENSOR_TYPE_CURRENT },
	{ "power", "W", IPMI_SENSOR_TYPE_POWER_SUPPLY },
	{ "power", "VA", IPMI_SENSOR_TYPE_POWER_UNIT },
};

static const char *kind_of(const struct sensor *sensor)
{
	const char *by_type = "other";
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (*sensor->unit && text_list_has(kinds[i].units, sensor->unit))
			return kinds[i].kind;
		by_type = kinds[i].type == sensor->type ? kinds[i].kind : by_type;
	}
	return by_type;
}

double sensor_value(const struct sensor *sensor, uint8_t raw)
{
	AUTO(ipmi_sdr_ctx_destroyp) ipmi_sdr_ctx_t sdr = ipmi_sdr_ctx_create();
	int8_t r_exponent, b_exponent;
	int16_t m, b;
	uint8_t linearization, format;
	double value;
	if (ipmi_sdr_parse_sensor_decoding_data(sdr, RECORD(sensor), &r_exponent, &b_exponent, &m, &b,
						&linearization, &format) < 0 ||
	    ipmi_sensor_decode_value(r_exponent, b_exponent, m, b, linearization, format, raw, &value) < 0)
		return NAN;
	return isfinite(value) ? value : NAN;
}

/* Where there is no critical limit, the one beyond it stands in. */
static void parse_limits(ipmi_sdr_ctx_t sdr, struct sensor *sensor)
{
	uint8_t has[4], raw[4];
	if (ipmi_sdr_parse_threshold_readable(sdr, RECORD(sensor), NULL, has, has + 1, NULL, has + 2,
					      has + 3) < 0 ||
	    ipmi_sdr_parse_thresholds_raw(sdr, RECORD(sensor), NULL, raw, raw + 1, NULL, raw + 2, raw + 3) <
		    0)
		return;
	if (has[0] || has[1])
		sensor->low = sensor_value(sensor, has[0] ? raw[0] : raw[1]);
	if (has[2] || has[3])
		sensor->high = sensor_value(sensor, has[2] ? raw[2] : raw[3]);
}

static void parse_unit(ipmi_sdr_ctx_t sdr, struct sensor *sensor)
{
	uint8_t percent, modifier, rate, base, second;
	char text[256] = "";
	if (ipmi_sdr_parse_sensor_units(sdr, RECORD(sensor), &percent, &modifier, &rate, &base, &second) < 0)
		return;
	if (percent)
		text_copy(text, sizeof(text), "%");
	else if (base != IPMI_SENSOR_UNIT_UNSPECIFIED)
		ipmi_sensor_units_string(0, modifier, rate, base, modifier ? second : 0, text, sizeof(text),
					 true);
	text_copy(sensor->unit, sizeof(sensor->unit), text);
}

/* FreeIPMI heeds neither the name's length nor its encoding. */
static void parse_name(struct sensor *sensor)
{
	static const uint8_t places[] = { [IPMI_SDR_FORMAT_FULL_SENSOR_RECORD] = 47,
					  [IPMI_SDR_FORMAT_COMPACT_SENSOR_RECORD] = 31,
					  [IPMI_SDR_FORMAT_EVENT_ONLY_RECORD] = 16 };
	const uint8_t *code = sensor->record + places[sensor->record[SDR_TYPE]], *bytes = code + 1;
	size_t len = MIN(*code & 0x1f, NAME_BYTES_MAX);
	char text[2 * NAME_BYTES_MAX] = "";
	if (*code >> 6 != NAME_IN_SIX_BITS)
		memcpy(text, bytes, len);
	else
		for (size_t bit = 0; bit + 6 <= len * 8; bit += 6) {
			unsigned pair = bytes[bit / 8] | bytes[(bit + 5) / 8] << 8;
			text[bit / 6] = (char)(' ' + (pair >> bit % 8 & 0x3f));
		}
	text_copy(sensor->name, sizeof(sensor->name), text_trim(text));
	if (!*sensor->name)
		snprintf(sensor->name, sizeof(sensor->name), "Sensor %u", sensor->record[SDR_NUMBER]);
}

static PRINTF(2, 3) void rename_sensor(struct sensor *sensor, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *name = xvasprintf(fmt, ap);
	va_end(ap);
	text_copy(sensor->name, sizeof(sensor->name), name);
}

static void add_sensors(ipmi_sdr_ctx_t sdr, const uint8_t *record, struct catalogue *catalogue)
{
	struct sensor sensor = { .record_len = SDR_HEADER_BYTES + record[SDR_LENGTH],
				 .low = NAN,
				 .high = NAN };
	uint8_t count = 1, letters = 0, first = 0;
	memcpy(sensor.record, record, SENSOR_RECORD_MAX);
	if (ipmi_sdr_parse_sensor_type(sdr, RECORD(&sensor), &sensor.type) < 0 ||
	    ipmi_sdr_parse_event_reading_type_code(sdr, RECORD(&sensor), &sensor.event_type) < 0) {
		sensor.record_len = 0;
		rename_sensor(&sensor, "Record %u", get_le16(record));
	} else {
		parse_name(&sensor);
		parse_unit(sdr, &sensor);
		parse_limits(sdr, &sensor);
		ipmi_sdr_parse_sensor_record_sharing(sdr, RECORD(&sensor), &count, &letters, &first, NULL);
	}
	sensor.kind = kind_of(&sensor);
	for (; sensor.offset < MAX(count, 1) && catalogue->sensors.count < SENSORS_MAX; sensor.offset++) {
		struct sensor one = sensor;
		int place = first + sensor.offset;
		if (count > 1 && !letters)
			rename_sensor(&one, "%s %d", sensor.name, place);
		else if (count > 1 && place < 26)
			rename_sensor(&one, "%s %c", sensor.name, 'A' + place);
		else if (count > 1)
			rename_sensor(&one, "%s %c%c", sensor.name, 'A' + place / 26 - 1, 'A' + place % 26);
		VEC_PUSH(&catalogue->sensors, one);
	}
}

static void add_entity(struct sensor *sensor)
{
	const char *entity = ipmi_get_entity_id_string(sensor->record[SDR_ENTITY]);
	rename_sensor(sensor, "%.20s %u %s", entity ?: "Part", sensor->record[SDR_INSTANCE] & 0x7f,
		      sensor->name);
}

static void add_number(struct sensor *sensor)
{
	rename_sensor(sensor, "%.41s #%u", sensor->name, sensor->record[SDR_NUMBER] + sensor->offset);
}

/* Dell calls each processor's sensor "Temp". */
static void tell_apart(struct catalogue *catalogue, void (*extend)(struct sensor *sensor))
{
	struct sensor *sensors = catalogue->sensors.items;
	bool clashes[SENSORS_MAX] = { 0 };
	for (size_t i = 0; i < catalogue->sensors.count; i++)
		for (size_t j = 0; j < i; j++)
			if (streq(sensors[i].name, sensors[j].name) &&
			    streq(sensors[i].unit, sensors[j].unit))
				clashes[i] = clashes[j] = true;
	for (size_t i = 0; i < catalogue->sensors.count; i++)
		if (clashes[i])
			extend(&sensors[i]);
}

void sensors_parse(struct span records, struct catalogue *catalogue)
{
	AUTO(ipmi_sdr_ctx_destroyp) ipmi_sdr_ctx_t sdr = ipmi_sdr_ctx_create();
	for (size_t at = 0; at < records.len; at += SENSOR_RECORD_MAX)
		add_sensors(sdr, (const uint8_t *)records.data + at, catalogue);
	tell_apart(catalogue, add_entity);
	tell_apart(catalogue, add_number);
}
