#!/usr/bin/env python3
"""Draws three days of jobs for cluster.toml, and prints them as a scenario."""

import argparse
import math
import random
from dataclasses import dataclass

MINUTES = 3 * 24 * 60
GPUS = 64
# The part of the GPUs' time that the jobs ask for.
LOAD = 0.75


@dataclass(frozen=True)
class Kind:
    name: str
    gpus: int
    hours: tuple[float, float]
    part_of_load: float
    options: str = ""


WORKLOADS = {
    # Small jobs run for long, and end one by one. Each leaves a hole that no whole-node job fits.
    "scattered": [
        Kind("train", 1, (2, 24), 0.45, " --checkpointable"),
        Kind("tune", 2, (2, 24), 0.35, " --checkpointable"),
        Kind("pretrain", 8, (1, 3), 0.2),
    ],
    # The same sizes, but the small jobs are short, so nodes come free by themselves.
    "brief": [
        Kind("train", 1, (0.5, 2), 0.1, " --checkpointable"),
        Kind("tune", 2, (0.5, 2), 0.1, " --checkpointable"),
        Kind("pretrain", 8, (1, 8), 0.8),
    ],
}


def draw(kind: Kind, dice: random.Random) -> list[tuple[int, str]]:
    least, most = (hours * 60 for hours in kind.hours)
    count = round(LOAD * kind.part_of_load * GPUS * MINUTES / (kind.gpus * (least + most) / 2))
    jobs = []
    for _ in range(count):
        at, runs = int(dice.random() * MINUTES), round(dice.uniform(least, most))
        limit = math.ceil(runs * dice.uniform(1.1, 2) / 60)
        clock = f"{at // 1440}-{at // 60 % 24:02}:{at % 60:02}"
        size = f"--gres=gpu:{kind.gpus} -c{8 * kind.gpus}"
        command = f"sbatch -J {kind.name} {size} -t {limit}:00:00{kind.options}"
        jobs.append((at, f"{clock} user={kind.name} runs={runs} {command}"))
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice = random.Random(arguments.seed)
    print(f"# Made up by: draw.py {arguments.workload} --seed {arguments.seed}")
    jobs = [job for kind in WORKLOADS[arguments.workload] for job in draw(kind, dice)]
    print("\n".join(line for _, line in sorted(jobs)))


if __name__ == "__main__":
    main()
