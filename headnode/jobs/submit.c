/* Accepting a job, and queueing it. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/jobs/job.h"
#include "headnode/jobs/methods.h"
#include "lib/text.h"
#include "lib/units.h"

#define COUNT_MAX 10000000
#define NAME_BYTES_MAX 1024
#define TEXT_BYTES_MAX 65536

/* All that a submitter may set. */
static const struct field submitted_fields[] = {
	FIELD_AS("request", struct job, request_id),
	FIELD(struct job, name),
	FIELD(struct job, partition),
	FIELD(struct job, directory),
	FIELD(struct job, required),
	FIELD(struct job, excluded),
	FIELD(struct job, time_limit_s),
	FIELD(struct job, interactive),
	FIELD(struct job, no_requeue),
	FIELD(struct job, held),
	{ 0 },
};

void shape_free(struct sched_request *shape)
{
	fields_free(shape_fields, shape);
	VEC_FREE(&shape->required);
	VEC_FREE(&shape->excluded);
}

static int resolve_list(const struct cluster *cluster, const char *text, node_numbers *numbers,
			struct err *err)
{
	AUTO(node_list_free) node_list nodes = { 0 };
	int r = text ? nodes_select(cluster, text, SELECT_NAMES_ONLY, &nodes, err) : 0;
	VEC_EACH(node, &nodes)
		VEC_PUSH(numbers, (*node)->id);
	return r < 0 ? err_prefix(err, r, "Invalid node name specified") : 0;
}

int shape_resolve(const struct cluster *cluster, struct sched_request *shape, const char *required,
		  const char *excluded, struct err *err)
{
	uint32_t most =
		MAX(MAX(shape->min_nodes, shape->max_nodes), MAX(shape->tasks, shape->tasks_per_node));
	if (MAX(most, shape->cpus_per_task) > COUNT_MAX)
		return err_set(err, -ERANGE, "a count of nodes, tasks or CPUs is over the limit of %d",
			       COUNT_MAX);
	if (shape->memory_per_node_mb < SCHED_MEMORY_ALL || shape->memory_per_cpu_mb < 0 ||
	    MAX(shape->memory_per_node_mb, shape->memory_per_cpu_mb) > 1024 * TIB / MIB)
		return err_set(err, -ERANGE, "the memory asked for is out of range");
	if (shape->constraint &&
	    (strlen(shape->constraint) > NAME_BYTES_MAX || !sched_constraint_valid(shape->constraint)))
		return err_set(err, -EINVAL,
			       "Invalid feature specification '%.100s': expected features joined by & or |",
			       shape->constraint);
	if (shape->gpu_type && strlen(shape->gpu_type) > NAME_BYTES_MAX)
		return err_set(err, -EINVAL, "the type of GPU is too long");
	int r = resolve_list(cluster, required, &shape->required, err);
	return r < 0 ? r : resolve_list(cluster, excluded, &shape->excluded, err);
}

void job_queue(struct step *step, struct job *job)
{
	const struct config *config = step->cluster->config;
	struct sched *sched = jobs_of(step->cluster)->sched;
	int partition = config_find_partition(config, job->partition);
	sched_dequeue(sched, &job->sched);
	job->stuck = NULL;
	if (job->held)
		job->stuck = job->held_by_admin ? "JobHeldAdmin" : "JobHeldUser";
	else if (partition < 0)
		job->stuck = "PartitionConfig";
	else if ((uint64_t)job->time_limit_s > (uint64_t)config->partitions.items[partition].max_time_s)
		job->stuck = "PartitionTimeLimit";
	if (job->stuck)
		return;
	job->sched.request.partition = partition;
	sched_enqueue(sched, &job->sched);
}

static int refuse_size(const struct cluster *cluster, const struct job *job, struct err *err)
{
	struct sched_size most = { 0 };
	VEC_EACH(each, &cluster->nodes) {
		const struct node *node = *each;
		if (!(node->partitions >> job->sched.request.partition & 1) || node->class == CLASS_STORAGE)
			continue;
		most.cpus = MAX(most.cpus, node->size.cpus);
		most.gpus = MAX(most.gpus, node->size.gpus);
		most.memory_mb = MAX(most.memory_mb, node->size.memory_mb);
	}
	if (!most.cpus)
		return err_set(err, -ENODEV,
			       "Requested node configuration is not available: partition %s has no nodes "
			       "that run jobs",
			       job->partition);
	return err_set(
		err, -ENODEV,
		"Requested node configuration is not available: in partition %s, the most that a node has is "
		"%u CPUs, %" PRId64 "M of memory and %u GPUs%s",
		job->partition, most.cpus, most.memory_mb, most.gpus,
		job->sched.request.constraint || job->sched.request.gpu_type
			? "; check --constraint and the type of GPU too"
		: job->required || job->excluded ? "; check --nodelist and --exclude too"
						 : "");
}

/* A word that no node has is far more likely a slip than a wish to wait for new hardware. */
static int check_words(const struct cluster *cluster, enum fact fact, const char *asked, const char *what,
		       struct err *err)
{
	AUTO(freep) char *copy = xstrdup(asked ? asked : "");
	for (char *rest = copy, *word; (word = strsep(&rest, "&,|()"));) {
		bool found = !*word;
		for (size_t i = 0; !found && i < cluster->nodes.count; i++) {
			const char *words = FACT_TEXT(&cluster->nodes.items[i]->facts, fact);
			found = words && text_list_has_any_case(words, word);
		}
		if (!found)
			return err_set(err, -ENOENT,
				       "Invalid %s specification: no node has '%.60s'; sinfo -o '%%N %%%c' "
				       "lists what they have",
				       what, word, fact == FACT_GPU ? 'G' : 'f');
	}
	return 0;
}

static int apply_partition(const struct config *config, struct job *job, struct err *err)
{
	int number =
		config_find_partition(config, job->partition ? job->partition : config->default_partition);
	if (number < 0) {
		AUTO(buf_free) struct buf names = { 0 };
		VEC_EACH(each, &config->partitions)
			buf_printf(&names, "%s%s", names.len ? ", " : "", each->name);
		return err_set(err, -ENOENT, "invalid partition specified: %.100s; expected one of %s",
			       job->partition, buf_str(&names));
	}
	const struct partition *partition = &config->partitions.items[number];
	struct sched_request *shape = &job->sched.request;
	str_replace(&job->partition, partition->name);
	shape->partition = number;
	if (!job->time_limit_s)
		job->time_limit_s = partition->default_time_s;
	if (!shape->memory_per_node_mb && !shape->memory_per_cpu_mb)
		shape->memory_per_cpu_mb = howmany(config->default_memory_per_cpu_bytes, MIB);
	return 0;
}

static bool longer(const char *text, size_t most)
{
	return text && strlen(text) > most;
}

/* For what every user's terminal shows. The job's real directory is in its context. */
static void make_printable(char **text)
{
	AUTO(freep) char *raw = *text;
	*text = raw ? text_printable(raw, strlen(raw)) : NULL;
}

static int read_submission(const struct cluster *cluster, const struct request *request, struct job *job,
			   struct err *err)
{
	int r = fields_read(submitted_fields, request->header, job, err);
	r = r < 0 ? r
		  : fields_read(shape_fields, json_object_get(request->header, "shape"), &job->sched.request,
				err);
	if (r < 0)
		return r;
	if (!job->name || longer(job->name, NAME_BYTES_MAX))
		return err_set(err, -EINVAL, "a job needs a name of at most %d bytes", NAME_BYTES_MAX);
	if (longer(job->directory, PATH_MAX) || longer(job->required, TEXT_BYTES_MAX) ||
	    longer(job->excluded, TEXT_BYTES_MAX))
		return err_set(err, -E2BIG, "the working directory or a node list is too long");
	if (job->time_limit_s < TIME_UNLIMITED || job->time_limit_s > INT32_MAX)
		return err_set(err, -ERANGE, "the time limit is out of range");
	make_printable(&job->name);
	make_printable(&job->directory);

	r = apply_partition(cluster->config, job, err);
	r = r < 0 ? r : shape_resolve(cluster, &job->sched.request, job->required, job->excluded, err);
	r = r < 0 ? r : check_words(cluster, FACT_FEATURE, job->sched.request.constraint, "feature", err);
	r = r < 0 ? r
		  : check_words(cluster, FACT_GPU, job->sched.request.gpu_type, "generic resource (gres)",
				err);
	if (r >= 0 && !job->held && !sched_has_node_for(jobs_of(cluster)->sched, &job->sched.request))
		return refuse_size(cluster, job, err);
	return r;
}

static void keep_blobs(struct step *step, struct job *job, const struct span parts[PART_COUNT],
		       const struct submission *submission)
{
	char **hashes[PART_COUNT] = {
		[PART_SCRIPT] = &job->script,
		[PART_ENVIRONMENT] = &job->environment,
		[PART_CONTEXT] = &job->context,
	};
	for (int i = 0; i < PART_COUNT; i++) {
		struct change *change =
			batch_add(&step->out->batch, CHANGE_KEEP_BLOB, job->sched.id, parts[i]);
		memcpy(change->hash, submission->hashes[i], HASH_HEX_SIZE);
		*hashes[i] = xstrdup(submission->hashes[i]);
	}
}

static int acknowledge(struct step *step, const struct request *request, const struct job *job)
{
	json_t *header = js_pack("{s:I}", "job", (json_int_t)job->sched.id);
	if (streq(job->stuck, "PartitionTimeLimit"))
		js_set_text(header, "warning",
			    "the time limit is over the partition's, so the job will not start; see sinfo");
	return reply(step, request->ticket, header, NULL);
}

int method_job_submit(struct step *step, const struct request *request, struct err *err)
{
	struct jobs *jobs = jobs_of(step->cluster);
	const char *request_id = js_str_or_empty(request->header, "request");
	if (!host_label_valid(request_id, strlen(request_id)))
		return err_set(err, -EINVAL, "a submission needs a request id");
	AUTO(freep) char *key = job_request_key(request->uid, request_id);
	const struct job *earlier = job_find(jobs, js_int(jobs->requests, key));
	if (earlier)
		return acknowledge(step, request, earlier);

	/* A login node is believed about the user, but not about the group. */
	uint32_t gid = request->gid == GID_UNKNOWN ? request->submission->gid : request->gid;
	if (gid == GID_UNKNOWN)
		return err_set(err, -ENOENT, "user %u has no account on the head node", request->uid);
	struct span parts[PART_COUNT];
	AUTO(job_freep) struct job *job = xcalloc(1, sizeof(*job));
	int r = launch_parts_split(request->payload, parts, err);
	r = r < 0 ? r : read_submission(step->cluster, request, job, err);
	if (r < 0)
		return r;

	job->sched.id = ++jobs->last_id;
	job->uid = request->uid;
	job->gid = gid;
	job->user = xstrdup(request->submission->user);
	job->home = xstrdup(request->submission->home);
	job->groups = xstrdup(request->submission->groups);
	job->submit_ms = job->watched_ms = step->now_ms;
	if (!job->interactive)
		keep_blobs(step, job, parts, request->submission);
	batch_put(&step->out->batch, RECORD_JOB_COUNTER, 0,
		  js_pack("{s:I}", "last_id", (json_int_t)jobs->last_id));
	job_queue(step, job);
	job_changed(step, job);
	acknowledge(step, request, job);
	job_add(jobs, TAKE(job));
	return 0;
}
