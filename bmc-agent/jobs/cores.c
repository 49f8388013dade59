#include "bmc-agent/jobs/cores.h"

#include <sys/param.h>

#include "hwprobe/sysfs.h"
#include "lib/indexes.h"
#include "lib/text.h"

#define SYSTEM "sys/devices/system"

/* Empty for text that is no list. */
static struct indexes parse_list(const char *text)
{
	struct indexes set = { 0 };
	AUTO(freep) char *copy = xstrdup(text ? text : "");
	if (indexes_parse(&set, text_trim(copy), NULL) < 0)
		indexes_free(&set);
	return set;
}

static struct indexes read_list(int root_fd, const char *before, uint32_t number, const char *after)
{
	AUTO(freep) char *text = sysfs_text(root_fd, SYSTEM "/%s%u/%s", before, number, after);
	return parse_list(text);
}

static int by_core(const void *a, const void *b)
{
	const struct cpu *x = a, *y = b;
	return x->core != y->core ? x->core - y->core : x->id - y->id;
}

json_t *cores_survey(int root_fd)
{
	AUTO(freep) char *online_text = sysfs_text(root_fd, SYSTEM "/cpu/online");
	AUTO(freep) char *nodes_text = sysfs_text(root_fd, SYSTEM "/node/online");
	AUTO(indexes_free) struct indexes online = parse_list(online_text);
	AUTO(indexes_free) struct indexes nodes = parse_list(nodes_text);
	AUTO(cpu_list_free) cpu_list cpus = { 0 };
	INDEXES_EACH(id, &online) {
		AUTO(indexes_free)
		struct indexes threads = read_list(root_fd, "cpu/cpu", id, "topology/thread_siblings_list");
		VEC_PUSH(&cpus,
			 (struct cpu){ .id = id, .core = threads.count ? threads.runs.items[0].first : id });
	}
	INDEXES_EACH(numa, &nodes) {
		AUTO(indexes_free) struct indexes members = read_list(root_fd, "node/node", numa, "cpulist");
		VEC_EACH(cpu, &cpus)
			if (indexes_has(&members, cpu->id))
				cpu->numa = numa;
	}
	if (cpus.count)
		qsort(cpus.items, cpus.count, sizeof(struct cpu), by_core);
	json_t *survey = json_array();
	VEC_EACH(cpu, &cpus)
		json_array_append_new(survey, js_pack("[iii]", cpu->id, cpu->core, cpu->numa));
	return survey;
}

cpu_list cores_from_survey(const json_t *survey, const char *allowed)
{
	AUTO(indexes_free) struct indexes set = parse_list(allowed);
	cpu_list cpus = { 0 };
	for (size_t i = 0; i < json_array_size(survey); i++) {
		struct cpu cpu = { 0 };
		if (json_unpack(json_array_get(survey, i), "[iii]", &cpu.id, &cpu.core, &cpu.numa) == 0 &&
		    indexes_has(&set, cpu.id))
			VEC_PUSH(&cpus, cpu);
	}
	return cpus;
}

void cores_mark_taken(cpu_list *cpus, const char *list)
{
	AUTO(indexes_free) struct indexes set = parse_list(list);
	VEC_EACH(cpu, cpus)
		cpu->taken |= indexes_has(&set, cpu->id);
}

static bool is_free(const struct cpu *cpu)
{
	return !cpu->taken && !cpu->chosen;
}

static size_t free_in(const cpu_list *cpus, int numa)
{
	size_t count = 0;
	VEC_EACH(cpu, cpus)
		count += cpu->numa == numa && is_free(cpu);
	return count;
}

/* The nearest NUMA node to @numa that has a free CPU. Neighbours in number share a socket. -1 for none. */
static int nearest_with_room(const cpu_list *cpus, int numa)
{
	int best = -1;
	/* Sockets hold a power of two of them, so the highest bit that differs tells how far apart two are.
	 */
	VEC_EACH(cpu, cpus)
		if (is_free(cpu) && (best < 0 || (cpu->numa ^ numa) < (best ^ numa)))
			best = cpu->numa;
	return best;
}

static int roomiest(const cpu_list *cpus)
{
	int best = 0, highest = 0;
	VEC_EACH(cpu, cpus)
		highest = MAX(highest, cpu->numa);
	for (int numa = 1; numa <= highest; numa++)
		if (free_in(cpus, numa) > free_in(cpus, best))
			best = numa;
	return best;
}

/* Chooses up to @wanted threads of the best core in @numa, which must have a free one. Returns how many. */
static size_t choose_core(cpu_list *cpus, int numa, size_t wanted)
{
	size_t best = 0, best_score = 0;
	for (size_t first = 0, end; first < cpus->count; first = end) {
		size_t idle = 0;
		for (end = first; end < cpus->count && cpus->items[end].core == cpus->items[first].core;
		     end++)
			idle += cpus->items[end].numa == numa && is_free(&cpus->items[end]);
		size_t score = idle + (idle == end - first ? cpus->count : 0);
		if (score > best_score) {
			best = first;
			best_score = score;
		}
	}
	size_t got = 0;
	for (size_t i = best;
	     got < wanted && i < cpus->count && cpus->items[i].core == cpus->items[best].core; i++)
		if (is_free(&cpus->items[i])) {
			cpus->items[i].chosen = true;
			got++;
		}
	return got;
}

void cores_choose(cpu_list *cpus, size_t count, const int *near, size_t near_count)
{
	int home = roomiest(cpus);
	for (size_t turn = 0; count; turn++) {
		int numa = nearest_with_room(cpus, near_count ? near[turn % near_count] : home);
		if (numa < 0)
			break;
		count -= choose_core(cpus, numa, count);
	}
	VEC_EACH(cpu, cpus)
		if (count && !cpu->chosen) {
			cpu->chosen = true;
			count--;
		}
}

void cores_format(const cpu_list *cpus, struct buf *out)
{
	const char *separator = "";
	VEC_EACH(cpu, cpus)
		if (cpu->chosen) {
			buf_printf(out, "%s%d", separator, cpu->id);
			separator = ",";
		}
}
