"""Start-up, collectives, threads and signals. The only importer of mpi4py."""
