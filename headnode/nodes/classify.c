/* From a node's inventory to its size, its class and its partitions. */
#include <ctype.h>
#include <sys/param.h>

#include "headnode/nodes/nodes.h"
#include "lib/text.h"
#include "lib/units.h"

static int64_t clamp(int64_t value, int64_t most)
{
	return MIN(MAX(value, 0), most);
}

/* In the form that a feature has. */
static char *model_word(const char *model)
{
	char *word = xmemdup(model, strnlen(model, 40));
	for (char *c = word; *c; c++)
		*c = isalnum((unsigned char)*c) ? tolower((unsigned char)*c) : '_';
	return word;
}

static void count_devices(struct node *node, const json_t *inventory)
{
	size_t i;
	json_t *item;
	str_replace(&node->gpu_model, NULL);
	json_array_foreach(json_object_get(inventory, "gpus"), i, item) {
		if (js_bool(item, "integrated"))
			continue;
		node->size.gpus++;
		if (!node->gpu_model && js_str(item, "model"))
			node->gpu_model = model_word(js_str(item, "model"));
	}
	node->disk_count = node->disk_total_bytes = 0;
	json_array_foreach(json_object_get(inventory, "disks"), i, item) {
		if (js_bool(item, "removable") || i >= 4096)
			continue;
		node->disk_count++;
		node->disk_total_bytes += clamp(js_int(item, "size_bytes"), 1024 * TIB);
	}
}

bool node_keep_inventory(struct node *node, const json_t *inventory)
{
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(inventory, &text);
	if (streq(node->inventory, text.data))
		return false;
	str_replace(&node->inventory, text.data);

	node->size = (struct sched_size){
		.cpus = clamp(js_int(json_object_get(inventory, "cpu"), "logical_cpus"), 65536),
		.memory_mb =
			clamp(js_int(json_object_get(inventory, "memory"), "total_bytes"), 1024 * TIB) / MIB,
	};
	count_devices(node, inventory);

	const char *firmware = js_str(json_object_get(inventory, "system"), "firmware");
	node->network_boot = streq(firmware, "uefi")   ? BMC_BOOT_NETWORK_UEFI
			     : streq(firmware, "bios") ? BMC_BOOT_NETWORK_BIOS
						       : BMC_BOOT_UNCHANGED;
	node->reported_bmc = 0;
	parse_address(js_str_or_empty(json_object_get(inventory, "bmc"), "address"), &node->reported_bmc,
		      NULL);
	return true;
}

static enum node_class class_of(const struct config *config, const struct node *node)
{
	if (node->size.gpus)
		return CLASS_GPU;
	if (node->size.memory_mb * MIB >= config->highmem_bytes)
		return CLASS_HIGHMEM;
	if (node->disk_count >= config->storage_disks || node->disk_total_bytes >= config->storage_bytes)
		return CLASS_STORAGE;
	return CLASS_STANDARD;
}

void node_classify(const struct config *config, struct node *node)
{
	node->class = class_of(config, node);
	node->partitions = 0;
	if (node->phase == PHASE_DISCOVERED)
		return;
	VEC_EACH(partition, &config->partitions)
		if ((partition->classes >> node->class & 1) || js_bool(partition->members, node->name))
			node->partitions |= (uint64_t)1 << (partition - config->partitions.items);
}

char *node_features(const struct config *config, const struct node *node)
{
	const char *given = js_str_or_empty(config->features, node->name);
	if (!node->gpu_model || text_list_has(given, node->gpu_model))
		return xstrdup(given);
	return xasprintf("%s%s%s", node->gpu_model, *given ? "," : "", given);
}
