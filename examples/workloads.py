#!/usr/bin/env python3
"""Draws a workload of bandwidth, mixed-hardware or data-locality, and prints it as a scenario."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from random import Random

DAY = 24 * 60
# How many jobs there are, and what draws the line of one.
Kind = tuple[int, Callable[[Random], str]]


def minutes(dice: Random, median: float, spread: float) -> int:
    return max(5, round(median * dice.lognormvariate(0, spread)))


def hours(runs: int, margin: float) -> int:
    return math.ceil(runs * margin / 60)


def bandwidth(lighter: int) -> list[Kind]:
    def align(dice: Random) -> str:
        runs, rate = minutes(dice, 40, 0.3), dice.randint(180, 240) // lighter
        job = f"-J align -a 1-{dice.randint(2, 6)} -c2 --mem=4G -t 12:00:00"
        return f"user=ann runs={runs} load=disk:{rate}M,drift:10% sbatch {job}"

    def convert(dice: Random) -> str:
        runs = minutes(dice, 30, 0.4)
        job = f"-J convert -a 1-{dice.randint(2, 8)} -c2 --mem=4G -t 12:00:00"
        return f"user=bo runs={runs} load=io:{500 // lighter}M,drift:10% sbatch {job}"

    def stencil(dice: Random) -> str:
        rate = f"{60 // lighter}G"
        job = f"-J stencil -c8 --mem=16G --bandwidth=mem={rate} -t 12:00:00"
        return f"user=cy runs={minutes(dice, 60, 0.4)} load=mem:{rate} sbatch {job}"

    def mirror(dice: Random) -> str:
        rate = f"{800 // lighter}M"
        job = f"-J mirror -c2 --mem=2G --bandwidth=net={rate} -t 12:00:00"
        return f"user=di runs={minutes(dice, 45, 0.4)} load=net:{rate} sbatch {job}"

    def solve(dice: Random) -> str:
        runs, user = minutes(dice, 75, 0.6), dice.choice(["ed", "fay", "gus"])
        size = f"-c{dice.choice([1, 2, 4, 8, 16])} --mem=4G"
        return f"user={user} runs={runs} sbatch -J solve {size} -t {max(2, hours(runs, 2))}:00:00"

    return [(20, align), (8, convert), (25, stencil), (15, mirror), (90, solve)]


def hardware(*, is_uneven: bool) -> list[Kind]:
    def on_gpus(user: str, name: str, median: int, speed: float, gpus: int, dice: Random) -> str:
        runs = minutes(dice, median, 0.12) if is_uneven else minutes(dice, median * 0.8, 0.5)
        gain = f" speed=h100:{speed}" if is_uneven else ""
        size = f"--gres=gpu:{gpus} -c{6 * gpus} --mem={32 * gpus}G"
        limit = max(hours(median, 1.5), hours(runs, 1.25))
        return f"user={user} runs={runs}{gain} sbatch -J {name} {size} -t {limit}:00:00"

    def prepare(dice: Random) -> str:
        runs, cpus = minutes(dice, 60, 0.5), dice.choice([4, 8, 16, 32])
        job = f"-J prepare -c{cpus} --mem=16G -t {hours(runs, 2)}:00:00"
        return f"user=ed runs={runs} sbatch {job}"

    return [
        (45, partial(on_gpus, "ann", "pretrain", 180, 3, 2)),
        (70, partial(on_gpus, "bo", "finetune", 90, 2, 1)),
        (80, partial(on_gpus, "cy", "segment", 70, 1.3, 1)),
        (90, partial(on_gpus, "di", "boost", 100, 1, 1)),
        (120, prepare),
    ]


def data(*datasets: str) -> list[Kind]:
    def job(user: str, dataset: str, dice: Random) -> str:
        runs = minutes(dice, 50, 0.6)
        array = f" -a 1-{dice.randint(2, 5)}" if dice.random() < 0.15 else ""
        size = f"-c{dice.choice([2, 4, 4, 8])} --mem=4G" + (f" --data={dataset}" if dataset else "")
        limit = hours(runs, 1.5) + (2 if dataset else 0)
        return f"user={user} runs={runs} sbatch -J {user}{array} {size} -t {limit}:00:00"

    users = zip(["ann", "bo", "cy", "di", "ed"], [55, 50, 55, 30, 50], [*datasets, ""], strict=True)
    return [(count, partial(job, user, dataset)) for user, count, dataset in users]


# With the days that each lasts.
WORKLOADS = {
    "heavy": (1, bandwidth(1)),
    "light": (1, bandwidth(20)),
    "uneven": (2, hardware(is_uneven=True)),
    "even": (2, hardware(is_uneven=False)),
    "large": (1, data("genomes", "images", "climate", "speech")),
    "small": (1, data("tables", "labels", "grids", "words")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice, (days, kinds) = Random(arguments.seed), WORKLOADS[arguments.workload]
    jobs = [(dice.randrange(days * DAY), draw(dice)) for count, draw in kinds for _ in range(count)]
    print(f"# Made up by: workloads.py {arguments.workload} --seed {arguments.seed}")
    for at, line in sorted(jobs):
        day = f"{at // DAY}-" if at >= DAY else ""
        print(f"{day}{at % DAY // 60:02}:{at % 60:02} {line}")


if __name__ == "__main__":
    main()
