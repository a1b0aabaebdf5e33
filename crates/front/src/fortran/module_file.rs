//! Carries `routine` and `declare` from a module to the files that use it.
//!
//! A module file drops directives and has a checksum, but it keeps private constants. So each fact is one private
//! character constant in the module, whose value is a record: fields parted by commas, the first being [`VERSION`].

use std::collections::HashSet;

use gangway_directives::{Diagnostic, Level, Span};

use super::outline::{Scope, outline};
use super::source;
use crate::table::{Bind, Mapper, MapperFunction, Name, Routine, Table};

/// Gives the bytes of a module's file, if there is one.
pub type ReadModule<'a> = dyn FnMut(&str) -> Option<Vec<u8>> + 'a;

const VERSION: &str = "1";
const PREFIX: &str = "gw__record_";
const LEVELS: [(Level, &str); 4] =
    [(Level::Seq, "seq"), (Level::Vector, "vector"), (Level::Worker, "worker"), (Level::Gang, "gang")];

/// The declaration that stores a record. `serial` tells it from the others of its module.
pub fn declaration(serial: usize, record: &str) -> String {
    // Only a file's name can hold what a literal cannot, and it serves for messages alone.
    let record = record.replace(|character| !matches!(character, ' '..='~') || matches!(character, '"' | '\\'), "?");
    format!("character(*), parameter, private :: {PREFIX}{serial} = \"{VERSION},{record}\"")
}

pub fn declared_record(name: &Name) -> String {
    format!("declare,{},{}", name.module.as_deref().unwrap_or(""), name.name)
}

pub fn mapper_record(mapper: &Mapper, symbol: &str) -> String {
    let Mapper { identifier, type_name, copies_whole, .. } = mapper;
    format!("mapper,{},{type_name},{symbol},{copies_whole}", identifier.as_deref().unwrap_or(""))
}

pub fn routine_record(routine: &Routine, name: &Name) -> String {
    let Routine { span, gang_dimension, nohost, .. } = routine;
    let level = LEVELS.iter().find(|(level, _)| *level == routine.level).map_or("", |(_, word)| word);
    let bind = match &routine.bind {
        None => String::new(),
        Some(Bind::Identifier(procedure)) => format!("identifier={procedure}"),
        Some(Bind::Symbol(symbol)) => format!("symbol={symbol}"),
    };
    let module = name.module.as_deref().unwrap_or("");
    format!("routine,{module},{},{level},{gang_dimension},{nohost},{bind},{},{}", name.name, span.line, span.file)
}

/// Adds to `table` what a record says, or gives `None` for one of another version.
fn read_record(record: &str, table: &mut Table) -> Option<()> {
    let named =
        |module: &str, name: &str| Name { module: (!module.is_empty()).then(|| module.into()), name: name.into() };
    match record.splitn(10, ',').collect::<Vec<_>>()[..] {
        [VERSION, "declare", module, name] => table.declared.push(named(module, name)),
        [VERSION, "mapper", identifier, type_name, symbol, copies_whole] => table.mappers.push(Mapper {
            identifier: (!identifier.is_empty()).then(|| identifier.into()),
            type_name: type_name.into(),
            function: MapperFunction::Symbol(symbol.into()),
            copies_whole: copies_whole.parse().ok()?,
            lines: None,
        }),
        [VERSION, "routine", module, name, level, dimension, nohost, bind, line, file] => {
            table.routines.push(Routine {
                span: Span::new(file, line.parse().ok()?),
                name: Some(named(module, name)),
                level: LEVELS.iter().find(|(_, word)| *word == level)?.0,
                gang_dimension: dimension.parse().ok()?,
                nohost: nohost.parse().ok()?,
                bind: bind.split_once('=').map(|(kind, target)| match kind {
                    "symbol" => Bind::Symbol(target.into()),
                    _ => Bind::Identifier(target.into()),
                }),
            })
        }
        _ => return None,
    }
    Some(())
}

/// Adds to `scopes` every compiled module that they use, directly or not, and to `table` the records in them.
/// `place` says where a scope of the file starts.
pub fn load(
    scopes: &mut Vec<Scope>,
    table: &mut Table,
    place: impl Fn(&Scope) -> Span,
    read_module: &mut ReadModule,
) -> Result<(), Diagnostic> {
    let needs = |scope: &Scope| scope.symbols.modules.iter().chain(&scope.extends).cloned().collect::<Vec<_>>();
    let mut known: HashSet<String> = scopes.iter().filter(|s| s.is_module()).map(|s| s.name.clone()).collect();
    for user in 0..scopes.len() {
        let mut pending = needs(&scopes[user]);
        while let Some(module) = pending.pop() {
            let Some(bytes) = known.insert(module.clone()).then(|| read_module(&module)).flatten() else { continue };
            let first = scopes.len();
            outline(&source::read(&bytes, &module), scopes);
            pending.extend(scopes[first..].iter().flat_map(needs));
            let values = scopes[first..].iter().flat_map(|scope| &scope.symbols.values);
            let mut records: Vec<_> = values.filter(|(name, _)| name.starts_with(PREFIX)).collect();
            records.sort();
            if !records.iter().all(|(_, record)| read_record(record.trim_matches('"'), table).is_some()) {
                let message = format!("module `{module}` was compiled by another version of Gangway");
                return Err(Diagnostic::error(place(&scopes[user]), message).with_help("compile it again"));
            }
        }
    }
    Ok(())
}
