/* reservations.h - the head node's reservations, licences and switches, for sinfo and scontrol. */
#pragma once

#include "cli/slurm/report/listing.h"

/* @what is as "access.list" takes it. */
int access_fetch(const char *what, json_t **ret_list, struct err *err);
/* sinfo -T. Its context is a struct listing, and it returns an exit status. */
int list_reservations(void *context);
