"""Time `autodal import` of a large CSV beside Arrow's own read of it, each as a whole process.

python benchmarks/import_speed.py [--megabytes 1000] [--kind numbers|heartbeats|mixed] [--repeats 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

READ = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"
IMPORT = "from autodal_mpi.cli.main import main; raise SystemExit(main())"
BLOCK_ROWS = 4096


def write_table(path: Path, size: int, kind: str) -> None:
    """`numbers`: 64 columns of 7 digits. `heartbeats`: 187 columns spelt as Kaggle's. `mixed`: id, date, text, gaps."""
    import numpy as np

    generator = np.random.default_rng(0)
    columns, form = {"numbers": (64, "%.6f"), "heartbeats": (187, "%.18e"), "mixed": (32, "%.6f")}[kind]
    header = [*(f"x{index}" for index in range(columns)), "label"]
    lines = []
    for row in generator.normal(size=(BLOCK_ROWS, columns)).tolist():
        cells = [*(form % value for value in row), str(generator.integers(5))]
        if kind == "mixed":
            cells[0] = "" if row[0] > 1 else cells[0]
            day = np.datetime64("2024-01-01T00:00:00") + generator.integers(10**7)
            cells += [str(day), generator.choice(["north", "south", "east"]), generator.choice(["yes", "no"]), "r"]
        lines.append(",".join(cells))
    with path.open("w") as file:
        file.write(",".join(header + ["seen", "site", "urgent", "id"] * (kind == "mixed")) + "\n")
        rows = 0
        while file.tell() < size:
            file.writelines(f"{line}{rows + i if kind == 'mixed' else ''}\n" for i, line in enumerate(lines))
            rows += len(lines)
        file.flush()
        os.fsync(file.fileno())  # or the first import would wait for this file to reach the disk


def measure(*arguments: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and the peak memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--kind", choices=["numbers", "heartbeats", "mixed"], default="numbers")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table, pool = Path(folder, "table.csv"), Path(folder, "pool.h5")
        write_table(table, options.megabytes * 10**6, options.kind)
        ids = ["--id", "id"] if options.kind == "mixed" else []
        reads, imports = [], []
        for _ in range(options.repeats):
            reads.append(measure(READ, str(table)))
            imports.append(measure(IMPORT, "import", str(table), "-o", str(pool), *ids))
            pool.unlink()
    read, imported = (sorted(runs)[len(runs) // 2] for runs in (reads, imports))
    print(f"{options.megabytes} MB, {options.kind}, {len(os.sched_getaffinity(0))} cores, median of {options.repeats}")
    for name, (seconds, cpu, memory) in (("pyarrow.csv.read_csv", read), ("autodal import", imported)):
        print(f"{name:22}{seconds:7.2f} s {cpu:7.2f} CPU s {memory:7.0f} MiB")
    print(f"{'ratio':22}{imported[0] / read[0]:7.2f}   {imported[1] / read[1]:7.2f}")


if __name__ == "__main__":
    main()
