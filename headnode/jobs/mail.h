/* mail.h - mail about jobs. Each mail_of_*() sends only what the job has asked for. */
#pragma once

#include "headnode/jobs/job.h"

/* Puts the job's addresses and events into their usual form. */
int mail_check(struct job *job, struct buf *warnings, struct err *err);
/* Sends what the job has asked for. @event is one of Slurm's names. */
void mail_event(struct step *step, const struct job *job, const char *event);
void mail_of_start(struct step *step, const struct job *job, bool first_of_array);
void mail_of_time(struct step *step, struct job *job, int64_t percent);
void mail_of_end(struct step *step, const struct job *job);
