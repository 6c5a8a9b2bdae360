"""Assign columns to roles, by the user's column options or else by conventional names."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pgpu.io.records import ReadError


class ColumnGroup(NamedTuple):
    """Roles that occur together, and their conventional column names in order of preference."""

    roles: tuple[str, ...]
    names: tuple[str, ...]


ENDPOINT_COLUMNS = ColumnGroup(
    ("source", "target"),
    (
        *("source target", "u v", "from to", "src dst", "src dest", "src trg", "src tgt"),
        *("sourceid targetid", "sourcenode targetnode", "fromid toid", "fromnode tonode"),
        *("fromnodeid tonodeid", "startid endid", "startnode endnode", "source destination"),
        *("node1 node2", "nodea nodeb", "vertex1 vertex2", "n1 n2", "v1 v2", "id1 id2"),
        *("origin destination", "tail head", "start end", "initnode termnode", "anode bnode"),
        *("bus0 bus1", "frombus tobus", "nodestart nodeend", "origin dest", "fnode tnode"),
        "node1id node2id",
    ),
)
GEOMETRY_COLUMNS = ColumnGroup(("geometry",), ("geometry", "wkt", "geom", "thegeom"))
# pandas and R leave the column of row names unnamed.
UNNAMED_INDEX = "(unnamed)"
ID_COLUMNS = ColumnGroup(
    ("id",),
    ("id", "nodeid", "node", "osmid", "vertexid", "vertex", "name", "label", "index", "unnamed0"),
)
POSITION_COLUMNS = ColumnGroup(
    ("x", "y"),
    (
        *("x y", "xcoord ycoord", "xcoordinate ycoordinate", "coordx coordy", "posx posy"),
        *("xpos ypos", "easting northing", "lon lat", "lng lat", "long lat", "longitude latitude"),
        "pointx pointy",
    ),
)
Z_COLUMN = ColumnGroup(("z",), ("z", "zcoord", "zcoordinate", "coordz", "posz", "zpos", "pointz"))
# A column of a segment's coordinates is named for an axis and an end, as in x1 or from_lon.
_SEGMENT_AXES = ("x y", "lon lat", "lng lat", "long lat", "longitude latitude")
_SEGMENT_ENDS = ("1 2", "0 1", "from to", "start end", "source target", "src dst", "u v", "a b")
_SEGMENT_NAMES = [
    [order.format(axis, end) for end in ends.split() for axis in (*axes.split(), "z")]
    for axes, ends, order in itertools.product(_SEGMENT_AXES, _SEGMENT_ENDS, ("{0}{1}", "{1}{0}"))
]


@functools.lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces, punctuation or a bracketed unit."""
    if name == UNNAMED_INDEX:
        return "unnamed0"
    return re.sub(r"[(\[][^(\[]*[)\]]\s*$|[\W_]", "", name.casefold())


def find_conventional_columns(header: Sequence[str], group: ColumnGroup) -> list[tuple[str, ...]]:
    """Return each complete set of conventional names in `header`, in order of preference."""
    by_normalized = {normalize_name(name): name for name in header}
    sets = (names.split() for names in group.names)
    return [
        tuple(map(by_normalized.__getitem__, names))
        for names in sets
        if by_normalized.keys() >= set(names)
    ]


def find_segment_columns(header: Sequence[str]) -> list[str]:
    """Return the columns of x, y and any z at one end and then at the other, or []."""
    by_normalized = {normalize_name(name): name for name in header}
    for names in _SEGMENT_NAMES:
        for required in (names, names[:2] + names[3:5]) if names[0] in by_normalized else ():
            if by_normalized.keys() >= set(required):
                return [by_normalized[name] for name in required]
    return []


def find_columns(
    header: Sequence[str], group: ColumnGroup, user_columns: Mapping[str, str]
) -> dict[str, str]:
    """Map each role to its column in `header`: the one in `user_columns`, or a conventional one.

    If no set of names is complete, return the roles of the most complete one.
    """
    by_normalized = {normalize_name(name): name for name in header}
    chosen = {role: user_columns[role] for role in group.roles if role in user_columns}
    given = {
        role: name if name in header else by_normalized[normalize_name(name)]
        for role, name in chosen.items()
        if name in header or normalize_name(name) in by_normalized
    }
    candidates = [
        given
        | {
            role: by_normalized[name]
            for role, name in zip(group.roles, names.split(), strict=True)
            if name in by_normalized
            and role not in chosen
            and by_normalized[name] not in given.values()
        }
        for names in group.names
    ]
    return max(candidates, key=len)


def choose_columns(
    header: Sequence[str], group: ColumnGroup, user_columns: Mapping[str, str], location: str
) -> dict[str, str]:
    """Call `find_columns`, and raise `ReadError` if `group` is incomplete or ambiguous."""
    found = find_columns(header, group, user_columns)
    for role in group.roles:
        option = f"--{role}-column"
        if role in user_columns and role not in found:
            raise ReadError(
                f"{location}: {option} is {user_columns[role]!r}, which is not in {header}"
            )
        if found and role not in found:
            problem = f"{next(iter(found.values()))!r} has no {role} column to go with it"
            raise ReadError(f"{location}: {problem}; name one of {header} with {option}")
    for role, name in found.items():
        duplicates = [other for other in header if normalize_name(other) == normalize_name(name)]
        if duplicates.count(name) > 1 or (len(duplicates) > 1 and user_columns.get(role) != name):
            remedy = f"rename one, or give its exact name to --{role}-column"
            raise ReadError(f"{location}: each of {duplicates} could be the {role}; {remedy}")
        if list(found.values()).count(name) > 1:
            raise ReadError(f"{location}: {name!r} is named for two columns")
    return {role: found[role] for role in group.roles if found}
