/*
 * hwprobe.h - what hardware a machine has, as JSON. docs/hardware.md lists the keys.
 *
 * The probe opens disks read-only, runs no other program, and needs neither udevd nor a name service.
 * What is unknown is null, never 0. A source that fails costs only its own section, and leaves a sentence
 * under "errors": a list is complete only if its section has none.
 *
 * A dying disk or a stuck BMC can block it for as long as the kernel's drivers wait, and the libraries
 * behind it keep global state, so a daemon runs it in a child process.
 */
#pragma once

#include "lib/json.h"

#define HWPROBE_FORMAT 1

/*
 * Probes this machine if @root is NULL. Otherwise @root is a folder with a copy of some machine's /sys and
 * /proc, and nothing outside it is read. The caller owns the result.
 */
NONNULL_RESULT json_t *hwprobe_run(const char *root);

/* Appends a summary for people. @report may come from a peer: any key may be missing or of a wrong type. */
void hwprobe_summary(const json_t *report, struct buf *out);
