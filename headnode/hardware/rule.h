/*
 * rule.h - a short condition on a node's facts, such as "link <= 1 Gb/s" or "at least 2 GPUs and InfiniBand".
 *
 *   rule   = all { "or" all }
 *   all    = term { "and" term }
 *   term   = "not" term | "(" rule ")" | FACT [ COMPARISON VALUE ] | COMPARISON VALUE FACT
 *
 * What is not known neither holds nor fails, so "not" does not turn it into a match.
 */
#pragma once

#include "headnode/hardware/facts.h"
#include "lib/err.h"

struct rule;

/* An error says at which character the rule went wrong, and what was expected there. */
int rule_parse(const char *text, struct rule **ret_rule, struct err *err);
void rule_free(struct rule *rule); /* accepts NULL */
DEFINE_CLEANUP(struct rule *, rule_free)

bool rule_matches(const struct rule *rule, const struct facts *facts);

/* Appends the rule, and the node's value for each fact that it names. */
void rule_explain(const struct rule *rule, const struct facts *facts, struct buf *out);
