#!/bin/sh
#SBATCH --job-name=fit
#SBATCH --exclusive --ntasks=8
#SBATCH --time=8:00:00
./fit
