/* Chooses a job's nodes. Small jobs pack onto the plainest, leaving the rest for jobs that need them. */
#include <sys/param.h>

#include "sched/internal.h"

/* Slurm's limit on a node's tasks. */
#define OVERCOMMITTED_TASKS_MAX 512

/* A request with its defaults worked out. */
struct shape {
	const struct sched_request *request;
	uint64_t partitions;
	enum outlook outlook;
	int64_t end_s;
	size_t rank;    /* what is kept for lower ranks than this is not free */
	uint32_t tasks; /* 0 if each node that is chosen gets a fixed number */
	uint32_t min_nodes, max_nodes, cpus_per_task;
	uint32_t wanted_nodes; /* taken where they are free */
	uint32_t loose_gpus;   /* to be spread over the nodes in any way, with one on each at least */
};

/* What a node has room for, and then what it is given. */
struct candidate {
	uint32_t node, rank, room, gpu_room, tasks, gpus;
	bool required;
};

typedef VEC(struct candidate) candidates;

static struct shape shape_of(const struct sched_request *request, enum outlook outlook)
{
	struct shape shape = { request, request->partitions, outlook, .tasks = request->tasks,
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
	return shape;
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool listed(const node_numbers *list, uint32_t node)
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

static struct load load_on(const struct sched_node *node, const struct shape *shape)
{
	if (shape->outlook != OUTLOOK_NOW)
		return shape->outlook == OUTLOOK_PLANNED ? node->planned : (struct load){ 0 };
	const struct keep *keep = &node->keep;
	if (!keep->rank || keep->rank >= shape->rank || shape->end_s <= keep->from_s)
		return node->used;
	/* It would still be running when the job that waits is due. */
	return (struct load){ MAX(node->used.cpus, keep->load.cpus),
			      MAX(node->used.memory_mb, keep->load.memory_mb),
			      node->used.gpus | keep->load.gpus };
}

static bool may_use(const struct sched_node *node, const struct shape *shape, struct load load)
{
	if (!(node->partitions & shape->partitions) || !node->size.cpus)
		return false;
	if (shape->outlook != OUTLOOK_ALL_UP && !node->up)
		return false;
	if (load.cpus >= node->size.cpus || (shape->request->exclusive && load.cpus))
		return false;
	return traits_meet_constraint(node, shape->request->constraint);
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

static struct candidate measure(const struct sched *sched, uint32_t number, const struct shape *shape)
{
	const struct sched_request *request = shape->request;
	const struct sched_node *node = &sched->nodes.items[number];
	struct candidate found = { .node = number };
	struct load load = load_on(node, shape);
	if (!may_use(node, shape, load) || listed(&request->excluded, number))
		return found;

	int64_t cpus = node->size.cpus - load.cpus, memory = node->size.memory_mb - load.memory_mb;
	int64_t gpus = __builtin_popcountll(traits_gpus_of_type(node, request->gpu_type) & ~load.gpus);
	if (memory_per_cpu(node, request))
		cpus = MIN(cpus, memory / memory_per_cpu(node, request));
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

bool sched_could_use(const struct sched *sched, uint32_t number, const struct sched_request *request,
		     enum outlook outlook)
{
	struct shape shape = shape_of(request, outlook);
	if (number >= sched->nodes.count ||
	    (request->required.count >= shape.max_nodes && !listed(&request->required, number)))
		return false;
	struct candidate node = measure(sched, number, &shape);
	return shape.max_nodes == 1 ? takes_its_part(node, &shape) : node.room;
}

static int by_usefulness(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;
	int r = COMPARE(b->required, a->required);
	r = r ? r : COMPARE(b->gpu_room, a->gpu_room);
	r = r ? r : COMPARE(b->room, a->room);
	return r ? r : COMPARE(a->rank, b->rank);
}

static int by_node(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)a)->node, ((const struct candidate *)b)->node);
}

/* The most of @total that one node can get, when each of the others gets one. */
static uint32_t most_on_one(uint32_t total, uint32_t nodes)
{
	return total >= nodes ? total - (nodes - 1) : MIN(total, 1);
}

/* The first place from @place on that is worth a look, or one past the end. */
static size_t next_place(const struct sched *sched, const struct shape *shape, size_t place)
{
	for (; shape->outlook == OUTLOOK_NOW && place < sched->order.count; place = (place | 63) + 1) {
		uint64_t open = sched->open.items[place / 64] >> place % 64;
		if (open)
			return place + __builtin_ctzll(open);
	}
	return place;
}

/* Lists the nodes with room, stopping once enough of them could each take all that one node ever would. */
static void gather(const struct sched *sched, const struct shape *shape, candidates *found)
{
	uint32_t tasks = most_on_one(shape->tasks, shape->min_nodes), ample = 0;
	uint32_t gpus = most_on_one(shape->loose_gpus, shape->min_nodes);
	for (size_t place = 0; (place = next_place(sched, shape, place)) < sched->order.count; place++) {
		const uint32_t *number = &sched->order.items[place];
		struct candidate node = measure(sched, *number, shape);
		if (!node.room)
			continue;
		ample += node.room >= tasks && node.gpu_room >= gpus;
		node.room = tasks ? MIN(node.room, tasks) : node.room;
		node.gpu_room = MIN(node.gpu_room, gpus);
		node.rank = place;
		node.required = listed(&shape->request->required, *number);
		VEC_PUSH(found, node);
		if (ample >= shape->wanted_nodes && !shape->request->required.count)
			return;
	}
}

/* Cuts @found down to the fewest nodes that hold the job. */
static bool choose(const struct shape *shape, candidates *found)
{
	if (!found->count)
		return false;
	qsort(found->items, found->count, sizeof(struct candidate), by_usefulness);
	uint64_t room = 0, gpus = 0;
	size_t taken = 0, required = 0;
	for (; taken < MIN(found->count, shape->max_nodes) &&
	       (taken < shape->wanted_nodes || room < shape->tasks || gpus < shape->loose_gpus);
	     taken++) {
		room += found->items[taken].room;
		gpus += found->items[taken].gpu_room;
		required += found->items[taken].required;
	}
	found->count = taken;
	return taken >= shape->min_nodes && room >= shape->tasks && gpus >= shape->loose_gpus &&
	       required == shape->request->required.count;
}

/* Deals tasks and GPUs out to the nodes in turn. */
static void deal(const struct shape *shape, candidates *chosen)
{
	for (uint32_t tasks = shape->tasks, gpus = shape->loose_gpus; tasks || gpus;)
		VEC_EACH(c, chosen) {
			bool task = tasks && c->tasks < c->room, gpu = gpus && c->gpus < c->gpu_room;
			c->tasks += task;
			tasks -= task;
			c->gpus += gpu;
			gpus -= gpu;
		}
	VEC_EACH(c, chosen) {
		c->tasks = shape->tasks ? c->tasks : c->room;
		c->gpus += MAX(shape->request->gpus_per_node, c->tasks * shape->request->gpus_per_task);
	}
}

static struct sched_share share_of(const struct sched *sched, const struct shape *shape,
				   const struct candidate *chosen)
{
	const struct sched_request *request = shape->request;
	const struct sched_node *node = &sched->nodes.items[chosen->node];
	struct load load = load_on(node, shape);
	struct sched_share share = { .node = chosen->node, .tasks = chosen->tasks };
	share.cpus = MAX((request->overcommit ? 1 : chosen->tasks) * shape->cpus_per_task,
			 MAX(request->min_cpus, chosen->gpus * request->cpus_per_gpu));
	uint64_t usable = traits_gpus_of_type(node, request->gpu_type) & ~load.gpus;
	for (uint32_t wanted = chosen->gpus; wanted; wanted--, usable &= usable - 1)
		share.gpus |= usable & -usable;
	if (request->exclusive) {
		share.cpus = node->size.cpus;
		share.gpus |= usable;
	}
	share.memory_mb = memory_per_node(node, request) + share.cpus * memory_per_cpu(node, request) +
			  chosen->gpus * request->memory_per_gpu_mb;
	share.memory_mb = MIN(share.memory_mb, node->size.memory_mb - load.memory_mb);
	return share;
}

static bool place_within(const struct sched *sched, const struct shape *shape, sched_shares *ret_shares)
{
	candidates found = { 0 };
	gather(sched, shape, &found);
	bool fits = choose(shape, &found);
	if (fits && ret_shares) {
		qsort(found.items, found.count, sizeof(struct candidate), by_node);
		deal(shape, &found);
		VEC_EACH(c, &found)
			VEC_PUSH(ret_shares, share_of(sched, shape, c));
	}
	VEC_FREE(&found);
	return fits;
}

static int place(struct sched *sched, struct shape shape, sched_shares *ret_shares)
{
	nodes_sort(sched);
	for (uint64_t left = shape.request->partitions; left; left &= left - 1) {
		shape.partitions = left & -left;
		if (place_within(sched, &shape, ret_shares))
			return __builtin_ctzll(left);
	}
	return -1;
}

int sched_place(struct sched *sched, const struct sched_request *request, enum outlook outlook,
		sched_shares *ret_shares)
{
	return place(sched, shape_of(request, outlook), ret_shares);
}

int64_t place_least_cpus(const struct sched_request *request)
{
	struct shape shape = shape_of(request, OUTLOOK_NOW);
	int64_t tasks = shape.tasks && !request->overcommit ? shape.tasks : shape.min_nodes;
	if (!shape.tasks && !request->overcommit)
		tasks = MIN(tasks * MAX(request->tasks_per_node, 1), UINT32_MAX);
	return tasks * shape.cpus_per_task;
}

int place_around(struct sched *sched, const struct sched_request *request, int64_t end_s, size_t rank,
		 sched_shares *ret_shares)
{
	struct shape shape = shape_of(request, OUTLOOK_NOW);
	shape.end_s = end_s;
	shape.rank = rank;
	return place_least_cpus(request) > sched->free_cpus ? -1 : place(sched, shape, ret_shares);
}

bool sched_has_node_for(struct sched *sched, const struct sched_request *request)
{
	struct shape shape = shape_of(request, OUTLOOK_ALL_UP);
	VEC_EACH(node, &request->required)
		if (*node >= sched->nodes.count || !measure(sched, *node, &shape).room)
			return false;
	for (uint32_t node = 0; node < sched->nodes.count; node++)
		if (takes_its_part(measure(sched, node, &shape), &shape))
			return true;
	return false;
}
