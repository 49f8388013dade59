/* smartctl's JSON, for SAS disks, USB bridges and whatever else we cannot ask ourselves. */
#include <inttypes.h>

#include "hwprobe/disks/disks.h"
#include "hwprobe/disks/smart.h"
#include "hwprobe/tool.h"
#include "lib/text.h"

#define NVME_LOG "nvme_smart_health_information_log"

/* The bits of its exit status that mean it never reached the disk. The others are findings. */
#define STATUS_NOT_REACHED 0x03

enum {
	ATTRIBUTE_REALLOCATED = 5,
	ATTRIBUTE_PENDING = 197,
};

/* Neither a counter that outgrows an integer nor a name that is not UTF-8 may cost the verdict. */
static json_t *load(struct span bytes, json_error_t *error)
{
	AUTO(freep) char *flat = xmemdup(bytes.data, bytes.len);
	for (char *gap = flat; (gap = strpbrk(gap, "\t\r\n"));)
		*gap = ' ';
	AUTO(freep) char *text = text_printable(flat, bytes.len);
	return json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, error);
}

/* The number at @key, or at @subkey within it; -1 if there is none. */
static int64_t number(const json_t *object, const char *key, const char *subkey)
{
	const json_t *value = json_object_get(object, key);
	if (subkey)
		value = json_object_get(value, subkey);
	double real = json_number_value(value);
	if (!json_is_number(value) || real < 0)
		return -1;
	return real < (double)INT64_MAX ? (int64_t)real : INT64_MAX;
}

static void set_known(json_t *object, const char *key, int64_t value)
{
	if (value >= 0)
		js_set_int(object, key, value);
}

/* Some makers pack other counts into the upper bytes. The text has the one that matters first. */
static int64_t sector_count(const json_t *attribute)
{
	const char *text = js_str_or_empty(json_object_get(attribute, "raw"), "string");
	char *end;
	int64_t count = strtoll(text, &end, 10);
	if (end == text || (*end && *end != ' '))
		count = number(attribute, "raw", "value");
	return count < 0 ? -1 : count & UINT32_MAX;
}

static int64_t bad_sectors(const json_t *output)
{
	int64_t total = -1;
	size_t i;
	const json_t *attribute;
	json_array_foreach(json_object_get(json_object_get(output, "ata_smart_attributes"), "table"), i,
			   attribute) {
		int64_t id = number(attribute, "id", NULL), count = sector_count(attribute);
		if ((id == ATTRIBUTE_REALLOCATED || id == ATTRIBUTE_PENDING) && count >= 0)
			total = total < 0 ? count : total + count;
	}
	return total < 0 ? number(output, "scsi_grown_defect_list", NULL) : total;
}

static int64_t uncorrected_errors(const json_t *output)
{
	const json_t *log = json_object_get(output, "scsi_error_counter_log");
	static const char *const directions[] = { "read", "write", "verify" };
	int64_t total = -1;
	for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
		int64_t count = number(log, directions[i], "total_uncorrected_errors");
		if (count >= 0 && count <= UINT32_MAX)
			total = total < 0 ? count : total + count;
	}
	return total;
}

static void read_health(const json_t *output, json_t *smart)
{
	static const struct {
		const char *ours, *key, *subkey;
	} numbers[] = {
		{ "power_on_hours", "power_on_time", "hours" },
		{ "critical_warning", NVME_LOG, "critical_warning" },
		{ "media_errors", NVME_LOG, "media_errors" },
		{ "percent_used", NVME_LOG, "percentage_used" },
		{ "percent_used", "scsi_percentage_used_endurance_indicator", NULL },
		{ "percent_spare", NVME_LOG, "available_spare" },
	};
	js_set_text(smart, "source", "smartctl");
	json_t *passed = json_object_get(json_object_get(output, "smart_status"), "passed");
	if (json_is_boolean(passed))
		json_object_set(smart, "passed", passed);
	else
		js_set_text(smart, "note", "smartctl gave no verdict");
	set_known(smart, "bad_sectors", bad_sectors(output));
	set_known(smart, "media_errors", uncorrected_errors(output));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		set_known(smart, numbers[i].ours, number(output, numbers[i].key, numbers[i].subkey));
	/* A device without a sensor says 0. */
	int64_t celsius = number(output, "temperature", "current");
	set_known(smart, "temperature_c", celsius ? celsius : -1);
}

static char *read_wwn(const json_t *output)
{
	int64_t naa = number(output, "wwn", "naa"), oui = number(output, "wwn", "oui"),
		id = number(output, "wwn", "id");
	if (naa > 0 && oui >= 0 && id >= 0)
		return xasprintf("naa.%" PRIx64 "%06" PRIx64 "%09" PRIx64, naa, oui, id);
	const char *unit = text_after(js_str_or_empty(output, "logical_unit_id"), "0x");
	return unit && !id_is_placeholder(unit) ? xasprintf("naa.%s", unit) : NULL;
}

static void read_identity(const json_t *output, json_t *disk)
{
	const json_t *device = json_object_get(output, "device");
	const char *path = js_str_or_empty(device, "name"), *serial = js_str(output, "serial_number");
	const char *model = js_str(output, "model_name");
	int64_t rpm = number(output, "rotation_rate", NULL), bytes = number(output, "user_capacity", "bytes");
	AUTO(freep) char *wwn = read_wwn(output);
	js_set_text(disk, "name", *path ? basename(path) : NULL);
	js_set_text(disk, "kind",
		    streq(js_str(device, "protocol"), "NVMe") ? "nvme"
		    : rpm < 0                                 ? NULL
		    : rpm                                     ? "hdd"
							      : "ssd");
	js_set_text(disk, "model", model ? model : js_str(output, "scsi_model_name"));
	js_set_text(disk, "serial", serial && !id_is_placeholder(serial) ? serial : NULL);
	js_set_text(disk, "wwn", wwn);
	json_object_set_new(
		disk, "size_bytes",
		positive_or_null(bytes > 0 ? bytes : number(output, "nvme_total_capacity", NULL)));
	json_object_set_new(disk, "logical_sector_bytes",
			    positive_or_null(number(output, "logical_block_size", NULL)));
	json_object_set_new(disk, "physical_sector_bytes",
			    positive_or_null(number(output, "physical_block_size", NULL)));
}

static const char *last_message(const json_t *output)
{
	const json_t *messages = json_object_get(json_object_get(output, "smartctl"), "messages");
	const char *text = js_str(json_array_get(messages, json_array_size(messages) - 1), "string");
	return text ? text : "it gave no reason";
}

static bool was_reached(const json_t *output)
{
	int64_t status = number(output, "smartctl", "exit_status");
	return json_object_get(output, "smart_status") ||
	       (json_object_get(output, "device") && (status < 0 || !(status & STATUS_NOT_REACHED)));
}

/* *@ret_output is set for any output of smartctl's, even one that tells of a failure. */
static int parse(struct span bytes, json_t **ret_output, struct err *err)
{
	if (!bytes.len)
		return err_set(err, -EBADMSG, "smartctl's output is empty");
	json_error_t error;
	AUTO_JSON *output = load(bytes, &error);
	if (!output)
		return err_set(err, -EBADMSG, "smartctl's output is cut short or is not JSON: %s",
			       error.text);
	if (!json_is_object(json_object_get(output, "smartctl")) &&
	    !json_object_get(output, "json_format_version") &&
	    !(json_object_get(output, "device") && json_object_get(output, "smart_status")))
		return err_set(err, -EBADMSG, "this JSON is not smartctl's output");
	*ret_output = TAKE(output);
	if (!was_reached(*ret_output))
		return err_set(err, -EIO, "smartctl could not ask the disk: %s", last_message(*ret_output));
	return 0;
}

int parse_smartctl(const struct capture *files, size_t count, json_t *report, struct err *err)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_JSON *output = NULL;
		int r = parse(files[i].bytes, &output, err);
		if (r < 0)
			return err_prefix(err, r, "%s", files[i].name);
		json_t *disk = disk_new();
		read_identity(output, disk);
		read_health(output, json_object_get(disk, "smart"));
		json_array_append_new(json_object_get(report, "disks"), disk);
	}
	return 0;
}

/* A sleeping disk, a RAID volume or an unknown bridge gives no verdict, but nothing is wrong with it. */
static bool is_out_of_reach(const char *message)
{
	return strstr(message, " mode, exit(") || strstr(message, "'-d ") ||
	       strstr(message, "Unknown USB bridge");
}

int smart_ask_tool(const char *program, json_t *disk, struct err *err)
{
	AUTO(freep) char *path = block_device_path(js_str_or_empty(disk, "name"));
	const char *argv[] = { program,       "--json",   "--nocheck=standby",
			       "--info",      "--health", "--attributes",
			       "--log=error", path,       NULL };
	AUTO(buf_free) struct buf text = { 0 };
	int status = tool_run(argv, TOOL_LIMIT_MS, &text, err);
	if (status < 0)
		return status;
	if (status && !text.len)
		return -EIO;

	json_t *smart = json_object_get(disk, "smart");
	AUTO_JSON *output = NULL;
	int r = parse(buf_span(&text), &output, err);
	if (r < 0 && !is_out_of_reach(last_message(output)))
		return r;
	if (r < 0)
		js_set_text(smart, "note", last_message(output));
	else
		read_health(output, smart);
	return 0;
}
