"""A user's own members, strategy and search. A file holds only their names, so each command is given them again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from autodal_mpi.catalogue import imported
from autodal_mpi.errors import InputError
from autodal_mpi.extras import require_extra
from autodal_mpi.model.members.catalogue import MEMBERS, installed_member
from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.search.catalogue import WEIGHTED, search_named
from autodal_mpi.search.protocol import SearchMaker
from autodal_mpi.settings import Settings

if TYPE_CHECKING:
    from autodal_mpi.model.members.protocol import Member
    from autodal_mpi.query.protocol import Strategy


@dataclass(frozen=True)
class Plugins:
    members: dict[str, Any] = field(default_factory=dict)  # by name: scikit-learn estimators, or `Member`s
    query: Any = None  # a name, package.module:name, or a `Strategy`
    search: Any = None  # likewise, or a function of the space and a random generator
    sampler: Any = None  # Optuna's, in place of the search

    @staticmethod
    def of(members: Any = None, query: Any = None, search: Any = None, sampler: Any = None) -> "Plugins":
        """`members` is one member, a list or {name: member}. Each is an object, its class or package.module:name."""
        if isinstance(members, Mapping):
            pairs: Iterable[tuple[str, Any]] = members.items()
        else:
            listed = members if isinstance(members, list | tuple) else [] if members is None else [members]
            pairs = [(_short_name(each), each) for each in listed]
        named: dict[str, Any] = {}
        for name, member in pairs:
            if not name.isidentifier() or name in ("spreading", *MEMBERS.built_in, *named):
                raise InputError(f"{name!r} cannot name a member: each needs a plain name that no other has")
            named[name] = _instance(name, member)
        return Plugins(named, query, search, sampler)

    def stored(self) -> dict[str, Any]:
        """The fields of `Settings` that these decide."""
        named = {option: getattr(self, option) for option in ("query", "search")}
        names = {option: each if isinstance(each, str) else _path(each) for option, each in named.items() if each}
        members = [{"name": name, "type": _path(each), "params": _params(each)} for name, each in self.members.items()]
        return names | {"members": members}

    def check_members(self, settings: Settings) -> None:
        """Refuse to go on without the very members that the run has."""
        given = {each["name"]: each for each in self.stored()["members"]}
        for wanted in settings.members:
            found, kind = given.pop(wanted["name"], None), wanted["type"]
            if found is None:
                raise InputError(
                    f"the model has the member {wanted['name']!r}, a {kind!r}. autodal never runs what a file names: "
                    "pass it again, with --member package.module:name or members=."
                )
            before, now = ({"its type": each["type"]} | each["params"] for each in (wanted, found))
            if changed := [key for key in before.keys() & now.keys() if before[key] != now[key]]:
                key = min(changed)
                raise InputError(f"the member {wanted['name']}: {key} was {before[key]!r} and is now {now[key]!r}")
        if given:
            raise InputError(f"the model has no member {min(given)!r}, and members are fixed for the life of a run")

    def own_members(self, settings: Settings) -> dict[str, "Member"]:
        from autodal_mpi.model.members.estimator import EstimatorMember
        from autodal_mpi.model.members.protocol import Member

        self.check_members(settings)
        members = {}
        for name in (each["name"] for each in settings.members):
            own, prefix = self.members[name], f"{name}."
            ranges = {key.removeprefix(prefix): t for key, t in settings.overrides.items() if key.startswith(prefix)}
            members[name] = own if isinstance(own, Member) else EstimatorMember(name, own, ranges)
        return members

    def all_members(self, settings: Settings) -> dict[str, "Member"]:
        """Besides spreading: the usual ones or those of `--set members=A,B` or `members=+A`, and the user's own."""
        text, own = settings.overrides.get("members", "+"), self.own_members(settings)
        named = {name.strip() for name in text.lstrip("+").split(",")} - {"", "spreading", *own}
        known = {name: installed_member(name) for name in (*MEMBERS.built_in, *sorted(named))}
        usual = {name for name in MEMBERS.built_in if text.startswith("+") and not known[name].on_request}
        for name in (*named, *own):
            if settings.task not in (own.get(name) or known[name]).tasks:
                raise InputError(f"the member {name} does not serve --task {settings.task}")
        wanted = {name: each for name, each in known.items() if name in named | usual or each.has_posterior}
        return {name: each for name, each in wanted.items() if settings.task in each.tasks} | own

    def strategy(self, name: str) -> "Strategy":
        from autodal_mpi.query.protocol import Strategy

        strategy = self._own("query", name) if ":" in name else STRATEGIES.get(name)
        if not isinstance(strategy, Strategy):
            raise InputError(f"--query {name} is not an autodal_mpi.query.protocol.Strategy")
        return strategy

    def search_maker(self, name: str) -> SearchMaker:
        if self.sampler is not None:
            require_extra("optuna", "optuna", "a sampler")
            return partial(_sampled, self.sampler)
        maker = self._own("search", name) if ":" in name and not name.startswith(WEIGHTED) else search_named(name)
        if not callable(maker):
            raise InputError(f"--search {name} must be a class or a function of the space and a random generator")
        return maker

    def _own(self, option: str, name: str) -> Any:
        given = getattr(self, option)
        if given is None or (isinstance(given, str) and ":" not in given):
            raise InputError(
                f"the run's {option} is {name!r}. autodal never runs what a file names: "
                f"pass it again, with --{option} package.module:name or {option}=."
            )
        return imported(given) if isinstance(given, str) else given


def _sampled(sampler: Any, space: Any, rng: Any) -> Any:
    from autodal_mpi.search.optuna_search import OptunaSearch

    return OptunaSearch(space, sampler)


def _instance(name: str, member: Any) -> Any:
    member = imported(member) if isinstance(member, str) else member
    if isinstance(member, type) or (callable(member) and not hasattr(member, "fit")):
        try:
            member = member()
        except TypeError as error:
            raise InputError(f"the member {name} cannot be made without arguments: {error}") from error
    is_estimator = hasattr(member, "get_params") and (hasattr(member, "predict_proba") or hasattr(member, "predict"))
    if not (hasattr(member, "fit") and (is_estimator or hasattr(member, "held_out"))):
        raise InputError(f"the member {name} is neither a scikit-learn estimator nor an autodal Member")
    return member


def _short_name(member: Any) -> str:
    return (member if isinstance(member, str) else _path(member)).replace(":", ".").rpartition(".")[2]


def _path(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def _params(member: Any) -> dict[str, Any]:
    """Plain values as they are, and of any other its type. Nested estimators list their own."""
    params = member.get_params() if hasattr(member, "get_params") else {}
    return {key: _plain(value) for key, value in sorted(params.items())}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, bool | int | str | list):
        return value
    return (value if value == value else "nan") if isinstance(value, float) else _path(value)
