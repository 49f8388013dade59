/* How a job ended, what to ask for next time, and what it wasted. */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "headnode/access/access.h"
#include "headnode/jobs/fit.h"
#include "headnode/jobs/why.h"
#include "lib/text.h"
#include "lib/units.h"

/* Shorter jobs are mostly start-up, and their figures say little. */
#define TELLING_S 10
#define IDLE_MEMORY_MIN_MB 4096

/* Rounded up to what a person would type. */
static struct unit_text memory_option(int64_t mb)
{
	struct unit_text text;
	snprintf(text.s, sizeof(text.s), "%" PRId64 "%s", mb > 2048 ? howmany(mb, 1024) : mb,
		 mb > 2048 ? "G" : "M");
	return text;
}

static void advise(const struct cluster *cluster, const struct job *job, struct sched_request shape,
		   int64_t time_s, const char *option, json_t *sentences)
{
	AUTO(buf_free) struct buf names = { 0 };
	shape.partitions =
		access_partitions(cluster, job, partitions_named(cluster->config, job->partition), time_s);
	if (sched_place(jobs_of(cluster)->sched, &shape, OUTLOOK_ALL_UP, NULL) >= 0)
		why_say(sentences, "Try %s, which partition %s allows.", option, job->partition);
	else if (fit_name_partitions(cluster, job, shape, time_s, &names))
		why_say(sentences, "Try %s. Partition %s cannot give that, so add --partition=%s.", option,
			job->partition, names.data);
	else
		why_say(sentences, "No partition allows %s, so the work must be split up.", option);
}

static void explain_memory(const struct cluster *cluster, const struct job *job, json_t *sentences)
{
	const struct result *result = &job_run(job)->result;
	why_say(sentences,
		"The kernel killed %" PRId64
		" of its processes on %s, where it reached %s and had asked for %s.",
		result->oom_kills, result->peak_node ? result->peak_node : job_run(job)->nodes,
		format_size(result->peak_bytes).s, format_size(result->peak_limit_mb * MIB).s);
	if (job->state == STATE_OUT_OF_MEMORY && !result->exit_code && !result->signal)
		why_say(sentences, "The script went on and exited with 0, so its results may be incomplete.");
	/* It was stopped on its way up, so how much it needs is not known. */
	struct sched_request shape = job->sched.request;
	struct sched_size most;
	struct job_size total;
	fit_measure(cluster, UINT64_MAX, &most, &total);
	int64_t mb = 2 * result->peak_limit_mb;
	mb = mb > 2048 ? roundup(mb, 1024) : mb;
	if (mb > most.memory_mb && most.memory_mb / 1024 * 1024 > result->peak_limit_mb)
		mb = most.memory_mb / 1024 * 1024;
	shape.memory_per_cpu_mb = shape.memory_per_gpu_mb = 0;
	shape.memory_per_node_mb = mb;
	AUTO(freep) char *option = xasprintf("--mem=%s", memory_option(mb).s);
	advise(cluster, job, shape, job->sched.time_limit_s, option, sentences);
}

/* Twice what it had, or else the most that a partition which suits it allows, if that is any more. */
static int64_t time_to_try(const struct cluster *cluster, const struct job *job)
{
	int64_t twice_s = MIN(roundup(2 * job->sched.time_limit_s, 60), INT32_MAX), most_s = 0;
	struct sched_request shape = job->sched.request;
	VEC_EACH(partition, &cluster->config->partitions) {
		shape.partitions = (uint64_t)1 << (partition - cluster->config->partitions.items);
		if (sched_place(jobs_of(cluster)->sched, &shape, OUTLOOK_ALL_UP, NULL) >= 0)
			most_s =
				MAX(most_s, (int64_t)MIN((uint64_t)partition->max_time_s, (uint64_t)twice_s));
	}
	return most_s > job->sched.time_limit_s ? most_s : twice_s;
}

static void explain_time(const struct cluster *cluster, const struct job *job, json_t *sentences)
{
	int64_t time_s = time_to_try(cluster, job);
	AUTO(freep) char *option = xasprintf("--time=%s", format_duration(time_s).s);
	advise(cluster, job, job->sched.request, time_s, option, sentences);
	if (!job->warn_signal && !job->interactive)
		why_say(sentences, "With --signal=B:USR1@300, its script gets a signal five minutes before "
				   "the end, to save its work.");
}

static const char *exit_hint(uint32_t code)
{
	return code == 127   ? ", which a shell gives when a command is not found"
	       : code == 126 ? ", which a shell gives when a file cannot be run"
			     : "";
}

static void explain_failure(const struct job *job, const char *label, const char *took, json_t *sentences)
{
	const struct result *result = &job_run(job)->result;
	uint32_t signal = result->signal            ? result->signal
			  : result->exit_code > 128 ? result->exit_code - 128
						    : 0;
	const char *name = signal ? sigabbrev_np((int)signal) : NULL;
	if (result->failure && job_run(job)->ready && job_elapsed_s(job, 0) >= TELLING_S)
		why_say(sentences, "Job %s failed after %s: %s.", label, took, result->failure);
	else if (result->failure)
		why_say(sentences, "Job %s could not run: %s.", label, result->failure);
	else if (result->signal)
		why_say(sentences, "Job %s was killed by signal %u (%s) after %s.", label, signal,
			name ? name : "real-time", took);
	else
		why_say(sentences, "Job %s failed after %s with exit status %u%s%s%s.", label, took,
			result->exit_code, exit_hint(result->exit_code),
			name ? ", which a shell gives when a command is killed by SIG" : "",
			name ? name : "");
	if (!result->failure && !job->interactive)
		why_say(sentences,
			"Its own messages are in the file that 'sacct -X -j %s -o StdErr%%200' names.",
			label);
}

static void explain_outcome(const struct cluster *cluster, const struct job *job, json_t *sentences)
{
	const struct run *run = job_run(job);
	AUTO(freep) char *label = job_label(job);
	struct unit_text took = format_duration(job_elapsed_s(job, 0));
	const char *who = !run->cancelled ? NULL : run->cancelled_by == job->uid ? job->user : "an admin";
	switch (job->state) {
	case STATE_COMPLETED:
		why_say(sentences, "Job %s completed on %s in %s.", label, run->nodes, took.s);
		if (run->derived_exit_code || run->derived_signal)
			why_say(sentences,
				"But one of its steps ended with %s %u; 'sacct -j %s' shows which.",
				run->derived_signal ? "signal" : "exit status",
				run->derived_signal ? run->derived_signal : run->derived_exit_code, label);
		break;
	case STATE_OUT_OF_MEMORY:
		why_say(sentences, "Job %s ran out of memory, and ended after %s.", label, took.s);
		break;
	case STATE_TIMEOUT:
		why_say(sentences, "Job %s was stopped at its time limit of %s.", label,
			format_duration(job->sched.time_limit_s).s);
		explain_time(cluster, job, sentences);
		break;
	case STATE_NODE_FAIL:
		why_say(sentences,
			"Job %s was lost after %s, because %s. That is no fault of the job's. It was not run "
			"again, %s.",
			label, took.s, run->result.failure ? run->result.failure : "a node failed",
			job->interactive ? "as it was interactive" : "as it has --no-requeue");
		break;
	case STATE_PREEMPTED:
		why_say(sentences,
			"Job %s ran in the scavenger partition %s, and was ended after %s because another "
			"job needed its room. It was not run again, %s.",
			label, job->partition, took.s,
			job->interactive ? "as it was interactive" : "as it has --no-requeue");
		break;
	case STATE_DEADLINE:
		why_say(sentences,
			"Job %s never started%s, because it could no longer end by its deadline of %s.",
			label, job->restarts ? " again" : "", format_time(job->deadline_ms).s);
		break;
	case STATE_CANCELLED:
		why_say(sentences, "Job %s was cancelled %s%s at %s, %s%s.", label,
			who                ? "by "
			: job->doomed      ? "because its dependency failed"
			: job->interactive ? "because its srun or salloc went away"
					   : "by request",
			who ? who : "", format_time(run->end_ms).s,
			run->start_ms ? "after running for " : "before it started",
			run->start_ms   ? took.s
			: job->restarts ? " again"
					: "");
		break;
	default:
		explain_failure(job, label, took.s, sentences);
	}
}

void why_gpu_partition(const struct cluster *cluster, const struct job *job, json_t *sentences)
{
	uint64_t partition = partitions_named(cluster->config, job->partition);
	bool all_have_gpus = partition && job_run(job)->parts.count && !job_size(job).gpus;
	VEC_EACH(node, &cluster->nodes)
		all_have_gpus &= !((*node)->partitions & partition) || (*node)->size.gpus;
	if (all_have_gpus)
		why_say(sentences,
			"It is in the GPU partition %s but asked for no GPU, and so got none. Add "
			"--gres=gpu:1, or use "
			"another partition.",
			job->partition);
}

static void explain_cpus(const struct job *job, int64_t elapsed_ms, json_t *sentences)
{
	const struct run *run = job_run(job);
	int64_t cpus = job_size(job).cpus;
	double busy = (double)(run->result.user_ms + run->result.system_ms) / (double)elapsed_ms;
	if (run->busy_threads >= 2 * run->busy_cpus && run->busy_threads >= run->busy_cpus + 2)
		why_say(sentences,
			"It kept %u threads busy on %u CPU%s%s. Ask for --cpus-per-task=%u, or make the "
			"program use fewer, "
			"as with OMP_NUM_THREADS=$SLURM_CPUS_ON_NODE.",
			run->busy_threads, run->busy_cpus, run->busy_cpus == 1 ? "" : "s",
			run->uncontained ? " of its own" : ", so they had to take turns", run->busy_threads);
	else if (cpus > 1 && busy < 0.55 * (double)cpus)
		why_say(sentences,
			"It kept %.1f of its %" PRId64
			" CPUs busy on average. Ask for fewer, or check that the program "
			"is %s.",
			busy, cpus,
			job_run(job)->parts.count > 1 || job->sched.request.tasks > 1
				? "started with srun or mpirun"
				: "told to use them all");
}

static void explain_waste(const struct job *job, json_t *sentences)
{
	const struct result *result = &job_run(job)->result;
	int64_t elapsed_ms = job_run(job)->end_ms - job_run(job)->start_ms,
		peak_mb = howmany(result->peak_bytes, MIB);
	if (!result->measured || elapsed_ms < TELLING_S * SECOND_MS)
		return;
	explain_cpus(job, elapsed_ms, sentences);
	if (job_run(job)->idle_gpus && job_size(job).gpus == 1)
		why_say(sentences,
			"It never used its GPU. Ask for none, or check that the program can use one.");
	else if (job_run(job)->idle_gpus)
		why_say(sentences,
			"It never used %u of its %" PRId64
			" GPUs. Ask for fewer, or check that the program can use them.",
			job_run(job)->idle_gpus, job_size(job).gpus);
	if (job->state == STATE_COMPLETED && !job_run(job)->uncontained && peak_mb &&
	    result->peak_limit_mb >= IDLE_MEMORY_MIN_MB && peak_mb < result->peak_limit_mb / 4)
		why_say(sentences,
			"It used at most %s of the %s of memory that it had on a node. With --mem=%s it "
			"would start sooner.",
			format_size(result->peak_bytes).s, format_size(result->peak_limit_mb * MIB).s,
			memory_option(roundup(peak_mb * 3 / 2 + 1, 100)).s);
}

void why_ended(const struct cluster *cluster, const struct job *job, json_t *sentences)
{
	explain_outcome(cluster, job, sentences);
	if (job_run(job)->result.oom_kills)
		explain_memory(cluster, job, sentences);
	explain_waste(job, sentences);
	why_gpu_partition(cluster, job, sentences);
}
