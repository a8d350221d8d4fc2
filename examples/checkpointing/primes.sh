#!/bin/bash
#SBATCH --job-name=primes
#SBATCH --time=1:00:00
#DULY --checkpointable
#
# Counts primes, a hundred numbers to a step. Usage: primes.sh [STEPS [PAUSE]]
# PAUSE, in seconds, stands for the work that makes a real step slow.

# The trap comes first, and only takes note: the state is whole only between steps.
is_told=
trap 'is_told=yes' USR1

set -eu
steps=${1:-600} pause=${2:-0.2} checkpoint=primes-$SLURM_JOB_ID.checkpoint
step=0 count=0
[[ ! -e $checkpoint ]] || read -r step count <"$checkpoint"

# A rename is atomic, so a job that dies while it saves still has its last checkpoint.
save() {
    echo "$step $count" >"$checkpoint.new"
    sync "$checkpoint.new"
    mv "$checkpoint.new" "$checkpoint"
}

while ((step < steps)) && [[ -z $is_told ]]; do
    for ((n = step * 100 + 1; n <= step * 100 + 100; n++)); do
        for ((divisor = 2; divisor * divisor <= n && n % divisor; divisor++)); do :; done
        count=$((count + (n > 1 && divisor * divisor > n)))
    done
    step=$((step + 1))
    echo "$count primes up to $((step * 100))"
    [[ $pause == 0 ]] || sleep "$pause"
done

# At the very end too: a job that finishes just after its signal is run once more.
save
