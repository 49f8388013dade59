/* GPUs, storage controllers and network controllers, by PCI class, whether or not a driver is loaded. */
#include <fnmatch.h>
#include <pci/pci.h>
#include <setjmp.h>

#include "hwprobe/devices/devices.h"
#include "lib/text.h"

#define DEVICES "sys/bus/pci/devices"
#define CLASS_ACCELERATOR 0x1200
#define VENDOR_AMD_GPU 0x1002
#define VENDOR_AMD 0x1022
#define VENDOR_INTEL 0x8086
#define ANY_DEVICE 0xffff

DEFINE_CLEANUP(struct pci_access *, pci_cleanup)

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

/* libpci's error handler must not return and gets no context. Each call that can fail sets this first. */
static _Thread_local jmp_buf escape;
static _Thread_local struct err complaint;

static __attribute__((noreturn)) PRINTF(1, 2) void on_error(char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	vsnprintf(complaint.text, sizeof(complaint.text), fmt, ap);
	va_end(ap);
	longjmp(escape, 1);
}

static void on_warning(UNUSED char *fmt, ...)
{
}

static bool scan(struct pci_access *pci, char *sysfs_path)
{
	char parameter[] = "sysfs.path";
	pci->error = on_error;
	pci->warning = on_warning;
	pci->method = PCI_ACCESS_SYS_BUS_PCI; /* never I/O ports */
	if (setjmp(escape))
		return false;
	pci_set_param(pci, parameter, sysfs_path);
	pci_init(pci);
	pci_scan_bus(pci);
	return true;
}

static bool fill(struct pci_dev *dev, int fields)
{
	if (setjmp(escape))
		return false;
	pci_fill_info(dev, fields);
	return true;
}

/* Null without a pci.ids file. */
static json_t *model_name(struct pci_dev *dev)
{
	char name[256];
	if (setjmp(escape))
		return json_null();
	return js_text(pci_lookup_name(dev->access, name, sizeof(name),
				       PCI_LOOKUP_DEVICE | PCI_LOOKUP_NO_NUMBERS | PCI_LOOKUP_NO_HWDB,
				       dev->vendor_id, dev->device_id));
}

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

/* Intel's sits on the root bus. AMD's shares a slot with other functions of the processor. */
static bool is_integrated(const struct pci_dev *gpu)
{
	if (gpu->vendor_id == VENDOR_INTEL)
		return gpu->domain == 0 && gpu->bus == 0 && gpu->dev == 2;
	for (const struct pci_dev *other = gpu->access->devices; other; other = other->next)
		if (gpu->vendor_id == VENDOR_AMD_GPU && other->vendor_id == VENDOR_AMD &&
		    other->domain == gpu->domain && other->bus == gpu->bus && other->dev == gpu->dev)
			return true;
	return false;
}

/* The driver through which this kernel sees what is behind the device, or NULL. */
static char *working_driver(int root_fd, const char *address)
{
	AUTO(freep) char *driver = sysfs_link_name(root_fd, DEVICES "/%s/driver", address);
	if (streq(driver, "vfio-pci") || streq(driver, "pci-stub"))
		return NULL;
	if (!streq(driver, "virtio-pci"))
		return TAKE(driver);

	/* That one is only a transport, and binds even when virtio_blk is missing. */
	AUTO(names_free) struct names children = { 0 };
	sysfs_list(root_fd, &children, NULL, DEVICES "/%s", address);
	VEC_EACH(child, &children.list)
		if (text_after(*child, "virtio"))
			return sysfs_link_name(root_fd, DEVICES "/%s/%s/driver", address, *child);
	return NULL;
}

static json_t *add_device(const struct probe *probe, const char *list, struct pci_dev *dev)
{
	AUTO(freep)
	char *address = xasprintf("%04x:%02x:%02x.%d", dev->domain, dev->bus, dev->dev, dev->func);
	AUTO(freep) char *id = dev->vendor_id ? xasprintf("%04x:%04x", dev->vendor_id, dev->device_id) : NULL;
	AUTO(freep) char *driver = working_driver(probe->root_fd, address);
	json_t *device = js_pack("{ss ss? ss?}", "pci_address", address, "pci_id", id, "driver", driver);
	json_array_append_new(probe_key(probe, list), device);
	return device;
}

static void add_gpu(const struct probe *probe, struct pci_dev *dev)
{
	json_t *gpu = add_device(probe, "gpus", dev);
	/* pci.ids lies outside a copied tree. */
	json_object_set_new(gpu, "model", probe->live ? model_name(dev) : json_null());
	js_set_bool(gpu, "integrated", is_integrated(dev));
	int64_t bytes =
		sysfs_number(probe->root_fd, DEVICES "/%s/mem_info_vram_total", js_str(gpu, "pci_address"));
	json_object_set_new(gpu, "memory_bytes", positive_or_null(bytes));
}

static int64_t position(const struct pci_dev *dev)
{
	return (int64_t)dev->domain << 24 | dev->bus << 16 | dev->dev << 8 | dev->func;
}

static int compare_devices(const void *a, const void *b)
{
	int64_t first = position(*(struct pci_dev *const *)a), second = position(*(struct pci_dev *const *)b);
	return (first > second) - (first < second);
}

static int add_devices(const struct probe *probe, struct pci_access *pci, struct err *err)
{
	VEC(struct pci_dev *) devices = { 0 };
	int r = 0;
	for (struct pci_dev *dev = pci->devices; dev; dev = dev->next) {
		/* A device of unknown class might hold disks, whereas its ids are only nice to have. */
		if (!fill(dev, PCI_FILL_CLASS))
			r = err_set(err, -EIO, "libpci: %s", complaint.text);
		if (!fill(dev, PCI_FILL_IDENT))
			dev->vendor_id = 0;
		VEC_PUSH(&devices, dev);
	}
	if (devices.count)
		qsort(devices.items, devices.count, sizeof(*devices.items), compare_devices);
	VEC_EACH(dev, &devices) {
		if (is_gpu(*dev))
			add_gpu(probe, *dev);
		else if (is_storage(*dev))
			add_device(probe, "storage_controllers", *dev);
		else if ((*dev)->device_class >> 8 == PCI_BASE_CLASS_NETWORK)
			add_device(probe, "network_controllers", *dev);
	}
	VEC_FREE(&devices);
	return r;
}

/* libpci would refuse the same things, but leaks its open folder when it does. */
static int check_names(int root_fd, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(root_fd, &names, err, DEVICES);
	VEC_EACH(name, &names.list)
		if (fnmatch("[0-9a-f]*:[0-9a-f][0-9a-f]:[01][0-9a-f].[0-7]", *name, 0) != 0)
			return err_set(err, -EBADMSG, "/" DEVICES "/%s is not a PCI address", *name);
	return r;
}

int probe_pci(struct probe *probe, struct err *err)
{
	int r = check_names(probe->root_fd, err);
	if (r < 0)
		return r;
	AUTO(freep) char *path = xasprintf("%s/sys/bus/pci", probe->live ? "" : probe->root);
	AUTO(pci_cleanupp) struct pci_access *pci = pci_alloc();
	if (!scan(pci, path))
		return err_set(err, -EIO, "libpci: %s", complaint.text);
	return add_devices(probe, pci, err);
}
