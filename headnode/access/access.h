/* access.h - who may run where and when: partitions' rules, time windows, reservations and licences. */
#pragma once

#include "headnode/jobs/job.h"

NONNULL_RESULT struct access *access_new(void);
void access_free(struct access *access);
/* For RECORD_RESERVATION. */
int access_load(struct cluster *cluster, int64_t number, const json_t *body, struct err *err);
/* Refuses a configuration that names what does not exist. */
int access_check_config(const struct cluster *cluster, const struct config *config, struct err *err);
/* After loading, and after each change of the configuration, before the jobs are queued again. */
void access_configured(struct step *step);
void access_tick(struct step *step);
/* Tells the scheduler what kind of node it is, and where. */
void access_node_changed(struct step *step, const struct node *node);
/* For a job that is in no queue: sets its user, licences and reservation for the scheduler. */
void access_attach(const struct cluster *cluster, struct job *job);
/* After a pass: ends the scavengers' jobs that it wants gone. True if there were any. */
bool access_preempt(struct step *step);

/* Those of @partitions that are open to the job's user, groups, account and QOS, for a job of @time_s. */
uint64_t access_partitions(const struct cluster *cluster, const struct job *job, uint64_t partitions,
			   int64_t time_s);
/* Refuses a job that none of its partitions is open to, or whose reservation or licences it cannot have. */
int access_admit(const struct cluster *cluster, struct job *job, struct err *err);
/* Gives a job its partition's memory, or the CPUs that go with the memory that it asks for. */
void access_fit_memory(const struct cluster *cluster, struct job *job, struct buf *warnings);
/* Slurm's word for what keeps a job out of the queue, or NULL. Otherwise it has its partitions. */
const char *access_bar(const struct cluster *cluster, struct job *job);
/* Slurm's word for a queued job's WAIT_RESERVED. */
NONNULL_RESULT const char *access_reserved_word(const struct job *job);
/* Whether a reservation has the node now, or will have by @time_s. */
bool access_reserves(const struct cluster *cluster, uint32_t node_id, int64_t time_s);
/* "maint" or "reserved" while a reservation has the node; else NULL. */
const char *access_node_word(const struct cluster *cluster, uint32_t node_id);
NONNULL_RESULT json_t *access_describe_partition(const struct config *config,
						 const struct partition *partition);

/* For a queued job that a rule holds back, appends whole sentences and returns true. */
bool access_explain(const struct step *step, const struct job *job, json_t *sentences);
/*
 * These append a sentence without its full stop, and return true: if its partitions or its reservation are
 * closed to the job; if their rules will never let it start, once it is attached; and if @obstacle is one of
 * theirs.
 */
bool access_explain_bar(const struct cluster *cluster, const struct job *job, struct buf *out);
bool access_explain_never(const struct cluster *cluster, const struct job *job, struct buf *out);
bool access_explain_obstacle(const struct cluster *cluster, const struct job *job,
			     const struct sched_obstacle *obstacle, struct buf *out);

method_fn method_access_list, method_reservation_set, method_reservation_delete;

/* If a partition or a reservation names the account or QOS, appends which and returns true. */
bool access_names_account(const struct cluster *cluster, const char *account, struct buf *out);
bool access_names_qos(const struct cluster *cluster, const char *qos, struct buf *out);
