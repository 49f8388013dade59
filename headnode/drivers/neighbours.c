#include "headnode/drivers/neighbours.h"

#include <fcntl.h>

#include "lib/log.h"

static bool raise_limit(const char *folder, const char *name, long least)
{
	AUTO(freep) char *path = xasprintf("%s/%s", folder, name);
	AUTO(closep) int reader = open(path, O_RDONLY | O_CLOEXEC);
	char text[32] = "";
	if (reader < 0 || read(reader, text, sizeof(text) - 1) <= 0)
		return false;
	if (strtol(text, NULL, 10) >= least)
		return true;
	AUTO(closep) int writer = open(path, O_WRONLY | O_CLOEXEC);
	if (writer < 0 || dprintf(writer, "%ld\n", least) < 0)
		return false;
	log_line("raised %s to %ld", path, least);
	return true;
}

bool neighbours_make_room(const char *folder)
{
	/* The hard limit, and then the one above which entries are dropped early. */
	return raise_limit(folder, "gc_thresh3", 65536) && raise_limit(folder, "gc_thresh2", 32768);
}
