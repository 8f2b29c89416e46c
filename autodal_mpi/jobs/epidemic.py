#!/usr/bin/env python3
"""A small simulation to try autodal on: the peak of an epidemic that is met with a lockdown.

`python epidemic.py grid` prints the candidates. With no argument it is an oracle: it reads rows of that grid as CSV
on standard input, and prints the outcome of each.
"""

import csv
import sys

STEP, DAYS = 0.05, 400
INFECTIOUS_DAYS, LOCKDOWN_DAYS = 7, 60


def peak(r0: float, contacts: float) -> tuple[float, float]:
    """The largest percentage of people who are ill at once, and its day, in the SIR model.

    When 1% are ill, a lockdown cuts contacts to the share `contacts`. A strict one only puts the wave off.
    """
    susceptible, ill, lockdown_began, highest = 1.0, 1e-4, None, (0.0, 0.0)
    for step in range(round(DAYS / STEP)):
        day = step * STEP
        if lockdown_began is None and ill >= 0.01:
            lockdown_began = day
        in_lockdown = lockdown_began is not None and day < lockdown_began + LOCKDOWN_DAYS
        infected = STEP * r0 * (contacts if in_lockdown else 1) * susceptible * ill / INFECTIOUS_DAYS
        susceptible, ill = susceptible - infected, ill + infected - STEP * ill / INFECTIOUS_DAYS
        highest = max(highest, (100 * ill, day))
    return highest


def main() -> None:
    output = csv.writer(sys.stdout, lineterminator="\n")
    if sys.argv[1:] == ["grid"]:
        output.writerow(["r0", "contacts"])
        output.writerows((f"{1.5 + i / 24:.3f}", f"{0.2 + j / 75:.3f}") for i in range(61) for j in range(61))
        return
    output.writerow(["id", "label", "peak_day"])
    for row in csv.DictReader(sys.stdin):
        percent, day = peak(float(row["r0"]), float(row["contacts"]))
        output.writerow([row["id"], f"{percent:.4f}", round(day)])


if __name__ == "__main__":
    main()
