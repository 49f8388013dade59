/* The values of srun's own options. */
#include "cli/slurm/run/srun.h"
#include "lib/layout.h"
#include "lib/text.h"
#include "lib/units.h"

#define CPU_NUMBER_MAX 8191
#define REPEATS_MAX 4096

/* A CPU's number or a mask, perhaps followed by "*COUNT". */
static int add_mask(struct binding *binding, char *item, bool numbered, struct err *err)
{
	const char *text = strsep(&item, "*"), *hex = text + (strncasecmp(text, "0x", 2) == 0 ? 2 : 0);
	int64_t repeats = 1, cpu = 0;
	bool is_hex = *hex && !hex[strspn(hex, "0123456789abcdefABCDEF")];
	if ((item && parse_int(item, 1, REPEATS_MAX, &repeats, NULL) < 0) ||
	    (numbered ? parse_int(text, 0, CPU_NUMBER_MAX, &cpu, NULL) < 0 : !is_hex))
		return err_set(err, -EINVAL, "expected a CPU's %s, not '%s'",
			       numbered ? "number" : "mask in hex", text);
	AUTO(freep)
	char *mask = numbered ? xasprintf("%d%.*d", 1 << cpu % 4, (int)(cpu / 4), 0) : xstrdup(hex);
	while (repeats--)
		json_array_append_new(binding->masks, json_string(mask));
	return 0;
}

int take_cpu_bind(const char *value, void *member, struct err *err)
{
	static const char *const talk[] = { "q", "quiet", "v", "verbose" };
	static const struct {
		const char *names;
		enum cpu_bind unit;
	} units[] = {
		{ "no,none", BIND_NONE },           { "thread,threads,rank", BIND_THREADS },
		{ "core,cores", BIND_CORES },       { "socket,sockets,ldom,ldoms,rank_ldom", BIND_SOCKETS },
		{ "map_cpu,mask_cpu", BIND_MASKS },
	};
	struct binding *binding = member;
	AUTO(freep) char *copy = xstrdup(value);
	bool listing = false, numbered = false;
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		int loudness = text_index(talk, ARRAY_SIZE(talk), item);
		if (loudness >= 0) {
			binding->verbose = *talk[loudness] == 'v';
			continue;
		}
		const char *name = listing ? NULL : strsep(&item, ":=");
		size_t i = 0;
		while (name && i < ARRAY_SIZE(units) && !text_list_has_any_case(units[i].names, name))
			i++;
		if (name && (i == ARRAY_SIZE(units) || !item != (units[i].unit != BIND_MASKS)))
			return err_set(err, -EINVAL,
				       "expected none, threads, cores, sockets, map_cpu:LIST or "
				       "mask_cpu:LIST, not '%s'",
				       value);
		if (name) {
			binding->unit = units[i].unit;
			json_decref(binding->masks);
			binding->masks = json_array();
			listing = item;
			numbered = strcasecmp(name, "map_cpu") == 0;
		}
		if (listing && add_mask(binding, item, numbered, err) < 0)
			return -EINVAL;
	}
	return strcasestr(value, "ldom") ? err_set(err, 1, "takes NUMA domains to be sockets") : 0;
}

int take_gpu_bind(const char *value, void *member, struct err *err)
{
	struct gpu_binding *binding = member;
	const char *each = text_after(value, "per_task:"), *single = text_after(value, "single:");
	*binding = (struct gpu_binding){ .off = strcasecmp(value, "none") == 0,
					 .gpus_per_task = single != NULL };
	if (each || single)
		return parse_int(each ? each : single, 1, INT32_MAX,
				 each ? &binding->gpus_per_task : &binding->tasks_per_gpu, err);
	return binding->off ? 0 : err_set(err, 1, "has no effect unless it is none, per_task:N or single:N");
}

int take_distribution(const char *value, void *member, struct err *err)
{
	struct distribution *distribution = member;
	AUTO(freep) char *copy = xstrdup(value);
	char *rest = copy;
	const char *method = strsep(&rest, ":,");
	*distribution = (struct distribution){ value, strcasecmp(method, "cyclic") == 0 };
	if (strncasecmp(method, "plane=", strlen("plane=")) == 0) {
		if (parse_int(method + strlen("plane="), 1, LAYOUT_TASKS_MAX, &distribution->plane, err) < 0)
			return -EINVAL;
	} else if (!text_list_has_any_case("block,cyclic,*", method)) {
		return err_set(err, -EINVAL, "expected block, cyclic or plane=SIZE, not '%s'", value);
	}
	/* CPUs are always handed out in blocks. */
	bool other = false;
	for (const char *word; (word = strsep(&rest, ":,"));) {
		if (!text_list_has_any_case("block,*,cyclic,fcyclic,pack,nopack", word))
			return err_set(err, -EINVAL,
				       "expected block or cyclic after the first method, not '%s'", word);
		other |= !text_list_has_any_case("block,*", word);
	}
	return other ? err_set(err, 1, "orders tasks over nodes; the rest of its value has no effect") : 0;
}

int take_mpi(const char *value, void *member, struct err *err)
{
	enum mpi_support *support = member;
	if (strcasecmp(value, "list") == 0) {
		puts("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix");
		exit(0);
	}
	if (strcasecmp(value, "none") == 0)
		*support = MPI_NONE;
	else if (text_list_has_any_case("pmi,pmi2,openmpi", value))
		*support = MPI_OFFERED;
	else if (text_list_has_any_case("pmix,pmix_v2,pmix_v3,pmix_v4,pmix_v5", value))
		*support = MPI_PMIX_NEEDED;
	else
		return err_set(err, -EINVAL, "Invalid MPI type '%s', --mpi=list for acceptable types", value);
	return 0;
}

int take_x11(const char *value, void *member, struct err *err)
{
	static const char *const names[] = { [X11_ALL] = "all", [X11_FIRST] = "first", [X11_LAST] = "last" };
	int nodes = !value                            ? X11_ALL
		    : strcasecmp(value, "batch") == 0 ? X11_FIRST
						      : text_index(names, ARRAY_SIZE(names), value);
	if (nodes < 0)
		return err_set(err, -EINVAL, "expected all, first or last, not '%s'", value);
	*(enum x11_nodes *)member = nodes;
	return 0;
}
