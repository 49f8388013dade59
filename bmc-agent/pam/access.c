#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bmc-agent/jobs/place.h"
#include "bmc-agent/pam/login.h"

int access_read(const char *state_dir, struct access_rule *ret)
{
	*ret = (struct access_rule){ 0 };
	char path[PATH_MAX];
	if (snprintf(path, sizeof(path), "%s/" ACCESS_FILE, state_dir) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return -errno;
	int r = entries_read(fd, &ret->entries);
	close(fd);
	if (r < 0)
		return r;

	const char *flag = entries_find(&ret->entries, "open", NULL);
	const char *groups = entries_find(&ret->entries, "admin_groups", NULL);
	if (!flag || !groups || (strcmp(flag, "0") != 0 && strcmp(flag, "1") != 0))
		return -EBADMSG;
	ret->open = *flag == '1';
	ret->admin_groups = groups;
	return 0;
}
