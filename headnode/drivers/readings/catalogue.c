/* Each BMC's sensors are remembered, and machines of one model share one copy. */
#include <pthread.h>

#include "headnode/drivers/readings/readings.h"
#include "lib/table.h"
#include "lib/units.h"

/* Nothing shows that a limit was changed, and not every BMC dates its changes to the records. */
#define TRUSTED_MS (MINUTE_MS * 60 * 24)

/* A BMC's answers about itself and about its records, which differ whenever those may. */
struct stamp {
	uint8_t device[15], repository[13];
};

struct known_bmc {
	uint32_t address;
	struct stamp stamp;
	int64_t expires_ms;
	struct catalogue *catalogue;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table bmcs, catalogues;

static bool has_address(const void *bmc, const void *address)
{
	return ((const struct known_bmc *)bmc)->address == *(const uint32_t *)address;
}

static bool has_hash(const void *catalogue, const void *hash)
{
	return memcmp(((const struct catalogue *)catalogue)->hash, hash, HASH_BYTES) == 0;
}

void catalogue_release(struct catalogue *catalogue)
{
	pthread_mutex_lock(&lock);
	if (--catalogue->users == 0) {
		table_remove(&catalogues, get_u32(catalogue->hash), catalogue);
		VEC_FREE(&catalogue->sensors);
		free(catalogue);
	}
	pthread_mutex_unlock(&lock);
}

static struct catalogue *recall(uint32_t address, const struct stamp *stamp)
{
	pthread_mutex_lock(&lock);
	const struct known_bmc *bmc = table_find(&bmcs, table_hash("", address), has_address, &address);
	bool fresh = bmc && memcmp(&bmc->stamp, stamp, sizeof(*stamp)) == 0 &&
		     clock_monotonic_ms() < bmc->expires_ms;
	struct catalogue *catalogue = fresh ? bmc->catalogue : NULL;
	if (catalogue)
		catalogue->users++;
	pthread_mutex_unlock(&lock);
	return catalogue;
}

static struct catalogue *remember(uint32_t address, const struct stamp *stamp, struct buf *records)
{
	/* The maker and the product, which give a vendor's own codes their meaning. */
	const uint8_t *model = stamp->device + 6;
	size_t len = records->len;
	unsigned char hash[HASH_BYTES];
	buf_add(records, model, 5);
	hash_bytes(records->data, records->len, hash);

	pthread_mutex_lock(&lock);
	struct catalogue *catalogue = table_find(&catalogues, get_u32(hash), has_hash, hash);
	if (!catalogue) {
		catalogue = xcalloc(1, sizeof(*catalogue));
		catalogue->vendor = (struct vendor){ get_le32(model) & 0xfffff, get_le16(model + 3) };
		memcpy(catalogue->hash, hash, HASH_BYTES);
		sensors_parse((struct span){ records->data, len }, catalogue);
		table_add(&catalogues, get_u32(hash), catalogue);
	}
	catalogue->users += 2;
	struct known_bmc *bmc = table_find(&bmcs, table_hash("", address), has_address, &address);
	if (!bmc)
		table_add(&bmcs, table_hash("", address), bmc = xcalloc(1, sizeof(*bmc)));
	AUTO(catalogue_releasep) UNUSED struct catalogue *old = bmc->catalogue;
	/* They expire at different times, although a restart has them all read at once. */
	int64_t life_ms = TRUSTED_MS - table_hash("", address) % (TRUSTED_MS / 2);
	*bmc = (struct known_bmc){ address, *stamp, clock_monotonic_ms() + life_ms, catalogue };
	pthread_mutex_unlock(&lock);
	return catalogue;
}

int catalogue_get(struct ipmi_session *session, struct bmc_errand *errand, struct catalogue **ret)
{
	struct stamp stamp;
	struct ipmi_reply reply = { 0 };
	int r = ipmi_ask(session, errand, IPMI_NET_FN_APP_RQ, IPMI_BYTES(IPMI_CMD_GET_DEVICE_ID), 0, &reply);
	if (r < 0)
		return r;
	memcpy(stamp.device, reply.data, sizeof(stamp.device));
	r = ipmi_ask(session, errand, IPMI_NET_FN_STORAGE_RQ, IPMI_BYTES(IPMI_CMD_GET_SDR_REPOSITORY_INFO),
		     sizeof(stamp.repository), &reply);
	if (r < 0 && reply.code != IPMI_COMP_CODE_INVALID_COMMAND)
		return r;
	memcpy(stamp.repository, reply.data, sizeof(stamp.repository));

	*ret = recall(errand->login.address, &stamp);
	if (*ret)
		return 0;
	AUTO(buf_free) struct buf records = { 0 };
	r = r < 0 ? 0 : sdr_fetch(session, errand, &records);
	if (r >= 0)
		*ret = remember(errand->login.address, &stamp, &records);
	return r;
}
