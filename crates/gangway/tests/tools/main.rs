//! The programs as users and their build systems meet them.

mod build_systems;
mod checks;
mod compilers;
mod cuda_fortran;
mod generated;
mod gfortran;
mod installation;
mod libraries;
mod mpi;
mod profiler;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

/// Prints 5050, or 0 if its directive was ignored.
const SUM_C: &str = r#"#include <stdio.h>
int main(void) {
    int sum = 0;
#ifdef _OPENACC
#pragma acc parallel loop reduction(+:sum)
    for (int i = 1; i <= 100; i++) sum += i;
#endif
    printf("%d\n", sum);
}
"#;

const SUM_FORTRAN: &str = "use openacc
integer :: i, total
total = 0
!$acc parallel loop reduction(+:total)
do i = 1, 100
  total = total + i
end do
print '(i0)', total
end
";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn programs() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_gangway")).parent().unwrap()
}

/// A folder to run shell commands in, with `$REPOSITORY` set and the compilers on the path.
struct Workspace {
    folder: TempDir,
}

impl Workspace {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self { folder }
    }

    fn attempt(&self, script: &str) -> Output {
        let mut command = Command::new("timeout");
        command.args(["900", "bash", "-euo", "pipefail", "-c", script]).current_dir(self.folder.path());
        command.env("PATH", format!("{}:{}", programs().display(), std::env::var("PATH").unwrap()));
        // Cargo's library path would hide a wrong run path.
        command.env("REPOSITORY", repository()).env_remove("LD_LIBRARY_PATH").output().unwrap()
    }

    /// What a successful script prints.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = self.attempt(script);
        let (printed, messages) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{script}\n{}\n{printed}{messages}", output.status);
        printed.into()
    }

    /// The messages of a script that must fail.
    #[track_caller]
    fn refusal(&self, script: &str) -> String {
        let output = self.attempt(script);
        assert_eq!(output.status.code(), Some(1), "{script}");
        String::from_utf8_lossy(&output.stderr).into()
    }

    fn has(&self, file: &str) -> bool {
        self.folder.path().join(file).exists()
    }
}
