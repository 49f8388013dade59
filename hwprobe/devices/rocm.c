/* "rocm-smi --json": an object per card, whose keys are the labels of its text output and vary by version. */
#include <fnmatch.h>

#include "hwprobe/devices/devices.h"
#include "hwprobe/devices/gpu.h"
#include "hwprobe/devices/pcie.h"
#include "lib/text.h"

/* The first known value under one of the labels, which are compared without case. */
#define VALUE(card, ...) first_value(card, (const char *const[]){ __VA_ARGS__, NULL })

static const char *first_value(json_t *card, const char *const labels[])
{
	for (; *labels; labels++) {
		const char *key;
		json_t *field;
		json_object_foreach(card, key, field)
			if (strcasecmp(key, *labels) == 0 && gpu_tool_value(json_string_value(field)))
				return json_string_value(field);
	}
	return NULL;
}

static char *read_id(json_t *card)
{
	uint32_t device = gpu_tool_hex(VALUE(card, "Device ID", "GPU ID"), UINT16_MAX);
	return device ? xasprintf("1002:%04x", device) : NULL;
}

static json_t *read_card(json_t *card, json_t *system)
{
	AUTO(freep) char *address = pcie_address(VALUE(card, "PCI Bus"));
	AUTO(freep) char *id = read_id(card);
	const char *model = VALUE(card, "Card Series", "Device Name"), *serial = VALUE(card, "Serial Number");
	/* A card that the tool has no name for gets a number instead. */
	json_t *gpu = gpu_new(address, id, model && !text_after(model, "0x") ? model : NULL);
	js_set_text(gpu, "vendor", "amd");
	js_set_text(gpu, "serial", serial && !id_is_placeholder(serial) ? serial : NULL);
	js_set_text(gpu, "uuid", VALUE(card, "Unique ID"));
	js_set_text(gpu, "driver_version", VALUE(system, "Driver version"));
	json_object_set_new(gpu, "memory_bytes",
			    positive_or_null(gpu_tool_number(VALUE(card, "VRAM Total Memory (B)"))));
	json_object_set_new(gpu, "numa_node",
			    count_or_null(gpu_tool_number(VALUE(card, "(Topology) Numa Node"))));
	/* The MI300 has no edge sensor. */
	const char *degrees =
		VALUE(card, "Temperature (Sensor edge) (C)", "Temperature (Sensor junction) (C)");
	json_object_set_new(gpu, "temperature_c", count_or_null(gpu_tool_number(degrees)));
	return gpu;
}

static int merge_file(const struct capture *file, json_t *all, struct err *err)
{
	AUTO(freep) char *text = gpu_tool_text(file, "{", err);
	if (!text)
		return -EBADMSG;
	json_error_t error;
	AUTO_JSON *document = json_loads(text, JSON_DISABLE_EOF_CHECK, &error);
	if (!document)
		return err_set(err, -EBADMSG, "%s: the JSON is cut short or malformed: %s", file->name,
			       error.text);
	json_object_update_recursive(all, document);
	return 0;
}

/* Several files are answers to different options, about the same cards. */
int parse_rocm(const struct capture *files, size_t count, json_t *report, struct err *err)
{
	AUTO_JSON *all = json_object();
	for (size_t i = 0; i < count; i++) {
		int r = merge_file(&files[i], all, err);
		if (r < 0)
			return r;
	}
	json_t *gpus = json_object_get(report, "gpus"), *card;
	const char *key;
	json_object_foreach(all, key, card) {
		if (fnmatch("card[0-9]*", key, 0) != 0)
			continue;
		if (!json_object_size(card))
			return err_set(err, -EBADMSG, "%s: the output says nothing about %s", files[0].name,
				       key);
		json_array_append_new(gpus, read_card(card, json_object_get(all, "system")));
	}
	if (!json_array_size(gpus))
		return err_set(err, -EBADMSG, "%s: unrecognised output: it describes no card", files[0].name);
	return 0;
}

int probe_rocm(struct probe *probe, struct err *err)
{
	static const struct gpu_tool tool = {
		.vendor = "amd",
		.driver = "amdgpu",
		.programs = { "rocm-smi", "/opt/rocm/bin/rocm-smi" },
		.arguments = { "--showid", "--showbus", "--showproductname", "--showserial", "--showuniqueid",
			       "--showtemp", "--showdriverversion", "--showmeminfo", "vram", "--json" },
		.parse = parse_rocm,
	};
	return gpu_ask_tool(probe, &tool, err);
}
