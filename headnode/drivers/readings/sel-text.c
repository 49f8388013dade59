/* An entry of the event log in words. */
#include <ctype.h>
#include <math.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/text.h"

#define DEASSERTED 0x80
#define TYPE_LINUX_PANIC 0xf0
#define PANIC_TEXT_AT 5

DEFINE_CLEANUP(ipmi_sel_ctx_t, ipmi_sel_ctx_destroy)

/* Adds @before and the field, if the entry has that. */
static void add_field(ipmi_sel_ctx_t sel, const uint8_t *entry, const char *before, const char *format,
		      struct buf *text)
{
	char field[512] = "";
	int len = ipmi_sel_parse_read_record_string(
		sel, format, entry, SEL_RECORD_BYTES, field, sizeof(field) - 1,
		IPMI_SEL_STRING_FLAGS_IGNORE_UNAVAILABLE_FIELD | IPMI_SEL_STRING_FLAGS_INTERPRET_OEM_DATA);
	if (len > 0 && *text_trim(field))
		buf_printf(text, "%s%s", text->len ? before : "", text_trim(field));
}

/* Firmware logs under an id of its own for sensors that are listed as the BMC's. */
static const struct sensor *find_sensor(const struct catalogue *catalogue, const uint8_t *entry)
{
	const struct sensor *likely = NULL;
	VEC_EACH(sensor, &catalogue->sensors) {
		const uint8_t *record = sensor->record;
		if (!sensor->record_len || record[SDR_NUMBER] + sensor->offset != entry[SEL_NUMBER])
			continue;
		if (record[SDR_OWNER] == entry[SEL_OWNER] && (record[SDR_LUN] & 3) == (entry[SEL_LUN] & 3))
			return sensor;
		likely = !likely && sensor->type == entry[SEL_SENSOR_TYPE] ? sensor : likely;
	}
	return likely;
}

static void add_reading(const struct sensor *sensor, const char *label, uint8_t raw, struct buf *text)
{
	double value = sensor_value(sensor, raw);
	if (!isnan(value))
		buf_printf(text, "; %s %g%s%s", label, value, *sensor->unit ? " " : "", sensor->unit);
}

static void describe_event(ipmi_sel_ctx_t sel, const uint8_t *entry, const struct sensor *sensor,
			   struct buf *text)
{
	const uint8_t *data = entry + SEL_DATA;
	bool of_limit = sensor && sensor->event_type == IPMI_EVENT_READING_TYPE_CODE_THRESHOLD &&
			(entry[SEL_EVENT_TYPE] & ~DEASSERTED) == IPMI_EVENT_READING_TYPE_CODE_THRESHOLD;
	add_field(sel, entry, "", "%T", text);
	add_field(sel, entry, ": ", of_limit ? "%e" : "%E", text);
	if (text->len && entry[SEL_EVENT_TYPE] & DEASSERTED)
		buf_add_str(text, " (no longer)");
	if (of_limit && data[0] >> 6 == IPMI_SEL_EVENT_DATA_TRIGGER_READING)
		add_reading(sensor, "reading", data[1], text);
	if (of_limit && (data[0] >> 4 & 3) == IPMI_SEL_EVENT_DATA_TRIGGER_THRESHOLD_VALUE)
		add_reading(sensor, "limit", data[2], text);
}

/* Linux's IPMI driver logs a panic's message in pieces. */
static bool describe_panic(const uint8_t *entry, struct buf *text)
{
	const char *piece = (const char *)entry + PANIC_TEXT_AT;
	int len = (int)strnlen(piece, SEL_RECORD_BYTES - PANIC_TEXT_AT);
	bool is_text = len && entry[SEL_TYPE] == TYPE_LINUX_PANIC && entry[3] == IPMI_SLAVE_ADDRESS_BMC;
	for (int i = 0; i < len; i++)
		is_text = is_text && isprint((unsigned char)piece[i]);
	if (is_text)
		buf_printf(text, "Kernel panic, part %d: %.*s", entry[4] + 1, len, piece);
	return is_text;
}

static const char *severity_of(struct vendor vendor, const uint8_t *entry, bool system_event)
{
	uint8_t asserted[SEL_RECORD_BYTES];
	memcpy(asserted, entry, sizeof(asserted));
	asserted[SEL_EVENT_TYPE] &= ~DEASSERTED;
	/* FreeIPMI rates the end of a fault nearly as it does the fault. */
	if (system_event && entry[SEL_EVENT_TYPE] & DEASSERTED &&
	    interpret_event(vendor, asserted) != IPMI_INTERPRET_STATE_NOMINAL)
		return "info";
	unsigned verdict = interpret_event(vendor, entry);
	return verdict == IPMI_INTERPRET_STATE_CRITICAL  ? "critical"
	       : verdict == IPMI_INTERPRET_STATE_WARNING ? "warning"
							 : "info";
}

json_t *sel_describe(const uint8_t entry[SEL_RECORD_BYTES], const struct catalogue *catalogue)
{
	struct vendor vendor = catalogue ? catalogue->vendor : (struct vendor){ 0 };
	AUTO(ipmi_sel_ctx_destroyp) ipmi_sel_ctx_t sel = ipmi_sel_ctx_create(NULL, NULL);
	ipmi_sel_ctx_set_manufacturer_id(sel, vendor.manufacturer);
	ipmi_sel_ctx_set_product_id(sel, vendor.product);
	ipmi_sel_ctx_set_separator(sel, "; ");

	AUTO(buf_free) struct buf text = { 0 };
	bool system_event = entry[SEL_TYPE] == IPMI_SEL_RECORD_TYPE_SYSTEM_EVENT_RECORD;
	bool panic = describe_panic(entry, &text);
	json_t *line =
		js_pack("{s:s}", "severity", panic ? "critical" : severity_of(vendor, entry, system_event));
	if (system_event) {
		const struct sensor *sensor = catalogue ? find_sensor(catalogue, entry) : NULL;
		AUTO(freep) char *number = xasprintf("Sensor %u", entry[SEL_NUMBER]);
		js_set_text(line, "sensor", sensor ? sensor->name : number);
		describe_event(sel, entry, sensor, &text);
	}
	if (!text.len) {
		buf_printf(&text, "Vendor's record %02x:", entry[SEL_TYPE]);
		for (int i = SEL_TIME; i < SEL_RECORD_BYTES; i++)
			buf_printf(&text, " %02x", entry[i]);
	}
	js_set_text(line, "text", text.data);
	return line;
}
