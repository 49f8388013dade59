/* What nvidia-smi and rocm-smi have in common. */
#include <ctype.h>

#include "hwprobe/devices/gpu.h"
#include "hwprobe/devices/pcie.h"
#include "hwprobe/tool.h"
#include "lib/text.h"

#define QUOTE_BYTES 160

char *gpu_tool_text(const struct capture *file, const char *start, struct err *err)
{
	/* Both tools pass on the names of users' processes as they are, and parsers refuse odd bytes. */
	AUTO(freep) char *spaced = xmemdup(file->bytes.data, file->bytes.len);
	for (size_t i = 0; i < file->bytes.len; i++)
		if (isspace((unsigned char)spaced[i]))
			spaced[i] = ' ';
	AUTO(freep) char *printable = text_printable(spaced, file->bytes.len);
	const char *text = text_trim(printable);
	/* Warnings may come first. */
	const char *found = strstr(text, start);
	if (found)
		return xstrdup(found);
	if (*text)
		err_format(err, "%s: unrecognised output: %.*s", file->name, QUOTE_BYTES, text);
	else
		err_format(err, "%s: the output is empty", file->name);
	return NULL;
}

const char *gpu_tool_value(const char *text)
{
	static const char *const nothing[] = {
		"",          "N/A",     "[N/A]",         "Not Supported", "[Not Supported]",
		"Not Found", "Unknown", "Unknown Error", "GPU is lost",   "Insufficient Permissions"
	};
	return text && text_index(nothing, ARRAY_SIZE(nothing), text) < 0 ? text : NULL;
}

int64_t gpu_tool_number(const char *text)
{
	if (!text || !isdigit((unsigned char)*text))
		return -1;
	errno = 0;
	int64_t value = strtoll(text, NULL, 10);
	return errno ? -1 : value;
}

uint32_t gpu_tool_hex(const char *text, uint32_t max)
{
	if (!text)
		return 0;
	char *end;
	unsigned long long value = strtoull(text, &end, 16);
	return *end || value > max ? 0 : value;
}

/* The tool knows the model better. For the rest the kernel's word stays, so that it is the same either way.
 */
static void merge(json_t *gpu, json_t *from_tool)
{
	const char *key;
	json_t *value;
	json_object_foreach(from_tool, key, value)
		if (!json_is_null(value) && (json_is_null(json_object_get(gpu, key)) ||
					     text_list_has("model,type,device_files", key)))
			json_object_set(gpu, key, value);
}

static int merge_all(const json_t *gpus, const struct gpu_tool *tool, const json_t *from_tool,
		     struct err *err)
{
	int r = 0;
	for (size_t i = 0; i < json_array_size(gpus); i++) {
		json_t *gpu = json_array_get(gpus, i);
		const char *address = js_str_or_empty(gpu, "pci_address");
		json_t *found = pcie_find(from_tool, address);
		if (found)
			merge(gpu, found);
		else if (streq(js_str(gpu, "driver"), tool->driver))
			r = err_set(err, -ENODEV, "%s does not list the GPU at %s; see the kernel log",
				    tool->programs[0], address);
	}
	return r;
}

static bool has_vendor(const json_t *gpus, const char *vendor)
{
	for (size_t i = 0; i < json_array_size(gpus); i++)
		if (streq(js_str(json_array_get(gpus, i), "vendor"), vendor))
			return true;
	return false;
}

int gpu_ask_tool(struct probe *probe, const struct gpu_tool *tool, struct err *err)
{
	const json_t *gpus = probe_key(probe, "gpus");
	AUTO(freep) char *program = has_vendor(gpus, tool->vendor) ? tool_find(tool->programs) : NULL;
	if (!program)
		return 0;
	const char *argv[ARRAY_SIZE(tool->arguments) + 2] = { program };
	memcpy(argv + 1, tool->arguments, sizeof(tool->arguments));
	AUTO(buf_free) struct buf output = { 0 };
	struct err ending = { "" };
	int status = tool_run(argv, TOOL_LIMIT_MS, &output, &ending);
	if (status < 0)
		return err_set(err, status, "%s", ending.text);

	/* A tool that fails on one GPU may still describe the others. */
	AUTO_JSON *said = js_pack("{s[]}", "gpus");
	int r = tool->parse(&(struct capture){ tool->programs[0], buf_span(&output) }, 1, said, err);
	if (r >= 0)
		r = merge_all(gpus, tool, json_object_get(said, "gpus"), err);
	if (status == 0)
		return r;
	return r < 0 ? err_prefix(err, r, "%s", ending.text) : err_set(err, -EIO, "%s", ending.text);
}
