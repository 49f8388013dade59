/* What one node has room for, of what a job asks. */
#include "sched/place.h"

/* Slurm's limit on a node's tasks. */
#define OVERCOMMITTED_TASKS_MAX 512
#define MATCH_WORK 10

struct shape shape_of(const struct sched_request *request, struct view *view)
{
	struct shape shape = { request, view, .tasks = request->tasks,
			       .cpus_per_task = MAX(request->cpus_per_task, 1) };
	uint32_t least = MAX(MAX(request->min_nodes, request->required.count), 1);
	if (request->gpus_per_task && !shape.tasks && !request->tasks_per_node)
		shape.tasks = howmany(request->gpus_per_job, request->gpus_per_task);
	else if (request->gpus_per_node)
		least = MAX(least, howmany(request->gpus_per_job, request->gpus_per_node));
	if (!request->gpus_per_task && !request->gpus_per_node)
		shape.loose_gpus = request->gpus_per_job;

	uint32_t most = request->max_nodes ? request->max_nodes : UINT32_MAX;
	shape.min_nodes = shape.wanted_nodes = shape.tasks ? MIN(least, shape.tasks) : least;
	if (shape.tasks)
		most = MIN(most, shape.tasks);
	if (shape.loose_gpus)
		most = MIN(most, shape.loose_gpus);
	else if (!shape.tasks)
		most = shape.wanted_nodes = MAX(request->max_nodes, least);
	shape.max_nodes = MAX(most, shape.min_nodes);
	shape.wanted_nodes = view && view->fewest ? shape.min_nodes : shape.wanted_nodes;
	return shape;
}

/* Stops short of overflow, far beyond any cluster. */
static int64_t times(int64_t a, int64_t b)
{
	int64_t product;
	return __builtin_mul_overflow(a, b, &product) ? INT64_MAX / 8 : MIN(product, INT64_MAX / 8);
}

struct sched_amounts request_least(const struct sched_request *request)
{
	struct shape shape = shape_of(request, NULL);
	int64_t nodes = shape.min_nodes, tasks = shape.tasks ?: times(nodes, MAX(request->tasks_per_node, 1));
	int64_t gpus = MAX(times(nodes, request->gpus_per_node), times(tasks, request->gpus_per_task));
	gpus = MAX(gpus, shape.loose_gpus);
	int64_t cpus = MAX(times(nodes, request->min_cpus), times(gpus, request->cpus_per_gpu));
	cpus = MAX(cpus, times(request->overcommit ? nodes : tasks, shape.cpus_per_task));
	int64_t memory_mb =
		times(nodes, MAX(request->memory_per_node_mb, 0)) + times(gpus, request->memory_per_gpu_mb);
	if (!request->memory_per_node_mb && !request->memory_per_gpu_mb)
		memory_mb = times(cpus, request->memory_per_cpu_mb);
	return (struct sched_amounts){ { [RESOURCE_JOBS] = 1,
					 [RESOURCE_CPUS] = cpus,
					 [RESOURCE_MEMORY_MB] = memory_mb,
					 [RESOURCE_GPUS] = gpus,
					 [RESOURCE_NODES] = nodes } };
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool node_listed(const node_numbers *list, uint32_t node)
{
	return list->count && bsearch(&node, list->items, list->count, sizeof(node), by_number);
}

/* 0 if the job's memory does not follow its CPUs. */
static int64_t memory_per_cpu(const struct sched_node *node, const struct sched_request *request)
{
	if (request->memory_per_node_mb || request->memory_per_gpu_mb)
		return 0;
	return request->memory_per_cpu_mb ? request->memory_per_cpu_mb
					  : node->size.memory_mb / node->size.cpus;
}

static int64_t memory_per_node(const struct sched_node *node, const struct sched_request *request)
{
	return request->memory_per_node_mb == SCHED_MEMORY_ALL ? node->size.memory_mb
							       : request->memory_per_node_mb;
}

static struct load load_planned(const struct sched_node *node, struct shape *shape)
{
	struct view *view = shape->view;
	struct load load = node->loads[LAYER_FIRM];
	if (node->first_due_s > view->ended_s) {
		view->same_until_s = MIN(view->same_until_s, node->first_due_s);
		return load;
	}
	size_t left = node->firm.count;
	for (; left && node->firm.items[left - 1].due_s <= view->ended_s; left--)
		load_add(&load, node->firm.items[left - 1].load, -1);
	shape->work += 1 + (int64_t)(node->firm.count - left) / 4;
	view->same_from_s = MAX(view->same_from_s, node->firm.items[left].due_s);
	if (left)
		view->same_until_s = MIN(view->same_until_s, node->firm.items[left - 1].due_s);
	return load;
}

struct load load_seen(const struct sched *sched, const struct sched_node *node, struct shape *shape)
{
	const struct view *view = shape->view;
	if (view->outlook != OUTLOOK_NOW)
		return view->outlook == OUTLOOK_PLANNED ? load_planned(node, shape) : (struct load){ 0 };
	struct load load = node->loads[view->layer];
	if (view->layer == LAYER_REAL)
		load = load_max(load, node->loads[LAYER_STAYING]);
	return keep_hinders(sched, &node->keep, view->rank, view->due_s) ? load_max(load, node->kept) : load;
}

bool node_accessible(const struct sched_node *node, const struct view *view)
{
	if (!(node->partitions & BIT(view->partition)) || (view->outlook != OUTLOOK_ALL_UP && !node->up))
		return false;
	bool in_own = !view->reservation;
	VEC_EACH(reservation, &node->reservations) {
		if (reservation_bars(*reservation, view))
			return false;
		in_own |= (*reservation)->id == view->reservation;
	}
	return in_own;
}

static void match_traits(const struct sched *sched, const struct sched_node *node, struct shape *shape)
{
	const struct sched_request *request = shape->request;
	if (shape->matched && sched->order.count && shape->matched->traits == node->traits)
		return;
	shape->matched = node;
	shape->meets_constraint = traits_meet_constraint(node, request->constraint);
	shape->gpus_of_type = traits_gpus_of_type(node, request->gpu_type);
	shape->work += request->constraint || request->gpu_type ? MATCH_WORK : 0;
}

static uint64_t usable_gpus(const struct sched_node *node, const struct shape *shape, struct load load)
{
	return shape->gpus_of_type & ~node->gpus_barred & ~load.gpus;
}

/* Whether the limits let an exclusive job have all of it. */
static bool affordable(const struct sched_node *node, const struct shape *shape, int64_t gpus)
{
	const struct sched_amounts *allowance = shape->view->allowance;
	int64_t memory_mb = MIN(node->size.cpus * memory_per_cpu(node, shape->request), node->size.memory_mb);
	return !allowance ||
	       (node->size.cpus <= allowance->of[RESOURCE_CPUS] && gpus <= allowance->of[RESOURCE_GPUS] &&
		memory_mb <= allowance->of[RESOURCE_MEMORY_MB]);
}

static uint32_t room_for_tasks(const struct shape *shape, uint32_t cpus, uint32_t gpus)
{
	const struct sched_request *request = shape->request;
	uint32_t room = cpus / shape->cpus_per_task;
	if (room && request->overcommit)
		room = MAX(room, OVERCOMMITTED_TASKS_MAX);
	if (request->gpus_per_task)
		room = MIN(room, gpus / request->gpus_per_task);
	/* Beside a number of tasks, tasks per node is a ceiling. Alone, it is exact. */
	if (shape->tasks)
		return request->tasks_per_node ? MIN(room, request->tasks_per_node) : room;
	uint32_t exact = MAX(request->tasks_per_node, 1);
	return room >= exact ? exact : 0;
}

struct candidate room_on(const struct sched *sched, uint32_t number, struct shape *shape)
{
	const struct sched_request *request = shape->request;
	const struct sched_node *node = &sched->nodes.items[number];
	struct candidate found = { node, .number = number };
	shape->work++;
	if (!node_accessible(node, shape->view))
		return found;
	struct load load = load_seen(sched, node, shape);
	int64_t cpus = node->size.cpus - load.cpus, memory = node->size.memory_mb - load.memory_mb;
	if (cpus < shape->cpus_per_task || (request->exclusive && load.cpus))
		return found;
	match_traits(sched, node, shape);
	int64_t gpus = node->size.gpus ? __builtin_popcountll(usable_gpus(node, shape, load)) : 0;
	if (!shape->meets_constraint || node_listed(&request->excluded, number) ||
	    (request->exclusive && !affordable(node, shape, gpus)))
		return found;

	found.free_cpus = cpus;
	if (shape->view->allowance)
		memory = MIN(memory, shape->view->allowance->of[RESOURCE_MEMORY_MB]);
	int64_t per_cpu = memory_per_cpu(node, request);
	if (per_cpu && times(cpus, per_cpu) > memory)
		cpus = memory / per_cpu;
	if (request->cpus_per_gpu)
		gpus = MIN(gpus, cpus / request->cpus_per_gpu);
	if (request->memory_per_gpu_mb)
		gpus = MIN(gpus, memory / request->memory_per_gpu_mb);
	if (cpus < request->min_cpus || memory < memory_per_node(node, request) ||
	    gpus < (shape->loose_gpus ? 1 : request->gpus_per_node))
		return found;
	found.room = room_for_tasks(shape, cpus, gpus);
	found.gpu_room = shape->loose_gpus ? gpus : 0;
	return found;
}

/* Whether the node could take at least an even part of the job, were that spread as widely as it may be. */
static bool takes_its_part(struct candidate node, const struct shape *shape)
{
	return node.room && (uint64_t)node.room * shape->max_nodes >= shape->tasks &&
	       (uint64_t)node.gpu_room * shape->max_nodes >= shape->loose_gpus;
}

bool room_could_serve(const struct sched *sched, uint32_t number, struct shape *shape)
{
	const node_numbers *required = &shape->request->required;
	if (number >= sched->nodes.count ||
	    (required->count >= shape->max_nodes && !node_listed(required, number)))
		return false;
	struct candidate node = room_on(sched, number, shape);
	return shape->max_nodes == 1 ? takes_its_part(node, shape) : node.room;
}

/* Any one of the request's that the node is in. */
static uint32_t partition_for(const struct sched *sched, uint32_t number, const struct sched_request *request)
{
	uint64_t both =
		number < sched->nodes.count ? sched->nodes.items[number].partitions & request->partitions : 0;
	return both ? (uint32_t)__builtin_ctzll(both) : SCHED_PARTITIONS_MAX;
}

bool sched_could_use(const struct sched *sched, uint32_t number, const struct sched_request *request,
		     enum outlook outlook)
{
	struct view view = { outlook, .partition = partition_for(sched, number, request) };
	struct shape shape = shape_of(request, &view);
	return view.partition < SCHED_PARTITIONS_MAX && room_could_serve(sched, number, &shape);
}

static struct candidate room_if_empty(const struct sched *sched, uint32_t number, struct shape *shape)
{
	shape->view->partition = partition_for(sched, number, shape->request);
	return shape->view->partition < SCHED_PARTITIONS_MAX ? room_on(sched, number, shape)
							     : (struct candidate){ 0 };
}

bool sched_has_node_for(struct sched *sched, const struct sched_request *request)
{
	struct view view = { .outlook = OUTLOOK_ALL_UP };
	struct shape shape = shape_of(request, &view);
	VEC_EACH(node, &request->required)
		if (!room_if_empty(sched, *node, &shape).room)
			return false;
	for (uint32_t node = 0; node < sched->nodes.count; node++)
		if (takes_its_part(room_if_empty(sched, node, &shape), &shape))
			return true;
	return false;
}

struct sched_share room_share(const struct sched *sched, struct shape *shape, const struct candidate *chosen)
{
	const struct sched_request *request = shape->request;
	const struct sched_node *node = chosen->node;
	struct load load = load_seen(sched, node, shape);
	struct sched_share share = { .node = chosen->number, .tasks = chosen->tasks };
	uint32_t gpus = chosen->gpus + MAX(request->gpus_per_node, chosen->tasks * request->gpus_per_task);
	share.cpus = MAX((request->overcommit ? 1 : chosen->tasks) * shape->cpus_per_task,
			 MAX(request->min_cpus, gpus * request->cpus_per_gpu));
	match_traits(sched, node, shape);
	uint64_t usable = usable_gpus(node, shape, load);
	for (uint32_t wanted = gpus; wanted; wanted--, usable &= usable - 1)
		share.gpus |= usable & -usable;
	if (request->exclusive) {
		share.cpus = node->size.cpus;
		share.gpus |= usable;
	}
	share.memory_mb = memory_per_node(node, request) + times(share.cpus, memory_per_cpu(node, request)) +
			  gpus * request->memory_per_gpu_mb;
	share.memory_mb = MIN(share.memory_mb, node->size.memory_mb - load.memory_mb);
	return share;
}
