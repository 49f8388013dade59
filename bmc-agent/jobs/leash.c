#include "bmc-agent/jobs/leash.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "bmc-agent/jobs/spool.h"

struct parcel {
	struct iovec id;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *p, struct step_id *id)
{
	*p = (struct parcel){ .id = { id, sizeof(*id) },
			      .message = { .msg_iov = &p->id,
					   .msg_iovlen = 1,
					   .msg_control = p->control,
					   .msg_controllen = sizeof(p->control) } };
}

bool leash_give(int leash_fd, struct step_id id, int fifo_fd)
{
	struct parcel p;
	parcel_init(&p, &id);
	struct cmsghdr rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(p.control, &rights, sizeof(rights));
	memcpy(p.control + CMSG_LEN(0), &fifo_fd, sizeof(int));
	return sendmsg(leash_fd, &p.message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(id);
}

bool leash_is_offered(int leash_fd)
{
	return recv(leash_fd, &(char){ 0 }, 1, MSG_DONTWAIT) == 1;
}

bool leash_take(struct step_id *ret_id)
{
	struct parcel p;
	parcel_init(&p, ret_id);
	if (TEMP_FAILURE_RETRY(recvmsg(LEASH_FD, &p.message, MSG_CMSG_CLOEXEC)) != sizeof(*ret_id) ||
	    p.message.msg_controllen < CMSG_LEN(sizeof(int)))
		return false;
	AUTO(closep) int fifo = -1;
	memcpy(&fifo, p.control + CMSG_LEN(0), sizeof(int));
	return dup3(fifo, CONTROL_FD, O_CLOEXEC) == CONTROL_FD;
}

bool leash_offer(void)
{
	/* A copy of the leash keeps the number from going to anything else. */
	return send(LEASH_FD, "", 1, MSG_NOSIGNAL) == 1 &&
	       dup3(LEASH_FD, CONTROL_FD, O_CLOEXEC) == CONTROL_FD;
}
