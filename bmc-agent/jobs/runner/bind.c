/* Shares out among the tasks the CPUs that the job is allowed, and the step's GPUs. */
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/file.h"

struct cpu {
	long number, socket, core;
	bool used;
};

typedef VEC(struct cpu) cpu_list;

static long read_topology(long cpu, const char *name)
{
	AUTO(freep) char *path = xasprintf("/sys/devices/system/cpu/cpu%ld/topology/%s", cpu, name);
	AUTO(buf_free) struct buf text = { 0 };
	return file_read(AT_FDCWD, path, 4096, &text, NULL) < 0 ? cpu : strtol(buf_str(&text), NULL, 10);
}

static int by_place(const void *left, const void *right)
{
	const struct cpu *a = left, *b = right;
	return a->socket != b->socket ? a->socket - b->socket
	       : a->core != b->core   ? a->core - b->core
				      : a->number - b->number;
}

static void list_cpus(const cpu_set_t *allowed, cpu_list *cpus)
{
	for (long i = 0; i < CPUS_MAX; i++)
		if (CPU_ISSET_S(i, CPU_SET_BYTES, allowed))
			VEC_PUSH(cpus, (struct cpu){ i, read_topology(i, "physical_package_id"),
						     .core = read_topology(i, "thread_siblings_list") });
	if (cpus->count)
		qsort(cpus->items, cpus->count, sizeof(struct cpu), by_place);
}

static bool go_together(enum cpu_bind unit, const struct cpu *a, const struct cpu *b)
{
	return unit == BIND_SOCKETS ? a->socket == b->socket
	       : unit == BIND_CORES ? a->core == b->core
				    : a == b;
}

/* Steps that run side by side keep off each other's CPUs by holding a socket's name for each, until they end.
 */
static bool claim(long cpu)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "drover-cpu-%ld", cpu);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(fd, (struct sockaddr *)&name, sizeof(name)) < 0)
		closep(&fd);
	return fd >= 0;
}

/* One that no step has, or else one that this step has not used yet, or else the first again. */
static const struct cpu *next_cpu(cpu_list *cpus)
{
	VEC_EACH(cpu, cpus)
		if (!cpu->used && claim(cpu->number))
			return cpu;
	VEC_EACH(cpu, cpus)
		if (!cpu->used)
			return cpu;
	VEC_EACH(cpu, cpus)
		cpu->used = false;
	return cpus->items;
}

static void give_units(cpu_list *cpus, enum cpu_bind unit, int64_t wanted, cpu_set_t *set)
{
	while (CPU_COUNT_S(CPU_SET_BYTES, set) < MIN(wanted, (int64_t)cpus->count)) {
		const struct cpu *first = next_cpu(cpus);
		VEC_EACH(cpu, cpus)
			if (go_together(unit, first, cpu)) {
				cpu->used = true;
				claim(cpu->number);
				CPU_SET_S(cpu->number, CPU_SET_BYTES, set);
			}
	}
}

static void format_mask(const cpu_set_t *set, struct buf *out)
{
	for (int digit = CPUS_MAX / 4; digit-- > 0;) {
		int value = 0;
		for (int bit = 0; bit < 4; bit++)
			value |= CPU_ISSET_S(4 * digit + bit, CPU_SET_BYTES, set) << bit;
		if (value || out->len || !digit)
			buf_printf(out, "%x", value);
	}
}

static int give_mask(const struct runner *r, const cpu_set_t *allowed, struct task *task, struct err *err)
{
	const json_t *masks = json_object_get(r->settings, "bind_masks");
	const char *mask =
		json_string_value(json_array_get(masks, task->local % MAX(json_array_size(masks), 1)));
	for (size_t len = mask ? strlen(mask) : 0, cpu = 0; cpu < 4 * len; cpu++)
		if (strtol((char[]){ mask[len - 1 - cpu / 4], '\0' }, NULL, 16) >> cpu % 4 & 1)
			CPU_SET_S(cpu, CPU_SET_BYTES, task->cpus);
	CPU_AND_S(CPU_SET_BYTES, task->cpus, task->cpus, allowed);
	if (CPU_COUNT_S(CPU_SET_BYTES, task->cpus))
		return 0;
	AUTO(buf_free) struct buf text = { 0 };
	format_mask(allowed, &text);
	return err_set(err, -EINVAL, "--cpu-bind puts task %u outside the job's CPUs, whose mask is 0x%s",
		       task->number, buf_str(&text));
}

int bind_choose(struct runner *r, struct err *err)
{
	AUTO(freep) cpu_set_t *allowed = xcalloc(1, CPU_SET_BYTES);
	if (sched_getaffinity(0, CPU_SET_BYTES, allowed) < 0)
		return err_sys(err, "cannot tell which CPUs the job has");
	enum cpu_bind unit = js_int(r->settings, "bind");
	int64_t each = MAX(js_int(r->settings, "cpus_per_task"), 1), count = r->tasks.count;
	bool fit = count > 1 && count * each == CPU_COUNT_S(CPU_SET_BYTES, allowed);
	if (unit == BIND_NONE || (unit == BIND_IF_THEY_FIT && !fit))
		return 0;

	cpu_list cpus = { 0 };
	list_cpus(allowed, &cpus);
	int result = 0;
	VEC_EACH(task, &r->tasks) {
		task->cpus = xcalloc(1, CPU_SET_BYTES);
		if (unit != BIND_MASKS)
			give_units(&cpus, unit, each, task->cpus);
		else if (result >= 0)
			result = give_mask(r, allowed, task, err);
	}
	VEC_FREE(&cpus);
	return result;
}

static void keep_gpus(const struct runner *r, const char *name, size_t first, size_t count)
{
	AUTO(freep) char *list = xstrdup(js_str_or_empty(r->launch->local_variables, name));
	string_list gpus = { 0 };
	for (char *rest = *list ? list : NULL, *gpu; (gpu = strsep(&rest, ","));)
		VEC_PUSH(&gpus, gpu);
	AUTO(buf_free) struct buf kept = { 0 };
	for (size_t i = 0; i < MIN(count, gpus.count); i++)
		buf_printf(&kept, "%s%s", i ? "," : "", gpus.items[(first + i) % gpus.count]);
	if (kept.len)
		user_set_variable(r->launch, name, buf_str(&kept));
	VEC_FREE(&gpus);
}

void bind_task(const struct runner *r, const struct task *task)
{
	static const char *const gpu_lists[] = { "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
						 "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK" };
	size_t each = js_int(r->settings, "gpus_per_task"),
	       sharers = MAX(js_int(r->settings, "tasks_per_gpu"), 1);
	for (size_t i = 0; each && i < ARRAY_SIZE(gpu_lists); i++)
		keep_gpus(r, gpu_lists[i], task->local / sharers * each, each);

	const char *node = r->layout.nodes.items[r->node].name;
	if (task->cpus && sched_setaffinity(0, CPU_SET_BYTES, task->cpus) < 0)
		dprintf(STDERR_FILENO, "drover: warning: cannot bind task %u on %s: %s\n", task->number, node,
			strerror(errno));
	if (!js_bool(r->settings, "bind_verbose"))
		return;
	AUTO(freep) cpu_set_t *now = xcalloc(1, CPU_SET_BYTES);
	AUTO(buf_free) struct buf mask = { 0 };
	sched_getaffinity(0, CPU_SET_BYTES, now);
	format_mask(now, &mask);
	dprintf(STDERR_FILENO, "cpu-bind=%s - %s, task %2u %2u [%d]: mask 0x%s%s\n",
		task->cpus ? "MASK" : "NONE", node, task->number, task->local, getpid(), buf_str(&mask),
		task->cpus ? " set" : "");
}
