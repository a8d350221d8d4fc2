# Looking into a running job from outside.
# alone
job=$(submit -N2 -w 'n[3-4]' -n2 --gres=gpu:1 --wrap 'srun sh -c "touch up\$SLURM_PROCID; sleep 60"')
await_file up0
await_file up1
try sorted srun --jobid="$job" --overlap printenv SLURMD_NODENAME
try srun --jobid "$job" --overlap -N1 -n1 -w n4 printenv CUDA_VISIBLE_DEVICES SLURM_JOB_NAME SLURM_JOB_PARTITION
try sorted srun --jobid "$job" --overlap -w n4 printenv SLURMD_NODENAME
try srun --jobid "$job" -s -N1 -n1 --mem=0 --gres=none --overlap printenv SLURM_STEP_NUM_TASKS
try srun --jobid "$job" --overlap -N1 -w n1 true
