"""The ways to ask for a nest to be parallel. All of them mean the same."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from nests import Loop, Nest


class Form(Enum):
    PLAIN = auto()
    # The arrays are members of a structure.
    STRUCTURE = auto()
    # The body of the last of the `calling` outer loops is a routine.
    ROUTINE = auto()
    CONCURRENT = auto()
    ARRAY_SYNTAX = auto()


@dataclass(frozen=True)
class Spelling:
    name: str
    # The directive of each loop that may be parallel, outermost first, less its `private` and `reduction`.
    loops: tuple[str, ...] = ()
    # A construct around the nest.
    region: str = ""
    form: Form = Form.PLAIN
    calling: int = 0
    routine_level: str = ""


SERIAL = Spelling("serial")


def shared_loops(loop: Loop) -> list[Loop]:
    inner = [each for each in loop.body if isinstance(each, Loop) and not each.ordered]
    return [loop] + (shared_loops(inner[0]) if inner else [])


def spellings(nest: Nest, is_fortran: bool) -> list[Spelling]:
    loops = shared_loops(nest.loop)
    depth, perfect = len(loops), sum(not each.sums for each in loops)
    inner, collapse = depth - 1, f" collapse({perfect})" if perfect > 1 else ""
    each_loop = ("acc parallel loop",) + ("acc loop",) * inner
    collapsed = (f"acc parallel loop{collapse}",) + ("",) * (perfect - 1)

    def levels(name: str, *named: str) -> Spelling:
        first, *rest = named
        return Spelling(name, (f"acc parallel loop {first}", *(f"acc loop {each}".strip() for each in rest)))

    middle = ("",) * (depth - 2)
    sizes = "num_gangs(256) vector_length(128)"
    found = [
        Spelling("kernels", region="acc kernels"),
        Spelling("kernels_independent", ("acc loop independent",) * depth, "acc kernels"),
        Spelling("outer_loop_only", each_loop[:1]),
        Spelling("each_loop", each_loop),
        Spelling("split", ("acc loop",) * depth, "acc parallel"),
        Spelling("collapse", collapsed + ("acc loop",) * (depth - perfect)),
        Spelling("sequential_sum", collapsed + ("acc loop seq",) * (depth - perfect)),
        levels("gang_vector_outer", "gang vector", *("seq",) * inner),
        Spelling("omp_combined", (f"omp target teams distribute parallel for{collapse}",)),
        Spelling("omp_loop", (f"omp target teams loop{collapse}",)),
        Spelling("routine_seq", collapsed, form=Form.ROUTINE, calling=perfect, routine_level="seq"),
        Spelling("structure_parallel", each_loop, form=Form.STRUCTURE),
        Spelling("structure_kernels", region="acc kernels", form=Form.STRUCTURE),
    ]
    if inner:
        last = ("",) * (depth - 2)
        found += [
            levels("gang_then_vector", "gang", *middle, "vector"),
            levels("old_sizes", f"gang {sizes}", *middle, "vector"),
            Spelling("omp_split", ("omp target teams distribute", *last, "omp parallel for")),
            Spelling(
                "routine_vector", ("acc parallel loop gang", *last, "acc loop vector"),
                form=Form.ROUTINE, calling=1, routine_level="vector",
            ),
        ]
    else:
        found += [levels("gang", "gang"), levels("old_sizes", f"gang vector {sizes}")]
    if depth == 2:
        found.append(levels("gang_worker_then_vector", "gang worker", "vector"))
    if depth == 3:
        found.append(levels("gang_then_worker_then_vector", "gang", "worker", "vector"))
    if is_fortran:
        found.append(Spelling("do_concurrent", form=Form.CONCURRENT, calling=perfect))
    if is_fortran and nest.array_syntax:
        found.append(Spelling("array_syntax", region="acc kernels", form=Form.ARRAY_SYNTAX))
    distinct = {(each.loops, each.region, each.form): each for each in reversed(found)}
    return [each for each in found if each in distinct.values()]
