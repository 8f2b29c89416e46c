#!/bin/bash
# From a grid of parameters to a map of a simulation's numeric outcome, in NAME.csv and NAME.html.
#
#     sbatch --ntasks=16 outcome-map.sbatch GRID.csv NAME 'python simulate.py' --budget 200
#
# One simulation runs beside each rank, and gets a new row as soon as it has ended.
# Submit it again to continue the run. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal-map
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
launcher=${AUTODAL_LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-pmi2} --kill-on-bad-exit --cpus-per-task=$SLURM_CPUS_PER_TASK}
grid=${1:?name the grid} name=${2:?name the results} oracle=${3:?give the command}

# Bash runs a trap only between commands, so the ranks start in the background.
trap 'kill -USR1 $!' USR1
$launcher autodal run "$grid" -o "$name.h5" --task number \
    --oracle "$oracle" --oracle-jobs "$SLURM_NTASKS" --refill "${@:4}" &
while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done
((status == 0)) || exit $status

autodal export "$name.h5" -o "$name.csv" && autodal report "$name.h5" -o "$name.html"
