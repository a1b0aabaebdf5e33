//! Compiles the C++ shim against the LLVM that `llvm-sys` found.

use std::process::Command;

fn main() {
    let Ok(llvm_config) = std::env::var("DEP_LLVM_22_CONFIG_PATH") else {
        // `llvm-sys` remembers a failed search until it is cleaned.
        println!("cargo::error=LLVM 22 was not found. Install llvm-22-dev, or set LLVM_SYS_221_PREFIX to its folder.");
        println!("cargo::error=Then build with `./x build`, or run `cargo clean --release -p llvm-sys` first.");
        return;
    };
    let output = Command::new(&llvm_config).arg("--cxxflags").output().expect("llvm-config runs");
    let mut build = cc::Build::new();
    // The shim only forwards calls, so optimising it would cost build time and gain nothing.
    build.cpp(true).opt_level(0).debug(false).warnings(false);
    for flag in String::from_utf8_lossy(&output.stdout).split_whitespace() {
        build.flag(flag);
    }
    build.file("shim/shim.cpp").file("shim/device.cpp").compile("gangway_llvm_shim");
    println!("cargo::rerun-if-changed=shim");
}
