#include "headnode/drivers/neighbours.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "lib/log.h"

#define KERNEL_DEFAULT 1024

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

size_t neighbours_limit(void)
{
	struct {
		struct nlmsghdr header;
		struct ndtmsg table;
		char attributes[4096];
	} message = { .header = { .nlmsg_len = NLMSG_LENGTH(sizeof(struct ndtmsg)),
				  .nlmsg_type = RTM_GETNEIGHTBL,
				  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		      .table.ndtm_family = AF_INET };
	AUTO(closep) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0 || send(fd, &message, message.header.nlmsg_len, 0) < 0)
		return KERNEL_DEFAULT;
	/* The table itself comes first, and then each interface's part. */
	ssize_t got = recv(fd, &message, sizeof(message), MSG_DONTWAIT);
	if (got < (ssize_t)message.header.nlmsg_len || message.header.nlmsg_type != RTM_NEWNEIGHTBL)
		return KERNEL_DEFAULT;
	int left = (int)NLMSG_PAYLOAD(&message.header, sizeof(struct ndtmsg));
	for (struct rtattr *each = (void *)message.attributes; RTA_OK(each, left);
	     each = RTA_NEXT(each, left))
		if (each->rta_type == NDTA_THRESH3)
			return *(const uint32_t *)RTA_DATA(each);
	return KERNEL_DEFAULT;
}
