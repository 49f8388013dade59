/*
 * swarm-node STATE_DIR IMAGE FOLDER [CACHE_BYTES]: fetches and unpacks an image as an installer does, with
 * the identity of a lab's node, but into a folder. It then says "unpacked", and serves until its input ends.
 */
#include <signal.h>

#include "bmc-agent/install/installer.h"
#include "bmc-agent/peers/swarm.h"
#include "lib/file.h"
#include "lib/log.h"

static int unpack(struct depot *depot, char **argv, struct err *err)
{
	AUTO(closep) int root = open(argv[3], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return err_sys(err, "cannot open %s", argv[3]);
	AUTO(swarm_freep)
	struct swarm *swarm = swarm_new(depot, argv[4] ? strtoull(argv[4], NULL, 10) : swarm_spare_bytes());
	struct image_source source = swarm_source(swarm);
	AUTO(image_freep) struct image *image = NULL;
	int r = image_open(&source, argv[2], &image, err);
	r = r < 0 ? r : image_unpack(image, &source, root, err);
	if (r < 0)
		return r;
	puts("unpacked");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}

int main(int argc, char **argv)
{
	static struct identity identity;
	static struct depot depot = { .identity = &identity };
	struct err err = { "usage: swarm-node STATE_DIR IMAGE FOLDER [CACHE_BYTES]" };
	log_start("swarm-node", false);
	signal(SIGPIPE, SIG_IGN);
	tls_start();
	if ((argc == 4 || argc == 5) && identity_load(&identity, argv[1], "", &err) >= 0 &&
	    unpack(&depot, argv, &err) >= 0)
		return 0;
	log_line("%s", err.text);
	return 1;
}
