/* Processors and NUMA nodes, from hwloc. Only CPUs that are online count. */
#include <hwloc.h>

#include "hwprobe/platform/platform.h"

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
	AUTO(hwloc_topology_destroyp) hwloc_topology_t topology = NULL;
	int r = load(probe->root, &topology, err);
	if (r < 0)
		return r;

	json_t *cpu = probe_key(probe, "cpu");
	AUTO(freep) char *model = model_name(topology);
	js_set_text(cpu, "model", model);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(cpu, counts[i].key,
				    positive_or_null(hwloc_get_nbobjs_by_type(topology, counts[i].type)));
	return 0;
}
