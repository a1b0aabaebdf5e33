#!/usr/bin/env python3
"""Measures the checker: changes one clause or directive of a right program, and sees whether that is reported."""

import argparse
import random
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

COMPILERS = {".c": "gwcc", ".cpp": "gwc++", ".f90": "gwfortran"}
DIRECTIVE = re.compile(r"\s*(#pragma acc|!\$acc) (?!end|routine|declare)(.*[^\\&])$")
COMPUTE = re.compile(r"acc (?:parallel|kernels|serial)")
CLAUSE = re.compile(r"\b([a-z_]+) ?\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
# A test whose header has one of these is more than one plain program, or is wrong on purpose.
SPECIAL = re.compile(r"^(//|!) (flags|with|archive|shared|args|env|ranks|expect|or|devices|unchecked): ", re.MULTILINE)
REPLACEMENTS = {
    "copy": ["copyin", "copyout", "create", ""],
    "copyin": ["create", "copyout", ""],
    "copyout": ["copyin", "create", ""],
    "create": [""],
    "private": [""],
    "firstprivate": ["private"],
    "reduction": ["private", ""],
    "self": ["device"],
    "host": ["device"],
    "device": ["self"],
    "wait": [""],
}
REFUSED = {"enter": ["copyout"], "exit": ["copyin", "create"]}
OTHER_OPERATOR = {"+": "max", "*": "+", "max": "+", "min": "max"}
# What these do does not depend on the order of iterations or of queues.
DATA_KINDS = ("copy", "create", "self", "host", "device", "short", "no update", "no enter", "no exit")
# A mutant may loop or wait for ever. The first limit is of CPU time, so that a busy machine gives the same verdicts.
LIMITS = ["prlimit", "--cpu=10", "timeout", "120"]
# Starting the compilers takes longer than compiling a small program, so this many variants share one executable.
BATCH = 24
FORTRAN_UNIT = re.compile(r"^(?!end)(?:[a-z0-9(), ]+ )?(?:module|subroutine|function|program) (\w+)", re.M | re.I)
C_DEFINITION = re.compile(r"^[^\s#/].*", re.M)
C_TYPES = "char double enum float int long short size_t struct union unsigned void"
C_WORDS = {"const", "extern", "inline", "static", "typedef", *C_TYPES.split()}
CHECKED = "-fsanitize=acc"
CHANGED = ["reported", "other variable", "missed"]

# The status, the output and the messages.
Outcome = tuple[int, str, str]


@dataclass
class Mutant:
    source: Path
    line: int
    kind: str
    text: str
    # A report must name one of these, if there are any.
    variables: list[str]


def variables_in(items: str) -> list[str]:
    """None for a common block, since a report names its member."""
    bare = re.sub(r"\[[^\]]*\]|\([^()]*\)", "", items).split(":")[-1]
    return [] if "/" in bare else re.findall(r"[A-Za-z_]\w*", bare)


def changes(line: str) -> Iterator[tuple[str, str, list[str]]]:
    """The kind, the new line and the variables of each way to change a directive."""
    found = DIRECTIVE.match(line)
    if not found:
        return
    words, clauses = found[2], list(CLAUSE.finditer(line))
    for name in ["update", "wait", "enter data", "exit data", "atomic update"]:
        if words.startswith(name) or words == name.split()[0]:
            named = [name for each in clauses if each[1] in REPLACEMENTS for name in variables_in(each[2])]
            yield f"no {name}", "", [] if name == "wait" else named
    if re.match("parallel|kernels|serial|update", words) and "async" not in words:
        yield "async added", f"{line} async(9)", []
    if re.search(r"loop.* seq\b", words):
        yield "seq to independent", re.sub(r"\bseq\b", "independent", line), []
    for clause in clauses:
        name, items = clause[1], clause[2]
        forms = [
            (f"{name} to {new or 'nothing'}", f"{new}({items.split(':', name == 'reduction')[-1]})" if new else "")
            for new in REPLACEMENTS.get(name, [])
        ]
        operator, _, rest = items.partition(":")
        if name == "reduction" and operator.strip() in OTHER_OPERATOR:
            forms.append(("other operator", f"reduction({OTHER_OPERATOR[operator.strip()]}:{rest})"))
        if name.startswith("copy") and re.fullmatch(r"\w+[\[(]\w*:\w+[\])]", items):
            forms.append(("short section", f"{name}({items[:-1]}-1{items[-1]})"))
        for kind, form in forms:
            is_bare = not form and len(clauses) == 1 and re.match("enter|exit|data", words)
            if is_bare or form.split("(")[0] in REFUSED.get(words.split()[0], []):
                continue
            yield kind, line[: clause.start()] + form + line[clause.end() :], variables_in(items) * (name != "wait")


def renamed(source: Path, text: str, number: int) -> str:
    """A program whose global names have a suffix, and whose main program is the procedure `main__NUMBER`."""
    if source.suffix == ".cpp":
        text = re.sub(r"\}\s*\Z", "return 0; }\n", text)
        includes = "".join(re.findall(r"(?m)^#include.*\n", text))
        return f"{includes}namespace n{number} {{\n{text}}}\nint main__{number}() {{ return n{number}::main(); }}\n"
    if source.suffix == ".c":
        # What a line declares before its first brace or parenthesis, and the enumerators or typedef after that.
        heads = [re.sub(r"(?<!enum )\{.*\}|\(.*|=[^,;]*", " ", line) for line in C_DEFINITION.findall(text)]
        names = set(re.findall(r"\b[A-Za-z_]\w*", " ".join(heads))) - C_WORDS
        text = re.sub(r"\}\s*\Z", "return 0; }\n", text)
    else:
        text = re.sub(r"(?im)^(end ?)?program\b.*", lambda it: "end" if it[1] else "subroutine main", text)
        names = set(FORTRAN_UNIT.findall(text))
    return re.sub(r'"[^"\n]*"|<\w+\.h>|\w+', lambda it: f"{it[0]}__{number}" if it[0] in names else it[0], text)


def joined(source: Path, texts: list[str]) -> str:
    """One program that runs whichever of several its argument numbers."""
    whole, numbers = "\n".join(renamed(source, text, number) for number, text in enumerate(texts)), range(len(texts))
    if source.suffix == ".f90":
        calls = "".join(f"if (which == '{number}') call main__{number}\n" for number in numbers)
        return f"{whole}\ncharacter(4) :: which\ncall get_command_argument(1, which)\n{calls}end\n"
    cases = "".join(f"case {number}: return main__{number}(); " for number in numbers)
    return f"{whole}\n#include <stdlib.h>\nint main(int n, char **words) {{ switch (atoi(words[1])) {{ {cases}}} }}\n"


def run_together(folder: Path, source: Path, texts: list[str], flag: str, size: list[str]) -> Optional[list[Outcome]]:
    """Runs each on `emu`, from one executable; None if that does not compile. A program with a size prints its time."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, source.name).write_text(joined(source, texts) if len(texts) > 1 else texts[0])
        command = [str(folder / COMPILERS[source.suffix]), "-O0", "-g", "-acc=emu", flag, source.name]
        if subprocess.run([*command, f"-I{source.parent.resolve()}"], cwd=scratch, capture_output=True).returncode:
            return None

        def outcome(arguments: list[str]) -> Outcome:
            limited = [*LIMITS, "./a.out", *arguments]
            done = subprocess.run(limited, cwd=scratch, capture_output=True, text=True, errors="replace")
            printed = re.sub(r"\d\.\d+[eE][-+]\d+", "", done.stdout) if size else done.stdout
            return done.returncode, printed, re.sub(r"__\d+\b", "", done.stderr)

        return [outcome([str(number)] if len(texts) > 1 else size) for number in range(len(texts))]


class Program:
    """A right program, and the way to run changed ones."""

    def __init__(self, folder: Path, source: Path, text: str, size: list[str], mutants: list[Mutant]) -> None:
        """Unless one of the mutants is refused, the build that tries the program serves them too."""
        self.folder, self.source, self.text, self.size = folder, source, text, size
        # Destructors of globals would run for every variant, and the arguments choose one.
        is_alone = size or re.search(r"~\w+\(|argv|get_command_argument", text)
        tried = None if is_alone else self.together([text, *map(self.changed, mutants)], CHECKED)
        self.checked = tried[1:] if tried and tried[0][0] == 0 else None
        tried = tried or (None if is_alone else self.together([text, text], CHECKED))
        self.can_be_joined = tried is not None and tried[0][0] == 0
        outcomes = tried if self.can_be_joined else self.together([text], CHECKED)
        self.output = outcomes[0][1] if outcomes and outcomes[0][0] == 0 else None

    def changed(self, mutant: Mutant) -> str:
        lines = self.text.split("\n")
        return "\n".join([*lines[: mutant.line - 1], mutant.text, *lines[mutant.line :]])

    def together(self, texts: list[str], flag: str) -> Optional[list[Outcome]]:
        return run_together(self.folder, self.source, texts, flag, self.size)

    def run(self, mutants: list[Mutant], flag: str) -> list[Optional[Outcome]]:
        """None for each that is refused."""
        fits, half = 0 < len(mutants) <= (BATCH if self.can_be_joined else 1), len(mutants) // 2
        outcomes = self.together([*map(self.changed, mutants)], flag) if fits else None
        if outcomes is not None:
            return [*outcomes]
        return self.run(mutants[:half], flag) + self.run(mutants[half:], flag) if half else [None] * len(mutants)

    def judge(self, mutants: list[Mutant]) -> list[str]:
        def is_in_doubt(mutant: Mutant, checked: Optional[Outcome]) -> bool:
            """The checker's run is in order and has a status of its own, so it may hide whether anything changed."""
            if checked is None or checked[1] != self.output or "crashed or aborted" in checked[2]:
                return False
            return checked[0] != 0 or not mutant.kind.startswith(DATA_KINDS)

        runs = list(zip(mutants, self.checked or self.run(mutants, CHECKED)))
        doubtful = [mutant for mutant, checked in runs if is_in_doubt(mutant, checked)]
        plain = dict(zip(map(id, doubtful), self.run(doubtful, "-w")))
        return [self.verdict(mutant, checked, plain.get(id(mutant), checked)) for mutant, checked in runs]

    def verdict(self, mutant: Mutant, checked: Optional[Outcome], plain: Optional[Outcome]) -> str:
        if checked is None or plain is None:
            return "refused"
        if plain[:2] == (0, self.output):
            return "same output"
        if ": error: " not in checked[2]:
            return "missed"
        names = re.findall(r"\w+", " ".join(re.findall(r"`[^`]*`", checked[2])).lower())
        is_named = not mutant.variables or any(name.lower() in names for name in mutant.variables)
        return "reported" if is_named else "other variable"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="right programs of one file each")
    parser.add_argument("--sized", nargs="+", type=Path, default=[], help="more, which take the argument `small`")
    parser.add_argument("--compilers", type=Path, default=Path("target/release"), help="their folder")
    parser.add_argument("--mutants", type=int, default=1000, help="stop once so many have changed their output")
    parser.add_argument("--alone", type=int, default=4, help="the most mutants of a program that cannot share a build")
    parser.add_argument("--constructs", type=int, default=3, help="the most compute constructs of a source")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder, chance, verdicts = options.compilers.resolve(), random.Random(options.seed), Counter[str]()
    sources = [each for each in sorted(options.sources + options.sized) if each.suffix in COMPILERS]
    texts = {each: each.read_text(errors="replace") for each in sources if "parts" not in each.parts}
    for source, text in chance.sample(list(texts.items()), len(texts)):
        if sum(verdicts[each] for each in CHANGED) >= options.mutants:
            break
        numbered = enumerate(text.split("\n"), 1)
        mutants = [Mutant(source, number, *change) for number, line in numbered for change in changes(line)]
        if not mutants or SPECIAL.search(text) or len(COMPUTE.findall(text)) > options.constructs:
            continue
        chosen = chance.sample(mutants, min(BATCH, len(mutants)))
        program = Program(folder, source, text, ["small"] if source in options.sized else [], chosen)
        chosen = chosen if program.can_be_joined else chosen[: options.alone]
        if program.output is None:
            print(f"{source}: the unchanged program does not build, or fails")
            continue
        for mutant, verdict in zip(chosen, program.judge(chosen)):
            verdicts[verdict] += 1
            print(f"{source}:{mutant.line}: {mutant.kind} {' '.join(mutant.variables)}: {verdict}", flush=True)
    changed = sum(verdicts[each] for each in CHANGED)
    print(f"{verdicts['reported']} of the {changed} mutants whose output changed were reported: {dict(verdicts)}")


if __name__ == "__main__":
    main()
