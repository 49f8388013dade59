/* Fences, look-ups of other nodes' data, and news of tasks: all go through the runner and srun. */
#include <pthread.h>

#include "bmc-agent/pmix/server.h"
#include "lib/file.h"

/* Mail is one of these, a tag and a number, each but the tag in 32 bits. */
enum mail_kind {
	MAIL_QUESTION, /* the number is a rank */
	MAIL_ANSWER,   /* it is a status, and the rank's data follows */
};

#define MAIL_HEAD_BYTES (8 + FENCE_TAG_BYTES)

/* Waits for a RECORD_FENCE or a RECORD_MAIL with its tag. The oldest is answered first. */
struct request {
	enum record_type type;
	uint64_t tag;
	pmix_modex_cbfunc_t done;
	void *context;
};

struct asker {
	uint32_t node;
	uint64_t tag;
};

static const struct pmix_step *step;
static pthread_mutex_t requests_lock = PTHREAD_MUTEX_INITIALIZER, send_lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct request) requests;

/* If the runner has gone, the main thread finds out. */
static void tell_runner(enum record_type type, uint32_t number, struct span data)
{
	AUTO(buf_free) struct buf frame = { 0 };
	frame_put(&frame, type, number, data);
	pthread_mutex_lock(&send_lock);
	fd_write_all(PMIX_RUNNER_FD, frame.data, frame.len);
	pthread_mutex_unlock(&send_lock);
}

static void expect(struct request request)
{
	pthread_mutex_lock(&requests_lock);
	VEC_PUSH(&requests, request);
	pthread_mutex_unlock(&requests_lock);
}

static void complete(enum record_type type, const char *tag, pmix_status_t status, struct span data)
{
	struct request found = { 0 };
	pthread_mutex_lock(&requests_lock);
	VEC_EACH(request, &requests)
		if (request->type == type && memcmp(&request->tag, tag, FENCE_TAG_BYTES) == 0) {
			found = *request;
			VEC_REMOVE(&requests, request);
			break;
		}
	pthread_mutex_unlock(&requests_lock);
	char *copy = found.done ? xmemdup(data.data, data.len) : NULL;
	if (found.done)
		found.done(status, copy, data.len, found.context, free, copy);
}

static bool is_ours(const pmix_proc_t *proc)
{
	return strcmp(proc->nspace, step->name) == 0 &&
	       (proc->rank == PMIX_RANK_WILDCARD || proc->rank < step->layout.task_count);
}

/* SplitMix64's mixer. A sum of these tells sets of ranks apart, in whatever order they are listed. */
static uint64_t scramble(uint64_t x)
{
	x += 0x9e3779b97f4a7c15;
	x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
	x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
	return x ^ (x >> 31);
}

static pmix_status_t on_fence(const pmix_proc_t procs[], size_t count, UNUSED const pmix_info_t info[],
			      UNUSED size_t info_count, char *data, size_t len, pmix_modex_cbfunc_t done,
			      void *context)
{
	AUTO(freep) bool *involved = xcalloc(step->layout.nodes.count, sizeof(bool));
	uint32_t nodes = 0;
	uint64_t tag = 0;
	bool everyone = count == 0;
	for (size_t i = 0; i < count; i++) {
		if (!is_ours(&procs[i]))
			return PMIX_ERR_NOT_SUPPORTED;
		tag += scramble(procs[i].rank);
		everyone |= procs[i].rank == PMIX_RANK_WILDCARD;
		if (!everyone && !involved[step->layout.node_of[procs[i].rank]]) {
			involved[step->layout.node_of[procs[i].rank]] = true;
			nodes++;
		}
	}
	expect((struct request){ RECORD_FENCE, tag, done, context });
	AUTO(buf_free) struct buf share = { 0 };
	buf_add(&share, &tag, sizeof(tag));
	buf_add(&share, data, len);
	tell_runner(RECORD_FENCE, everyone ? step->layout.nodes.count : nodes, buf_span(&share));
	return PMIX_SUCCESS;
}

static void send_mail(uint32_t node, enum mail_kind kind, uint64_t tag, uint32_t number, struct span data)
{
	AUTO(buf_free) struct buf mail = { 0 };
	buf_add_u32(&mail, kind);
	buf_add(&mail, &tag, sizeof(tag));
	buf_add_u32(&mail, number);
	buf_add(&mail, data.data, data.len);
	tell_runner(RECORD_MAIL, node, buf_span(&mail));
}

static pmix_status_t on_lookup(const pmix_proc_t *proc, UNUSED const pmix_info_t info[],
			       UNUSED size_t info_count, pmix_modex_cbfunc_t done, void *context)
{
	if (!is_ours(proc) || proc->rank == PMIX_RANK_WILDCARD)
		return PMIX_ERR_NOT_FOUND;
	expect((struct request){ RECORD_MAIL, proc->rank, done, context });
	send_mail(step->layout.node_of[proc->rank], MAIL_QUESTION, proc->rank, proc->rank,
		  (struct span){ 0 });
	return PMIX_SUCCESS;
}

static void answer(pmix_status_t status, char *data, size_t len, void *context)
{
	AUTO(freep) struct asker *asker = context;
	send_mail(asker->node, MAIL_ANSWER, asker->tag, status, (struct span){ data, len });
}

static void take_mail(uint32_t from, struct span mail)
{
	const char *tag = mail.data + 4;
	uint32_t number = get_u32(tag + FENCE_TAG_BYTES);
	if (get_u32(mail.data) == MAIL_ANSWER) {
		complete(RECORD_MAIL, tag, (pmix_status_t)number,
			 (struct span){ mail.data + MAIL_HEAD_BYTES, mail.len - MAIL_HEAD_BYTES });
		return;
	}
	struct asker *asker = xcalloc(1, sizeof(*asker));
	asker->node = from;
	memcpy(&asker->tag, tag, FENCE_TAG_BYTES);
	pmix_proc_t proc;
	PMIX_LOAD_PROCID(&proc, step->name, number);
	pmix_status_t status = PMIx_server_dmodex_request(&proc, answer, asker);
	if (status != PMIX_SUCCESS)
		answer(status, NULL, 0, asker);
}

void pmix_requests_take(const struct record *record)
{
	struct span data = record->data;
	if (record->type == RECORD_FENCE && data.len >= FENCE_TAG_BYTES)
		complete(RECORD_FENCE, data.data, PMIX_SUCCESS,
			 (struct span){ data.data + FENCE_TAG_BYTES, data.len - FENCE_TAG_BYTES });
	if (record->type == RECORD_MAIL && data.len >= MAIL_HEAD_BYTES)
		take_mail(record->number, data);
}

static pmix_status_t on_join(const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
			     UNUSED void *context)
{
	tell_runner(RECORD_MPI_JOIN, proc->rank, (struct span){ 0 });
	return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_leave(const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
			      UNUSED void *context)
{
	tell_runner(RECORD_MPI_LEAVE, proc->rank, (struct span){ 0 });
	return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *proc, UNUSED void *object, int code,
			      UNUSED const char text[], UNUSED pmix_proc_t procs[], UNUSED size_t count,
			      UNUSED pmix_op_cbfunc_t done, UNUSED void *context)
{
	AUTO(buf_free) struct buf data = { 0 };
	buf_add_u32(&data, code);
	tell_runner(RECORD_MPI_ABORT, proc->rank, buf_span(&data));
	return PMIX_OPERATION_SUCCEEDED;
}

/* libpmix takes note of the files that tasks want removed only if this exists. It gets the other requests. */
static pmix_status_t on_control(UNUSED const pmix_proc_t *proc, UNUSED const pmix_proc_t targets[],
				UNUSED size_t count, UNUSED const pmix_info_t info[],
				UNUSED size_t info_count, UNUSED pmix_info_cbfunc_t done,
				UNUSED void *context)
{
	return PMIX_ERR_NOT_SUPPORTED;
}

pmix_server_module_t *pmix_requests_module(const struct pmix_step *given)
{
	static pmix_server_module_t module = {
		.client_connected = on_join,
		.client_finalized = on_leave,
		.abort = on_abort,
		.fence_nb = on_fence,
		.direct_modex = on_lookup,
		.job_control = on_control,
	};
	step = given;
	return &module;
}
