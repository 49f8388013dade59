/* Chooses a job's nodes. Each wish is given up in turn, so that no job waits for one. */
#include "sched/place.h"

/* Once a node would do, so many more are looked at for a better one. */
#define BETTER_NODES_MAX 64
#define SORT_WORK 8

typedef VEC(struct candidate) candidates;

struct search {
	struct sched *sched;
	struct shape shape;
	bool particular;                /* it matters which nodes */
	bool single;                    /* one node might do */
	uint32_t most_tasks, most_gpus; /* that one node can get */
	candidates found;
	struct candidate *chosen;
	size_t chosen_count;
};

struct supply {
	uint64_t nodes, tasks, gpus;
};

static void supply_add(struct supply *supply, const struct candidate *candidate)
{
	supply->nodes++;
	supply->tasks += candidate->room;
	supply->gpus += candidate->gpu_room;
}

static bool suffices(const struct supply *supply, const struct shape *shape, uint32_t nodes)
{
	return supply->nodes >= nodes && supply->tasks >= shape->tasks && supply->gpus >= shape->loose_gpus;
}

static bool settles(const struct supply *supply, const struct shape *shape)
{
	return suffices(supply, shape, shape->wanted_nodes) && supply->nodes <= shape->max_nodes;
}

static int by_usefulness(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;
	int r = COMPARE(b->required, a->required);
	r = r ?: COMPARE(b->gpu_room, a->gpu_room);
	r = r ?: COMPARE(b->room, a->room);
	r = r ?: COMPARE(a->harm.victims, b->harm.victims);
	r = r ?: COMPARE(a->harm.lost_cpu_s, b->harm.lost_cpu_s);
	r = r ?: COMPARE(a->node->tier, b->node->tier);
	r = r ?: COMPARE(a->free_cpus, b->free_cpus);
	return r ?: COMPARE(a->node->place, b->node->place);
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)a)->number, ((const struct candidate *)b)->number);
}

static uint32_t neighbours_of(const struct candidate *candidate)
{
	return candidate->node->neighbours;
}

static uint32_t kind_of(const struct candidate *candidate)
{
	return candidate->node->like;
}

static uint32_t switch_of(const struct candidate *candidate)
{
	return candidate->node->network_switch;
}

static int by_switch(const void *a, const void *b)
{
	return COMPARE(switch_of(a), switch_of(b));
}

/* The most of @total that one node can get, when each of the others gets one. */
static uint32_t most_on_one(uint32_t total, uint32_t nodes)
{
	return total >= nodes ? total - (nodes - 1) : MIN(total, 1);
}

static uint64_t worth_a_look(const struct block *block, const struct view *view)
{
	if (view->outlook != OUTLOOK_NOW)
		return view->outlook == OUTLOOK_ALL_UP ? UINT64_MAX : block->up;
	return view->layer == LAYER_REAL ? block->open : block->spare;
}

/* The first place from @place on that is worth a look, or @end. */
static size_t next_place(const struct search *s, size_t place, size_t end, bool begun)
{
	for (; place < end; place = (place | 63) + 1) {
		const struct block *block = &s->sched->blocks.items[place / 64];
		uint64_t bits = begun ? block->begun : worth_a_look(block, s->shape.view);
		bits = (bits & block->members[s->shape.view->partition]) >> place % 64;
		if (bits)
			return MIN(place + __builtin_ctzll(bits), end);
	}
	return end;
}

/* Lists the node if it has room. */
static const struct candidate *consider(struct search *s, uint32_t number)
{
	struct candidate node = room_on(s->sched, number, &s->shape);
	if (!node.room)
		return NULL;
	node.room = s->most_tasks ? MIN(node.room, s->most_tasks) : node.room;
	node.gpu_room = MIN(node.gpu_room, s->most_gpus);
	node.required = node_listed(&s->shape.request->required, number);
	if (s->shape.view->layer == LAYER_FIRM)
		node.harm = preempt_harm(s->sched, &s->shape, node);
	VEC_PUSH(&s->found, node);
	return &s->found.items[s->found.count - 1];
}

static bool is_ample(const struct search *s, const struct candidate *node)
{
	return node->room >= s->most_tasks && node->gpu_room >= s->most_gpus;
}

/* Leaves only the fullest node, of those as plain as the last found, that can take the whole job. */
static void pack(struct search *s, size_t end)
{
	struct candidate best = s->found.items[s->found.count - 1];
	size_t place = best.node->place;
	for (int seen = 0; seen < BETTER_NODES_MAX && (place = next_place(s, place + 1, end, true)) < end;
	     seen++) {
		uint32_t number = s->sched->order.items[place];
		if (s->sched->nodes.items[number].tier != best.node->tier)
			break;
		const struct candidate *node = consider(s, number);
		best = node && by_usefulness(node, &best) < 0 ? *node : best;
	}
	s->found.items[0] = best;
	s->found.count = 1;
}

/* Lists the nodes with room at these places, stopping where further ones could be no better. */
static void gather(struct search *s, size_t place, size_t end)
{
	const struct shape *shape = &s->shape;
	bool preempts = shape->view->layer == LAYER_FIRM, pinned = shape->request->required.count;
	struct supply best = { 0 };
	uint32_t neighbours = 0, beyond = 0;
	for (; (place = next_place(s, place, end, false)) < end; place++) {
		const struct candidate *node = consider(s, s->sched->order.items[place]);
		if (!node || pinned)
			continue;
		if (s->single && !preempts) {
			if (is_ample(s, node))
				return pack(s, end);
			continue;
		}
		if (s->particular && !preempts && neighbours != neighbours_of(node))
			best = (struct supply){ 0 };
		neighbours = neighbours_of(node);
		if (settles(&best, shape))
			beyond++;
		else if (is_ample(s, node) || node->free_cpus == node->node->size.cpus || !s->particular)
			supply_add(&best, node);
		if (settles(&best, shape) && (!preempts || beyond == BETTER_NODES_MAX))
			return;
	}
}

/* Picks the fewest of these that hold the job, and at least @nodes. */
static bool choose(struct search *s, struct candidate *list, size_t count, uint32_t nodes)
{
	const struct shape *shape = &s->shape;
	struct supply all = { 0 }, taken = { 0 };
	uint64_t most_room = 0;
	for (size_t i = 0; i < count; i++) {
		supply_add(&all, &list[i]);
		most_room = MAX(most_room, list[i].room);
	}
	if (!count || !suffices(&all, shape, nodes) || most_room * shape->max_nodes < shape->tasks)
		return false;
	if (!s->particular && count <= shape->max_nodes && !shape->request->required.count)
		return true;
	qsort(list, count, sizeof(*list), by_usefulness);
	s->shape.work += SORT_WORK * (int64_t)count;
	size_t required = 0;
	while (taken.nodes < MIN(count, shape->max_nodes) && !suffices(&taken, shape, shape->wanted_nodes)) {
		required += list[taken.nodes].required;
		supply_add(&taken, &list[taken.nodes]);
	}
	s->chosen = list;
	s->chosen_count = taken.nodes;
	return suffices(&taken, shape, nodes) && required == shape->request->required.count;
}

static bool choose_all(struct search *s, uint32_t nodes)
{
	return choose(s, s->found.items, s->found.count, nodes);
}

/* From the first stretch of candidates of one group that holds the job. */
static bool choose_within(struct search *s, size_t first, uint32_t (*group_of)(const struct candidate *))
{
	struct candidate *list = s->found.items;
	for (size_t end = first; first < s->found.count; first = end) {
		while (end < s->found.count && group_of(&list[end]) == group_of(&list[first]))
			end++;
		if (choose(s, &list[first], end - first, s->shape.wanted_nodes))
			return true;
	}
	return false;
}

/* Those from @first on are new, and still in the nodes' order. */
static bool choose_well(struct search *s, size_t first)
{
	struct supply all = { 0 };
	VEC_EACH(node, &s->found)
		supply_add(&all, node);
	if (!s->found.count || !suffices(&all, &s->shape, s->shape.wanted_nodes))
		return false;
	first = s->found.count == 1 ? 0 : first;
	if (choose_within(s, first, neighbours_of) || choose_within(s, first, kind_of))
		return true;
	qsort(s->found.items, s->found.count, sizeof(struct candidate), by_switch);
	s->shape.work += SORT_WORK * (int64_t)s->found.count;
	return choose_within(s, 0, switch_of) || choose_all(s, s->shape.wanted_nodes);
}

static bool find_nodes(struct search *s, bool plainly)
{
	const struct sched *sched = s->sched;
	const struct sched_request *request = s->shape.request;
	bool gpus = request->gpus_per_job || request->gpus_per_node || request->gpus_per_task;
	size_t place = gpus ? sched->grade_ends[GRADE_GPUS - 1] : 0;
	s->found.count = 0;
	if (request->required.count >= s->shape.max_nodes) {
		VEC_EACH(number, &request->required)
			if (*number >= sched->nodes.count || !consider(s, *number))
				return false;
	} else if (plainly || !s->particular || request->required.count ||
		   s->shape.view->layer == LAYER_FIRM) {
		gather(s, place, sched->order.count);
	} else {
		for (int grade = gpus ? GRADE_GPUS : 0; grade < GRADE_COUNT;
		     place = sched->grade_ends[grade++]) {
			size_t first = s->found.count;
			gather(s, place, sched->grade_ends[grade]);
			if (s->found.count != first || s->found.count == 1)
				if (choose_well(s, first))
					return true;
		}
	}
	return choose_all(s, s->shape.min_nodes);
}

/* Deals tasks and GPUs out to the nodes in turn. */
static void deal(struct search *s, sched_shares *ret_shares)
{
	struct candidate *end = s->chosen + s->chosen_count;
	qsort(s->chosen, s->chosen_count, sizeof(struct candidate), by_number);
	for (uint32_t tasks = s->shape.tasks, gpus = s->shape.loose_gpus; tasks || gpus;)
		for (struct candidate *c = s->chosen; c < end; c++) {
			bool task = tasks && c->tasks < c->room, gpu = gpus && c->gpus < c->gpu_room;
			c->tasks += task;
			tasks -= task;
			c->gpus += gpu;
			gpus -= gpu;
		}
	ret_shares->count = 0;
	for (struct candidate *c = s->chosen; c < end; c++) {
		c->tasks = s->shape.tasks ? c->tasks : c->room;
		VEC_PUSH(ret_shares, room_share(s->sched, &s->shape, c));
	}
	s->shape.work += 2 * SORT_WORK * (int64_t)s->chosen_count + s->shape.tasks / 8;
}

/* What is granted depends on the nodes. If it passes a limit, fewer nodes or others may not. */
static bool find_within_limits(struct search *s, sched_shares *shares)
{
	struct shape *shape = &s->shape;
	const struct sched_amounts *allowance = shape->view->allowance;
	for (bool plainly = false; find_nodes(s, plainly);) {
		if (!s->particular)
			return true;
		deal(s, shares);
		struct sched_amounts granted = amounts_of(shares->items, shares->count);
		if (!allowance || amounts_within(&granted, allowance))
			return true;
		if (plainly)
			break;
		double part = 1;
		for (int r = 0; r < RESOURCE_COUNT; r++)
			if (granted.of[r] > allowance->of[r])
				part = MIN(part, (double)allowance->of[r] / (double)granted.of[r]);
		uint32_t fewer = MIN((uint32_t)(part * (double)shares->count + 1e-9), shares->count - 1);
		plainly = shape->wanted_nodes == shape->min_nodes;
		shape->wanted_nodes = MAX(MIN(fewer, shape->wanted_nodes - 1), shape->min_nodes);
	}
	shares->count = 0;
	return false;
}

bool place_job(struct sched *sched, const struct sched_request *request, struct view *view,
	       sched_shares *ret_shares)
{
	order_nodes(sched);
	struct search s = { sched, shape_of(request, view), .particular = ret_shares || view->allowance };
	struct shape *shape = &s.shape;
	int64_t most = sched->partitions[view->partition].rules.max_nodes ?: UINT32_MAX;
	most = view->allowance ? MIN(most, view->allowance->of[RESOURCE_NODES]) : most;
	if (most < shape->min_nodes)
		return false;
	shape->max_nodes = MIN(shape->max_nodes, most);
	shape->wanted_nodes = MIN(shape->wanted_nodes, most);
	s.most_tasks = most_on_one(shape->tasks, shape->min_nodes);
	s.most_gpus = most_on_one(shape->loose_gpus, shape->min_nodes);
	s.single =
		s.particular && shape->wanted_nodes == 1 &&
		(request->overcommit || (uint64_t)shape->tasks * shape->cpus_per_task <= sched->largest_cpus);

	AUTO(sched_shares_free) sched_shares own = { 0 };
	bool fits = find_within_limits(&s, ret_shares ?: &own);
	sched->work += shape->work + SORT_WORK + (int64_t)sched->blocks.count / 4;
	VEC_FREE(&s.found);
	return fits;
}

int64_t sched_work(const struct sched *sched)
{
	return sched->work;
}

int sched_place(struct sched *sched, const struct sched_request *request, enum outlook outlook,
		sched_shares *ret_shares)
{
	for (uint64_t left = request->partitions; left; left &= left - 1) {
		struct view view = { outlook, .partition = __builtin_ctzll(left) };
		if (place_job(sched, request, &view, ret_shares))
			return (int)view.partition;
	}
	return -1;
}
