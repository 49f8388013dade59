/* Asks each disk about its health: directly where we can, and through smartctl where that gave no verdict. */
#include "hwprobe/disks/disks.h"
#include "hwprobe/disks/smart.h"
#include "hwprobe/tool.h"
#include "lib/text.h"
#include "lib/units.h"

/* Two ATA commands that time out, and then smartctl. */
#define LIMIT_MS (TOOL_LIMIT_MS + 25 * SECOND_MS)

static bool has_verdict(const json_t *disk)
{
	return json_is_boolean(json_object_get(json_object_get(disk, "smart"), "passed"));
}

static int ask(const struct probe *probe, json_t *disk, struct err *err)
{
	const char *name = js_str_or_empty(disk, "name");
	if (!text_after(name, "sd") && !text_after(name, "nvme"))
		return 0;
	int r = smart_ask_nvme(probe->root_fd, disk, err);
	if (r == 0)
		r = smart_ask_ata(probe->root_fd, disk, err);
	if (has_verdict(disk))
		return r;
	AUTO(freep) char *program = tool_find((const char *[]){ "smartctl", NULL });
	if (!program) {
		js_set_text(json_object_get(disk, "smart"), "note", "smartctl is not installed");
		return r;
	}
	int by_tool = smart_ask_tool(program, disk, r < 0 ? NULL : err);
	return r < 0 && !has_verdict(disk) ? r : by_tool;
}

int probe_smart(struct probe *probe, struct err *err)
{
	return disks_ask_each(probe, ask, LIMIT_MS, err);
}
