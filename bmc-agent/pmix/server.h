/*
 * server.h - drover-pmix, the PMIx server for one step's tasks on one node. It runs as the user.
 *
 * libpmix calls in on a thread of its own. The main thread reads what the runner sends.
 */
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include "bmc-agent/pmix/frames.h"
#include "lib/err.h"
#include "lib/layout.h"

/* Never changes once libpmix has started. */
struct pmix_step {
	pmix_nspace_t name;
	struct layout layout;
	uint32_t node;
	char *folder;
};

/* pmix-job.c: tells libpmix about the step, and about its tasks on this node. */
int pmix_job_register(const struct pmix_step *step, struct err *err);

/* pmix-relay.c: joins each connection to PMIX_LISTENER_FD to libpmix's own port, on threads. */
int pmix_relay_start(const struct pmix_step *step, struct err *err);

/* pmix-requests.c: what libpmix needs from other nodes. Keeps the pointer to @step. */
pmix_server_module_t *pmix_requests_module(const struct pmix_step *step);
void pmix_requests_take(const struct record *record);

static inline int pmix_check(pmix_status_t status, const char *what, struct err *err)
{
	return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED
		       ? 0
		       : err_set(err, -EIO, "libpmix cannot %s: %s", what, PMIx_Error_string(status));
}
