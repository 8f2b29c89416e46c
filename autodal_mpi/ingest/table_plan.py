"""Giving each column of a table its job, from the options or from an earlier import."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow
from autodal_mpi.ingest.converters import Converter, kind_of
from autodal_mpi.ingest.reader import Names, Purpose, check_roles, label_of_new_rows, name_key, without_lost_columns
from autodal_mpi.ingest.row_numbers import Suspect, is_id_name
from autodal_mpi.ingest.table import OpenTable
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import KEPT, NUMBER, UNUSED, Column, Schema
from autodal_mpi.storage.text import listed

Place = Callable[[int], str]


@dataclass
class TablePlan:
    schema: Schema
    kept: list[str]  # carried as text, whatever else becomes of them
    shown: list[str]
    converters: dict[str, Converter] = field(default_factory=dict)
    suspects: dict[str, Suspect] = field(default_factory=dict)  # columns that may yet turn out to number the rows


def first_plan(table: OpenTable, options: DataOptions, place: Place) -> TablePlan:
    names, roles = Names(table.columns, table.file), table.roles
    if options.label is None and (roles.label or options.no_header):
        label: str | None = roles.label or table.columns[-1]
    else:
        label = names.label(options, "label")
    id = names.require(options.id, "named by --id") if options.id else roles.id
    group = names.require(options.group, "named by --group") if options.group else None
    features, text = set(_select(table, options.features, "--features")), set(_select(table, options.text, "--text"))
    kept, shown = _select(table, options.keep, "--keep"), _select(table, (options.show,), "--show")
    check_roles(label, id, [*features], kept, shown, group)
    worded = [] if _are_numbers(table, shown) else shown  # text or pictures, which the page takes from the kept columns
    shown = [] if worded else shown
    unlearnt = {*(set(worded) - features if features else ()), *kept, group, roles.label, *(set(roles.kept) - features)}
    in_lists = {name for made in table.vectors.values() for name in made}
    plan = TablePlan(Schema([], options, label, id, group=group), [*worded], shown)
    for name in table.columns:
        if name in (label, id):
            continue
        plan.schema.columns.append(column := Column(name, dates=options.dates))
        words = name in text or name in roles.text
        chosen = words or name in features or name in in_lists
        if name in unlearnt:
            column.kind, column.note = KEPT, "the group" if name == group else ""
            plan.kept.append(name)
        elif name not in features and (features or name in shown):
            column.kind, column.note = UNUSED, "not among the features"
        else:
            column.kept = is_id_name(name) and not chosen
            plan.converters[name] = Converter(column, place, chosen, words or name in roles.categorical)
    plan.suspects = {name: Suspect(name) for name, converter in plan.converters.items() if not converter.chosen}
    if not plan.converters:
        raise InputError(
            f"{table.file} has no column to learn from. Its columns are {listed(table.columns)}. "
            "They must be separated by commas, semicolons, tabs, bars or single spaces."
        )
    return plan


def later_plan(table: OpenTable, options: DataOptions, place: Place, schema: Schema, purpose: Purpose) -> TablePlan:
    names = Names(table.columns, table.file)
    if schema.matrix_columns:
        raise InputError(f"{table.file} is a table, but the run learnt from a sparse matrix. Give the rows as one too.")
    if purpose is Purpose.IMPORT_AGAIN:
        schema = without_lost_columns(schema, names)
        kept = [column.name for column in schema.columns if column.kind == KEPT]
        shown = _select(table, (options.show,), "--show")
        plan = TablePlan(schema, kept, shown if _are_numbers(table, shown) else [])
    else:
        if options.id:
            id: str | None = names.require(options.id, "named by --id")
        else:
            id = (schema.id and names.get(schema.id)) or table.roles.id
        usual = (schema.datasets and names.get("label")) or schema.label  # an array's y may be a table's coordinate
        usual = table.roles.label or (table.columns[-1] if options.no_header else usual)
        label = label_of_new_rows(names, options, usual) if purpose is Purpose.SCORE else None
        wanted = options.group or schema.group
        group = names.require(wanted, "the run's rows have groups") if schema.group and wanted else None
        kept = [*filter(names.get, schema.kept), *names.select(options.keep, purpose.keep_option)]
        plan = TablePlan(replace(schema, label=label, id=id, group=group, notes=[]), kept, [])
    for column in schema.learnt + schema.wide + schema.texts:
        column = replace(column, dates=options.dates or column.dates)
        plan.converters[column.name] = Converter.following(column, place)
    return plan


def _are_numbers(table: OpenTable, names: list[str]) -> bool:
    columns = (arrow.as_strings(table.head[name]).to_pylist() for name in names if name in table.head)
    return all(kind_of(Counter(cells))[0] in (None, NUMBER) for cells in columns)


def _select(table: OpenTable, wanted: tuple[str | None, ...], option: str) -> list[str]:
    """The name of a column of lists stands for all the columns made of it."""
    vectors = {name_key(name): made for name, made in table.vectors.items()}
    spread = [made for name in wanted if name for made in vectors.get(name_key(name), [name])]
    return Names(table.columns, table.file).select(spread, option) if spread else []
