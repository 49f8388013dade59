/* Whether and when windows and its own reservation let a lane's jobs into a partition. */
#include "sched/queue.h"

struct door door_of(struct sched *sched, const struct lane *lane, uint32_t partition)
{
	const struct sched_partition_rules *rules = &sched->partitions[partition].rules;
	const struct sched_reservation *own =
		lane->reservation ? reservation_find(sched, lane->reservation) : NULL;
	int64_t closes_s = windows_close_s(sched, partition, lane->windows);
	struct door door = { partition, rules->scavenger,
			     .closes_s = rules->end_within_window ? closes_s : SCHED_NEVER };
	if (lane->reservation && (!own || sched->now_s < own->start_s || sched->now_s >= own->end_s))
		door.shut = WAIT_RESERVATION;
	else if (closes_s <= sched->now_s)
		door.shut = WAIT_WINDOW;
	meters_find(sched, &lane->payer, partition, false, &door.limits);
	return door;
}

void doors_free(struct lane *lane)
{
	VEC_EACH(door, &lane->doors)
		VEC_FREE(&door->limits);
	VEC_FREE(&lane->doors);
}

void doors_refresh(struct lane *lane)
{
	if (lane->epoch == lane->sched->epoch)
		return;
	lane->epoch = lane->sched->epoch;
	doors_free(lane);
	for (uint64_t left = lane->partitions; left; left &= left - 1)
		VEC_PUSH(&lane->doors, door_of(lane->sched, lane, __builtin_ctzll(left)));
	while (lane->parked.count) {
		struct turn turn = lane->parked.items[--lane->parked.count];
		turn_line(&turn)->where = LINE_BEHIND;
		turns_push(&lane->behind, turn);
		lane->stale = true;
	}
}

enum sched_wait door_bars(const struct sched *sched, const struct door *door, int64_t time_limit_s)
{
	if (door->shut)
		return door->shut;
	return end_if_started(sched->now_s, time_limit_s) > door->closes_s ? WAIT_WINDOW : WAIT_PRIORITY;
}

int64_t door_opens_s(const struct sched_job *job, const struct door *door, int64_t from_s)
{
	const struct sched *sched = job->line->lane->sched;
	const struct sched_reservation *own =
		job->reservation ? reservation_find(sched, job->reservation) : NULL;
	if (job->reservation && !own)
		return SCHED_NEVER;
	int64_t open_s = windows_open_s(sched, door->partition, job->windows,
					own ? MAX(from_s, own->start_s) : from_s, job->time_limit_s);
	return own && open_s >= own->end_s ? SCHED_NEVER : open_s;
}

struct view door_view(const struct lane *lane, const struct door *door, int64_t time_limit_s)
{
	int64_t now_s = lane->sched->now_s, end_s = end_if_started(now_s, time_limit_s);
	return (struct view){ .partition = door->partition,
			      .rank = door->scavenger ? 0 : SIZE_MAX,
			      .due_s = end_s,
			      .start_s = now_s,
			      .end_s = MAX(end_s, now_s + 1),
			      .reservation = lane->reservation,
			      .scavenger = door->scavenger };
}
