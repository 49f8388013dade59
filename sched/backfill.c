/* Keeping nodes and limits for a job that waits: from when it could start, and where. */
#include "sched/queue.h"

/* A job that others' reservations hold up for longer than this has no room kept yet. */
#define RESERVED_HORIZON_S ((int64_t)24 * 3600)
/* Most jobs need only the next end or two. */
#define NEAR_ENDS 3
/* Of windows and reservations that a plan goes round. */
#define DETOURS_MAX 64
#define NO_CHANCE (-1)

/* One way in for a job, and what it comes to. */
struct plan {
	struct sched *sched;
	struct sched_line *line;
	const struct door *door;
	struct sched_amounts allowance;
	int64_t start_s;  /* at first the earliest that could be; then also SCHED_NEVER or NO_CHANCE */
	int64_t latest_s; /* at which it is worth keeping room */
	struct view view;
};

static bool fits_at(struct plan *plan, int64_t ended_s, sched_shares *ret_shares)
{
	plan->view.ended_s = ended_s;
	plan->view.same_from_s = 0;
	plan->view.same_until_s = SCHED_NEVER;
	plan->view.allowance = plan->door->limits.count ? &plan->allowance : NULL;
	return place_job(plan->sched, &line_first(plan->line)->request, &plan->view, ret_shares);
}

/* The earliest time from @low_s on at which enough jobs have ended. Short of time, any such time. */
static int64_t find_room_s(struct plan *plan, int64_t low_s)
{
	int64_t high_s = SCHED_NEVER, promised_s = plan->line->study->promised_s;
	for (int tries = 0; low_s < high_s; tries++) {
		bool hurried = plan->sched->work > WORK_EXACT_MAX;
		if (hurried && high_s != SCHED_NEVER)
			break;
		int64_t time_s = high_s != SCHED_NEVER           ? low_s + (high_s - low_s) / 2
				 : promised_s > low_s            ? promised_s
				 : tries < NEAR_ENDS && !hurried ? low_s
								 : SCHED_NEVER - 1;
		if (fits_at(plan, time_s, NULL))
			high_s = MAX(plan->view.same_from_s, low_s);
		else
			low_s = plan->view.same_until_s;
	}
	return high_s;
}

/*
 * Ends of jobs only ever make more room, so they can be searched by halves. Reservations also take room away,
 * so each search has them as they stand at its start, and holds only until the first of those is over.
 */
static int64_t find_start_s(struct plan *plan)
{
	const struct sched_job *job = line_first(plan->line);
	int64_t time_s = plan->start_s;
	for (int detours = 0; detours < DETOURS_MAX && time_s != SCHED_NEVER; detours++) {
		time_s = door_opens_s(job, plan->door, time_s);
		if (time_s == SCHED_NEVER || time_s > plan->latest_s)
			return NO_CHANCE;
		plan->view.start_s = time_s;
		plan->view.end_s = end_if_started(time_s, job->time_limit_s ?: 1);
		int64_t lifted_s = SCHED_NEVER;
		VEC_EACH(each, &plan->sched->reservations) {
			int64_t until_s = reservation_bars_until_s(*each, &plan->view);
			lifted_s = until_s ? MIN(lifted_s, until_s) : lifted_s;
		}
		int64_t room_s = find_room_s(plan, time_s);
		if (room_s == time_s)
			return time_s;
		if (detours > 1 && plan->sched->work > WORK_EXACT_MAX)
			break;
		time_s = MIN(room_s, lifted_s);
	}
	return SCHED_NEVER;
}

static void want_node(struct sched *sched, uint32_t number, struct shape *shape, node_numbers *fresh)
{
	if (number >= sched->nodes.count)
		return;
	uint32_t place = sched->nodes.items[number].place;
	uint64_t *wanted = &sched->blocks.items[place / 64].wanted;
	if (*wanted & BIT(place % 64) || !room_could_serve(sched, number, shape))
		return;
	*wanted |= BIT(place % 64);
	VEC_PUSH(fresh, number);
}

/* Lists the nodes that it could use and no job before it could. */
static void want_nodes(const struct plan *plan, node_numbers *fresh)
{
	struct sched *sched = plan->sched;
	const struct sched_job *job = line_first(plan->line);
	struct view view = { OUTLOOK_EMPTY, plan->door->partition, .reservation = job->reservation };
	struct shape shape = shape_of(&job->request, &view);
	bool pinned = job->request.required.count >= shape.max_nodes;
	size_t first = plan->line->lane->gpus ? sched->grade_ends[GRADE_GPUS - 1] / 64 : 0;
	uint64_t unwanted = 0;
	VEC_EACH(number, &job->request.required)
		want_node(sched, *number, &shape, fresh);
	for (size_t b = 0; b < sched->blocks.count; b++) {
		const struct block *block = &sched->blocks.items[b];
		uint64_t usable = block->up & block->members[view.partition];
		for (uint64_t left = pinned || b < first ? 0 : usable & ~block->wanted; left;
		     left &= left - 1)
			want_node(sched, sched->order.items[64 * b + __builtin_ctzll(left)], &shape, fresh);
		unwanted |= usable & ~block->wanted;
	}
	sched->all_wanted |= unwanted ? 0 : BIT(view.partition);
	sched->work += shape.work + (int64_t)sched->blocks.count / 4;
}

static void unwant_nodes(struct sched *sched, const node_numbers *numbers)
{
	VEC_EACH(number, numbers) {
		const struct sched_node *node = &sched->nodes.items[*number];
		sched->blocks.items[node->place / 64].wanted &= ~BIT(node->place % 64);
		sched->all_wanted &= ~node->partitions;
	}
}

static void keep_node(struct sched *sched, struct sched_node *node, size_t rank, int64_t from_s,
		      struct load load)
{
	if (node->keep.pass == sched->passes)
		return;
	node->keep = (struct keep){ sched->passes, rank, from_s };
	node->kept = load;
}

static void keep_planned(struct plan *plan, size_t rank, const node_numbers *fresh)
{
	struct sched *sched = plan->sched;
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	struct sched_amounts wanted = prospect_of(plan->line, plan->door)->alone;
	struct shape shape = shape_of(&line_first(plan->line)->request, &plan->view);
	bool known = plan->start_s != SCHED_NEVER && fits_at(plan, plan->start_s, &shares);
	VEC_EACH(share, &shares) {
		struct sched_node *node = &sched->nodes.items[share->node];
		struct load load = load_seen(sched, node, &shape);
		load_add(&load, load_of(share), 1);
		keep_node(sched, node, rank, plan->start_s, load);
	}
	for (size_t i = 0; !known && i < fresh->count; i++) {
		struct sched_node *node = &sched->nodes.items[fresh->items[i]];
		keep_node(sched, node, rank, INT64_MIN, (struct load){ .cpus = node->size.cpus });
	}
	wanted = known ? amounts_of(shares.items, shares.count) : wanted;
	VEC_EACH(meter, &plan->door->limits)
		meter_keep(sched, meter, &wanted, rank, known ? plan->start_s : INT64_MIN);
	plan->line->study->promised = wanted;
	line_keeps(plan->line, true, known ? plan->start_s : 0);
}

/* When its limits are due to let it start. If never, @ret_count of them lead up to the first that will not.
 */
static int64_t limits_allow_s(struct sched_line *line, const struct door *door, size_t *ret_count)
{
	struct sched *sched = line->lane->sched;
	int64_t allow_s = sched->now_s;
	size_t count = 0;
	while (count < door->limits.count && allow_s != SCHED_NEVER) {
		int64_t own_s =
			meter_allows_s(sched, &door->limits.items[count++], &prospect_of(line, door)->alone);
		allow_s = MAX(allow_s, own_s);
	}
	*ret_count = count;
	return allow_s;
}

/*
 * Keeps only limits, for a job that they stop. Where it waits for jobs without an end, it takes them one by
 * one, the least shared first, so that a user's own limit ties up nobody else's licence.
 */
static bool keep_limits(struct sched_line *line, const struct door *door, size_t rank)
{
	struct sched *sched = line->lane->sched;
	const struct sched_amounts *wanted = &prospect_of(line, door)->alone;
	struct sched_amounts excess;
	bool stopped = false;
	VEC_EACH(meter, &door->limits) {
		if (!meter_excess(meter, LAYER_FIRM, wanted, &excess))
			continue;
		if (meter->tally->keep.pass == sched->passes)
			return false;
		stopped = true;
	}
	size_t count = 0;
	int64_t allow_s = stopped ? limits_allow_s(line, door, &count) : 0;
	for (size_t i = 0; i < count; i++)
		if (door->limits.items[i].tally->keep.pass != sched->passes)
			meter_keep(sched, &door->limits.items[i], wanted, rank,
				   allow_s == SCHED_NEVER ? INT64_MIN : allow_s);
	return stopped;
}

enum hindrance {
	HINDRANCE_NODES,
	HINDRANCE_LIMIT,
	HINDRANCE_OTHER
};

/* A job that has been promised a time keeps its room through whatever is over by then. */
static enum hindrance begin_plan(struct plan *plan, struct sched_line *line, const struct door *door)
{
	struct sched *sched = line->lane->sched;
	const struct sched_job *job = line_first(line);
	const struct prospect *prospect = prospect_of(line, door);
	int64_t promised_s = line->study->promised_s;
	if (door->scavenger || prospect->hopeless)
		return HINDRANCE_OTHER;
	struct view view = door_view(line->lane, door, job->time_limit_s);
	*plan = (struct plan){ sched, line, door, .start_s = sched->now_s, .latest_s = SCHED_NEVER };
	if (door_bars(sched, door, job->time_limit_s)) {
		if (!promised_s)
			return HINDRANCE_OTHER;
		plan->latest_s = MAX(promised_s, sched->now_s);
	} else if (sched->reservations.count && prospect_reserved(line, door)) {
		if (!promised_s && job_patient(sched, job))
			return HINDRANCE_OTHER;
		plan->latest_s = MAX(promised_s, sched->now_s + RESERVED_HORIZON_S);
	}
	view.layer = LAYER_FIRM;
	plan->allowance = headroom_of(sched, &door->limits, &view);
	if (!amounts_within(&prospect->alone, &plan->allowance)) {
		size_t count;
		plan->start_s = promised_s ? limits_allow_s(line, door, &count) : sched->now_s;
		if (plan->start_s == sched->now_s || plan->start_s > promised_s)
			return HINDRANCE_LIMIT;
	}
	for (int r = 0; promised_s && r < RESOURCE_COUNT; r++)
		plan->allowance.of[r] =
			MAX(plan->allowance.of[r], MAX(prospect->alone.of[r], line->study->promised.of[r]));
	plan->view = (struct view){ OUTLOOK_PLANNED, door->partition, .reservation = job->reservation,
				    .fewest = true };
	return HINDRANCE_NODES;
}

/* False if no plan has a chance. */
static bool keep_best(struct plan *plans, size_t count, size_t rank, const node_numbers *fresh)
{
	struct plan *best = NULL;
	for (struct plan *plan = plans; plan < plans + count; plan++) {
		plan->start_s = find_start_s(plan);
		bool chance = plan->start_s != NO_CHANCE && plan->start_s <= plan->latest_s;
		best = chance && (!best || plan->start_s < best->start_s) ? plan : best;
	}
	if (best)
		keep_planned(best, rank, fresh);
	return best;
}

bool keep_for(struct sched_line *line, size_t rank)
{
	struct sched *sched = line->lane->sched;
	struct plan plans[SCHED_PARTITIONS_MAX];
	const struct door *limited = NULL;
	node_numbers fresh = { 0 };
	size_t count = 0;
	VEC_EACH(door, &line->lane->doors) {
		enum hindrance hindrance = begin_plan(&plans[count], line, door);
		limited = hindrance == HINDRANCE_LIMIT && !limited ? door : limited;
		if (hindrance == HINDRANCE_NODES && !(sched->all_wanted & BIT(door->partition)))
			want_nodes(&plans[count], &fresh);
		count += hindrance == HINDRANCE_NODES;
	}
	/* On a full cluster, there is nothing to keep from anyone. */
	if (fresh.count && (!sched->spare_cpus || keep_best(plans, count, rank, &fresh))) {
		line->study->next_pass = sched->passes;
		line_keeps(line, true, line->study->promised_s);
	} else {
		unwant_nodes(sched, &fresh);
		bool keeps = !count && limited && !job_patient(sched, line_first(line)) && sched->spare_cpus;
		line_keeps(line, keeps && keep_limits(line, limited, rank), 0);
	}
	VEC_FREE(&fresh);
	return count;
}
