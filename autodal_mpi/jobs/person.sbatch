#!/bin/bash
# One round of a campaign that a person labels. It ends by writing the next batch to RUN.queries.csv.
#
#     sbatch person.sbatch DATA RUN.h5 --batch 100
#
# Fill in the labels and submit the same line again. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal-round
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --time=0:30:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
launcher=${AUTODAL_LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-pmi2} --kill-on-bad-exit --cpus-per-task=$SLURM_CPUS_PER_TASK}
data=${1:?name the data} run=${2:?name the run file}

if [[ -e $run ]] && autodal inspect "$run" --json | grep -q '"state": "waiting"'; then
    exec $launcher autodal answer "$run"
fi
exec $launcher autodal run "$data" -o "$run" "${@:3}"
