/* ipmi-login.h - the start and the end of an IPMI session, as struct driver has them. */
#pragma once

#include "headnode/drivers/ipmi.h"

int ipmi_open(struct bmc_errand *errand, const char *password, void **ret_session);
void ipmi_close(void *session);
DEFINE_CLEANUP(void *, ipmi_close)

/* As ipmi_failure(), for one of FreeIPMI's error numbers. */
int ipmi_explain(struct bmc_errand *errand, int errnum);
