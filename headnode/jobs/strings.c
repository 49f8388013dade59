/* Strings that jobs share. A million jobs have few users, folders and partitions between them. */
#include "headnode/jobs/job.h"
#include "lib/text.h"

struct shared {
	uint32_t uses;
	char text[];
};

/* One cluster at a time has jobs in memory, and jobs that are read from the history share nothing. */
static struct table pool;

static bool has_text(const void *shared, const void *text)
{
	return streq(((const struct shared *)shared)->text, text);
}

static char *share(const char *text)
{
	uint32_t hash = table_hash(text, 0);
	struct shared *shared = table_find(&pool, hash, has_text, text);
	if (!shared) {
		size_t size = strlen(text) + 1;
		shared = xcalloc(1, sizeof(*shared) + size);
		memcpy(shared->text, text, size);
		table_add(&pool, hash, shared);
	}
	shared->uses++;
	return shared->text;
}

static struct shared *holder(char *text)
{
	return (struct shared *)(text - offsetof(struct shared, text));
}

static void release(char *text)
{
	struct shared *shared = holder(text);
	if (--shared->uses)
		return;
	table_remove(&pool, table_hash(text, 0), shared);
	free(shared);
}

static char **member(struct job *job, const struct field *f)
{
	return (char **)((char *)job + f->offset);
}

void job_share_text(struct job *job)
{
	for (const struct field *f = job_text_fields; !job->shares_text && f->key; f++) {
		AUTO(freep) char *own = *member(job, f);
		if (own)
			*member(job, f) = share(own);
	}
	job->shares_text = true;
}

void job_own_text(struct job *job)
{
	for (const struct field *f = job_text_fields; job->shares_text && f->key; f++) {
		char *shared = *member(job, f);
		if (shared) {
			*member(job, f) = xstrdup(shared);
			release(shared);
		}
	}
	job->shares_text = false;
}

void job_free_text(struct job *job)
{
	for (const struct field *f = job_text_fields; job->shares_text && f->key; f++)
		if (*member(job, f))
			release(TAKE(*member(job, f)));
	fields_free(job_text_fields, job);
}

bool job_name_is_unique(const struct job *job)
{
	return job->shares_text ? holder(job->name)->uses == 1
				: !table_find(&pool, table_hash(job->name, 0), has_text, job->name);
}
