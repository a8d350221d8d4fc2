#!/bin/bash
#SBATCH --job-name=hello
#SBATCH --time=00:01:00

echo "Hello from job $SLURM_JOB_ID on $SLURMD_NODENAME."
squeue
