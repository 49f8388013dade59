/* Each connection may have one request out. The head node decides what its user may do. */
#include <event2/buffer.h>
#include <sys/socket.h>

#include "bmc-agent/daemon/daemon.h"
#include "lib/file.h"

#define CLIENTS_PER_USER_MAX 1024
#define CLIENTS_MAX 8000
#define BYTES_PER_USER_MAX ((size_t)64 << 20)
/* A user's buffers are added up each time that one of them grows by this much. */
#define BYTES_STEP ((size_t)64 << 10)
#define UNSENT_BYTES_MAX ((size_t)64 << 20)

struct relay_client {
	struct agent *agent;
	struct link *link;
	struct bufferevent *bev; /* the link's */
	uid_t uid;
	uint32_t own_id, relay_id; /* relay_id is 0 while no request is out */
};

/* Half-sent requests and unread replies both take memory. A command that is dropped for it tries again. */
static void on_buffer_change(UNUSED struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *arg)
{
	const struct relay_client *client = arg;
	if ((change->orig_size + change->n_added) / BYTES_STEP == change->orig_size / BYTES_STEP)
		return;
	size_t bytes = 0;
	VEC_EACH(other, &client->agent->clients)
		if ((*other)->uid == client->uid)
			bytes += evbuffer_get_length(bufferevent_get_input((*other)->bev)) +
				 evbuffer_get_length(bufferevent_get_output((*other)->bev));
	if (bytes > BYTES_PER_USER_MAX)
		bufferevent_trigger_event(client->bev, BEV_EVENT_EOF, BEV_TRIG_DEFER_CALLBACKS);
}

static void drop(struct relay_client *client)
{
	struct agent *agent = client->agent;
	VEC_EACH(slot, &agent->clients)
		if (*slot == client) {
			VEC_REMOVE(&agent->clients, slot);
			break;
		}
	evbuffer_remove_cb(bufferevent_get_input(client->bev), on_buffer_change, client);
	evbuffer_remove_cb(bufferevent_get_output(client->bev), on_buffer_change, client);
	link_free(client->link);
	free(client);
}

void relay_drop_all(struct agent *agent)
{
	while (agent->clients.count)
		drop(agent->clients.items[0]);
}

static void on_close(void *context, UNUSED const char *why)
{
	struct relay_client *client = context;
	if (client->relay_id) {
		AUTO(msg_free)
		struct msg notice = msg_call(MSG_NOTICE, "relay.closed",
					     js_pack("{s:I}", "id", (json_int_t)client->relay_id));
		uplink_send(client->agent, &notice);
	}
	drop(client);
}

static void on_request(void *context, struct msg *msg)
{
	struct relay_client *client = context;
	struct agent *agent = client->agent;
	/* Whatever the command put there is overwritten. */
	js_set_int(msg->header, "relayed_for", client->uid);
	/* A bad frame, or one too many, must cost this command its connection, not the node its link. */
	if (msg->kind != MSG_REQUEST || client->relay_id || uplink_unsent_bytes(agent) > UNSENT_BYTES_MAX ||
	    json_dumpb(msg->header, NULL, 0, JSON_COMPACT) > FRAME_HEADER_MAX) {
		on_close(client, "bad request");
		return;
	}
	if (++agent->last_relay_id <= CORE_REQUEST_ID)
		agent->last_relay_id = CORE_REQUEST_ID + 1;
	client->own_id = msg->id;
	client->relay_id = msg->id = agent->last_relay_id;
	uplink_send(agent, msg);
}

void relay_answer(struct agent *agent, struct msg *reply)
{
	VEC_EACH(slot, &agent->clients) {
		struct relay_client *client = *slot;
		if (client->relay_id != reply->id)
			continue;
		if (reply->kind == MSG_REPLY)
			client->relay_id = 0;
		reply->id = client->own_id;
		link_send(client->link, reply);
		return;
	}
}

static bool has_room(const struct agent *agent, uid_t uid)
{
	size_t count = 0;
	VEC_EACH(client, &agent->clients)
		count += (*client)->uid == uid;
	return count < CLIENTS_PER_USER_MAX && agent->clients.count < CLIENTS_MAX;
}

static void on_accept(UNUSED struct evconnlistener *listener, int fd, UNUSED struct sockaddr *from,
		      UNUSED int len, void *arg)
{
	static const struct link_handlers handlers = { NULL, on_request, on_close };
	struct agent *agent = arg;
	struct ucred who;
	/* A command that is turned away tries again. */
	if (agent->core.link != LINK_SERVING ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){ sizeof(who) }) < 0 ||
	    !has_room(agent, who.uid)) {
		close(fd);
		return;
	}
	struct relay_client *client = xcalloc(1, sizeof(*client));
	*client = (struct relay_client){ .agent = agent, .uid = who.uid };
	client->bev = bufferevent_socket_new(agent->base, fd, BEV_OPT_CLOSE_ON_FREE);
	client->link = link_new(client->bev, FRAME_PAYLOAD_MAX, &handlers, client);
	evbuffer_add_cb(bufferevent_get_input(client->bev), on_buffer_change, client);
	evbuffer_add_cb(bufferevent_get_output(client->bev), on_buffer_change, client);
	VEC_PUSH(&agent->clients, client);
}

int relay_start(struct agent *agent, struct err *err)
{
	int fd = file_make_dirs(RUN_DIR, 0755, err);
	fd = fd < 0 ? fd : local_socket_listen(RUN_DIR "/" AGENT_SOCKET_NAME, err);
	if (fd < 0)
		return fd;
	link_listen(agent->base, fd, on_accept, agent);
	return 0;
}
