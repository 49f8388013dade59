/*
 * hwprobe.h - what hardware a machine has, as JSON. docs/hardware.md lists the keys.
 *
 * The probe opens disks read-only, changes no setting, and needs neither udevd nor a name service. It runs
 * vendors' tools where they are installed. What is unknown is null, never 0. A source that fails, hangs or
 * crashes costs only its own section, and leaves a sentence under "errors": a list is complete only if its
 * section has none.
 *
 * It blocks, and it forks, so a daemon runs it in a child process.
 */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

#define HWPROBE_FORMAT 1

/*
 * Probes this machine if @root is NULL. Otherwise @root is a folder with a copy of some machine's /sys and
 * /proc, and nothing outside it is read. The caller owns the result.
 */
NONNULL_RESULT json_t *hwprobe_run(const char *root);

/* What a tool printed, or a table that firmware made. The bytes are followed by a NUL. */
struct capture {
	const char *name; /* for errors: the file, or the command */
	struct span bytes;
};

/* A report with what @files, at least one, say. Output that is cut short or not understood is an error. */
int hwprobe_from(const char *kind, const struct capture *files, size_t count, json_t **ret_report,
		 struct err *err);

/* Appends a summary for people. @report may come from a peer: any key may be missing or of a wrong type. */
void hwprobe_summary(const json_t *report, struct buf *out);
