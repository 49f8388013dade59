/* bmc-logins.h - how Drover comes by a BMC's login, and changes it. */
#pragma once

#include "headnode/bmc/queue.h"

/* For RECORD_BMC_SETUP, which fills node->bmc_setup. */
int bmc_logins_load(struct node *node, const json_t *body, struct err *err);
void bmc_logins_free_node(struct node *node);
void bmc_logins_free(struct cluster *cluster);
/* After anything about the node has changed, and once after loading. */
void bmc_logins_drive(struct step *step, struct node *node);
void bmc_logins_tick(struct step *step);
/* Whether its BMC is being set up in-band, which a reboot would cut short. */
bool bmc_logins_busy(const struct node *node);
void bmc_logins_stranger_done(struct step *step, const struct bmc_errand *errand);
void bmc_logins_peer_closed(struct cluster *cluster, uint64_t peer);

method_fn method_bmc_setup, method_bmc_add, method_bmc_import, method_bmc_scan, method_bmc_rotate,
	method_bmc_list, method_bmc_forget;
method_fn method_bmc_result, method_bmc_proof; /* agents' notices */
