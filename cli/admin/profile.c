#include "cli/admin/profile.h"

#include <inttypes.h>

#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

/* Appends the words for one item, or nothing to leave it out. */
typedef void describe_fn(const json_t *item, struct buf *out);

static void add_width(const json_t *card, struct buf *out)
{
	if (js_int(card, "pcie_width"))
		buf_printf(out, " (PCIe x%" PRId64 ")", js_int(card, "pcie_width"));
}

static void describe_dimm(const json_t *dimm, struct buf *out)
{
	buf_add_str(out,
		    js_int(dimm, "size_bytes") ? format_size(js_int(dimm, "size_bytes")).s : "unknown size");
	if (js_int(dimm, "speed_mts"))
		buf_printf(out, " at %" PRId64 " MT/s", js_int(dimm, "speed_mts"));
}

static void describe_gpu(const json_t *gpu, struct buf *out)
{
	if (js_bool(gpu, "integrated"))
		return;
	const char *name = js_str(gpu, js_str(gpu, "type")    ? "type"
				       : js_str(gpu, "model") ? "model"
							      : "pci_id");
	buf_add_str(out, name ? name : "GPU");
	add_width(gpu, out);
}

static void describe_disk(const json_t *disk, struct buf *out)
{
	if (!js_bool(disk, "removable"))
		buf_printf(out, "%s %s", format_size(js_int(disk, "size_bytes")).s,
			   js_str(disk, "kind") ? js_str(disk, "kind") : "disk");
}

static void describe_nic(const json_t *nic, struct buf *out)
{
	if (js_bool(nic, "virtual_function"))
		return;
	buf_add_str(out, js_str(nic, "driver") ? js_str(nic, "driver") : "port");
	if (js_int(nic, "speed_mbps"))
		buf_printf(out, " at %g Gb/s", (double)js_int(nic, "speed_mbps") / 1000);
}

static void describe_adapter(const json_t *adapter, struct buf *out)
{
	size_t i;
	json_t *port;
	if (js_bool(adapter, "virtual_function"))
		return;
	buf_add_str(out, js_str(adapter, "pci_id") ? js_str(adapter, "pci_id") : "adapter");
	json_array_foreach(json_object_get(adapter, "ports"), i, port) {
		if (streq(js_str(port, "state"), "active"))
			buf_printf(out, " at %g Gb/s", json_number_value(json_object_get(port, "rate_gbps")));
		else
			buf_add_str(out, " down");
	}
	add_width(adapter, out);
}

static void describe_raid(const json_t *controller, struct buf *out)
{
	buf_add_str(out, js_str_or_empty(controller, js_str(controller, "model") ? "model" : "tool"));
}

/* "2 x this + 1 x that", whatever order the items come in. */
static void set_tally(json_t *profile, const char *aspect, const json_t *items, describe_fn *describe)
{
	AUTO(hostlist_free) struct hostlist kinds = { 0 };
	AUTO(buf_free) struct buf text = { 0 };
	size_t i;
	json_t *item;
	json_array_foreach(items, i, item) {
		describe(item, &text);
		if (text.len)
			hostlist_add(&kinds, text.data);
		buf_truncate(&text, 0);
	}
	hostlist_sort(&kinds);
	for (size_t first = 0; first < kinds.names.count; first = i) {
		for (i = first;
		     i < kinds.names.count && streq(kinds.names.items[i], kinds.names.items[first]);)
			i++;
		buf_printf(&text, "%s%zu x %s", first ? " + " : "", i - first, kinds.names.items[first]);
	}
	js_set_text(profile, aspect, buf_str(&text));
}

static void set_cpu(json_t *profile, const json_t *cpu)
{
	const char *model = js_str(cpu, "model");
	AUTO(freep)
	char *text =
		xasprintf("%" PRId64 " x %s, %" PRId64 " cores, %" PRId64 " threads", js_int(cpu, "sockets"),
			  model ? model : "CPU", js_int(cpu, "cores"), js_int(cpu, "logical_cpus"));
	js_set_text(profile, "cpu", js_int(cpu, "logical_cpus") ? text : "");
}

json_t *profile_of(const json_t *inventory)
{
	const json_t *system = json_object_get(inventory, "system"),
		     *memory = json_object_get(inventory, "memory");
	json_t *profile = js_pack("{}");
	js_set_text(profile, "product", js_str_or_empty(system, "product"));
	js_set_text(profile, "firmware", js_str_or_empty(system, "firmware_version"));
	set_cpu(profile, json_object_get(inventory, "cpu"));
	js_set_text(profile, "memory",
		    js_int(memory, "total_bytes") ? format_size(js_int(memory, "total_bytes")).s : "");
	set_tally(profile, "dimms", json_object_get(memory, "dimms"), describe_dimm);
	set_tally(profile, "gpus", json_object_get(inventory, "gpus"), describe_gpu);
	set_tally(profile, "infiniband", json_object_get(inventory, "infiniband"), describe_adapter);
	set_tally(profile, "nics", json_object_get(inventory, "nics"), describe_nic);
	set_tally(profile, "disks", json_object_get(inventory, "disks"), describe_disk);
	set_tally(profile, "raid", json_object_get(inventory, "raid"), describe_raid);
	return profile;
}
