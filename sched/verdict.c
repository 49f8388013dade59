/* What can be known of a line whatever else is running. It is worked out once, when first needed. */
#include "sched/queue.h"

struct study *study_of(struct sched_line *line)
{
	if (line->study)
		return line->study;
	size_t doors = __builtin_popcountll(line->lane->partitions);
	line->study = xcalloc(1, sizeof(struct study) + doors * sizeof(struct prospect));
	line->study->least = request_least(&line_first(line)->request);
	return line->study;
}

void line_keeps(struct sched_line *line, bool keeps, int64_t promised_s)
{
	struct study *study = line->study;
	if (!study)
		return;
	line->lane->keepers += keeps - study->keeps;
	study->keeps = keeps;
	study->promised_s = promised_s;
}

/* What an empty cluster would grant: within the limits if it can, and else beyond them. */
static bool grant_alone(struct sched *sched, const struct sched_request *request, const meters *limits,
			struct view view, struct sched_amounts *ret_amounts)
{
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	struct sched_amounts allowance = headroom_of(sched, limits, &view);
	*ret_amounts = request_least(request);
	if (view.outlook == OUTLOOK_EMPTY &&
	    ret_amounts->of[RESOURCE_CPUS] > sched->partitions[view.partition].cpus)
		return false;
	view.fewest = true;
	if (!limits->count)
		return place_job(sched, request, &view, NULL);
	view.allowance = &allowance;
	bool fits = amounts_within(ret_amounts, &allowance) && place_job(sched, request, &view, &shares);
	view.allowance = NULL;
	if (!fits && !place_job(sched, request, &view, &shares))
		return false;
	*ret_amounts = amounts_of(shares.items, shares.count);
	return true;
}

static enum sched_wait judge(const struct sched_job *job, const struct door *door,
			     struct sched_amounts *ret_alone)
{
	struct sched *sched = job->line->lane->sched;
	struct view view = { OUTLOOK_EMPTY, door->partition, .reservation = job->reservation };
	*ret_alone = job->line->study->least;
	if (door_bars(sched, door, job->time_limit_s) && door_opens_s(job, door, sched->now_s) == SCHED_NEVER)
		return door_bars(sched, door, job->time_limit_s);
	bool fits = grant_alone(sched, &job->request, &door->limits, view, ret_alone);
	if (fits && !obstacle_to(&door->limits, ret_alone, true).limit)
		return WAIT_PRIORITY;
	view.outlook = OUTLOOK_ALL_UP;
	if (!grant_alone(sched, &job->request, &door->limits, view, ret_alone))
		return job->reservation ? WAIT_RESERVATION : WAIT_TOO_LARGE;
	return obstacle_to(&door->limits, ret_alone, true).limit ? WAIT_LIMIT : WAIT_NODES_DOWN;
}

struct prospect *prospect_of(struct sched_line *line, const struct door *door)
{
	const struct lane *lane = line->lane;
	struct prospect *prospect = &study_of(line)->prospects[door - lane->doors.items];
	if (prospect->epoch != lane->epoch) {
		*prospect = (struct prospect){ .epoch = lane->epoch };
		prospect->hopeless = judge(line_first(line), door, &prospect->alone);
	}
	return prospect;
}

/* The earliest that bars a node which the job could use. */
static uint32_t find_in_way(struct sched *sched, const struct sched_request *request,
			    const struct view *barred)
{
	struct view view = { OUTLOOK_EMPTY, barred->partition, .reservation = barred->reservation };
	struct shape shape = shape_of(request, &view);
	const struct sched_reservation *first = NULL;
	VEC_EACH(each, &sched->reservations) {
		if (!reservation_bars(*each, barred) || (first && first->start_s <= (*each)->start_s))
			continue;
		for (size_t i = 0; first != *each && i < (*each)->nodes.count; i++)
			first = room_could_serve(sched, (*each)->nodes.items[i], &shape) ? *each : first;
	}
	sched->work += shape.work;
	return first ? first->id : 0;
}

uint32_t prospect_reserved(struct sched_line *line, const struct door *door)
{
	struct sched *sched = line->lane->sched;
	const struct sched_job *job = line_first(line);
	struct prospect *prospect = prospect_of(line, door);
	struct view view = door_view(line->lane, door, job->time_limit_s);
	/* Within an epoch none ends, so their number tells whether more have come into reach. */
	uint64_t barring = 0;
	VEC_EACH(each, &sched->reservations)
		barring += reservation_bars(*each, &view);
	if (barring != prospect->barring) {
		view.outlook = OUTLOOK_EMPTY;
		view.fewest = true;
		prospect->barring = barring;
		prospect->in_way = place_job(sched, &job->request, &view, NULL)
					   ? 0
					   : find_in_way(sched, &job->request, &view);
	}
	return prospect->in_way;
}

struct sched_obstacle sched_lasting_obstacle(struct sched *sched, const struct sched_job *job)
{
	struct sched_obstacle first = { 0 };
	struct payer payer = payer_of(job);
	meters limits = { 0 };
	bool clear = false;
	for (uint64_t left = job->request.partitions; left && !clear; left &= left - 1) {
		struct view view = { OUTLOOK_ALL_UP, .partition = __builtin_ctzll(left) };
		struct sched_amounts alone = { 0 };
		meters_find(sched, &payer, view.partition, false, &limits);
		bool fits = !limits.count || grant_alone(sched, &job->request, &limits, view, &alone);
		struct sched_obstacle obstacle = obstacle_to(&limits, &alone, true);
		clear = fits && !obstacle.limit;
		first = first.limit ? first : obstacle;
	}
	VEC_FREE(&limits);
	return clear ? (struct sched_obstacle){ 0 } : first;
}
