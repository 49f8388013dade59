#include <inttypes.h>

#include "hwprobe/line.h"

static void show_system(const json_t *system, struct buf *out)
{
	LINE(line, out, "System");
	line_add(&line, "", js_str(system, "vendor"));
	line_add(&line, "", js_str(system, "product"));
	line_add(&line, "serial ", js_str(system, "serial"));
	line_add(&line, "UUID ", js_str(system, "uuid"));
	line_add(&line, "boots by ", js_str(system, "firmware"));
	line_add(&line, "firmware ", js_str(system, "firmware_version"));
}

/* A board or a chassis. Virtual machines have neither. */
static void show_part(const json_t *part, const char *label, struct buf *out)
{
	if (!js_str(part, "vendor") && !js_str(part, "product") && !js_str(part, "serial"))
		return;
	LINE(line, out, label);
	line_add(&line, "", js_str(part, "vendor"));
	line_add(&line, "", js_str(part, "product"));
	line_add(&line, "", js_str(part, "type"));
	line_add(&line, "serial ", js_str(part, "serial"));
	line_add(&line, "asset tag ", js_str(part, "asset_tag"));
}

static void show_cpu(const json_t *cpu, struct buf *out)
{
	LINE(line, out, "CPU");
	line_add(&line, "", js_str(cpu, "model"));
	line_add_count(&line, js_int(cpu, "sockets"), "socket");
	line_add_count(&line, js_int(cpu, "cores"), "core");
	line_add_count(&line, js_int(cpu, "logical_cpus"), "thread");
	line_add_count(&line, js_int(cpu, "numa_nodes"), "NUMA node");
	line_add_count(&line, js_int(cpu, "offline_cpus"), "offline CPU");
	line_add(&line, "", js_str(cpu, "level"));
	size_t i;
	const json_t *flag;
	json_array_foreach(json_object_get(cpu, "flags"), i, flag)
		line_add(&line, "", json_string_value(flag));
}

static void add_ecc(struct line *line, const json_t *object)
{
	line_add_count(line, js_int(object, "ecc_corrected"), "corrected ECC error");
	line_add_count(line, js_int(object, "ecc_uncorrected"), "UNCORRECTED ECC error");
}

static void show_dimm(const json_t *dimm, struct buf *out)
{
	LINE(line, out, "DIMM");
	AUTO(freep) char *speed = xasprintf("%" PRId64 " MT/s", js_int(dimm, "speed_mts"));
	line_add(&line, "", js_str(dimm, "slot"));
	line_add_size(&line, js_int(dimm, "size_bytes"));
	line_add(&line, "", js_str(dimm, "type"));
	line_add(&line, "", js_int(dimm, "speed_mts") > 0 ? speed : NULL);
	line_add(&line, "", js_str(dimm, "part"));
	line_add(&line, "serial ", js_str(dimm, "serial"));
	add_ecc(&line, dimm);
}

static void show_edac(const json_t *counter, struct buf *out)
{
	if (js_int(counter, "ecc_corrected") <= 0 && js_int(counter, "ecc_uncorrected") <= 0)
		return;
	LINE(line, out, "EDAC");
	line_add(&line, "", js_str(counter, "label"));
	add_ecc(&line, counter);
}

static void show_memory(const json_t *memory, struct buf *out)
{
	LINE(line, out, "Memory");
	line_add_size(&line, js_int(memory, "total_bytes"));
	line_add_count(&line, (int64_t)json_array_size(json_object_get(memory, "dimms")), "DIMM");
	add_ecc(&line, memory);
}

static void show_bmc(const json_t *bmc, struct buf *out)
{
	LINE(line, out, "BMC");
	line_add(&line, "", js_str(bmc, "address") ? js_str(bmc, "address") : "no known address");
	line_add(&line, "", js_str(bmc, "mac"));
}

void platform_summary(const json_t *report, struct buf *out)
{
	const json_t *system = json_object_get(report, "system"), *memory = json_object_get(report, "memory");
	show_each(report, "system", show_system, out);
	show_part(json_object_get(system, "board"), "Board", out);
	show_part(json_object_get(system, "chassis"), "Chassis", out);
	show_each(report, "cpu", show_cpu, out);
	show_each(report, "memory", show_memory, out);
	show_each(memory, "dimms", show_dimm, out);
	show_each(memory, "edac", show_edac, out);
	show_each(report, "bmc", show_bmc, out);
}
