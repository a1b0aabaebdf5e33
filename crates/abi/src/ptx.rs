//! Edits of an image's PTX that the compiler makes for the assembler, and the runtime for the driver.

use crate::kernel::traits;

/// Starts each of the first lines that give a kernel's name, its registers, and its bytes of stack, of spills and of
/// shared memory.
pub const USAGE_COMMENT: &str = "// gw.usage ";

/// Whether a GPU's kernels wait by themselves for the one before them, so that they can be started while that runs.
pub fn kernels_start_early(architecture: u64) -> bool {
    architecture >= 90
}

/// An image's PTX is for the oldest GPUs, so each of its matrix instructions is a comment behind a trap, and its kernels
/// do not wait. This gives the PTX for one architecture, if that differs.
pub fn specialised(ptx: &str, architecture: u64) -> Option<String> {
    const HIDDEN: &str = "trap; // gw.matrix: ";
    const WAIT: &str = "{\n\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n";
    let mut is_in_heading = false;
    let line = |line: &str| {
        is_in_heading |= kernel_at(line).is_some();
        match line.split_once(' ') {
            Some((".version", "7.7")) => ".version 7.8\n".to_owned(),
            Some((".target", target)) if target.len() == "sm_90".len() => ".target sm_90\n".to_owned(),
            _ if line == "{" && std::mem::take(&mut is_in_heading) => WAIT.to_owned(),
            _ if traits::has_matrix_units(architecture) => line.replace(HIDDEN, "") + "\n",
            _ => line.to_owned() + "\n",
        }
    };
    kernels_start_early(architecture).then(|| ptx.lines().map(line).collect())
}

/// The name of the kernel that starts on this line.
pub fn kernel_at(line: &str) -> Option<&str> {
    Some(line.strip_prefix(".visible .entry ")?.split('(').next()?.trim())
}

/// The same module without the other kernels.
pub fn with_kernels(ptx: &str, is_kept: impl Fn(&str) -> bool) -> String {
    // The open braces of the kernel that is being left out.
    let mut depth: Option<usize> = None;
    let stays = |line: &&str| {
        let Some(open) = depth.or_else(|| kernel_at(line).filter(|name| !is_kept(name)).map(|_| 0)) else {
            return true;
        };
        let code = line.split("//").next().unwrap_or_default();
        let (open, closed) = (open + code.matches('{').count(), code.matches('}').count());
        depth = (closed == 0 || closed < open).then(|| open - closed);
        false
    };
    ptx.split_inclusive('\n').filter(stays).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_kernels_wait_and_only_on_new_gpus() {
        let ptx = ".target sm_70\n.func f()\n{\n}\n.visible .entry a(\n)\n.maxnreg 64\n{\n{\n}\nret;\n}\n";
        let text = super::specialised(ptx, 90).unwrap();
        assert!(text.starts_with(".target sm_90\n.func f()\n{\n}\n") && text.contains("64\n{\n\tgriddepcontrol.wait;"));
        assert_eq!((text.matches(".wait;").count(), super::specialised(ptx, 89)), (1, None));
    }

    #[test]
    fn a_kernel_is_left_out_up_to_its_own_closing_brace() {
        let kernel =
            |name| format!(".visible .entry {name}(\n)\n{{\n{{ // }}\nmov.b64 {{%r1, _}}, %rd1;\n}}\nret;\n}}\n");
        let ptx = [".version 7.7\n", &kernel("a"), ".func f()\n{\n}\n", &kernel("ab")];
        assert_eq!(super::with_kernels(&ptx.concat(), |name| name == "ab"), [ptx[0], ptx[2], ptx[3]].concat());
        assert_eq!(super::with_kernels(&ptx.concat(), |name| name == "a"), ptx[..3].concat());
    }
}
