/* Processors and NUMA nodes, from hwloc. Only CPUs that are online count. */
#include <ctype.h>
#include <hwloc.h>

#include "hwprobe/platform/platform.h"
#include "hwprobe/platform/smbios.h"
#include "lib/text.h"

DEFINE_CLEANUP(hwloc_topology_t, hwloc_topology_destroy)

/* Some of hwloc's settings exist only as environment variables. */
struct saved_variable {
	const char *name;
	char *value;
};

static struct saved_variable override(const char *name, const char *value)
{
	struct saved_variable saved = { .name = name };
	str_replace(&saved.value, getenv(name));
	if (setenv(name, value, 1) < 0)
		abort(); /* out of memory */
	return saved;
}

static void restore(struct saved_variable *saved)
{
	if (saved->value)
		setenv(saved->name, saved->value, 1);
	else
		unsetenv(saved->name);
	free(saved->value);
}

static int load(const char *root, hwloc_topology_t *ret_topology, struct err *err)
{
	AUTO(restore) UNUSED struct saved_variable fsroot = override("HWLOC_FSROOT", root);
	/* The other components would ask the processor we run on, or make up a machine with one CPU. */
	AUTO(restore) UNUSED struct saved_variable components = override("HWLOC_COMPONENTS", "linux,stop");
	AUTO(restore) UNUSED struct saved_variable plugins = override("HWLOC_PLUGINS_PATH", "");
	AUTO(restore) UNUSED struct saved_variable quiet = override("HWLOC_HIDE_ERRORS", "2");

	AUTO(hwloc_topology_destroyp) hwloc_topology_t topology = NULL;
	/* The flag asks for the whole machine, whatever cgroup this process is in. */
	if (hwloc_topology_init(&topology) < 0 ||
	    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) < 0 ||
	    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE) < 0 ||
	    hwloc_topology_load(topology) < 0)
		return err_set(err, -EIO, "hwloc found no topology in /sys/devices/system/cpu");
	*ret_topology = TAKE(topology);
	return 0;
}

static char *model_name(hwloc_topology_t topology)
{
	hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
	const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
	if (!model)
		model = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "CPUModel");
	return model ? sysfs_clean(model, strlen(model)) : NULL;
}

/* Every CPU that is fitted has a folder, even on kernels that keep no list of them. */
static int64_t count_present(int root_fd)
{
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, "sys/devices/system/cpu");
	int64_t count = 0;
	VEC_EACH(name, &names.list) {
		const char *number = text_after(*name, "cpu");
		count += number && isdigit((unsigned char)*number);
	}
	return count;
}

int probe_cpu(struct probe *probe, struct err *err)
{
	static const struct {
		const char *key;
		hwloc_obj_type_t type;
	} counts[] = {
		{ "sockets", HWLOC_OBJ_PACKAGE },
		{ "cores", HWLOC_OBJ_CORE },
		{ "logical_cpus", HWLOC_OBJ_PU },
		{ "numa_nodes", HWLOC_OBJ_NUMANODE },
	};
	json_t *cpu = probe_key(probe, "cpu");
	AUTO(buf_free) struct buf cpuinfo = { 0 };
	if (sysfs_read(probe->root_fd, &cpuinfo, "proc/cpuinfo") >= 0)
		cpu_read_flags(buf_str(&cpuinfo), cpu);

	AUTO(hwloc_topology_destroyp) hwloc_topology_t topology = NULL;
	int r = load(probe->root, &topology, err);
	if (r < 0)
		return r;

	AUTO(freep) char *model = model_name(topology);
	js_set_text(cpu, "model", model);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(cpu, counts[i].key,
				    positive_or_null(hwloc_get_nbobjs_by_type(topology, counts[i].type)));
	int64_t offline = count_present(probe->root_fd) - js_int(cpu, "logical_cpus");
	if (offline >= 0)
		js_set_int(cpu, "offline_cpus", offline);
	return 0;
}

/* Offsets in an SMBIOS processor's structure. */
enum {
	AT_VERSION = 0x10,
	AT_STATUS = 0x18,
	AT_CORES = 0x23,
	AT_THREADS = 0x25,
	AT_MANY_CORES = 0x2a,
	AT_MANY_THREADS = 0x2e,
};

#define STATUS_POPULATED 0x40

static int64_t wide_count(const struct smbios_entry *entry, size_t at_byte, size_t at_word)
{
	uint32_t count = smbios_number(entry, at_byte, 1);
	return count == 0xff ? smbios_number(entry, at_word, 2) : count;
}

void cpu_from_smbios(const struct smbios *table, json_t *cpu)
{
	int64_t sockets = 0, cores = 0, threads = 0;
	VEC_EACH(entry, &table->entries) {
		if (entry->fields[0] != SMBIOS_PROCESSOR ||
		    !(smbios_number(entry, AT_STATUS, 1) & STATUS_POPULATED))
			continue;
		AUTO(freep) char *model = smbios_string(entry, AT_VERSION);
		if (sockets++ == 0)
			set_unless_placeholder(cpu, "model", model);
		cores += wide_count(entry, AT_CORES, AT_MANY_CORES);
		threads += wide_count(entry, AT_THREADS, AT_MANY_THREADS);
	}
	json_object_set_new(cpu, "sockets", positive_or_null(sockets));
	json_object_set_new(cpu, "cores", positive_or_null(cores));
	json_object_set_new(cpu, "logical_cpus", positive_or_null(threads));
}
