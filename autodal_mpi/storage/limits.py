"""What an input may hold. Each limit lies well above real data, so passing one means a wrong or broken file."""

from autodal_mpi.errors import InputError

COLUMNS = 65_536
SPARSE_COLUMNS = 1 << 24
CLASSES = 1_000
CELL_BYTES = 128 << 10
ROW_BYTES = 16 << 20
UNPACKED_BYTES = 1 << 30
UNPACKED_RATIO = 500
WORKBOOK_BYTES = 2 << 30
SHEET_CELLS = 100_000_000


def check_columns(count: int, where: str, limit: int = COLUMNS) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,} columns, and the limit is {limit:,}. Each row must be one example.")


def check_unpacked(unpacked: int, packed: int, where: str) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise InputError(
            f"{where} unpacks to more than 1 GiB and {UNPACKED_RATIO} times its own size, which is the limit. "
            "If that is right, save it uncompressed."
        )


def long_cell(where: str) -> InputError:
    return InputError(f"{where}: a cell is longer than the limit of {CELL_BYTES >> 10} KiB. Is a quote left open?")


def long_row(where: str) -> InputError:
    return InputError(f"{where}: a row is longer than the limit of {ROW_BYTES >> 20} MiB")
