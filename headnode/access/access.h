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

/* If a partition or a reservation names the account or QOS, appends which and returns true. */
bool access_names_account(const struct cluster *cluster, const char *account, struct buf *out);
bool access_names_qos(const struct cluster *cluster, const char *qos, struct buf *out);
