/* An NVMe controller's health log. */
#include <endian.h>
#include <nvme/ioctl.h>

#include "hwprobe/disks/disks.h"
#include "hwprobe/disks/smart.h"
#include "lib/text.h"

#define ZERO_CELSIUS_K 273

/* The log's counters have 128 bits. */
static int64_t counter(const uint8_t bytes[16])
{
	uint64_t halves[2];
	memcpy(halves, bytes, sizeof(halves));
	return halves[1] || le64toh(halves[0]) > INT64_MAX ? INT64_MAX : (int64_t)le64toh(halves[0]);
}

void smart_parse_nvme(const struct nvme_smart_log *log, json_t *smart)
{
	int kelvin = log->temperature[0] | log->temperature[1] << 8;
	js_set_text(smart, "source", "nvme");
	js_set_bool(smart, "passed", !log->critical_warning);
	if (kelvin)
		js_set_int(smart, "temperature_c", kelvin - ZERO_CELSIUS_K);
	js_set_int(smart, "power_on_hours", counter(log->power_on_hours));
	js_set_int(smart, "critical_warning", log->critical_warning);
	js_set_int(smart, "media_errors", counter(log->media_errors));
	js_set_int(smart, "percent_used", log->percent_used);
	js_set_int(smart, "percent_spare", log->avail_spare);
}

int smart_ask_nvme(int root_fd, json_t *disk, struct err *err)
{
	if (!streq(js_str(disk, "kind"), "nvme"))
		return 0;
	AUTO(closep) int fd = disk_open_listed(root_fd, disk, js_str_or_empty(disk, "name"), err);
	if (fd < 0)
		return fd;
	struct nvme_smart_log log = { 0 };
	int status = nvme_get_log_smart(fd, NVME_NSID_ALL, false, &log);
	if (status < 0)
		return err_sys(err, "cannot read its health log");
	if (status > 0)
		return err_set(err, -EIO, "it refused to give its health log, with status 0x%x", status);
	smart_parse_nvme(&log, json_object_get(disk, "smart"));
	return 0;
}
