/*
 * import.h - images of whole systems. Both calls are like image_build(), but leave out what is one machine's
 * identity, such as its machine id and its SSH host keys. Neither changes its source.
 */
#pragma once

#include "image/image.h"

int image_import_folder(const char *tree, const char *objects_folder, enum image_owners owners,
			char ret_id[HASH_HEX_SIZE], struct err *err);

/*
 * Reads from @fd, which may be a pipe, a tarball, an OCI archive or what "docker save" wrote. No member is
 * ever made as a file, so this needs no privilege. @objects_folder must exist, and have room for the members'
 * content while this runs. Needs libarchive, zlib and jansson.
 */
int image_import_archive(int fd, const char *objects_folder, enum image_owners owners,
			 char ret_id[HASH_HEX_SIZE], struct err *err);
