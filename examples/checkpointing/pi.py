#!/usr/bin/env python3
#SBATCH --job-name=pi
#SBATCH --time=1:00:00
#DULY --checkpointable
"""Estimates pi by throwing darts. Usage: pi.py [STEPS [PAUSE]]

PAUSE, in seconds, stands for the work that makes a real step slow.
"""

import os
import pickle
import random
import signal
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

DARTS_A_STEP = 1000


@dataclass
class State:
    """All that the next step depends on, the random generator included."""

    step: int = 0
    hits: int = 0
    dice: random.Random = field(default_factory=lambda: random.Random(1))


def save(state: State, checkpoint: Path) -> None:
    """A rename is atomic, so a job that dies while it saves still has its last checkpoint."""
    new = checkpoint.with_suffix(".new")
    with new.open("wb") as file:
        pickle.dump(state, file)
        file.flush()
        os.fsync(file.fileno())
    new.replace(checkpoint)


def main(steps: int, pause: float) -> None:
    # The handler comes first, and only takes note: the state is whole only between steps.
    signals: list[int] = []
    signal.signal(signal.SIGUSR1, lambda number, _: signals.append(number))

    checkpoint = Path(f"pi-{os.environ['SLURM_JOB_ID']}.checkpoint")
    state: State = pickle.loads(checkpoint.read_bytes()) if checkpoint.exists() else State()
    while state.step < steps and not signals:
        darts = ((state.dice.random(), state.dice.random()) for _ in range(DARTS_A_STEP))
        state.hits += sum(x * x + y * y < 1 for x, y in darts)
        state.step += 1
        thrown = state.step * DARTS_A_STEP
        print(f"{4 * state.hits / thrown:.6f} after {thrown} darts", flush=True)
        time.sleep(pause)

    # At the very end too: a job that finishes just after its signal is run once more.
    save(state, checkpoint)


if __name__ == "__main__":
    arguments = sys.argv[1:]
    main(int(arguments[0]) if arguments else 600, float(arguments[1]) if arguments[1:] else 0.2)
