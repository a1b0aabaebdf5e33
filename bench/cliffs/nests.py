"""The nests, in a notation that reads as C and as Fortran. Subscripts start at 0, and the last is contiguous."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union


@dataclass(frozen=True)
class Loop:
    variable: str
    end: str
    body: list[Statement]
    start: str = "0"
    # It accumulates into `s`.
    sums: bool = False
    # Its iterations depend on each other.
    ordered: bool = False


Statement = Union[str, Loop]


@dataclass(frozen=True)
class Nest:
    name: str
    # n, m and p. The largest is divided for the small size.
    sizes: tuple[int, int, int]
    # The extents of the inputs `a`, `b` and `nodes`, and of the result `c`. `nodes` holds subscripts below n.
    shapes: dict[str, str]
    loop: Loop
    # The same in Fortran's array syntax, where it has one.
    array_syntax: tuple[str, ...] = ()


def total(variable: str, end: str, term: str, result: str) -> list[Statement]:
    return ["s = 0", Loop(variable, end, [f"s = s + {term}"], sums=True), f"{result} = s"]


def row_sums(name: str, rows: int, length: int) -> Nest:
    loop = Loop("j", "n", total("i", "m", "a[j,i]", "c[j]"))
    return Nest(name, (rows, length, 1), {"a": "n,m", "c": "n"}, loop, ("c = sum(a, 1)",))


GRID = (2048, 4096, 1)
PLANES = {"a": "n,m", "b": "n,m", "c": "n,m"}
CROSS = "c[j,i] = 0.25 * (a[j,i-1] + a[j,i+1] + a[j-1,i] + a[j+1,i])"
STAR = "c[k,j,i] = a[k,j,i-1] + a[k,j,i+1] + a[k,j-1,i] + a[k,j+1,i] + a[k-1,j,i] + a[k+1,j,i]"

NESTS = [
    Nest(
        "stencil_2d", GRID, {"a": "n,m", "c": "n,m"},
        Loop("j", "n-1", [Loop("i", "m-1", [CROSS], start="1")], start="1"),
        ("c(1:m-2,1:n-2) = 0.25 * (a(0:m-3,1:n-2) + a(2:m-1,1:n-2) + a(1:m-2,0:n-3) + a(1:m-2,2:n-1))",),
    ),
    Nest(
        "stencil_3d", (256, 128, 256), {"a": "n,m,p", "c": "n,m,p"},
        Loop("k", "n-1", [Loop("j", "m-1", [Loop("i", "p-1", [STAR], start="1")], start="1")], start="1"),
    ),
    Nest(
        "transpose", GRID, {"a": "m,n", "c": "n,m"},
        Loop("j", "n", [Loop("i", "m", ["c[j,i] = a[i,j]"])]),
        ("c = transpose(a)",),
    ),
    row_sums("row_sums", 2048, 4096),
    row_sums("few_long_rows", 16, 1 << 19),
    row_sums("many_short_rows", 1 << 19, 12),
    Nest(
        "column_sums", GRID, {"a": "n,m", "c": "m"},
        Loop("i", "m", total("j", "n", "a[j,i]", "c[i]")),
        ("c = sum(a, 2)",),
    ),
    Nest(
        "matvec", GRID, {"a": "n,m", "b": "m", "c": "n"},
        Loop("j", "n", total("i", "m", "a[j,i] * b[i]", "c[j]")),
        ("c = matmul(b, a)",),
    ),
    Nest(
        "matvec_transposed", GRID, {"a": "n,m", "b": "n", "c": "m"},
        Loop("i", "m", total("j", "n", "a[j,i] * b[j]", "c[i]")),
        ("c = matmul(a, b)",),
    ),
    Nest(
        "matmul", (768, 768, 512), {"a": "n,p", "b": "p,m", "c": "n,m"},
        Loop("j", "n", [Loop("i", "m", total("k", "p", "a[j,k] * b[k,i]", "c[j,i]"))]),
        ("c = matmul(b, a)",),
    ),
    Nest(
        "sweep_rows", (1 << 16, 128, 1), PLANES,
        Loop("j", "n", [
            "c[j,0] = a[j,0]",
            Loop("i", "m", ["c[j,i] = a[j,i] - 0.5 * b[j,i] * c[j,i-1]"], start="1", ordered=True),
            Loop("i", "m", ["c[j,m-1-i] = c[j,m-1-i] - 0.5 * c[j,m-i]"], start="1", ordered=True),
        ]),
    ),
    Nest(
        "sweep_columns", (128, 1 << 16, 1), PLANES,
        Loop("i", "m", [
            "c[0,i] = a[0,i]",
            Loop("j", "n", ["c[j,i] = a[j,i] - 0.5 * b[j,i] * c[j-1,i]"], start="1", ordered=True),
            Loop("j", "n", ["c[n-1-j,i] = c[n-1-j,i] - 0.5 * c[n-j,i]"], start="1", ordered=True),
        ]),
    ),
    Nest(
        "gather", (1 << 18, 27, 1), {"a": "n,m", "b": "n", "nodes": "n,m", "c": "n"},
        Loop("j", "n", total("i", "m", "a[j,i] * b[nodes[j,i]]", "c[j]")),
    ),
    Nest(
        "components", (1 << 21, 3, 1), {"a": "n,3", "b": "n", "c": "n,3"},
        Loop("j", "n", [Loop("i", "3", ["c[j,i] = a[j,i] * b[j]"])]),
        ("c = a * spread(b, 1, 3)",),
    ),
]
