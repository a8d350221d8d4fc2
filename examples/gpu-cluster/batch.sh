#!/bin/bash
#SBATCH --job-name=batch
#SBATCH --partition=batch
#SBATCH --gres=gpu:4
#SBATCH --time=1-00:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append

checkpoint=checkpoint-$SLURM_JOB_ID
step=$(cat "$checkpoint" 2>/dev/null || echo 0)
trap 'echo "$step" >"$checkpoint"; echo "Saved step $step."; exit 0' USR1

echo "From step $step, on GPUs $CUDA_VISIBLE_DEVICES of $SLURMD_NODENAME."
while ((step < 600)); do
    sleep 1
    step=$((step + 1))
done
rm -f "$checkpoint"
