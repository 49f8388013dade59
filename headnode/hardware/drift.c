/*
 * Hardware that a node has lost. Its baseline is a list of parts, each with an amount: a size, a width or a
 * speed. Gains go into the baseline by themselves. A loss holds the node until it is mended or an admin
 * accepts it.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/hardware/hardware.h"
#include "lib/text.h"
#include "lib/units.h"

#define PARTS_MAX 2048
#define KEY_BYTES_MAX 160
#define LOSSES_NAMED_MAX 6

enum kind {
	KIND_CPUS,
	KIND_MEMORY,
	KIND_DIMM,
	KIND_GPU,
	KIND_ADAPTER,
	KIND_DISK,
	KIND_WIDTH,
	KIND_SPEED
};

static const char *const kind_names[] = {
	"cpus", "memory", "dimm", "gpu", "adapter", "disk", "width", "speed"
};

/* @key finds the part again, and @label names it to people. An amount that is not known is 0. */
static void add_part(json_t *parts, enum kind kind, const char *key, const char *label, int64_t amount)
{
	if (!key || json_object_size(parts) >= PARTS_MAX)
		return;
	AUTO(freep) char *bounded = text_printable(key, strnlen(key, KEY_BYTES_MAX));
	AUTO(freep) char *full = xasprintf("%s %s", kind_names[kind], bounded);
	json_object_set_new(parts, full,
			    js_pack("{s:s, s:o, s:I}", "kind", kind_names[kind], "label", js_text(label),
				    "amount", (json_int_t)MAX(amount, 0)));
}

/* Only the width counts, because a card lowers its PCIe speed whenever it is idle. */
static void add_card(json_t *parts, enum kind kind, const char *what, const json_t *card)
{
	const char *address = js_str(card, "pci_address"), *slot = js_str(card, "slot");
	if (!address || js_bool(card, "virtual_function") || js_bool(card, "integrated"))
		return;
	AUTO(freep)
	char *label = xasprintf("%s %.40s%s%.40s", what, address, slot ? " in slot " : "", slot ? slot : "");
	AUTO(freep) char *link = xasprintf("the PCIe link of %s", label);
	add_part(parts, kind, address, label, 0);
	add_part(parts, KIND_WIDTH, address, link, js_int(card, "pcie_width"));
}

static void add_network(json_t *parts, const json_t *inventory)
{
	size_t i, j;
	json_t *item, *port;
	json_array_foreach(json_object_get(inventory, "nics"), i, item) {
		AUTO(freep) char *label = xasprintf("the port %.40s", js_str_or_empty(item, "name"));
		AUTO(freep) char *link = xasprintf("the PCIe link of %.40s", js_str_or_empty(item, "name"));
		if (js_bool(item, "virtual_function"))
			continue;
		add_part(parts, KIND_SPEED, js_str(item, "mac"), label, js_int(item, "speed_mbps"));
		add_part(parts, KIND_WIDTH, js_str(item, "pci_address"), link, js_int(item, "pcie_width"));
	}
	json_array_foreach(json_object_get(inventory, "infiniband"), i, item) {
		add_card(parts, KIND_ADAPTER, "the InfiniBand adapter", item);
		json_array_foreach(json_object_get(item, "ports"), j, port) {
			AUTO(freep)
			char *key = xasprintf(
				"%s/%zu",
				js_str_or_empty(item, js_str(item, "pci_address") ? "pci_address" : "name"),
				j);
			AUTO(freep)
			char *label = xasprintf("port %" PRId64 " of %.40s", js_int(port, "number"),
						js_str_or_empty(item, "name"));
			add_part(parts, KIND_SPEED, key, label, port_speed_mbps(port));
		}
	}
}

/* Its name may differ at each boot, and the namespaces of one NVMe drive share a serial number. */
static void add_disk(json_t *parts, const json_t *disk)
{
	const char *wwn = js_str(disk, "wwn"), *path = js_str(disk, "by_path");
	const char *id = js_str(disk, "serial") ? js_str(disk, "serial") : wwn ? wwn : path;
	if (!id || !disk_is_own(disk))
		return;
	AUTO(freep) char *key = xasprintf("%" PRId64 " %s", js_int(disk, "size_bytes"), id);
	AUTO(freep)
	char *label = xasprintf("the disk %.80s at %.120s", id, path ? path : js_str_or_empty(disk, "name"));
	add_part(parts, KIND_DISK, wwn ? wwn : key, label, js_int(disk, "size_bytes"));
}

static json_t *list_parts(const json_t *inventory)
{
	const json_t *memory = json_object_get(inventory, "memory");
	json_t *parts = json_object(), *item;
	size_t i;
	json_array_foreach(json_object_get(memory, "dimms"), i, item) {
		AUTO(freep) char *label = xasprintf("the DIMM in slot %.60s", js_str_or_empty(item, "slot"));
		add_part(parts, KIND_DIMM, js_str(item, "slot"), label, js_int(item, "size_bytes"));
	}
	add_part(parts, KIND_MEMORY, "", "usable memory", js_int(memory, "total_bytes"));
	add_part(parts, KIND_CPUS, "", "the number of CPUs",
		 js_int(json_object_get(inventory, "cpu"), "logical_cpus"));
	json_array_foreach(json_object_get(inventory, "gpus"), i, item)
		add_card(parts, KIND_GPU, "the GPU", item);
	json_array_foreach(json_object_get(inventory, "disks"), i, item)
		add_disk(parts, item);
	add_network(parts, inventory);
	return parts;
}

/* Whether a part that is not in the inventory is truly gone, and was not just missed by a section that
 * failed. */
static bool list_is_complete(const json_t *inventory, enum kind kind)
{
	const json_t *errors = json_object_get(inventory, "errors");
	if (kind == KIND_DIMM)
		return json_is_array(json_object_get(json_object_get(inventory, "memory"), "dimms"));
	/* An error beside other disks is about one that does not answer, which is the very loss to report. */
	const json_t *disks = json_object_get(inventory, "disks");
	if (kind == KIND_DISK)
		return json_array_size(disks) || (json_is_array(disks) && !js_str(errors, "disks"));
	return !js_str(errors, "pci") && !(kind == KIND_ADAPTER && js_str(errors, "infiniband")) &&
	       json_is_array(json_object_get(inventory, "gpus"));
}

static void add_amount(enum kind kind, int64_t amount, struct buf *out)
{
	if (kind == KIND_SPEED)
		describe_speed(amount, out);
	else if (kind == KIND_CPUS || kind == KIND_WIDTH)
		buf_printf(out, "%s%" PRId64, kind == KIND_WIDTH ? "x" : "", amount);
	else
		buf_add_str(out, format_size(amount).s);
}

enum verdict {
	WHOLE,
	LOST,
	CANNOT_TELL
};

static enum verdict judge(const json_t *normal, const json_t *now, const json_t *inventory, struct buf *loss)
{
	enum kind kind = MAX(text_index(kind_names, ARRAY_SIZE(kind_names), js_str(normal, "kind")), 0);
	int64_t before = js_int(normal, "amount"), after = js_int(now, "amount");
	if (!now && kind >= KIND_DIMM && kind <= KIND_DISK) {
		buf_printf(loss, "%s is gone", js_str_or_empty(normal, "label"));
		return list_is_complete(inventory, kind) ? LOST : CANNOT_TELL;
	}
	if (before && !after)
		return CANNOT_TELL;
	/* Another kernel keeps a little more or less for itself. */
	if (after >= before - (kind == KIND_MEMORY ? MAX(before / 64, 64 * MIB) : 0))
		return WHOLE;
	buf_printf(loss, "%s fell from ", js_str_or_empty(normal, "label"));
	add_amount(kind, before, loss);
	buf_add_str(loss, " to ");
	add_amount(kind, after, loss);
	return LOST;
}

/* Lists the losses in @losses. A part stays lost, in the baseline too, until a probe shows it whole. */
static void compare(json_t *baseline, json_t *parts, const json_t *inventory, struct buf *losses)
{
	size_t count = 0;
	const char *key;
	json_t *part;
	json_object_foreach(baseline, key, part) {
		AUTO(buf_free) struct buf loss = { 0 };
		enum verdict verdict = judge(part, json_object_get(parts, key), inventory, &loss);
		if (verdict == LOST) {
			js_set_text(part, "loss", loss.data);
			js_set_int(part, "left", js_int(json_object_get(parts, key), "amount"));
		} else if (verdict == WHOLE) {
			json_object_del(part, "loss");
		}
		if (js_str(part, "loss") && count++ < LOSSES_NAMED_MAX)
			buf_printf(losses, "%s%s", losses->len ? "; " : "", js_str(part, "loss"));
	}
	if (count > LOSSES_NAMED_MAX)
		buf_printf(losses, "; and %zu more", count - LOSSES_NAMED_MAX);
	json_object_foreach(parts, key, part) {
		const json_t *normal = json_object_get(baseline, key);
		if (normal ? js_int(part, "amount") > js_int(normal, "amount")
			   : json_object_size(baseline) < PARTS_MAX)
			json_object_set(baseline, key, part);
	}
}

static void keep_baseline(struct step *step, struct node *node, json_t *baseline)
{
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(baseline, &text);
	if (streq(node->baseline, text.data))
		return;
	str_replace(&node->baseline, text.data);
	batch_put(&step->out->batch, RECORD_BASELINE, node->id, json_incref(baseline));
}

void drift_check(struct step *step, struct node *node, const json_t *inventory)
{
	/* The initramfs has other drivers than the node's system, and brings up only one port. */
	if (node->netbooted != (node->mode == MODE_INITRAMFS)) {
		node->netbooted = !node->netbooted;
		node_changed(step, node);
	}
	if (node->netbooted)
		return;
	AUTO_JSON *baseline = json_loads(node->baseline ? node->baseline : "{}", 0, NULL);
	AUTO_JSON *parts = list_parts(inventory);
	AUTO(buf_free) struct buf losses = { 0 };
	compare(baseline, parts, inventory, &losses);
	keep_baseline(step, node, baseline);
	if (!losses.len) {
		node_release(step, node, HOLD_HARDWARE);
		return;
	}
	buf_printf(&losses, "; 'drover node accept %s' takes this as normal", node->name);
	node_hold(step, node, HOLD_HARDWARE, losses.data);
}

/* From the baseline alone, since the stored inventory may be the initramfs's, or have gaps filled in. */
static json_t *without_losses(const char *baseline_text)
{
	json_t *baseline = json_loads(baseline_text, 0, NULL), *part;
	const char *key;
	void *next;
	json_object_foreach_safe(baseline, next, key, part) {
		if (!js_str(part, "loss"))
			continue;
		json_object_del(part, "loss");
		js_set_int(part, "amount", js_int(part, "left"));
		if (!js_int(part, "left"))
			json_object_del(baseline, key);
	}
	return baseline;
}

static void accept_losses(struct step *step, struct node *node, struct fanout *fanout)
{
	bool drifted = node_find_hold(node, HOLD_HARDWARE);
	if (drifted) {
		AUTO_JSON *baseline = without_losses(node->baseline);
		keep_baseline(step, node, baseline);
		node_note(step, node, "an admin accepted its hardware as it is now");
		node_release(step, node, HOLD_HARDWARE);
	}
	fanout_finish(step, fanout, node->name, NULL,
		      js_pack("{s:s}", "outcome", drifted ? "accepted" : "had lost nothing"), NULL);
}

int method_node_accept(struct step *step, const struct request *request, struct err *err)
{
	return nodes_for_each(step, request, accept_losses, err);
}
