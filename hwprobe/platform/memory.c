/* The memory that the kernel has. */
#include "hwprobe/platform/platform.h"
#include "lib/text.h"
#include "lib/units.h"

int probe_memory(struct probe *probe, struct err *err)
{
	AUTO(buf_free) struct buf meminfo = { 0 };
	int r = sysfs_read(probe->root_fd, &meminfo, "proc/meminfo");
	if (r < 0)
		return err_set(err, r, "cannot read /proc/meminfo: %s", strerror(-r));

	static const char label[] = "MemTotal:";
	const char *line = strstr(buf_str(&meminfo), label);
	char *unit = NULL;
	int64_t kib = line ? strtoll(line + strlen(label), &unit, 10) : 0;
	if (kib <= 0 || kib > INT64_MAX / KIB || !text_after(unit, " kB"))
		return err_set(err, -EBADMSG, "/proc/meminfo has no valid MemTotal line");
	js_set_int(probe_key(probe, "memory"), "total_bytes", kib * KIB);
	return 0;
}
