/* Chooses a job's nodes. Small jobs pack onto the plainest, leaving the rest for jobs that need them. */
#include <sys/param.h>

#include "sched/internal.h"

/* A request with its defaults worked out. */
struct shape {
	uint32_t tasks, min_nodes, max_nodes, cpus_per_task;
};

struct candidate {
	uint32_t node, room, rank, tasks;
	bool required;
};

typedef VEC(struct candidate) candidates;

static struct shape shape_of(const struct sched_request *request)
{
	uint32_t least = MAX(MAX(request->min_nodes, request->required.count), 1);
	uint64_t tasks = request->tasks ? request->tasks : (uint64_t)least * MAX(request->tasks_per_node, 1);
	struct shape shape = { .tasks = MIN(tasks, UINT32_MAX),
			       .cpus_per_task = MAX(request->cpus_per_task, 1) };
	shape.min_nodes = MIN(least, shape.tasks);
	shape.max_nodes = request->max_nodes ? MAX(request->max_nodes, shape.min_nodes) : shape.tasks;
	return shape;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool listed(const node_numbers *list, uint32_t node)
{
	return list->count && bsearch(&node, list->items, list->count, sizeof(node), by_number);
}

static int64_t memory_per_cpu(const struct sched_node *node, const struct sched_request *request)
{
	return request->memory_per_cpu_mb ? request->memory_per_cpu_mb
					  : node->size.memory_mb / node->size.cpus;
}

static int64_t memory_per_node(const struct sched_node *node, const struct sched_request *request)
{
	return request->memory_per_node_mb == SCHED_MEMORY_ALL ? node->size.memory_mb
							       : request->memory_per_node_mb;
}

static bool may_use(const struct sched_node *node, const struct sched_request *request, enum outlook outlook)
{
	if (!(node->partitions >> request->partition & 1) || !node->size.cpus)
		return false;
	if ((outlook != OUTLOOK_ALL_UP && !node->up) || !traits_meet_constraint(node, request->constraint))
		return false;
	return outlook != OUTLOOK_NOW || (!node->reserved && !(request->exclusive && node->cpus_used));
}

/* How many of the request's tasks the node has room for. */
static uint32_t place_room(const struct sched *sched, uint32_t number, const struct sched_request *request,
			   enum outlook outlook)
{
	const struct sched_node *node = &sched->nodes.items[number];
	if (!may_use(node, request, outlook) || listed(&request->excluded, number))
		return 0;

	bool now = outlook == OUTLOOK_NOW;
	int64_t cpus = (int64_t)node->size.cpus - (now ? node->cpus_used : 0);
	int64_t memory = node->size.memory_mb - (now ? node->memory_used_mb : 0);
	uint64_t gpus = traits_gpus_of_type(node, request->gpu_type) & ~(now ? node->gpus_used : 0);
	if ((uint32_t)__builtin_popcountll(gpus) < request->gpus_per_node ||
	    memory < memory_per_node(node, request))
		return 0;
	if (!request->memory_per_node_mb && memory_per_cpu(node, request))
		cpus = MIN(cpus, memory / memory_per_cpu(node, request));

	uint32_t room = MAX(cpus, 0) / MAX(request->cpus_per_task, 1);
	if (!request->tasks_per_node)
		return room;
	/* Beside a number of tasks, tasks per node is a ceiling. Alone, it is exact. */
	return room >= request->tasks_per_node ? request->tasks_per_node : request->tasks ? room : 0;
}

bool place_could_use(const struct sched *sched, uint32_t node, const struct sched_request *request)
{
	struct shape shape = shape_of(request);
	if (request->required.count >= shape.max_nodes && !listed(&request->required, node))
		return false;
	return place_room(sched, node, request, OUTLOOK_EMPTY) >= (shape.max_nodes == 1 ? shape.tasks : 1);
}

static int by_plainness(const void *pa, const void *pb, void *nodes)
{
	uint32_t a = *(const uint32_t *)pa, b = *(const uint32_t *)pb;
	struct sched_size x = ((struct sched_node *)nodes)[a].size, y = ((struct sched_node *)nodes)[b].size;
	/* Like nodes differ by a few MB, which must not reorder them. */
	int r = COMPARE(x.gpus, y.gpus);
	r = r ? r : COMPARE((x.memory_mb + 512) / 1024, (y.memory_mb + 512) / 1024);
	return r ? r : COMPARE(a, b);
}

static void sort_nodes(struct sched *sched)
{
	if (sched->order.count || !sched->nodes.count)
		return;
	for (uint32_t n = 0; n < sched->nodes.count; n++)
		VEC_PUSH(&sched->order, n);
	qsort_r(sched->order.items, sched->order.count, sizeof(uint32_t), by_plainness, sched->nodes.items);
}

static int by_usefulness(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;
	int r = COMPARE(b->required, a->required);
	r = r ? r : COMPARE(b->room, a->room);
	return r ? r : COMPARE(a->rank, b->rank);
}

static int by_node(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)a)->node, ((const struct candidate *)b)->node);
}

/* Lists the nodes with room, stopping once enough of them could each take all that one node ever would. */
static void gather(const struct sched *sched, const struct sched_request *request, struct shape shape,
		   enum outlook outlook, candidates *found)
{
	uint32_t most = shape.tasks - (shape.min_nodes - 1), ample = 0;
	VEC_EACH(node, &sched->order) {
		uint32_t room = place_room(sched, *node, request, outlook);
		if (!room)
			continue;
		VEC_PUSH(found, (struct candidate){ .node = *node,
						    .room = MIN(room, most),
						    .rank = node - sched->order.items,
						    .required = listed(&request->required, *node) });
		ample += room >= most;
		if (ample >= shape.min_nodes && !request->required.count)
			return;
	}
}

/* Cuts @found down to the fewest nodes that hold the job. */
static bool choose(const struct sched_request *request, struct shape shape, candidates *found)
{
	if (!found->count)
		return false;
	qsort(found->items, found->count, sizeof(struct candidate), by_usefulness);
	uint64_t room = 0;
	size_t taken = 0, required = 0;
	for (; taken < MIN(found->count, shape.max_nodes) && (taken < shape.min_nodes || room < shape.tasks);
	     taken++) {
		room += found->items[taken].room;
		required += found->items[taken].required;
	}
	found->count = taken;
	return taken >= shape.min_nodes && room >= shape.tasks && required == request->required.count;
}

static struct sched_share share_of(const struct sched *sched, const struct sched_request *request,
				   const struct candidate *chosen)
{
	const struct sched_node *node = &sched->nodes.items[chosen->node];
	struct sched_share share = { .node = chosen->node, .tasks = chosen->tasks };
	share.cpus = request->exclusive ? node->size.cpus : chosen->tasks * MAX(request->cpus_per_task, 1);
	share.memory_mb = request->memory_per_node_mb ? memory_per_node(node, request)
						      : share.cpus * memory_per_cpu(node, request);
	share.memory_mb = MIN(share.memory_mb, node->size.memory_mb - node->memory_used_mb);
	uint64_t usable = traits_gpus_of_type(node, request->gpu_type) & ~node->gpus_used;
	for (uint32_t gpu = 0, wanted = request->gpus_per_node; wanted; gpu++)
		if (usable >> gpu & 1) {
			share.gpus |= (uint64_t)1 << gpu;
			wanted--;
		}
	return share;
}

bool place_job(struct sched *sched, const struct sched_request *request, enum outlook outlook,
	       sched_shares *ret_shares)
{
	struct shape shape = shape_of(request);
	candidates found = { 0 };
	sort_nodes(sched);
	gather(sched, request, shape, outlook, &found);
	bool fits = choose(request, shape, &found);
	if (fits && ret_shares) {
		qsort(found.items, found.count, sizeof(struct candidate), by_node);
		for (uint32_t left = shape.tasks; left;)
			VEC_EACH(c, &found)
				if (left && c->tasks < c->room) {
					c->tasks++;
					left--;
				}
		VEC_EACH(c, &found)
			VEC_PUSH(ret_shares, share_of(sched, request, c));
	}
	VEC_FREE(&found);
	return fits;
}

bool sched_place(struct sched *sched, const struct sched_request *request, sched_shares *ret_shares)
{
	return place_job(sched, request, OUTLOOK_NOW, ret_shares);
}

bool sched_has_node_for(struct sched *sched, const struct sched_request *request)
{
	struct shape shape = shape_of(request);
	uint32_t needed = howmany((uint64_t)shape.tasks, shape.max_nodes);
	VEC_EACH(node, &request->required)
		if (*node >= sched->nodes.count || !place_room(sched, *node, request, OUTLOOK_ALL_UP))
			return false;
	for (uint32_t node = 0; node < sched->nodes.count; node++)
		if (place_room(sched, node, request, OUTLOOK_ALL_UP) >= needed)
			return true;
	return false;
}
