/* Which of a lane's lines have seats, and the order of those. */
#include "sched/queue.h"

/* The lanes share so many seats, within these bounds for each. */
#define SEATS 20000
#define LANE_SEATS_MIN 4
#define LANE_SEATS_MAX 200

static size_t seats_each(const struct sched *sched)
{
	return MAX(MIN(SEATS / sched->lanes.count, LANE_SEATS_MAX), LANE_SEATS_MIN);
}

static struct seat seat_for(struct sched_line *line)
{
	const struct sched_job *job = line_first(line);
	return (struct seat){ { 0, job->arrival, job->id, &line->slot },
			      merits_of(job),
			      MAX(line->count, job->copies) };
}

static struct seat *seat_of(const struct sched_line *line)
{
	struct seat *seat = line->lane->seats.items;
	while (turn_line(&seat->turn) != line)
		seat++;
	return seat;
}

static void sit(struct sched_line *line)
{
	line->where = LINE_SEATED;
	VEC_PUSH(&line->lane->seats, seat_for(line));
}

static void stand(struct sched_line *line, bool parked)
{
	const struct sched_job *job = line_first(line);
	line->where = parked ? LINE_PARKED : LINE_BEHIND;
	turns_push(parked ? &line->lane->parked : &line->lane->behind,
		   (struct turn){ -job->nice, job->arrival, job->id, &line->slot });
}

void lane_add(struct sched_line *line)
{
	struct lane *lane = line->lane;
	if (!lane->behind.count && lane->seats.count < seats_each(lane->sched))
		sit(line);
	else
		stand(line, false);
	lane->stale = true;
}

void lane_remove(struct sched_line *line)
{
	struct lane *lane = line->lane;
	if (line->where == LINE_SEATED) {
		struct seat *seat = seat_of(line);
		VEC_REMOVE(&lane->seats, seat);
		lane->stale = true;
	} else {
		turns_take(line->where == LINE_PARKED ? &lane->parked : &lane->behind, line->slot);
	}
}

void lane_update(struct sched_line *line)
{
	if (line->where != LINE_SEATED) {
		lane_remove(line);
		stand(line, line->where == LINE_PARKED);
		return;
	}
	*seat_of(line) = seat_for(line);
	line->lane->stale = true;
}

void lane_park(struct sched_line *line)
{
	line_keeps(line, false, 0);
	lane_remove(line);
	stand(line, true);
}

/* The seated line with the least right to be: the nicest, and of those the latest. */
static struct turn weakest(const struct lane *lane)
{
	struct turn last = { .priority = INT64_MAX };
	VEC_EACH(seat, &lane->seats) {
		struct turn turn = seat->turn;
		turn.priority = -seat->merits.nice;
		last = turn_before(&last, &turn) ? turn : last;
	}
	return last;
}

/* Without this, a line that is fed with new jobs would keep its seat for ever. */
static void fill_seats(struct lane *lane)
{
	while (lane->behind.count && lane->seats.count < seats_each(lane->sched))
		sit(turns_take(&lane->behind, 0));
	while (lane->behind.count) {
		struct turn last = weakest(lane);
		if (!last.slot || !turn_before(lane->behind.items, &last))
			return;
		line_keeps(turn_line(&last), false, 0);
		lane_remove(turn_line(&last));
		sit(turns_take(&lane->behind, 0));
		stand(turn_line(&last), false);
	}
}

static void census_add(struct census *census, size_t waiting, int64_t id, int64_t since_s)
{
	if (!census->waiting || since_s < census->since_s ||
	    (since_s == census->since_s && id < census->oldest_id)) {
		census->oldest_id = id;
		census->since_s = since_s;
	}
	census->waiting += waiting;
}

static void count_seats(struct lane *lane)
{
	lane->census = (struct census){ 0 };
	lane->least_cpus = INT64_MAX;
	VEC_EACH(seat, &lane->seats) {
		census_add(&lane->census, seat->waiting, seat->merits.id, seat->merits.since_s);
		lane->least_cpus = MIN(lane->least_cpus, seat->merits.cpus);
		lane->census.cpus += (double)seat->waiting * (double)seat->merits.cpus;
	}
	/* Those without a seat are taken to be like those with one. */
	lane->census.cpus *= 1 + (double)lane->behind.count / (double)MAX(lane->seats.count, 1);
	lane->census.waiting += lane->behind.count;
}

/* Whether its jobs are in the running for their owner's turn. */
static bool contends(const struct lane *lane)
{
	bool open = lane->keepers;
	VEC_EACH(door, &lane->doors)
		open |= !door->shut && !door->scavenger;
	return open && lane->seats.count && !lane_throttled(lane);
}

static void note_census(struct sched *sched, struct sched_owner *owner)
{
	const struct census *census = &owner->census;
	bool crowded = census->waiting > FEW_JOBS;
	owner->changes += owner->crowded != crowded;
	owner->crowded = crowded;
	owner->backlog_cpus = census->cpus;
	if (census->waiting && census->oldest_id != owner->oldest_id) {
		owner->oldest_id = census->oldest_id;
		owner->oldest_since_s = sched->now_s;
		owner->changes++;
	}
}

/* The order seldom changes much, so each seat is moved up to its place among those before it. */
static void rank(struct lane *lane)
{
	struct seat *seats = lane->seats.items;
	for (size_t i = 0; i < lane->seats.count; i++) {
		seats[i].turn.priority = priority_from(lane->sched, &lane->payer, &seats[i].merits).total;
		if (!i || !turn_before(&seats[i].turn, &seats[i - 1].turn))
			continue;
		struct seat seat = seats[i];
		size_t at = i - 1;
		while (at && turn_before(&seat.turn, &seats[at - 1].turn))
			at--;
		memmove(&seats[at + 1], &seats[at], (i - at) * sizeof(seat));
		seats[at] = seat;
	}
}

void lanes_refresh(struct sched *sched)
{
	lanes_tidy(sched);
	/* Fair share decides only between lanes. */
	if (sched->lanes.count > 1)
		standings_refresh(sched);
	else
		sched->priority_changes += !sched->standings_fresh;
	VEC_EACH(each, &sched->lanes) {
		struct lane *lane = *each;
		struct census *census = &lane->payer.owner->census;
		doors_refresh(lane);
		if (lane->stale) {
			fill_seats(lane);
			count_seats(lane);
		}
		if (census->pass != sched->passes)
			*census = (struct census){ .pass = sched->passes };
		if (!contends(lane))
			continue;
		census_add(census, lane->census.waiting, lane->census.oldest_id, lane->census.since_s);
		census->cpus += lane->census.cpus;
	}
	VEC_EACH(each, &sched->lanes) {
		struct lane *lane = *each;
		note_census(sched, lane->payer.owner);
		uint64_t changes = sched->priority_changes + lane->payer.owner->changes;
		if (lane->stale || lane->ranked_changes != changes)
			rank(lane);
		lane->stale = false;
		lane->ranked_changes = changes;
	}
}

void lane_reseat(struct lane *lane)
{
	struct seat *seats = lane->seats.items, seat = seats[lane->cursor];
	size_t at = lane->cursor;
	seat.turn.priority = priority_from(lane->sched, &lane->payer, &seat.merits).total;
	for (; at + 1 < lane->seats.count && turn_before(&seats[at + 1].turn, &seat.turn); at++)
		seats[at] = seats[at + 1];
	seats[at] = seat;
}
