#include "cli/slurm/report/sinfo/reservations.h"

#include <sys/param.h>

#include "cli/slurm/report/values.h"

#define ROW "%-*s  %8s  %19s  %19s  %11s  %s\n"

int access_fetch(const char *what, json_t **ret_list, struct err *err)
{
	AUTO(msg_free) struct msg answer = { 0 };
	int r = client_ask("access.list", js_pack("{s:s}", "what", what), &answer, err);
	if (r < 0)
		return r;
	*ret_list = json_loadb(buf_str(&answer.payload), answer.payload.len, 0, NULL);
	return json_is_array(*ret_list)
		       ? 0
		       : err_set(err, -EBADMSG, "the head node's list of %s is damaged", what);
}

static void print_row(const json_t *reservation, int width)
{
	AUTO(buf_free) struct buf start = { 0 }, end = { 0 }, length = { 0 };
	add_time(&start, js_int(reservation, "start_s") * SECOND_MS);
	add_time(&end, js_int(reservation, "end_s") * SECOND_MS);
	add_clock(&length, js_int(reservation, "end_s") - js_int(reservation, "start_s"));
	printf(ROW, width, js_str_or_empty(reservation, "name"),
	       js_bool(reservation, "active") ? "ACTIVE" : "INACTIVE", buf_str(&start), buf_str(&end),
	       buf_str(&length), js_str_or_empty(reservation, "nodes"));
}

int list_reservations(void *context)
{
	const struct listing *listing = context;
	AUTO_JSON *list = NULL;
	struct err err;
	int r = access_fetch("reservations", &list, &err), width = (int)strlen("RESV_NAME");
	if (r < 0)
		return complain_of_load("slurm_load_reservations", r, &err);
	for (size_t i = 0; i < json_array_size(list); i++)
		width = MAX(width, (int)strlen(js_str_or_empty(json_array_get(list, i), "name")));
	if (!json_array_size(list))
		puts("No reservations in the system");
	else if (!listing->no_header)
		printf(ROW, width, "RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST");
	for (size_t i = 0; i < json_array_size(list); i++)
		print_row(json_array_get(list, i), width);
	return 0;
}
