#!/bin/bash
#SBATCH --job-name=guest
#SBATCH --partition=guest
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --time=15
#SBATCH --open-mode=append

echo "Attempt $((${SLURM_RESTART_COUNT:-0} + 1)) on $SLURMD_NODENAME."
sleep 600
