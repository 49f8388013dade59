/* A job's script, environment and context. Only the store has them, under the id of the job or of its array.
 */
#include "headnode/jobs/job.h"

static int64_t keeper_of(const struct job *job)
{
	return job->array_id ? job->array_id : job->sched.id;
}

void job_keep_payload(struct step *step, struct job *job, const struct span parts[PART_COUNT],
		      const struct submission *submission)
{
	for (int i = 0; i < PART_COUNT; i++) {
		struct change *change =
			batch_add(&step->out->batch, CHANGE_KEEP_BLOB, keeper_of(job), parts[i]);
		change->blob.part = i;
		memcpy(change->blob.hash, submission->hashes[i], HASH_HEX_SIZE);
	}
}

void job_attach_payload(const struct job *job, struct action *order)
{
	order->type = ACTION_LAUNCH;
	order->payload_of = keeper_of(job);
}

struct history_query job_script_query(const struct job *job)
{
	return (struct history_query){ .type = HISTORY_BLOB, .job_id = keeper_of(job), .part = PART_SCRIPT };
}
