#!/bin/bash
# One simulated campaign for each seed of a job array, written to NAME-0.h5, NAME-1.h5 and so on.
#
#     sbatch --array=0-9 seeds.sbatch DATA NAME --budget 1000
#
# Submit it again to continue the runs that are unfinished. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal-seeds
#SBATCH --array=0-2
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
data=${1:?name the data} name=${2:?name the runs}

exec autodal simulate "$data" -o "$name-$SLURM_ARRAY_TASK_ID.h5" --seed "$SLURM_ARRAY_TASK_ID" "${@:3}"
