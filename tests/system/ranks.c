/*
 * The MPI program of test_mpi.py. Each rank prints its rank, the size, its host, how many ranks share that
 * host, and a sum that takes every rank to make. The argument says what happens then.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *then = argc > 1 ? argv[1] : "";
	int rank, size, neighbours, sum;
	char host[256] = "";
	MPI_Comm here;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &here);
	MPI_Comm_size(here, &neighbours);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof(host) - 1);
	printf("%d %d %s %d %d\n", rank, size, host, neighbours, sum);
	fflush(stdout);

	if (strcmp(then, "abort") == 0 && rank == size - 1)
		MPI_Abort(MPI_COMM_WORLD, 7);
	if (strcmp(then, "crash") == 0 && rank == size - 1)
		_exit(5);
	while (*then)
		pause();
	MPI_Finalize();
	return 0;
}
