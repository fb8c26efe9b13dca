// Prints the MPI library's own time for an all-reduce, measured as allreduce.go measures gopipe's.
// Arguments: the number of batches, then pairs of bytes and calls a batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int arg = 2; arg + 1 < argc; arg += 2) {
        int count = atoi(argv[arg]) / 4, calls = atoi(argv[arg + 1]);
        float *values = malloc(4 * (size_t)count);
        // Not a plain memset, which a compiler may turn into untouched pages.
        for (int i = 0; i < count; i++) ((volatile float *)values)[i] = 0;
        for (int batch = 0; batch < atoi(argv[1]); batch++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double start = MPI_Wtime();
            for (int call = 0; call < calls; call++) MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
            if (rank == 0) printf("time %d %f\n", 4 * count, (MPI_Wtime() - start) / calls * 1e6);
        }
        free(values);
    }
    return MPI_Finalize();
}
