#include "cli/slurm/slurm.h"

int salloc_main(UNUSED int argc, UNUSED char **argv)
{
	return complain(1, "this version of Drover has no salloc");
}
