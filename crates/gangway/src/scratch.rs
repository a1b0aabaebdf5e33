//! Temporary folders that go away however the compiler ends.

use anyhow::{Context, Result};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

pub struct Scratch {
    folder: TempDir,
    /// Removes the folder when its input closes, which a crash or a signal that no handler can catch does too.
    sweeper: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("gangway-").tempdir_in(parent);
        let folder = folder.with_context(|| format!("cannot make a temporary folder in {}", parent.display()))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read -r _; rm -rf -- \"$0\""]).arg(folder.path());
        // In a group of its own, it misses the terminal's interrupt.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { sweeper: command.spawn().context("cannot run /bin/sh")?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.sweeper.kill().and_then(|()| self.sweeper.wait());
    }
}
