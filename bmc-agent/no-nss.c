/*
 * The agent's libraries have functions that look names up, which in a static program would load the node's
 * own C library into ours. The agent calls none of them: it gets addresses as numbers, and users from the
 * head node. The static link sends such calls here, so that one added by mistake fails in the first test.
 */
#include "bmc-agent/agent.h"

void no_name_service(void)
{
	fputs(NAME_AGENT ": a name look-up was tried, which a static program must not do\n", stderr);
	abort();
}

/* Libraries take this for an optional plug-in that is not installed. */
void *no_dlopen(void)
{
	return NULL;
}
