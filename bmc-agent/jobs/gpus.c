#include "bmc-agent/jobs/gpus.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "hwprobe/sysfs.h"
#include "lib/text.h"

#define NVIDIA_MAJOR 195
#define DRM_MAJOR 226
#define MINOR_LABEL "Device Minor:"
#define BIT(place) ((uint64_t)1 << (place))

/* The first also stands for vendors that are not known. */
static const struct vendor {
	const char *name, *variable;
	/* Without these, the libraries count in an order of their own. */
	const char *order_variable, *order;
} vendors[] = {
	{ "nvidia", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PCI_BUS_ID" },
	{ "amd", "ROCR_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PCI_BUS_ID" },
	{ "intel", "ZE_AFFINITY_MASK", "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1" },
};

static size_t count_of(const json_t *survey)
{
	return MIN(json_array_size(survey), GPUS_MAX);
}

static const struct vendor *vendor_of(const json_t *survey, size_t place)
{
	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (streq(js_str(json_array_get(survey, place), "vendor"), vendors[i].name))
			return &vendors[i];
	return vendors;
}

/* How many of the same vendor's GPUs in the set @among come before this one on the bus. */
static int rank_of(const json_t *survey, size_t place, uint64_t among)
{
	const char *address = js_str_or_empty(json_array_get(survey, place), "pci_address");
	int rank = 0;
	for (size_t i = 0; i < count_of(survey); i++) {
		int order = strcmp(js_str_or_empty(json_array_get(survey, i), "pci_address"), address);
		rank += (among & BIT(i)) && vendor_of(survey, i) == vendor_of(survey, place) &&
			(order ? order < 0 : i < place);
	}
	return rank;
}

/* A driver that is not loaded yet will number the cards in the order of the bus. */
static long nvidia_minor(const json_t *gpus, size_t place, int root_fd)
{
	AUTO(buf_free) struct buf text = { 0 };
	sysfs_read(root_fd, &text, "proc/driver/nvidia/gpus/%s/information",
		   js_str_or_empty(json_array_get(gpus, place), "pci_address"));
	const char *line = strstr(buf_str(&text), MINOR_LABEL);
	return line ? strtol(line + strlen(MINOR_LABEL), NULL, 10) : rank_of(gpus, place, UINT64_MAX);
}

/* nvidia-smi's word replaces the card's DRM files in the inventory, yet they reach the card too. */
static void add_drm_files(const json_t *gpu, int root_fd, json_t *files)
{
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, "sys/bus/pci/devices/%s/drm", js_str_or_empty(gpu, "pci_address"));
	VEC_EACH(name, &names.list)
		if (text_after(*name, "card") || text_after(*name, "renderD"))
			json_array_append_new(files, json_sprintf("/dev/dri/%s", *name));
}

static json_t *device_files(const json_t *gpus, size_t place, int root_fd)
{
	const json_t *gpu = json_array_get(gpus, place);
	json_t *files = json_array();
	json_array_extend(files, json_object_get(gpu, "device_files"));
	if (!streq(js_str(gpu, "vendor"), "nvidia"))
		return files;
	const char *first = json_string_value(json_array_get(files, 0));
	if (first && !text_after(first, "/dev/dri/"))
		add_drm_files(gpu, root_fd, files);
	else
		json_array_append_new(files,
				      json_sprintf("/dev/nvidia%ld", nvidia_minor(gpus, place, root_fd)));
	return files;
}

json_t *gpus_survey(const json_t *inventory, int root_fd)
{
	const json_t *gpus = json_object_get(inventory, "gpus");
	json_t *survey = json_array();
	for (size_t i = 0; i < count_of(gpus); i++) {
		const json_t *gpu = json_array_get(gpus, i);
		json_array_append_new(survey,
				      js_pack("{s:s?, s:s?, s:O?, s:o}", "vendor", js_str(gpu, "vendor"),
					      "pci_address", js_str(gpu, "pci_address"), "numa_node",
					      json_object_get(gpu, "numa_node"), "device_files",
					      device_files(gpus, i, root_fd)));
	}
	return survey;
}

uint64_t gpus_in(const json_t *places)
{
	uint64_t set = 0;
	for (size_t i = 0; i < json_array_size(places); i++) {
		json_int_t place = json_integer_value(json_array_get(places, i));
		if (place >= 0 && place < GPUS_MAX)
			set |= BIT(place);
	}
	return set;
}

static const char *file_of(const json_t *survey, size_t place, size_t index)
{
	return json_string_value(
		json_array_get(json_object_get(json_array_get(survey, place), "device_files"), index));
}

/* NVIDIA's files are made by the first program that wants them, so a name must be enough. 0 if unknown. */
static dev_t device_of(const char *path)
{
	static const struct {
		const char *prefix;
		unsigned major;
	} kinds[] = { { "/dev/nvidia", NVIDIA_MAJOR },
		      { "/dev/dri/card", DRM_MAJOR },
		      { "/dev/dri/renderD", DRM_MAJOR } };
	struct stat st;
	if (stat(path, &st) == 0 && S_ISCHR(st.st_mode))
		return st.st_rdev;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const char *minor = text_after(path, kinds[i].prefix);
		if (minor && *minor >= '0' && *minor <= '9')
			return makedev(kinds[i].major, strtoul(minor, NULL, 10));
	}
	return 0;
}

void gpus_other_devices(const json_t *survey, uint64_t own, device_list *out)
{
	for (size_t place = 0; place < count_of(survey); place++)
		for (size_t i = 0; !(own & BIT(place)) && file_of(survey, place, i); i++) {
			dev_t device = device_of(file_of(survey, place, i));
			if (device)
				VEC_PUSH(out, device);
		}
}

uint64_t gpus_with_file(const json_t *survey, const char *path)
{
	uint64_t set = 0;
	for (size_t place = 0; place < count_of(survey); place++)
		for (size_t i = 0; file_of(survey, place, i); i++)
			if (streq(file_of(survey, place, i), path))
				set |= BIT(place);
	return set;
}

/* An empty ZE_AFFINITY_MASK hides nothing. */
static void hide(const json_t *survey, uint64_t openable, json_t *variables)
{
	for (size_t place = 0; place < count_of(survey); place++)
		if ((openable & BIT(place)) && !streq(vendor_of(survey, place)->name, "intel"))
			js_set_text(variables, vendor_of(survey, place)->variable, "");
}

void gpus_set_variables(const json_t *survey, uint64_t used, uint64_t openable, json_t *variables)
{
	if (!used) {
		hide(survey, openable, variables);
		return;
	}
	/* One vendor's variable alone, because HIP would apply CUDA's on top of its own. */
	const struct vendor *vendor = vendor_of(survey, __builtin_ctzll(used));
	uint64_t ranks = 0;
	for (size_t place = 0; place < count_of(survey); place++)
		if ((used & BIT(place)) && vendor_of(survey, place) == vendor)
			ranks |= BIT(rank_of(survey, place, openable));
	AUTO(buf_free) struct buf list = { 0 };
	for (int rank = 0; rank < GPUS_MAX; rank++)
		if (ranks & BIT(rank))
			buf_printf(&list, "%s%d", list.len ? "," : "", rank);
	js_set_text(variables, vendor->variable, buf_str(&list));
	js_set_text(variables, vendor->order_variable, vendor->order);
}
