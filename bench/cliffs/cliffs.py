#!/usr/bin/env python3
"""Finds cliffs: writes nests in every spelling that means the same, times them, and lists those far from the best."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import sources
from nests import NESTS, Nest

HERE = Path(__file__).resolve().parent
COMPILERS = {".c": "gwcc", ".f90": "gwfortran"}
TARGETS = {"nvidia": "gpu", "multicore": "multicore"}
RUNTIME = "libgangway_rt.so"
CLIFF = 1.5


@dataclass(frozen=True)
class Timing:
    spelling: str
    # `small` if it was too slow there to be run at the large size.
    size: str
    seconds: float
    is_right: bool


def build(nests: list[Nest], folder: Path, options: argparse.Namespace) -> None:
    """Leaves a program for each language, and beside each source what `-Minfo=accel` says of it."""
    flags = [f"-acc={TARGETS[options.device]}", "-mp=gpu", "-O3", "-tp=x86-64-v3", *shlex.split(options.flags)]

    def compile_with(suffix: str, arguments: list[str], place: Path) -> str:
        command = [str(options.compilers.resolve() / COMPILERS[suffix]), *flags, *arguments]
        command += ["-stdpar"] if suffix == ".f90" else []
        done = subprocess.run(command, cwd=place, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            sys.exit(f"{shlex.join(command)}\n{done.stdout}")
        return done.stdout

    def compile_nest(path: Path) -> None:
        path.with_suffix(".info").write_text(compile_with(path.suffix, ["-Minfo=accel", "-c", path.name], path.parent))

    for language, writer in sources.LANGUAGES.items():
        place = folder / f"{language}-sources"
        place.mkdir(parents=True, exist_ok=True)
        paths = [place / f"{nest.name}{writer.suffix}" for nest in nests]
        for nest, path in zip(nests, paths):
            path.write_text(sources.source(nest, writer))
        (place / "table.inc").write_text(sources.table(nests, writer))
        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(compile_nest, paths))
        compile_with(".c", ["-I.", "-c", str(HERE / "driver.c")], place)
        objects = [path.with_suffix(".o").name for path in paths]
        compile_with(writer.suffix, ["driver.o", *objects, "-lm", "-o", str(folder / language)], place)


def pack(folder: Path) -> None:
    packed = folder / "cliffs"
    shutil.rmtree(packed, ignore_errors=True)
    packed.mkdir()
    needed = subprocess.run(["ldd", folder / "c"], capture_output=True, text=True, check=True).stdout.split()
    runtime = next(Path(word) for word in needed if word.endswith(f"/{RUNTIME}"))
    binaries = [shutil.copy(path, packed) for path in [runtime, *(folder / name for name in sources.LANGUAGES)]]
    subprocess.run(["strip", "--strip-unneeded", *binaries], check=True)
    for script in HERE.glob("*.py"):
        shutil.copy(script, packed)
    archive = HERE.parent.parent / "carry" / "cliffs.tar.xz"
    archive.parent.mkdir(exist_ok=True)
    subprocess.run(["tar", "-C", folder, "-I", "xz -2", "-cf", archive, packed.name], check=True)
    print(f"{archive}\nOn the other machine: tar xf {archive.name} && python3 cliffs/cliffs.py [NEST]...")


def measure(nests: list[Nest], folder: Path, options: argparse.Namespace) -> tuple[dict[str, list[Timing]], bool]:
    """Each spelling's time at the largest size that it ran at, by nest, and whether all the programs finished."""
    libraries = os.pathsep.join([str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])
    environment = {**os.environ, "ACC_DEVICE_TYPE": options.device, "LD_LIBRARY_PATH": libraries}
    latest: dict[str, dict[str, Timing]] = defaultdict(dict)
    finished = True
    for language in sources.LANGUAGES:
        command = [str(folder / language), options.size, *(nest.name for nest in nests)]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
        for line in done.stdout.splitlines():
            nest, name, size, seconds, verdict = line.split()
            spelling = f"{language} {name}"
            was_right = spelling not in latest[nest] or latest[nest][spelling].is_right
            latest[nest][spelling] = Timing(spelling, size, float(seconds), was_right and verdict == "ok")
        if done.returncode:
            print(f"the {language} program ended with status {done.returncode}")
            finished = False
    return {nest: list(timings.values()) for nest, timings in latest.items()}, finished


def report(measured: dict[str, list[Timing]], options: argparse.Namespace) -> bool:
    cliffs = 0
    for nest, timings in measured.items():
        timings.sort(key=lambda each: (each.size != options.size, each.seconds))
        best = timings[0]
        print(f"{nest}: {best.seconds * 1e6:.0f} us as {best.spelling}")
        for each in timings:
            ratio = each.seconds / best.seconds
            is_cliff = each.size != options.size or ratio > CLIFF
            cliffs += is_cliff
            figure = f"{ratio:.2f}" if each.size == options.size else f"{each.seconds * 1e6:.0f} us at the small size"
            if is_cliff or options.all or not each.is_right:
                print(f"    {each.spelling:<38} {figure}{'' if each.is_right else '  WRONG'}")
    everything = [each for timings in measured.values() for each in timings]
    print(f"{cliffs} of {len(everything)} spellings take more than {CLIFF} times the best")
    return all(each.is_right for each in everything)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cliffs.py [pack]", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NEST", help=" ".join(nest.name for nest in NESTS))
    parser.add_argument("--device", choices=list(TARGETS), default="nvidia")
    parser.add_argument("--size", choices=["small", "large"], default="large")
    parser.add_argument("--all", action="store_true", help="list every spelling")
    parser.add_argument("--flags", default="", help="more flags for Gangway, as in --flags=-gpu=cc90")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compilers to run at once")
    parser.add_argument("--compilers", type=Path, help="the folder of gwcc; a pack needs none")
    options = parser.parse_intermixed_args()
    options.pack = options.names[:1] == ["pack"]
    options.names = options.names[options.pack :]
    if not options.compilers and (options.pack or not (HERE / RUNTIME).exists()):
        parser.error("--compilers is needed outside a pack")
    if unknown := set(options.names) - {nest.name for nest in NESTS}:
        parser.error(f"unknown nest {unknown.pop()}")
    return options


def main() -> bool:
    options = parse_arguments()
    nests = [nest for nest in NESTS if nest.name in options.names or not options.names]
    folder = options.compilers.resolve().parent / "cliffs" if options.compilers else HERE
    if options.compilers:
        build(nests, folder, options)
    if options.pack:
        pack(folder)
        return True
    measured, finished = measure(nests, folder, options)
    return report(measured, options) and finished


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
