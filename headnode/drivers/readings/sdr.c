/*
 * Fetching a BMC's sensor records. FreeIPMI's own way needs a file for each BMC, and never returns from one
 * that answers with empty pieces.
 */
#include <sys/param.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/net.h"
#include "lib/units.h"

#define RECORDS_MAX 2048
#define TIME_LIMIT_MS (90 * SECOND_MS)
#define RESERVATIONS_MAX 5 /* for one piece */
#define PIECE_MIN 4

/* Places in a full record. The six limits run backwards from the last. */
#define SDR_CAPABILITIES 11
#define SDR_EVENT_TYPE 13
#define SDR_READABLE_LIMITS 18
#define SDR_LAST_LIMIT 41
#define LIMITS 6

struct fetch {
	struct ipmi_session *session;
	struct bmc_errand *errand;
	int64_t deadline_ms;
	uint8_t reservation[2];
	size_t piece; /* as much as this BMC gives at once */
	struct ipmi_reply reply;
};

static int check_time(const struct fetch *fetch)
{
	if (clock_monotonic_ms() < fetch->deadline_ms)
		return 0;
	return err_set(&fetch->errand->err, BMC_NONSENSE, "the BMC at %s takes too long to list its sensors",
		       format_address(fetch->errand->login.address).s);
}

/* A BMC that has no reservations takes 0 for one. */
static int reserve(struct fetch *fetch)
{
	int r = ipmi_ask(fetch->session, fetch->errand, IPMI_NET_FN_STORAGE_RQ,
			 IPMI_BYTES(IPMI_CMD_RESERVE_SDR_REPOSITORY), 2, &fetch->reply);
	if (r >= 0)
		memcpy(fetch->reservation, fetch->reply.data, 2);
	return r == BMC_UNSUPPORTED ? 0 : r;
}

/* The reply has the next record's id, and then at least one byte. */
static int read_piece(struct fetch *fetch, uint16_t id, uint8_t offset, uint8_t len)
{
	for (int tries = 1;; tries++) {
		int r = check_time(fetch);
		if (r < 0)
			return r;
		r = ipmi_ask(fetch->session, fetch->errand, IPMI_NET_FN_STORAGE_RQ,
			     IPMI_BYTES(IPMI_CMD_GET_SDR, fetch->reservation[0], fetch->reservation[1],
					id & 0xff, id >> 8, offset, len),
			     2 + (offset ? 1 : SDR_HEADER_BYTES), &fetch->reply);
		if (fetch->reply.code != IPMI_COMP_CODE_RESERVATION_CANCELLED)
			return r;
		if (tries == RESERVATIONS_MAX)
			return err_set(&fetch->errand->err, BMC_BUSY,
				       "the BMC at %s is busy: its sensors are being listed by someone else",
				       format_address(fetch->errand->login.address).s);
		r = reserve(fetch);
		if (r < 0)
			return r;
	}
}

/* A record that the BMC will not give whole is left as its header, so that it costs only one sensor. */
static int read_body(struct fetch *fetch, uint16_t id, bool last, uint8_t *record)
{
	size_t len = MIN(SDR_HEADER_BYTES + record[SDR_LENGTH], SENSOR_RECORD_MAX);
	record[SDR_LENGTH] = 0;
	for (size_t have = SDR_HEADER_BYTES; have < len;) {
		size_t wanted = MIN(len - have, fetch->piece);
		int r = read_piece(fetch, id, have, wanted);
		uint8_t code = fetch->reply.code;
		if (r >= 0) {
			size_t got = MIN(fetch->reply.len - 2, wanted);
			memcpy(record + have, fetch->reply.data + 2, got);
			have += got;
		} else if (r == BMC_UNSUPPORTED && wanted > PIECE_MIN &&
			   code != IPMI_COMP_CODE_REQUESTED_SENSOR_DATA_OR_RECORD_NOT_PRESENT) {
			fetch->piece = MAX(wanted / 2, PIECE_MIN);
		} else {
			/* Some Dell blades always report a timeout for their last record. */
			bool hopeless = r == BMC_UNSUPPORTED || r == BMC_NONSENSE ||
					(last && code == IPMI_COMP_CODE_COMMAND_TIMEOUT);
			return hopeless ? check_time(fetch) : r;
		}
	}
	record[SDR_LENGTH] = len - SDR_HEADER_BYTES;
	return 0;
}

/* The record has only the factory's. */
static int read_limits(struct fetch *fetch, uint8_t *record)
{
	unsigned access = record[SDR_CAPABILITIES] >> 2 & 3;
	if (record[SDR_TYPE] != IPMI_SDR_FORMAT_FULL_SENSOR_RECORD ||
	    SDR_HEADER_BYTES + record[SDR_LENGTH] <= SDR_LAST_LIMIT ||
	    record[SDR_EVENT_TYPE] != IPMI_EVENT_READING_TYPE_CODE_THRESHOLD ||
	    record[SDR_OWNER] != IPMI_SLAVE_ADDRESS_BMC || record[SDR_LUN] & 3 ||
	    (access != IPMI_SDR_READABLE_THRESHOLDS_SUPPORT &&
	     access != IPMI_SDR_READABLE_SETTABLE_THRESHOLDS_SUPPORT))
		return 0;
	int r = ipmi_ask(fetch->session, fetch->errand, IPMI_NET_FN_SENSOR_EVENT_RQ,
			 IPMI_BYTES(IPMI_CMD_GET_SENSOR_THRESHOLDS, record[SDR_NUMBER]), 1 + LIMITS,
			 &fetch->reply);
	if (r < 0)
		return r == BMC_UNREACHABLE ? r : 0;
	record[SDR_READABLE_LIMITS] = fetch->reply.data[0];
	for (int i = 0; i < LIMITS; i++)
		record[SDR_LAST_LIMIT - i] = fetch->reply.data[1 + i];
	return 0;
}

int sdr_fetch(struct ipmi_session *session, struct bmc_errand *errand, struct buf *records)
{
	struct fetch fetch = { session, errand, clock_monotonic_ms() + TIME_LIMIT_MS,
			       .piece = SENSOR_RECORD_MAX / 2 };
	struct id_set asked = { 0 }, found = { 0 };
	int r = reserve(&fetch);
	/* Some BMCs never say that the list has ended, and go round again. */
	for (uint16_t id = FIRST_RECORD, next, count = 0;
	     r >= 0 && id != LAST_RECORD && id_set_add(&asked, id); id = next) {
		if (count++ == RECORDS_MAX)
			return err_set(&errand->err, BMC_NONSENSE,
				       "the BMC at %s lists more than %d sensors and devices",
				       format_address(errand->login.address).s, RECORDS_MAX);
		r = read_piece(&fetch, id, 0, SDR_HEADER_BYTES);
		if (r < 0)
			return fetch.reply.code == IPMI_COMP_CODE_REQUESTED_SENSOR_DATA_OR_RECORD_NOT_PRESENT
				       ? 0
				       : r;
		uint8_t record[SENSOR_RECORD_MAX] = { 0 };
		memcpy(record, fetch.reply.data + 2, SDR_HEADER_BYTES);
		next = get_le16(fetch.reply.data);
		if (!id_set_add(&found, get_le16(record)) ||
		    record[SDR_TYPE] < IPMI_SDR_FORMAT_FULL_SENSOR_RECORD ||
		    record[SDR_TYPE] > IPMI_SDR_FORMAT_EVENT_ONLY_RECORD)
			continue;
		r = read_body(&fetch, id, next == LAST_RECORD, record);
		r = r < 0 ? r : read_limits(&fetch, record);
		buf_add(records, record, sizeof(record));
	}
	return r;
}
