#!/bin/bash
# A campaign longer than the time limit. Shortly before the limit it saves, stops and goes back into the queue.
#
#     sbatch requeue.sbatch run pool.h5 -o run.h5 --budget 20000 --oracle ./label.sh
#
# It also survives pre-emption. Site settings: see docs/cluster.md.
#SBATCH --job-name=autodal-long
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
[[ -z ${AUTODAL_SETUP:-} ]] || source "$AUTODAL_SETUP"
launcher=${AUTODAL_LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-pmi2} --kill-on-bad-exit --cpus-per-task=$SLURM_CPUS_PER_TASK}

# Bash runs a trap only between commands, so the ranks start in the background.
trap 'out_of_time=yes; kill -USR1 $!' USR1
$launcher autodal "$@" &
while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done

# A run that stopped for another reason, such as a broken oracle, would only stop again.
if [[ ${out_of_time:-} && $status != 0 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
