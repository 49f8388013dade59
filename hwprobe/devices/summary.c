#include <inttypes.h>

#include "hwprobe/line.h"

static void show_gpu(const json_t *gpu, struct buf *out)
{
	LINE(line, out, "GPU");
	line_add(&line, "", js_str(gpu, "pci_address"));
	line_add(&line, "", js_str(gpu, "pci_id"));
	line_add(&line, "", js_str(gpu, "model"));
	line_add_size(&line, js_int(gpu, "memory_bytes"));
	line_add_flag(&line, gpu, "integrated", "integrated");
}

static void show_nic(const json_t *nic, struct buf *out)
{
	LINE(line, out, "NIC");
	line_add(&line, "", js_str(nic, "name"));
	line_add(&line, "", js_str(nic, "mac"));
	line_add(&line, "driver ", js_str(nic, "driver"));
	AUTO(freep) char *speed = xasprintf("%" PRId64 " Mb/s", js_int(nic, "speed_mbps"));
	line_add(&line, "", js_int(nic, "speed_mbps") > 0 ? speed : NULL);
	line_add_flag(&line, nic, "carrier", "link up");
}

/* One with a driver shows through its disks or ports. */
static void show_if_driverless(const char *label, const json_t *controller, struct buf *out)
{
	if (js_str(controller, "driver"))
		return;
	LINE(line, out, label);
	line_add(&line, "", js_str(controller, "pci_address"));
	line_add(&line, "", js_str(controller, "pci_id"));
	line_add(&line, "", "controller without a driver");
}

static void show_network_controller(const json_t *controller, struct buf *out)
{
	show_if_driverless("Network", controller, out);
}

static void show_storage_controller(const json_t *controller, struct buf *out)
{
	show_if_driverless("Storage", controller, out);
}

void devices_summary(const json_t *report, struct buf *out)
{
	show_each(report, "gpus", show_gpu, out);
	show_each(report, "nics", show_nic, out);
	show_each(report, "network_controllers", show_network_controller, out);
	show_each(report, "storage_controllers", show_storage_controller, out);
}
