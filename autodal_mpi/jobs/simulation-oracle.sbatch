#!/bin/bash
# A campaign whose labels come from a simulation, run once for each row, one at a time beside each rank.
#
#     sbatch --ntasks=16 simulation-oracle.sbatch DATA RUN.h5 "$PWD/simulate.sh" --budget 500
#
# The command reads a CSV on standard input and prints one with id and label. It may call mpirun or srun.
# Submit it again to continue the run. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal-oracle
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
launcher=${AUTODAL_LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-pmi2} --kill-on-bad-exit --cpus-per-task=$SLURM_CPUS_PER_TASK}
data=${1:?name the data} run=${2:?name the run file} oracle=${3:?give the command}

exec $launcher autodal run "$data" -o "$run" --oracle "$oracle" --oracle-jobs "$SLURM_NTASKS" "${@:4}"
