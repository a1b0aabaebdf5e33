"""Writing a nest's spellings as functions that `driver.c` can call."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from nests import Loop, Nest, Statement
from spellings import SERIAL, Form, Spelling, shared_loops, spellings

SIZES = ["n", "m", "p"]
ARRAYS = ["a", "b", "nodes", "c"]
ARGUMENTS = ", ".join(SIZES + ARRAYS)
INNERMOST_ELEMENT = re.compile(r"(\w+)\[([^][]*)\]")


def indented(lines: list[str]) -> list[str]:
    return ["  " + line for line in lines]


class Writer(ABC):
    """Writes one spelling of one nest."""

    suffix: str
    is_fortran: bool
    member: str

    def __init__(self, nest: Nest, spelling: Spelling) -> None:
        self.nest, self.spelling = nest, spelling
        self.name = f"{nest.name}_{spelling.name}"
        self.shared = shared_loops(nest.loop)
        self.prefix = self.member if spelling.form is Form.STRUCTURE else ""
        self.routine: list[str] = []

    @abstractmethod
    def element(self, array: str, subscripts: list[str]) -> str: ...

    @abstractmethod
    def simple(self, statement: str) -> str: ...

    @abstractmethod
    def directive(self, text: str) -> str: ...

    @abstractmethod
    def loop(self, loop: Loop, depth: int, body: list[str]) -> list[str]: ...

    @abstractmethod
    def region(self, body: list[str]) -> list[str]: ...

    @abstractmethod
    def call(self, indices: list[str], body: list[str]) -> str:
        """Makes `body` the routine."""

    @abstractmethod
    def function(self, body: list[str]) -> list[str]: ...

    def extents(self, array: str) -> list[str]:
        return self.nest.shapes.get(array, "1").split(",")

    def expression(self, text: str) -> str:
        """An element is written with braces for brackets until all are done."""
        while match := INNERMOST_ELEMENT.search(text):
            text = text[: match.start()] + self.element(match[1], match[2].split(",")) + text[match.end() :]
        return text.translate(str.maketrans("{}@", "[],"))

    def clauses(self, loop: Loop, depth: int) -> str:
        text = self.spelling.loops[depth] if depth < len(self.spelling.loops) and not loop.ordered else ""
        if not text or text.endswith("seq"):
            return text
        if loop.sums:
            return f"{text} reduction(+:s)"
        is_called = self.spelling.form is Form.ROUTINE and depth < self.spelling.calling
        return text + (" private(s)" if self.shared[-1].sums and not is_called else "")

    def statements(self, body: list[Statement], depth: int) -> list[str]:
        lines: list[str] = []
        for each in body:
            if isinstance(each, str):
                lines.append(self.simple(self.expression(each)))
                continue
            inner = self.statements(each.body, depth + 1)
            if self.spelling.form is Form.ROUTINE and depth + 1 == self.spelling.calling:
                inner = [self.call([outer.variable for outer in self.shared[: depth + 1]], inner)]
            clauses = self.clauses(each, depth)
            lines += [self.directive(self.with_data(clauses))] if clauses else []
            lines += self.loop(each, depth, indented(inner))
        return lines

    def with_data(self, directive: str) -> str:
        starts_construct = directive.startswith(("acc parallel", "acc kernels"))
        return directive + (" default(present)" if starts_construct else "")

    def write(self) -> list[str]:
        if self.spelling.form is Form.ARRAY_SYNTAX:
            body = list(self.nest.array_syntax)
        else:
            body = self.statements([self.nest.loop], 0)
        return self.function(self.region(body) if self.spelling.region else body)


class CWriter(Writer):
    suffix, is_fortran, member = ".c", False, "g."
    PARAMETERS = (
        "int n, int m, int p, const double *restrict a, const double *restrict b, const int *restrict nodes, "
        "double *restrict c"
    )

    def element(self, array: str, subscripts: list[str]) -> str:
        flat = subscripts[0]
        for extent, subscript in zip(self.extents(array)[1:], subscripts[1:]):
            flat = f"({flat}) * {extent} + {subscript}"
        return f"{self.prefix}{array}{{{flat}}}"

    def simple(self, statement: str) -> str:
        return statement + ";"

    def directive(self, text: str) -> str:
        return f"#pragma {text}"

    def loop(self, loop: Loop, depth: int, body: list[str]) -> list[str]:
        index = loop.variable
        return [f"for (int {index} = {loop.start}; {index} < {loop.end}; {index}++) {{", *body, "}"]

    def region(self, body: list[str]) -> list[str]:
        return [self.directive(self.with_data(self.spelling.region)), "{", *indented(body), "}"]

    def call(self, indices: list[str], body: list[str]) -> str:
        head = f"static void {self.name}_body({self.PARAMETERS}, int {', int '.join(indices)}) {{"
        self.routine = [f"#pragma acc routine {self.spelling.routine_level}"]
        self.routine += [head, *indented(["double s;", *body]), "}"]
        return f"{self.name}_body({ARGUMENTS}, {', '.join(indices)});"

    def function(self, body: list[str]) -> list[str]:
        structure = [
            "static struct { const double *a, *b; const int *nodes; double *c; } g;",
            "if (!g.c) {",
            "  g.a = a, g.b = b, g.nodes = nodes, g.c = c;",
            "  #pragma acc enter data copyin(g)",
            "  #pragma acc enter data attach(g.a, g.b, g.nodes, g.c)",
            "}",
        ]
        body = ["double s;", *(structure if self.prefix else []), *body]
        return [*self.routine, f"void {self.name}({self.PARAMETERS}) {{", *indented(body), "}"]


class FortranWriter(Writer):
    suffix, is_fortran, member = ".f90", True, "g%"

    def element(self, array: str, subscripts: list[str]) -> str:
        return f"{self.prefix}{array}({'@'.join(reversed(subscripts))})"

    def simple(self, statement: str) -> str:
        return statement

    def directive(self, text: str) -> str:
        return "!$" + text.replace("parallel for", "parallel do")

    def loop(self, loop: Loop, depth: int, body: list[str]) -> list[str]:
        if self.spelling.form is not Form.CONCURRENT or depth >= self.spelling.calling:
            return [f"do {loop.variable} = {loop.start}, {loop.end} - 1", *body, "end do"]
        if depth > 0:
            return body
        ranges = (f"{each.variable} = {each.start}:{each.end} - 1" for each in self.shared[: self.spelling.calling])
        return [f"do concurrent ({', '.join(ranges)}) local(s)", *body, "end do"]

    def region(self, body: list[str]) -> list[str]:
        end = self.spelling.region.replace("acc", "acc end")
        return [self.directive(self.with_data(self.spelling.region)), *body, self.directive(end)]

    def declarations(self, indices: list[str]) -> list[str]:
        def array(name: str) -> str:
            bounds = ", ".join(f"0:{extent}-1" for extent in reversed(self.extents(name)))
            return f"{self.type_of(name)}{', target' if self.prefix else ''} :: {name}({bounds})"

        own = [index for index in "ijk" if index not in indices]
        scalars = ["implicit none", f"integer, value :: {', '.join(SIZES + indices)}", "real(8) :: s"]
        return scalars + [f"integer :: {index}" for index in own] + [array(name) for name in ARRAYS]

    @staticmethod
    def type_of(array: str) -> str:
        return "integer" if array == "nodes" else "real(8)"

    def call(self, indices: list[str], body: list[str]) -> str:
        heading = f"{self.name}_body({ARGUMENTS}, {', '.join(indices)})"
        inside = [*self.declarations(indices), f"!$acc routine {self.spelling.routine_level}", *body]
        self.routine = [f"subroutine {heading}", *indented(inside), "end subroutine"]
        return f"call {heading}"

    def structure(self) -> list[str]:
        ranks = {name: ",".join(":" for _ in self.extents(name)) for name in ARRAYS}
        members = ", ".join(f"g%{name}" for name in ARRAYS)
        return [
            "type fields",
            *(f"  {self.type_of(name)}, pointer, contiguous :: {name}({ranks[name]})" for name in ARRAYS),
            "end type",
            "type(fields), save :: g",
            "integer, save :: known(3) = 0",
            "if (any(known /= [n, m, p])) then",
            "  if (known(1) /= 0) then",
            f"    !$acc exit data detach({members})",
            "    !$acc exit data delete(g)",
            "  end if",
            "  known = [n, m, p]",
            *(f"  g%{name} => {name}" for name in ARRAYS),
            "  !$acc enter data copyin(g)",
            f"  !$acc enter data attach({members})",
            "end if",
        ]

    def function(self, body: list[str]) -> list[str]:
        body = [*self.declarations([]), *(self.structure() if self.prefix else []), *body]
        own = [f"subroutine {self.name}({ARGUMENTS}) bind(c)", *indented(body), "end subroutine"]
        return [f"module {self.name}_m", "contains", *self.routine, *own, "end module"]


LANGUAGES: dict[str, type[Writer]] = {"c": CWriter, "fortran": FortranWriter}


def source(nest: Nest, writer: type[Writer]) -> str:
    functions = (writer(nest, each).write() for each in [SERIAL, *spellings(nest, writer.is_fortran)])
    return "\n\n".join("\n".join(lines) for lines in functions) + "\n"


def table(nests: list[Nest], writer: type[Writer]) -> str:
    """The rows of `driver.c`'s table."""
    rows = []
    for nest in nests:
        sizes = ", ".join(map(str, nest.sizes))
        for each in [SERIAL, *spellings(nest, writer.is_fortran)]:
            rows.append(f"SPELLING({nest.name}, {each.name}, {sizes})\n")
    return "".join(rows)
