//! Finds the gfortran module files that a source uses, and keeps their translations in the cache.
//!
//! A translation is named after its module and a hash of all that it was made from. The name goes into the module
//! files that Flang writes, so a later compile finds the translation without the library's `-I`.

use crate::host::Host;
use crate::{cache, resources, tools};
use anyhow::{Context, Result, anyhow, bail, ensure};
use gangway_directives::Language;
use gangway_gfortran::{Index, Module};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// Between a module's name and the hash.
const MARK: &str = "_gfortran_";
const HASH_DIGITS: usize = 8;
const INDEX: &str = "index.json";
const KIND: &str = "gfortran";

pub struct Translation {
    pub folder: PathBuf,
    pub index: Index,
}

/// The translations that one source needs, by their names.
#[derive(Default)]
pub struct ForeignModules {
    pub translations: BTreeMap<String, Translation>,
    visited: HashSet<PathBuf>,
}

impl ForeignModules {
    /// Gets ready for `use name`. Gives the name to use instead, if the module is gfortran's.
    pub fn prepare(&mut self, host: &Host, name: &str) -> Result<Option<String>> {
        if name.contains(MARK) {
            return self.reopen(host, name).map(|()| None);
        }
        let Some(file) = host.find_module(name) else {
            // Flang would go on to complain of every name that the module has.
            ensure!(
                host.may_be_intrinsic(name),
                "there is no `{name}.mod`; compile it first, or add its folder with `-I`"
            );
            return Ok(None);
        };
        let mut reader =
            BufReader::new(fs::File::open(&file).with_context(|| format!("cannot read {}", file.display()))?);
        let start = reader.fill_buf()?;
        if gangway_gfortran::is_gfortrans(start) {
            return self.translate(host, name, &file, &mut Vec::new()).map(Some);
        } else if !start.starts_with("\u{feff}!mod$".as_bytes()) {
            bail!(
                "{} is from neither Gangway, Flang nor gfortran; build its library with one of those",
                file.display()
            );
        }
        if self.visited.insert(file) {
            self.prepare_needs(host, reader)?;
        }
        Ok(None)
    }

    /// Flang's module file starts with a line for each that it needs.
    fn prepare_needs(&mut self, host: &Host, module: impl BufRead) -> Result<()> {
        for line in module.lines().skip(1).map_while(Result::ok).take_while(|line| line.starts_with("!need$")) {
            if let [_, checksum, "n", needed] = line.split(' ').collect::<Vec<_>>()[..] {
                self.prepare(host, needed)?;
                ensure!(
                    !host.find_module(needed).is_some_and(|file| is_own_but_changed(&file, checksum)),
                    "it was compiled with the `{needed}` module of another version of Gangway; rebuild it"
                );
            }
        }
        Ok(())
    }

    fn reopen(&mut self, host: &Host, needed: &str) -> Result<()> {
        let name = needed.trim_end_matches("_all");
        let original = name.rsplit_once(MARK).map_or(name, |(original, _)| original);
        if self.translations.contains_key(name) {
            return Ok(());
        }
        match cache::existing_folder(KIND, name)? {
            Some(folder) => self.open(host, name, folder),
            None if self.prepare(host, original)?.as_deref() == Some(name) => Ok(()),
            None => bail!(
                "it needs the `{original}.mod` that it was compiled with; add that folder with `-I`, or compile it again"
            ),
        }
    }

    fn open(&mut self, host: &Host, name: &str, folder: PathBuf) -> Result<()> {
        let index = serde_json::from_slice(&fs::read(folder.join(INDEX))?)?;
        let files = [name, &format!("{name}_all")].map(|part| fs::File::open(folder.join(format!("{part}.mod"))));
        self.translations.insert(name.into(), Translation { folder, index });
        files.into_iter().try_for_each(|file| self.prepare_needs(host, BufReader::new(file?)))
    }

    /// `users` are the modules whose translations wait for this one.
    fn translate(&mut self, host: &Host, name: &str, file: &Path, users: &mut Vec<String>) -> Result<String> {
        let read = || Module::read(&fs::read(file)?).map_err(|why| anyhow!("cannot read {}: {why}", file.display()));
        let bytes = cache::hash(fs::read(file)?);
        let listed = cache::folder("homes", &bytes, |folder| {
            Ok(fs::write(folder.join(INDEX), serde_json::to_vec(&read()?.homes())?)?)
        })?;
        let mut homes = Vec::new();
        users.push(name.into());
        for home in serde_json::from_slice::<BTreeSet<String>>(&fs::read(listed.join(INDEX))?)? {
            let beside = Some(file.with_file_name(format!("{home}.mod"))).filter(|path| path.is_file());
            let is_gfortrans =
                |path: &PathBuf| fs::read(path).is_ok_and(|bytes| gangway_gfortran::is_gfortrans(&bytes));
            if !users.contains(&home)
                && let Some(found) = beside.or_else(|| host.find_module(&home)).filter(is_gfortrans)
            {
                homes.push(self.translate(host, &home, &found, users)?);
            }
        }
        users.pop();

        let flang = tools::host_compiler(Language::Fortran)?;
        let hash = cache::hash((bytes, &homes, cache::identity(&flang), gangway_gfortran::VERSION));
        let translated = format!("{name}{MARK}{}", &hash[..HASH_DIGITS]);
        if !self.translations.contains_key(&translated) {
            let folder = cache::folder(KIND, translated.as_str(), |folder| {
                let indices: Vec<&Index> = homes.iter().map(|home| &self.translations[home].index).collect();
                let (source, index) = gangway_gfortran::translate(&read()?, name, &translated, &indices);
                fs::write(folder.join(INDEX), serde_json::to_vec(&index)?)?;
                let others = self.translations.values().map(|translation| translation.folder.as_path());
                resources::declare_module(&flang, &source, others, folder)
                    .with_context(|| format!("Flang refuses the translation of {}", file.display()))
            })?;
            self.open(host, &translated, folder)?;
        }
        Ok(translated)
    }
}

/// Whether `file` is one of Gangway's modules, and has another checksum than a module file expects of it.
fn is_own_but_changed(file: &Path, checksum: &str) -> bool {
    let folders = [resources::fortran_modules(), resources::place_of_cuda_modules()];
    let first_line = || BufReader::new(fs::File::open(file).ok()?).lines().next()?.ok();
    folders.iter().flatten().any(|folder| file.starts_with(folder))
        && first_line().is_some_and(|line| !line.ends_with(checksum))
}
