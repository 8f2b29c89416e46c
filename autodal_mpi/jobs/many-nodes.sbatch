#!/bin/bash
# Any autodal command on several nodes. Each rank starts a thread for each of its cores.
#
#     sbatch --nodes=8 --cpus-per-task=16 many-nodes.sbatch simulate pool.h5 -o run.h5 --budget 1000
#
# Submit it again, at any size, to continue the run. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
launcher=${AUTODAL_LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-pmi2} --kill-on-bad-exit --cpus-per-task=$SLURM_CPUS_PER_TASK}

# Through exec, the signal that warns of the time limit reaches the ranks, which save and stop.
exec $launcher autodal "$@"
