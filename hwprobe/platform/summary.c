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
}

static void show_cpu(const json_t *cpu, struct buf *out)
{
	LINE(line, out, "CPU");
	line_add(&line, "", js_str(cpu, "model"));
	line_add_count(&line, js_int(cpu, "sockets"), "socket");
	line_add_count(&line, js_int(cpu, "cores"), "core");
	line_add_count(&line, js_int(cpu, "logical_cpus"), "thread");
	line_add_count(&line, js_int(cpu, "numa_nodes"), "NUMA node");
}

static void show_memory(const json_t *memory, struct buf *out)
{
	LINE(line, out, "Memory");
	line_add_size(&line, js_int(memory, "total_bytes"));
	line_add_count(&line, (int64_t)json_array_size(json_object_get(memory, "dimms")), "DIMM");
}

static void show_bmc(const json_t *bmc, struct buf *out)
{
	LINE(line, out, "BMC");
	line_add(&line, "", js_str(bmc, "address") ? js_str(bmc, "address") : "no known address");
	line_add(&line, "", js_str(bmc, "mac"));
}

void platform_summary(const json_t *report, struct buf *out)
{
	show_each(report, "system", show_system, out);
	show_each(report, "cpu", show_cpu, out);
	show_each(report, "memory", show_memory, out);
	show_each(report, "bmc", show_bmc, out);
}
