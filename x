#!/usr/bin/env bash
# Sets up, builds, tests and packs Gangway. `./x help` lists the commands.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
profile=release
programs=$target/$profile
own_toolkit=${XDG_DATA_HOME:-$HOME/.local/share}/gangway/cuda
wheel='nvidia-cuda-nvcc-cu12==12.9.86'

# Each Debian package, with a command or a file that shows it is there.
build_packages=(
    clang-22:clang-22 flang-22:flang-22 llvm-22-dev:/usr/lib/llvm-22/include/llvm/IR/Module.h
    libomp-22-dev:/usr/lib/llvm-22/lib/libomp.so g++:c++
)
test_packages=(make:make cmake:cmake openmpi-bin:mpirun libopenmpi-dev:/usr/include/"$(uname -m)"-linux-gnu/mpi/mpi.h git:git xz-utils:xz
    gfortran:gfortran libhdf5-dev:/usr/include/hdf5/serial/hdf5.mod libnetcdff-dev:/usr/include/netcdf.mod
    mpich:mpirun.mpich libmpich-dev:/usr/include/"$(uname -m)"-linux-gnu/mpich/mpi.h ninja-build:ninja
    libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.asan-x86_64.a chromium:chromium valgrind:valgrind)
lint_packages=(shellcheck:shellcheck flake8:flake8 mypy:mypy)
bench_packages=(gfortran:gfortran python3:python3 xz-utils:xz)

# The programs stay beside the runtime here, which spares the nested build that embeds it.
export GANGWAY_RUNTIME_BESIDE=1

usage() {
    cat <<'END'
Usage: ./x COMMAND

  run [FLAG]... FILE [ARGUMENT]...  compile a file with -acc and run it
  test [--update] [NAME]            run the tests, or those with NAME in their names; --update rewrites snapshots
  test pack [NAME]                  pack the compiled test programs into carry/ for a GPU machine
  build                             build gwcc, gwc++, gwfortran and gangway into target/release
  setup                             only install what is missing
  bench [OPTION]... [NAME]...       time Gangway against CUDA or OpenMP; `./x bench --help` says more
  bench pack [NAME]...              pack the benchmarks into carry/ for a GPU machine
  cliffs [pack] [NEST]...           time every spelling of some nests, and list those far from the best
  lint                              check formatting, Clippy, and the shell and Python scripts
  ci                                lint and test, with a build that is quicker to make
  dist                              make a package in target/dist
END
}

say() { echo "x: $*" >&2; }
fail() { say "$@"; exit 1; }
has() { [[ $1 == /* && -e $1 ]] || command -v "$1" >/dev/null; }

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Takes PACKAGE:SIGN pairs, and installs the packages whose sign is missing.
install_packages() {
    local pair missing=()
    for pair in "$@"; do
        has "${pair#*:}" || missing+=("${pair%%:*}")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    if ! has apt-get; then
        fail "install your system's equivalents of these Debian packages, then run \`./x build\`: ${missing[*]}"
    elif [[ $EUID -ne 0 ]] && ! has sudo; then
        fail "as root, run: apt-get install ${missing[*]}"
    fi
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2 || say "some package lists could not be refreshed"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 ||
        fail "could not install: ${missing[*]}. Where the distribution lacks LLVM 22, LLVM's own apt repository has it."
}

# Looks where the compiler does (crates/gangway/src/cuda.rs).
has_toolkit() {
    local folder on_path=
    if has ptxas; then on_path=$(dirname "$(readlink -f "$(command -v ptxas)")")/..; fi
    for folder in "${CUDA_HOME-}" "${CUDA_PATH-}" "${NVHPC_CUDA_HOME-}" "$on_path" /usr/local/cuda /opt/cuda "$own_toolkit"; do
        if [[ -n $folder && -x $folder/bin/ptxas && -f $folder/nvvm/libdevice/libdevice.10.bc ]]; then return 0; fi
    done
    return 1
}

install_wheel() {
    local draft
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip:/usr/bin/pip3
    say "installing ptxas and libdevice from NVIDIA's wheel $wheel into $own_toolkit"
    mkdir -p "$(dirname "$own_toolkit")"
    draft=$(mktemp -d "$own_toolkit.XXXXXX")
    if python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: --dest "$draft" "$wheel" >&2; then
        python3 -m zipfile -e "$draft"/*.whl "$draft"
        chmod +x "$draft/nvidia/cuda_nvcc/bin/ptxas"
        rm -rf "$own_toolkit"
        mv -T "$draft/nvidia/cuda_nvcc" "$own_toolkit"
    else
        say "could not get the wheel. CPU devices work without it; for GPUs, install a CUDA toolkit and set CUDA_HOME."
    fi
    rm -rf "$draft"
}

setup() {
    if [[ -n ${GANGWAY_LLVM-} ]]; then install_packages "$@"; else install_packages "${build_packages[@]}" "$@"; fi
    has_toolkit || install_wheel
}

run_cargo() {
    local each
    has cargo || fail "install Rust 1.95 or later first, with rustup"
    if [[ -n ${GANGWAY_LLVM-} ]]; then export LLVM_SYS_221_PREFIX=$GANGWAY_LLVM; fi
    # llvm-sys remembers that it found no LLVM, even once that is installed.
    if grep -qs LLVM_SYS_NOT_FOUND "$target"/*/build/llvm-sys-*/output; then
        for each in dev release ci; do
            (cd "$root" && CARGO_TARGET_DIR=$target cargo clean --quiet --profile "$each" --package llvm-sys)
        done
    fi
    (cd "$root" && CARGO_TARGET_DIR=$target cargo "$@")
}

# Builds the whole workspace, as the tests do, so that both use the same compiled crates.
build() {
    run_cargo build --release --workspace "$@"
    ln -sf gwcxx "$programs/gwc++"
}

# Says nothing when all is built, so that the program's output stands alone.
build_quietly() {
    if [[ -x $programs/gangway ]]; then build --quiet; else build; fi
}

run_tests() {
    setup "${test_packages[@]}"
    case ${1-} in
    pack)
        shift
        GANGWAY_TEST_PACK=$root/carry run_cargo test --release --workspace --test programs -- "$@"
        return
        ;;
    --update)
        shift
        export GANGWAY_TEST_UPDATE=1
        ;;
    esac
    run_cargo test --profile "$profile" --workspace --no-fail-fast -- "$@"
    ln -sf gwcxx "$programs/gwc++"
}

lint() {
    setup "${lint_packages[@]}"
    shellcheck "$root/x" "$root/.ci/run" "$root"/crates/gangway/tests/*/*.sh
    flake8 --max-line-length 120 --extend-ignore E203 "$root"/bench/*.py "$root/bench/cliffs" \
        "$root/tests/mutants.py"
    mypy --strict --cache-dir "$target/mypy" "$root"/bench/*.py "$root/bench/cliffs" "$root/tests/mutants.py"
    run_cargo fmt --all --check
    run_cargo clippy "$@" --workspace --all-targets -- -D warnings
}

# The tests' packages arrive during the builds, which share their macros and build scripts.
ci() {
    profile=ci programs=$target/ci
    setup "${lint_packages[@]}"
    install_packages "${test_packages[@]}" </dev/null &
    trap wait EXIT
    lint --profile "$profile"
    run_cargo test --profile "$profile" --workspace --no-run
    wait $!
    run_tests
}

# Packs the programs in the folder $1 into the folder $2.
package() {
    local name
    name=gangway-$("$1/gangway" --version | cut -d' ' -f2)-$(uname -m)-linux
    rm -rf "${2:?}/$name"
    install -Ds -t "$2/$name/bin" "$1"/{gangway,gwcc,gwcxx,gwfortran}
    install -Ds -t "$2/$name/lib" "$1/deps/libgangway_rt.so"
    ln -s gwcxx "$2/$name/bin/gwc++"
    cp -r "$root"/{README.md,LICENSE-APACHE,LICENSE-MIT,docs,examples} "$2/$name"
    tar -C "$2" -czf "$2/$name.tar.gz" "$name"
    rm -rf "${2:?}/$name"
    echo "$2/$name.tar.gz"
}

command=${1-help}
shift || true
case $command in
run) setup; build_quietly; exec "$programs/gangway" run "$@" ;;
test) run_tests "$@" ;;
build) if has apt-get && ! has llvm-config-22; then setup; fi; build "$@" ;;
setup) setup ;;
cliffs) setup "${bench_packages[@]}"; build_quietly; exec python3 "$root/bench/cliffs/cliffs.py" --compilers "$programs" "$@" ;;
bench) setup "${bench_packages[@]}"; build_quietly; exec python3 "$root/bench/bench.py" --compilers "$programs" "$@" ;;
lint) lint ;;
ci) ci ;;
dist) setup; build; package "$programs" "$target/dist" ;;
package) package "$@" ;;
help | -h | --help) usage ;;
*) usage >&2; exit 2 ;;
esac
