//! What kind of file an input is.

use crate::flags::{Options, SourceForm};
use anyhow::{Result, bail};
use gangway_directives::Language;
use std::path::{Path, PathBuf};

/// A file to compile.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub language: Language,
    /// Assembly goes to Clang as it is.
    pub is_assembly: bool,
}

impl<'a> Source<'a> {
    /// None for a file that is the linker's business. `named` is from `-x`; `compiler` is the program's language.
    pub fn classify(path: &'a Path, named: Option<Language>, compiler: Language) -> Result<Option<Self>> {
        let c_family = if compiler == Language::Cxx { Language::Cxx } else { Language::C };
        let language = match (named, suffix(path)) {
            (Some(language), _) => language,
            _ if path == Path::new("-") => compiler,
            (_, "c" | "i" | "h") => c_family,
            (_, "cpp" | "cc" | "cxx" | "c++" | "cp" | "C" | "CPP" | "ii") => Language::Cxx,
            (_, "s" | "S") => return Ok(Some(Self { path, language: Language::C, is_assembly: true })),
            (_, other) => match other.to_lowercase().as_str() {
                "f" | "for" | "ftn" | "fpp" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => Language::Fortran,
                "cu" => bail!("{} is CUDA: compile it with nvcc, and link its object with `-cuda`", path.display()),
                "cuf" => Language::Fortran,
                _ => return Ok(None),
            },
        };
        Ok(Some(Self { path, language, is_assembly: false }))
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The file's name with another suffix, in the current folder.
    pub fn output(&self, suffix: &str) -> PathBuf {
        Path::new(self.path.file_name().unwrap_or_default()).with_extension(suffix)
    }

    pub fn form(&self, options: &Options) -> SourceForm {
        let fixed = matches!(suffix(self.path).to_lowercase().as_str(), "f" | "for" | "ftn" | "fpp" | "f77");
        options.source_form.unwrap_or(if fixed { SourceForm::Fixed } else { SourceForm::Free })
    }

    pub fn is_cuda_fortran(&self, options: &Options) -> bool {
        self.language == Language::Fortran && (options.cuda || has_cuda_suffix(self.path))
    }

    /// Whether macros are defined for a Fortran file.
    pub fn has_macros(&self, options: &Options) -> bool {
        options
            .preprocess_fortran
            .unwrap_or(suffix(self.path).starts_with('F') || matches!(suffix(self.path), "fpp" | "CUF"))
    }
}

pub fn has_cuda_suffix(path: &Path) -> bool {
    suffix(path).eq_ignore_ascii_case("cuf")
}

fn suffix(path: &Path) -> &str {
    path.extension().and_then(|suffix| suffix.to_str()).unwrap_or_default()
}
