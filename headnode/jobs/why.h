/* why.h - explanations of a job. Each appends whole sentences to a JSON list. */
#pragma once

#include "headnode/jobs/job.h"

void why_say(json_t *sentences, const char *fmt, ...) PRINTF(2, 3);
void why_job(const struct step *step, const struct job *job, json_t *sentences);
void why_array(const struct array *array, json_t *sentences);
void why_waiting(const struct step *step, const struct job *job, json_t *sentences);
void why_ended(const struct cluster *cluster, const struct job *job, json_t *sentences);
void why_dependency(const struct step *step, const struct job *job, json_t *sentences);
void why_smaller(const struct step *step, const struct job *job, json_t *sentences);
void why_gpu_partition(const struct cluster *cluster, const struct job *job, json_t *sentences);
void why_recalled(struct step *step, uint64_t peer, const struct msg *answer);
