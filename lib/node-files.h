/*
 * node-files.h - the payload of "install.run" and "sync.run": what is for one node alone.
 *
 * It is the node's secret in hex (empty for a sync) and a NUL, and then any number of files.
 */
#pragma once

#include "lib/buf.h"
#include "lib/err.h"

/* Owns nothing. */
struct node_file {
	const char *path;
	const char *owner; /* USER:GROUP, each a name in the image or a number */
	uint32_t mode;
	struct span content;
};

void node_file_add(struct buf *payload, const struct node_file *file);
/* Takes the next file off the front of @rest. False if there is no whole one. */
bool node_file_next(struct span *rest, struct node_file *ret);

/* An absolute path other than "/", without its doubled and final slashes. The caller frees it. */
int node_path_parse(const char *text, char **ret_path, struct err *err);
