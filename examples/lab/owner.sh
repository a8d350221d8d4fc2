#!/bin/bash
#SBATCH --job-name=owner
#SBATCH --partition=owner
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --time=5

echo "The owner has $SLURMD_NODENAME, beside:"
squeue --partition=guest --noheader --format='%j %T'
