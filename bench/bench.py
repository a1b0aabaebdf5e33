#!/usr/bin/env python3
"""Times the yardsticks: Gangway against tuned CUDA on a GPU, or against GCC's and LLVM's OpenMP on CPU cores."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNELS = HERE / "yardstick"
APPLICATIONS = HERE / "applications"
# Yardstick programs in OpenMP target or `do concurrent`. Each has its original's peers, and is in no mean.
VARIANTS = HERE / "variants"
GANGWAY = "gangway"
COMPILERS = {
    GANGWAY: {".c": "gwcc", ".cpp": "gwcxx", ".f90": "gwfortran"},
    "gcc": {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"},
    "llvm": {".c": "clang-22", ".cpp": "clang++-22", ".f90": "flang-22"},
}
PEERS = {"nvidia": ["cuda"], "multicore": ["gcc", "llvm"]}
# Left out of the second mean: one times transfers that its CUDA peer lacks, and the other's OpenMP has no atomics.
SET_ASIDE = {"nvidia": "jacobi_naive", "multicore": "histogram"}
# What the packed programs load that a bare machine may lack.
PACKED_LIBRARIES = ("libgangway_rt", "libomp", "libgomp", "libgfortran", "libquadmath")
TIME_LIMIT_SECONDS = 120

# Seconds of each round, by side and figure.
Timings = dict[tuple[str, str], list[float]]


@dataclass(frozen=True)
class Program:
    side: str
    source: Path

    @property
    def name(self) -> str:
        return program_name(self.source)

    def path(self, folder: Path) -> Path:
        return folder / self.side / self.name


def program_name(source: Path) -> str:
    return source.stem + {".cpp": "_cpp", ".f90": "_f90"}.get(source.suffix, "")


def original_name(name: str) -> str:
    """The yardstick's file, program or figure that a variant's stands for."""
    return name.replace("_omp", "").replace("_dc", "")


def original(source: Path) -> Path:
    return KERNELS / "acc" / original_name(source.name) if source.parent == VARIANTS else source


def cuda_name(name: str) -> str:
    """The CUDA program or figure that one of Gangway's is measured against."""
    return name.removesuffix("_cpp").removesuffix("_f90").removesuffix("_naive")


def chosen_sources(names: list[str]) -> list[Path]:
    folders = {"kernels": KERNELS / "acc", "variants": VARIANTS, "applications": APPLICATIONS / "acc"}
    groups = {group: sorted(folder.iterdir()) for group, folder in folders.items()}
    sources = {program_name(source): source for files in groups.values() for source in files}
    names = [each for name in names for each in list(map(program_name, groups.get(name, []))) or [name]]
    if unknown := [name for name in names if name not in sources]:
        sys.exit(f"unknown benchmark {unknown[0]}; there are: {' '.join([*groups, *sources])}")
    chosen = [sources[name] for name in names or sources]
    return list(dict.fromkeys(each for source in chosen for each in (original(source), source)))


def programs(sources: list[Path], sides: list[str]) -> list[Program]:
    """Each of Gangway's programs followed by its peers, each once."""

    def of_side(side: str, source: Path) -> Program:
        source = source if side == GANGWAY else original(source)
        return Program(side, source.parents[1] / "cuda" / f"{cuda_name(source.stem)}.cu" if side == "cuda" else source)

    return list(dict.fromkeys(of_side(side, source) for source in sources for side in sides))


def compile_command(program: Program, options: argparse.Namespace) -> list[str]:
    source = str(program.source)
    if program.side == "cuda":
        return ["nvcc", "-O3", "-arch=native", source] + (["-lcublas"] if program.name in ("gemv", "dgemm") else [])
    compiler = COMPILERS[program.side][program.source.suffix]
    flags = ["-O3", f"-march={options.processor}", source]
    if program.side != GANGWAY:
        return [compiler, "-fopenmp", *flags, "-lm"]
    # The CUDA nbody uses the approximate reciprocal square root.
    flags += ["-gpu=fastmath"] if program.name == "nbody" else []
    flags += ["-mp=gpu"] if program.source.parent == VARIANTS else []
    flags += ["-stdpar"] if "_dc" in program.name else []
    return [str(options.compilers.resolve() / compiler), "-acc", *flags, *shlex.split(options.flags)]


def build(wanted: list[Program], folder: Path, options: argparse.Namespace) -> bool:
    def build_one(program: Program) -> bool:
        output = program.path(folder)
        output.parent.mkdir(parents=True, exist_ok=True)
        if program.side == "cuda" and output.exists() and output.stat().st_mtime > program.source.stat().st_mtime:
            return True
        output.unlink(missing_ok=True)
        command = compile_command(program, options) + ["-o", str(output)]
        if not shutil.which(command[0]):
            sys.exit(f"cannot find {command[0]}")
        done = subprocess.run(command, cwd=output.parent, capture_output=True, text=True)
        if done.returncode:
            print(f"{shlex.join(command)}\n{done.stderr}", file=sys.stderr)
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(build_one, wanted)))


def run_once(program: Program, folder: Path, options: argparse.Namespace) -> dict[str, float] | None:
    """Seconds by figure, or None if the program failed or was wrong."""
    libraries = os.pathsep.join(filter(None, [str(folder / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    environment = os.environ | {"ACC_DEVICE_TYPE": options.device, "LD_LIBRARY_PATH": libraries}
    command = [str(program.path(folder)), options.size]
    try:
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        print(f"{program.side} {program.name}: {error}", file=sys.stderr)
        return None
    rows = [line.split() for line in done.stdout.splitlines()]
    if done.returncode or not rows or any(row[2:] != ["ok"] for row in rows):
        print(f"{program.side} {program.name}: status {done.returncode}: {done.stdout.strip()}", file=sys.stderr)
        return None
    return {figure: float(seconds) for figure, seconds, _ in rows}


def measure(wanted: list[Program], folder: Path, options: argparse.Namespace) -> tuple[Timings, list[Program]]:
    """Runs every program once in each round, so that drift falls on all sides alike. Also gives those that failed."""
    timings: Timings = defaultdict(list)
    failed: list[Program] = []
    for round_number in range(1, options.rounds + 1):
        print(f"round {round_number} of {options.rounds}", file=sys.stderr)
        for program in [program for program in wanted if program not in failed]:
            figures = run_once(program, folder, options)
            if figures is None:
                failed.append(program)
            for figure, seconds in (figures or {}).items():
                timings[program.side, figure].append(seconds)
    return timings, failed


def is_application(figure: str) -> bool:
    return (APPLICATIONS / "cuda" / f"{cuda_name(figure)}.cu").exists()


def print_table(timings: Timings, device: str) -> None:
    sides = [GANGWAY, *PEERS[device]]
    print(f"{'median, ms':16}" + "".join(f"{side:>11}" for side in sides) + f"{'ratio':>8}")
    ratios: dict[str, float] = {}
    for figure in [figure for side, figure in timings if side == GANGWAY]:
        base = original_name(figure)
        names = {GANGWAY: figure, "cuda": cuda_name(base)}
        samples = [timings.get((side, names.get(side, base))) for side in sides]
        own, *peers = medians = [statistics.median(sample) if sample else None for sample in samples]
        row = f"{figure:16}" + "".join(f"{median * 1e3:11.4g}" if median else f"{'-':>11}" for median in medians)
        if own and (best := min(filter(None, peers), default=None)):
            row += f"{own / best:8.3f}"
            if figure == base:
                ratios[figure] = own / best
        if own and figure != base and (with_openacc := timings.get((GANGWAY, base))):
            row += f"  {own / statistics.median(with_openacc):.3f} of OpenACC's"
        print(row)
    if ratios:
        print(f"geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios.values()):.3f}")
    if ratios.pop(SET_ASIDE[device], None) and ratios:
        print(f"without {SET_ASIDE[device]}: {statistics.geometric_mean(ratios.values()):.3f}")


def pack(sources: list[Path], options: argparse.Namespace) -> bool:
    """Packs all that needs Rust or LLVM to build. The CUDA peers build where they run."""
    folder = options.compilers.resolve().parent / "packed" / "bench"
    shutil.rmtree(folder, ignore_errors=True)
    wanted = programs(sources, [GANGWAY] + (PEERS["multicore"] if options.device == "multicore" else []))
    built = build(wanted, folder, options)
    executables = [str(program.path(folder)) for program in wanted if program.path(folder).exists()]
    (folder / "lib").mkdir()
    needed = subprocess.run(["ldd", *executables], capture_output=True, text=True, check=True).stdout.split()
    for library in {Path(word) for word in needed if word.startswith("/")}:
        if library.name.startswith(PACKED_LIBRARIES):
            shutil.copy(library, folder / "lib")
    subprocess.run(["strip", "--strip-unneeded", *executables, *(folder / "lib").iterdir()], check=True)
    for tree in (KERNELS, VARIANTS, APPLICATIONS):
        shutil.copytree(tree, folder / tree.name)
    shutil.copy(__file__, folder)

    archive = HERE.parent / "carry" / "bench.tar.xz"
    archive.parent.mkdir(exist_ok=True)
    subprocess.run(["tar", "-C", folder.parent, "-I", "xz -2 -T0", "-cf", archive, folder.name], check=True)
    print(f"{archive}\nOn the other machine: tar xf {archive.name} && python3 bench/bench.py [NAME]...")
    return built


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./x bench [pack]", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as jacobi, triad_f90, kernels or applications")
    parser.add_argument("--device", choices=list(PEERS), help="default: nvidia if this machine has a GPU")
    parser.add_argument("--size", choices=["small", "cpu", "gpu"], help="default: the device's own")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each program (default: 3)")
    parser.add_argument("--flags", default="", help="more flags for Gangway, as in --flags=-gpu=nofma")
    parser.add_argument("--processor", help="for -march on all sides (default: native, or x86-64-v3 in a pack)")
    parser.add_argument("--compilers", type=Path, help="the folder of gwcc; a pack needs none")
    options = parser.parse_intermixed_args()
    options.pack = options.names[:1] == ["pack"]
    options.names = options.names[options.pack :]
    if not options.compilers and (options.pack or not (HERE / GANGWAY).is_dir()):
        parser.error("--compilers is needed outside a pack")
    options.device = options.device or ("nvidia" if options.pack or Path("/dev/nvidiactl").exists() else "multicore")
    options.size = options.size or ("gpu" if options.device == "nvidia" else "cpu")
    options.processor = options.processor or ("x86-64-v3" if options.pack else "native")
    return options


def main() -> bool:
    options = parse_arguments()
    sources = chosen_sources(options.names)
    if options.pack:
        return pack(sources, options)
    in_pack = options.compilers is None
    folder = HERE if in_pack else options.compilers.resolve().parent / "bench"
    if in_pack and not options.names:
        sources = [source for source in sources if Program(GANGWAY, source).path(folder).exists()]
    wanted = programs(sources, [GANGWAY, *PEERS[options.device]])
    build([program for program in wanted if program.side == "cuda" or not in_pack], folder, options)
    timings, failed = measure(wanted, folder, options)
    for wants_applications in (False, True):
        if table := {key: each for key, each in timings.items() if is_application(key[1]) == wants_applications}:
            print_table(table, options.device)
    for program in failed:
        print(f"FAILED: {program.side} {program.name}")
    return not failed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
