/* A report as lines for people. What is unknown is left out. */
#include "hwprobe/hwprobe.h"

#include <inttypes.h>

#include "lib/text.h"
#include "lib/units.h"

/* A label and a list of facts, written out when it leaves scope. */
struct line {
	struct buf *out;
	const char *label;
	struct buf facts;
};

static void line_end(struct line *line)
{
	AUTO(freep) char *facts = text_printable(buf_str(&line->facts), line->facts.len);
	buf_printf(line->out, "%-9s%s\n", line->label, *facts ? facts : "unknown");
	buf_free(&line->facts);
}

#define LINE(name, to, text) AUTO(line_end) struct line name = { .out = (to), .label = (text) }

static void add(struct line *line, const char *prefix, const char *text)
{
	if (text)
		buf_printf(&line->facts, "%s%s%s", line->facts.len ? ", " : "", prefix, text);
}

static void add_flag(struct line *line, const json_t *object, const char *key, const char *text)
{
	add(line, "", js_bool(object, key) ? text : NULL);
}

static void add_size(struct line *line, int64_t bytes)
{
	if (bytes > 0)
		add(line, "", format_size(bytes).s);
}

static void add_count(struct line *line, int64_t count, const char *noun)
{
	AUTO(freep) char *text = xasprintf("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
	add(line, "", count > 0 ? text : NULL);
}

static void show_system(const json_t *system, struct buf *out)
{
	LINE(line, out, "System");
	add(&line, "", js_str(system, "vendor"));
	add(&line, "", js_str(system, "product"));
	add(&line, "serial ", js_str(system, "serial"));
	add(&line, "UUID ", js_str(system, "uuid"));
	add(&line, "boots by ", js_str(system, "firmware"));
}

static void show_cpu(const json_t *cpu, struct buf *out)
{
	LINE(line, out, "CPU");
	add(&line, "", js_str(cpu, "model"));
	add_count(&line, js_int(cpu, "sockets"), "socket");
	add_count(&line, js_int(cpu, "cores"), "core");
	add_count(&line, js_int(cpu, "logical_cpus"), "thread");
	add_count(&line, js_int(cpu, "numa_nodes"), "NUMA node");
}

static void show_memory(const json_t *memory, struct buf *out)
{
	LINE(line, out, "Memory");
	add_size(&line, js_int(memory, "total_bytes"));
	add_count(&line, (int64_t)json_array_size(json_object_get(memory, "dimms")), "DIMM");
}

static void show_gpu(const json_t *gpu, struct buf *out)
{
	LINE(line, out, "GPU");
	add(&line, "", js_str(gpu, "pci_address"));
	add(&line, "", js_str(gpu, "pci_id"));
	add(&line, "", js_str(gpu, "model"));
	add_size(&line, js_int(gpu, "memory_bytes"));
	add_flag(&line, gpu, "integrated", "integrated");
}

static void show_nic(const json_t *nic, struct buf *out)
{
	LINE(line, out, "NIC");
	add(&line, "", js_str(nic, "name"));
	add(&line, "", js_str(nic, "mac"));
	add(&line, "driver ", js_str(nic, "driver"));
	AUTO(freep) char *speed = xasprintf("%" PRId64 " Mb/s", js_int(nic, "speed_mbps"));
	add(&line, "", js_int(nic, "speed_mbps") > 0 ? speed : NULL);
	add_flag(&line, nic, "carrier", "link up");
}

static void show_disk(const json_t *disk, struct buf *out)
{
	LINE(line, out, "Disk");
	add(&line, "", js_str(disk, "name"));
	add_size(&line, js_int(disk, "size_bytes"));
	add(&line, "", js_str(disk, "kind"));
	add(&line, "", js_str(disk, "model"));
	add(&line, "serial ", js_str(disk, "serial"));
	add(&line, "WWN ", js_str(disk, "wwn"));
	add_flag(&line, disk, "removable", "removable");
	add_flag(&line, disk, "read_only", "read-only");
	const json_t *smart = json_object_get(disk, "smart");
	if (json_is_boolean(json_object_get(smart, "passed")))
		add(&line, "SMART ", js_bool(smart, "passed") ? "passed" : "FAILED");
	add_count(&line, js_int(smart, "bad_sectors"), "bad sector");
	add_flag(&line, disk, "blank", "blank");
	add(&line, json_is_false(json_object_get(disk, "blank")) ? "has " : "", js_str(disk, "contents"));
}

/* One with a driver shows through its disks or ports. */
static void show_if_driverless(const char *label, const json_t *controller, struct buf *out)
{
	if (js_str(controller, "driver"))
		return;
	LINE(line, out, label);
	add(&line, "", js_str(controller, "pci_address"));
	add(&line, "", js_str(controller, "pci_id"));
	add(&line, "", "controller without a driver");
}

static void show_network_controller(const json_t *controller, struct buf *out)
{
	show_if_driverless("Network", controller, out);
}

static void show_storage_controller(const json_t *controller, struct buf *out)
{
	show_if_driverless("Storage", controller, out);
}

static void show_bmc(const json_t *bmc, struct buf *out)
{
	LINE(line, out, "BMC");
	add(&line, "", js_str(bmc, "address") ? js_str(bmc, "address") : "no known address");
	add(&line, "", js_str(bmc, "mac"));
}

static void show_errors(const json_t *errors, struct buf *out)
{
	const char *section;
	json_t *sentence;
	json_object_foreach((json_t *)errors, section, sentence) {
		LINE(line, out, "Error");
		buf_printf(&line.facts, "%s: %s", section, js_str_or_empty(errors, section));
	}
}

void hwprobe_summary(const json_t *report, struct buf *out)
{
	static const struct {
		const char *key;
		void (*show)(const json_t *object, struct buf *out);
	} parts[] = {
		{ "system", show_system }, { "cpu", show_cpu },
		{ "memory", show_memory }, { "gpus", show_gpu },
		{ "nics", show_nic },      { "network_controllers", show_network_controller },
		{ "disks", show_disk },    { "storage_controllers", show_storage_controller },
		{ "bmc", show_bmc },       { "errors", show_errors },
	};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const json_t *part = json_object_get(report, parts[i].key);
		if (json_is_object(part))
			parts[i].show(part, out);
		for (size_t j = 0; j < json_array_size(part); j++)
			parts[i].show(json_array_get(part, j), out);
	}
}
