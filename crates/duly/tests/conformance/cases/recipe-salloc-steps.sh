# An interactive allocation driven by commands on standard input.
# alone
export SHELL=/bin/sh
salloc -N2 -w 'n[1-2]' -n4 -t 10 2>err <<'E'
echo "$SLURM_JOB_NAME $SLURM_NTASKS ${SLURM_PROCID-unset} ${SLURMD_NODENAME-unset}"
srun -n1 -N1 echo one </dev/null
srun -n1 echo warned </dev/null
squeue -h -j $SLURM_JOB_ID -o '%j %T %D %C %o'
exit 3
E
echo "[exit $?]"
grep -v revoked err # Slurm says so in some runs.
try salloc -Q -w n3 --gres=gpu:1 srun printenv CUDA_VISIBLE_DEVICES
try salloc -Q -w n1 --x11 true
