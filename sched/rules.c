/* The settings of limits and access. No pass obeys them yet. */
#include <sys/param.h>

#include "sched/internal.h"

struct sched_qos {
	struct sched_qos_rules rules;
};

const struct sched_amounts sched_no_limits = { { -1, -1, -1, -1, -1 } };

void sched_limit_owner(UNUSED struct sched *sched, struct sched_owner *owner, struct sched_amounts together,
		       struct sched_amounts each_job)
{
	owner->together = together;
	owner->each_job = each_job;
}
struct sched_amounts sched_owner_holds(const struct sched_owner *owner)
{
	return (struct sched_amounts){ .of[RESOURCE_CPUS] = owner->cpus };
}
struct sched_qos *sched_add_qos(UNUSED struct sched *sched)
{
	return xcalloc(1, sizeof(struct sched_qos));
}
void sched_set_qos(UNUSED struct sched *sched, struct sched_qos *qos, const struct sched_qos_rules *rules)
{
	qos->rules = *rules;
}
void sched_set_licence(UNUSED struct sched *sched, UNUSED uint32_t number, UNUSED uint32_t count)
{
}
uint32_t sched_licences_used(UNUSED const struct sched *sched, UNUSED uint32_t number)
{
	return 0;
}
struct sched_obstacle sched_obstacle_of(UNUSED const struct sched_job *job)
{
	return (struct sched_obstacle){ 0 };
}
struct sched_obstacle sched_lasting_obstacle(UNUSED struct sched *sched, UNUSED const struct sched_job *job)
{
	return (struct sched_obstacle){ 0 };
}
void sched_set_partition(UNUSED struct sched *sched, UNUSED uint32_t partition,
			 UNUSED const struct sched_partition_rules *rules)
{
}
void sched_set_windows(UNUSED struct sched *sched, UNUSED const struct sched_window *windows,
		       UNUSED size_t count, UNUSED const zone_changes *zone)
{
}
int64_t sched_next_window_s(const struct sched *sched, UNUSED const struct sched_job *job)
{
	return sched->now_s;
}
void sched_set_reservation(UNUSED struct sched *sched, UNUSED const struct sched_reservation *reservation)
{
}
void sched_drop_reservation(UNUSED struct sched *sched, UNUSED uint32_t id)
{
}
uint32_t sched_reservation_in_way(UNUSED const struct sched_job *job)
{
	return 0;
}
int64_t sched_node_busy_until_s(UNUSED const struct sched *sched, UNUSED uint32_t node)
{
	return 0;
}
void sched_set_place(UNUSED struct sched *sched, UNUSED uint32_t node, UNUSED uint32_t kind,
		     UNUSED uint32_t network_switch)
{
}
bool sched_take_preemption(UNUSED struct sched *sched, UNUSED struct sched_preemption *ret_preemption)
{
	return false;
}
bool sched_has_more(const struct sched *sched)
{
	return sched->changed;
}
bool sched_move_owner(struct sched *sched, struct sched_owner *owner, struct sched_owner *parent)
{
	for (const struct sched_owner *above = parent; above; above = above->parent)
		if (above == owner)
			return false;
	owner_charge(sched, owner->parent, -owner->cpus);
	owner->parent = parent;
	owner_charge(sched, owner->parent, owner->cpus);
	sched->standings_fresh = false;
	return true;
}
void sched_set_shares(struct sched *sched, struct sched_owner *owner, uint32_t shares)
{
	owner->shares = MAX(shares, 1);
	sched->standings_fresh = false;
}
void sched_set_usage(struct sched *sched, struct sched_owner *owner, int64_t cpu_s)
{
	owner->cpu_s = (double)cpu_s;
	owner->as_of_s = sched->now_s;
	sched->standings_fresh = false;
}
