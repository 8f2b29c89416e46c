"""Fetch and prepare the benchmark data. data/README.md gives each set's origin and credit."""

import argparse
from pathlib import Path

from autodal_mpi.errors import AutodalError
from data import heartbeats, noisy, openml, pools

RECIPES = ("small", "heartbeats", "pools", "extra-pools", "fresh-pools", "numbers", "noisy")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m data", description=__doc__)
    parser.add_argument("recipe", choices=("all", *RECIPES), help="'all' leaves out the noisy set, which takes 1.6 GB")
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--source", type=Path, help="read the originals from this folder and download nothing")
    parser.add_argument("--openml", default=openml.SERVER, metavar="URL", help="a mirror of %(default)s")
    parser.add_argument("--physionet", default=heartbeats.SERVER, metavar="URL", help="a mirror of %(default)s")
    options = parser.parse_args(arguments)
    folder = options.folder
    steps = {
        "small": lambda: openml.build(folder, options.source, options.openml),
        "heartbeats": lambda: heartbeats.build(folder, options.source, options.physionet),
        "pools": lambda: pools.build(pools.main_pools(folder), folder / "pools"),
        "extra-pools": lambda: pools.build(pools.EXTRA_POOLS, folder / "extra-pools"),
        "fresh-pools": lambda: pools.build(pools.FRESH_POOLS, folder / "fresh-pools"),
        "numbers": lambda: pools.build(pools.NUMBER_POOLS, folder / "numbers", classes=False),
        "noisy": lambda: noisy.build(folder / "heartbeats.h5", folder / "noisy-heartbeats.h5"),
    }
    for recipe in RECIPES[:-1] if options.recipe == "all" else [options.recipe]:
        try:
            steps[recipe]()
        except (AutodalError, OSError) as error:
            parser.exit(2, f"{recipe}: {error}\n")
        print(f"{recipe}: ready in {folder}", flush=True)


if __name__ == "__main__":
    main()
