/* GPUs, fabric adapters and controllers, by PCI class, whether or not a driver is loaded. */
#include "hwprobe/devices/pci.h"

#include "hwprobe/devices/devices.h"
#include "hwprobe/devices/gpu.h"
#include "hwprobe/devices/pcie.h"
#include "lib/text.h"

#define CLASS_INFINIBAND 0x0207
#define CLASS_FABRIC 0x0208
#define CLASS_ACCELERATOR 0x1200
#define VENDOR_AMD_GPU 0x1002
#define VENDOR_AMD 0x1022
#define VENDOR_MELLANOX 0x15b3
#define VENDOR_INTEL 0x8086
#define VENDOR_OF_VIRTUAL_FUNCTION 0xffff /* in its own registers; sysfs shows the real one */
#define ANY_DEVICE 0xffff

/* Displays that belong to a BMC or a hypervisor. */
static const struct {
	uint16_t vendor, device;
} consoles[] = {
	{ 0x1002, 0x4752 },     /* ATI Rage XL */
	{ 0x1002, 0x515e },     /* ATI ES1000 */
	{ 0x1013, ANY_DEVICE }, /* Cirrus Logic */
	{ 0x102b, ANY_DEVICE }, /* Matrox */
	{ 0x1234, ANY_DEVICE }, /* QEMU */
	{ 0x126f, ANY_DEVICE }, /* Silicon Motion */
	{ 0x1414, ANY_DEVICE }, /* Hyper-V */
	{ 0x15ad, ANY_DEVICE }, /* VMware */
	{ 0x18ca, ANY_DEVICE }, /* XGI */
	{ 0x19e5, ANY_DEVICE }, /* Huawei iBMC */
	{ 0x1a03, ANY_DEVICE }, /* ASPEED */
	{ 0x1af4, ANY_DEVICE }, /* virtio */
	{ 0x1b36, ANY_DEVICE }, /* QXL */
	{ 0x1d0f, ANY_DEVICE }, /* Amazon */
	{ 0x80ee, ANY_DEVICE }, /* VirtualBox */
};

static bool is_gpu(const struct pci_dev *dev)
{
	for (size_t i = 0; i < ARRAY_SIZE(consoles); i++)
		if (dev->vendor_id == consoles[i].vendor &&
		    (consoles[i].device == ANY_DEVICE || consoles[i].device == dev->device_id))
			return false;
	return dev->device_class >> 8 == PCI_BASE_CLASS_DISPLAY ||
	       (dev->device_class == CLASS_ACCELERATOR && dev->vendor_id == VENDOR_AMD_GPU);
}

static bool is_storage(const struct pci_dev *dev)
{
	return (dev->device_class >> 8 == PCI_BASE_CLASS_STORAGE &&
		dev->device_class != PCI_CLASS_STORAGE_FLOPPY) ||
	       dev->device_class == PCI_CLASS_SERIAL_FIBER;
}

/* Omni-Path uses the same verbs. Mellanox cards up to ConnectX-3 call themselves "other". */
static bool is_infiniband(const struct pci_dev *dev)
{
	return dev->device_class == CLASS_INFINIBAND || dev->device_class == PCI_CLASS_SERIAL_INFINIBAND ||
	       (dev->device_class == CLASS_FABRIC && dev->vendor_id == VENDOR_INTEL) ||
	       (dev->device_class == PCI_CLASS_NETWORK_OTHER && dev->vendor_id == VENDOR_MELLANOX);
}

/* Intel's has a fixed address. AMD's shares a slot, or in older processors the root bus, with the rest. */
static bool is_integrated(const struct pci_dev *gpu)
{
	if (gpu->vendor_id == VENDOR_INTEL)
		return gpu->domain == 0 && gpu->bus == 0 && gpu->dev == 2;
	if (gpu->vendor_id != VENDOR_AMD_GPU || gpu->device_class == CLASS_ACCELERATOR)
		return false;
	for (const struct pci_dev *other = gpu->access->devices; other; other = other->next)
		if (other->vendor_id == VENDOR_AMD && other->domain == gpu->domain &&
		    other->bus == gpu->bus && (other->dev == gpu->dev || (gpu->bus == 0 && gpu->dev == 1)))
			return true;
	return false;
}

/* The driver through which this kernel sees what is behind the device, or NULL. */
static char *working_driver(int root_fd, const char *address)
{
	AUTO(freep) char *driver = sysfs_link_name(root_fd, PCI_DEVICES "/%s/driver", address);
	if (streq(driver, "vfio-pci") || streq(driver, "pci-stub"))
		return NULL;
	if (!streq(driver, "virtio-pci"))
		return TAKE(driver);

	/* That one is only a transport, and binds even when virtio_blk is missing. */
	AUTO(names_free) struct names children = { 0 };
	sysfs_list(root_fd, &children, NULL, PCI_DEVICES "/%s", address);
	VEC_EACH(child, &children.list)
		if (text_after(*child, "virtio"))
			return sysfs_link_name(root_fd, PCI_DEVICES "/%s/%s/driver", address, *child);
	return NULL;
}

/* In what follows, @probe is NULL for a dump, which has no sysfs. */

static void read_link(const struct probe *probe, struct pci_dev *dev, json_t *device)
{
	if (probe) {
		AUTO(freep) char *folder = xasprintf(PCI_DEVICES "/%s", js_str(device, "pci_address"));
		pcie_link_from_sysfs(probe, folder, device);
		return;
	}
	unsigned char config[PCI_CONFIG_BYTES] = { 0 };
	bool whole = pci_read_block(dev, 0, config, sizeof(config));
	pcie_link_from_config((struct span){ (const char *)config, whole ? sizeof(config) : 0 }, device);
}

static json_t *new_gpu(const struct probe *probe, struct pci_dev *dev, const char *address, const char *id)
{
	/* pci.ids lies outside a copied tree. */
	AUTO(freep) char *model = dev->vendor_id && (!probe || probe->live) ? bus_model_name(dev) : NULL;
	json_t *gpu = gpu_new(address, id, model);
	js_set_bool(gpu, "integrated", is_integrated(dev));
	if (!probe) {
		read_link(NULL, dev, gpu);
		return gpu;
	}
	AUTO(freep) char *driver = working_driver(probe->root_fd, address);
	js_set_text(gpu, "driver", driver);
	gpu_read_sysfs(probe, gpu);
	return gpu;
}

static json_t *new_adapter(const struct probe *probe, struct pci_dev *dev, const char *address,
			   const char *id)
{
	json_t *adapter = infiniband_new(NULL);
	js_set_text(adapter, "pci_address", address);
	js_set_text(adapter, "pci_id", id);
	read_link(probe, dev, adapter);
	return adapter;
}

static json_t *new_controller(const struct probe *probe, const char *address, const char *id)
{
	json_t *controller = js_pack("{ss ss?}", "pci_address", address, "pci_id", id);
	/* Null would say that no driver is bound, which a dump cannot tell. */
	if (probe) {
		AUTO(freep) char *driver = working_driver(probe->root_fd, address);
		js_set_text(controller, "driver", driver);
	}
	return controller;
}

static bool is_physical(const struct probe *probe, const struct pci_dev *dev, const char *address)
{
	return probe ? !pcie_is_virtual_function(probe->root_fd, address)
		     : dev->vendor_id != VENDOR_OF_VIRTUAL_FUNCTION;
}

static void add_device(const struct probe *probe, struct pci_dev *dev, json_t *report)
{
	AUTO(freep)
	char *address = xasprintf("%04x:%02x:%02x.%d", dev->domain, dev->bus, dev->dev, dev->func);
	AUTO(freep) char *id = dev->vendor_id ? xasprintf("%04x:%04x", dev->vendor_id, dev->device_id) : NULL;
	if (is_gpu(dev) && is_physical(probe, dev, address))
		json_array_append_new(json_object_get(report, "gpus"), new_gpu(probe, dev, address, id));
	if (is_infiniband(dev) && is_physical(probe, dev, address))
		json_array_append_new(json_object_get(report, "infiniband"),
				      new_adapter(probe, dev, address, id));
	if (is_storage(dev))
		json_array_append_new(json_object_get(report, "storage_controllers"),
				      new_controller(probe, address, id));
	if (dev->device_class >> 8 == PCI_BASE_CLASS_NETWORK)
		json_array_append_new(json_object_get(report, "network_controllers"),
				      new_controller(probe, address, id));
}

void pci_report_devices(const struct probe *probe, const struct bus *bus, json_t *report)
{
	VEC_EACH(dev, &bus->devices)
		add_device(probe, *dev, report);
}

/* libpci would refuse the same things, but leaks its open folder when it does. */
static int check_names(int root_fd, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(root_fd, &names, err, PCI_DEVICES);
	VEC_EACH(name, &names.list) {
		AUTO(freep) char *address = pcie_address(*name);
		if (!address)
			return err_set(err, -EBADMSG, "/" PCI_DEVICES "/%s is not a PCI address", *name);
	}
	return r;
}

int probe_pci(struct probe *probe, struct err *err)
{
	int r = check_names(probe->root_fd, err);
	if (r < 0)
		return r;
	AUTO(freep) char *path = xasprintf("%s/sys/bus/pci", probe->live ? "" : probe->root);
	AUTO(bus_free) struct bus bus = { 0 };
	r = bus_scan_sysfs(&bus, path, err);
	pci_report_devices(probe, &bus, probe->report);
	return r;
}
