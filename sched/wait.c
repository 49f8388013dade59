/* Why a job waits. A pass looks at little of the queue, so this is worked out when somebody asks. */
#include "sched/queue.h"

/* Past this since the last pass or second, answers make do with what is known. */
#define ASKING_WORK_MAX (3 * WORK_EXACT_MAX)
#define STUDY_WORK 100

struct reason {
	enum sched_wait wait;
	struct sched_obstacle obstacle;
	uint32_t reservation;
};

static struct reason reason_at(struct sched_line *line, const struct door *door)
{
	struct sched *sched = line->lane->sched;
	const struct sched_job *job = line_first(line);
	const struct prospect *prospect =
		line->study ? &line->study->prospects[door - line->lane->doors.items] : NULL;
	if (!prospect || prospect->epoch != sched->epoch) {
		sched->work += STUDY_WORK;
		prospect = sched->work < ASKING_WORK_MAX ? prospect_of(line, door) : NULL;
	}
	struct reason reason = { .wait = prospect ? prospect->hopeless : WAIT_PRIORITY };
	reason.wait = reason.wait ?: door_bars(sched, door, job->time_limit_s);
	if (door->limits.count && (!reason.wait || reason.wait == WAIT_LIMIT)) {
		struct sched_amounts wanted = prospect ? prospect->alone : request_least(&job->request);
		reason.obstacle = obstacle_to(&door->limits, &wanted, false);
		reason.wait = reason.obstacle.limit ? WAIT_LIMIT : reason.wait;
	}
	if (!reason.wait && prospect && sched->reservations.count) {
		reason.reservation =
			sched->work < ASKING_WORK_MAX ? prospect_reserved(line, door) : prospect->in_way;
		reason.wait = reason.reservation ? WAIT_RESERVED : WAIT_PRIORITY;
	}
	return reason;
}

/* That of the partition in which it is nearest to starting. */
static struct reason reason_of(struct sched_line *line)
{
	static const int remoteness[] = {
		[WAIT_PRIORITY] = 0,    [WAIT_LIMIT] = 1,      [WAIT_RESERVED] = 2, [WAIT_WINDOW] = 3,
		[WAIT_RESERVATION] = 4, [WAIT_NODES_DOWN] = 5, [WAIT_TOO_LARGE] = 6
	};
	struct reason best = { .wait = WAIT_TOO_LARGE };
	doors_refresh(line->lane);
	VEC_EACH(door, &line->lane->doors) {
		struct reason reason = reason_at(line, door);
		best = remoteness[reason.wait] < remoteness[best.wait] ? reason : best;
	}
	return best;
}

static bool is_next(const struct sched_line *line)
{
	return line->study && line->study->next_pass == line->lane->sched->passes;
}

enum sched_wait sched_wait_of(const struct sched_job *job)
{
	struct sched_line *line = job->line;
	if (job_throttled(job))
		return WAIT_THROTTLE;
	if (line->study && line->study->booked &&
	    !turn_before(&line->study->last_booked, &(struct turn){ 0, job->arrival, .id = job->id }))
		return WAIT_PREEMPTION;
	return reason_of(line).wait
		       ?: is_next(line) && job == line_first(line) ? WAIT_RESOURCES
								   : WAIT_PRIORITY;
}

struct sched_obstacle sched_obstacle_of(const struct sched_job *job)
{
	return job->line ? reason_of(job->line).obstacle : (struct sched_obstacle){ 0 };
}

uint32_t sched_reservation_in_way(const struct sched_job *job)
{
	return job->line ? reason_of(job->line).reservation : 0;
}

static bool want_same_node(const struct sched *sched, const struct sched_job *a, const struct sched_job *b)
{
	for (uint32_t node = 0; node < sched->nodes.count; node++)
		if (sched_could_use(sched, node, &a->request, OUTLOOK_EMPTY) &&
		    sched_could_use(sched, node, &b->request, OUTLOOK_EMPTY))
			return true;
	return false;
}

/* Scavengers go after all others. */
static bool goes_before(struct sched *sched, const struct sched_job *a, const struct sched_job *b)
{
	bool a_scavenges = !(a->request.partitions & ~sched->scavengers);
	bool b_scavenges = !(b->request.partitions & ~sched->scavengers);
	struct turn x = turn_of(sched, a), y = turn_of(sched, b);
	return a_scavenges != b_scavenges ? b_scavenges : turn_before(&x, &y);
}

static void count_rivals(struct sched *sched, struct sched_line *line, const struct sched_job *job,
			 struct sched_rivals *rivals)
{
	const struct sched_job *other = line_first(line);
	if (!goes_before(sched, other, job) || sched_wait_of(other) > WAIT_RESOURCES)
		return;
	if (is_next(line) ? !want_same_node(sched, other, job)
			  : !(other->request.partitions & job->request.partitions))
		return;
	if (is_next(line) && (!rivals->first || goes_before(sched, other, rivals->first)))
		rivals->first = other;
	for (; other && goes_before(sched, other, job); other = TAILQ_NEXT(other, entry))
		rivals->ahead += MAX(other->copies, 1);
}

struct sched_rivals sched_rivals_of(struct sched *sched, const struct sched_job *job)
{
	struct sched_rivals rivals = { 0 };
	VEC_EACH(lane, &sched->lanes) {
		VEC_EACH(seat, &(*lane)->seats)
			count_rivals(sched, turn_line(&seat->turn), job, &rivals);
		/* Lines without a seat go by arrival, which is near enough for so many. */
		if ((*lane)->partitions & job->request.partitions)
			VEC_EACH(turn, &(*lane)->behind)
				rivals.ahead += turn_before(
					turn, &(struct turn){ -job->nice, job->arrival, .id = job->id });
	}
	return rivals;
}

bool sched_would_start(struct sched *sched, const struct sched_job *job, const struct sched_request *request,
		       int64_t time_limit_s)
{
	const struct sched_line *line = job->line;
	bool ranked = job == line_first(line) && line->study && line->study->ranked_pass == sched->passes;
	bool starts = false;
	for (uint64_t left = request->partitions; left && !starts; left &= left - 1) {
		struct door door = door_of(sched, line->lane, __builtin_ctzll(left));
		struct view view = door_view(line->lane, &door, time_limit_s);
		view.rank = ranked ? MIN(view.rank, line->study->rank) : view.rank;
		struct sched_amounts allowance = headroom_of(sched, &door.limits, &view);
		view.allowance = &allowance;
		starts = !door_bars(sched, &door, time_limit_s) && place_job(sched, request, &view, NULL);
		VEC_FREE(&door.limits);
	}
	return starts;
}
