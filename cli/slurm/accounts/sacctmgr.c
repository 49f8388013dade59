#include "cli/slurm/slurm.h"

int sacctmgr_main(UNUSED int argc, UNUSED char **argv)
{
	return complain(1, "this head node keeps no accounts");
}
