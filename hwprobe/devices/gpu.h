/* gpu.h - the items of "gpus", which come from PCI, from a vendor's tool, or from both. */
#pragma once

#include "hwprobe/probe.h"

/* Has every key. Each argument may be NULL. */
NONNULL_RESULT json_t *gpu_new(const char *address, const char *pci_id, const char *model);

/* Adds what the kernel knows of the GPU at its pci_address. */
void gpu_read_sysfs(const struct probe *probe, json_t *gpu);

/* The word for --gres=gpu:TYPE:N, or NULL. Either argument may be NULL. The caller frees it. */
char *gpu_type(const char *pci_id, const char *model);

struct gpu_tool {
	const char *vendor;
	const char *driver; /* the tool must list each GPU that this one drives */
	const char *programs[3];
	const char *arguments[12];
	parser_fn *parse;
};

/* Runs the tool if it is installed and its vendor has a GPU in the report, and merges what it says. */
int gpu_ask_tool(struct probe *probe, const struct gpu_tool *tool, struct err *err);

/* A tool's output from the first @start on, as valid UTF-8. NULL, with @err set, if there is none. */
char *gpu_tool_text(const struct capture *file, const char *start, struct err *err);

/* A tool's value, or NULL if it is one of the ways to say that there is none. */
const char *gpu_tool_value(const char *text);

/* The number at the start of a value such as "16x" or "40.0 C", or -1. */
int64_t gpu_tool_number(const char *text);

/* A value such as "0x738c" or "20B210DE", or 0 if it is not one or exceeds @max. */
uint32_t gpu_tool_hex(const char *text, uint32_t max);
