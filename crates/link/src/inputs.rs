//! Reads the objects and archives of a link, and works out which members the host's linker will take.

use crate::record::{self, Record};
use crate::{Outcome, sources, summaries};
use gangway_directives::{Diagnostic, Span};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// An object file or a member of an archive.
#[derive(Default)]
pub struct Input {
    pub path: PathBuf,
    pub member: Option<PathBuf>,
    pub records: Vec<Record>,
    pub summaries: Vec<Record>,
    pub sources: Vec<Record>,
    pub defined: Vec<Vec<u8>>,
    /// Those of them that are not weak.
    pub unique: Vec<Vec<u8>>,
    pub undefined: Vec<Vec<u8>>,
    pub is_linked: bool,
}

/// What the objects and archive members that a link takes define, and what any of them refers to without defining.
#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<String>,
    pub undefined: BTreeSet<String>,
}

impl Symbols {
    /// A damaged file is for [`crate::resolve`] to report.
    pub fn of(paths: &[impl AsRef<Path>]) -> Self {
        let mut symbols = Self::default();
        let text = |name: Vec<u8>| String::from_utf8_lossy(&name).into_owned();
        for input in read(paths).unwrap_or_default().into_iter().filter(|input| input.is_linked) {
            symbols.defined.extend(input.defined.into_iter().map(text));
            symbols.undefined.extend(input.undefined.into_iter().map(text));
        }
        symbols
    }
}

/// Files of other kinds, such as linker scripts, are left to the host's linker, as are files that are not there.
pub fn read(paths: &[impl AsRef<Path>]) -> Outcome<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        let path = path.as_ref();
        read_file(path, &mut inputs).map_err(|why| {
            let error = Diagnostic::error(Span::default(), format!("cannot link {}: {why}", path.display()));
            vec![error.with_help("rebuild it with this Gangway")]
        })?;
    }
    take_needed_members(&mut inputs);
    Ok(inputs)
}

fn read_file(path: &Path, inputs: &mut Vec<Input>) -> Result<(), String> {
    let Ok(file) = std::fs::File::open(path) else { return Ok(()) };
    // Only headers, symbols and records are read, so large libraries cost little.
    let data = ReadCache::new(file);
    let blank =
        |member: Option<PathBuf>| Input { path: path.into(), is_linked: member.is_none(), member, ..Input::default() };
    let Ok(archive) = ArchiveFile::parse(&data) else { return read_object(&data, blank(None), inputs) };
    for member in archive.members().map_while(Result::ok) {
        let name = PathBuf::from(&*String::from_utf8_lossy(member.name()));
        if member.is_thin() {
            read_object(&*std::fs::read(path.with_file_name(&name)).unwrap_or_default(), blank(Some(name)), inputs)?;
        } else {
            let (offset, size) = member.file_range();
            read_object(data.range(offset, size), blank(Some(name)), inputs)?;
        }
    }
    Ok(())
}

fn read_object<'data>(data: impl ReadRef<'data>, mut input: Input, inputs: &mut Vec<Input>) -> Result<(), String> {
    let Some(file) = object::File::parse(data).ok().filter(|file| file.kind() == ObjectKind::Relocatable) else {
        return Ok(());
    };
    for (name, records) in [
        (record::SECTION, &mut input.records),
        (summaries::SECTION, &mut input.summaries),
        (sources::SECTION, &mut input.sources),
    ] {
        for section in file.sections().filter(|section| section.name() == Ok(name)) {
            records.extend(Record::decode_all(section.data().map_err(|error| error.to_string())?)?);
        }
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
        let name = symbol.name_bytes().unwrap_or_default().to_vec();
        if symbol.is_weak() && name.starts_with(crate::neutral::image_symbol("").as_bytes()) {
            continue;
        } else if !symbol.is_undefined() {
            input.unique.extend((!symbol.is_weak()).then(|| name.clone()));
            input.defined.push(name);
        } else if !symbol.is_weak() {
            input.undefined.push(name);
        }
    }
    inputs.push(input);
    Ok(())
}

/// Takes the first member that defines each symbol that is still undefined, as if the archives formed one group.
fn take_needed_members(inputs: &mut [Input]) {
    let mut suppliers: HashMap<&[u8], usize> = HashMap::new();
    for (index, input) in inputs.iter().enumerate().rev() {
        suppliers.extend(input.defined.iter().map(|name| (&name[..], index)));
    }
    let linked = || inputs.iter().filter(|input| input.is_linked);
    let mut defined: HashSet<&[u8]> = linked().flat_map(|input| &input.defined).map(Vec::as_slice).collect();
    let mut wanted: Vec<&[u8]> = linked().flat_map(|input| &input.undefined).map(Vec::as_slice).collect();
    wanted.push(b"main");
    let mut taken = Vec::new();
    while let Some(name) = wanted.pop() {
        if let Some(&index) = suppliers.get(name).filter(|_| !defined.contains(name)) {
            defined.extend(inputs[index].defined.iter().map(Vec::as_slice));
            wanted.extend(inputs[index].undefined.iter().map(Vec::as_slice));
            taken.push(index);
        }
    }
    taken.into_iter().for_each(|index| inputs[index].is_linked = true);
}
