#!/bin/bash
#SBATCH --job-name=train
#SBATCH --partition=urgent
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --time=30

# shellcheck disable=SC2016
srun sh -c 'echo "Rank $SLURM_PROCID trains on GPUs $CUDA_VISIBLE_DEVICES of $SLURMD_NODENAME."'
