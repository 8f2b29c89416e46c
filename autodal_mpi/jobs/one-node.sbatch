#!/bin/bash
# Any autodal command on one node: one process with a thread for each core, and no MPI.
#
#     sbatch one-node.sbatch simulate pool.h5 -o run.h5 --budget 1000
#
# Submit it again to continue the run. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"

# Through exec, the signal that warns of the time limit reaches autodal, which saves and stops.
exec autodal "$@"
