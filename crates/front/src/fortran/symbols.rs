//! What the specification statements of one scope say about its names, as far as directives care.

use std::collections::{HashMap, HashSet};

use super::syntax::after_type;
use super::text::{self, group, keyword_group};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub array: bool,
    pub rank: usize,
    pub constant: bool,
    pub optional: bool,
    pub allocatable: bool,
    pub pointer: bool,
    /// It has the attribute or an initial value.
    pub saved: bool,
    pub dummy: bool,
    /// Its bounds depend on a dummy argument.
    pub automatic: bool,
    pub in_common: bool,
    /// A procedure that the scope contains, or leaves to a submodule.
    pub contained: bool,
    pub procedure: bool,
    pub pure: bool,
    /// Its type is numeric or logical.
    pub number: bool,
    pub logical: bool,
    pub target: bool,
    /// A type declaration names it.
    pub typed: bool,
    /// Assignment may change its length or its type.
    pub elastic: bool,
}

#[derive(Debug, Default)]
pub struct Symbols {
    pub declared: HashMap<String, Symbol>,
    /// Of all the types that the scope defines.
    pub components: Vec<(String, Symbol)>,
    /// The code of the value of each named constant.
    pub values: HashMap<String, String>,
    /// The code of the bounds of each array.
    pub bounds: HashMap<String, String>,
    /// The members of each common block.
    pub commons: HashMap<String, Vec<String>>,
    /// From a local name to the module and the name there.
    pub imports: HashMap<String, (String, String)>,
    /// Every module that is used.
    pub modules: Vec<String>,
    /// The modules that are used without `only`.
    pub whole_modules: Vec<String>,
    /// The module and the name there of all that is renamed.
    pub renamed: HashSet<(String, String)>,
    pub save_all: bool,
    private_by_default: bool,
    public: HashMap<String, bool>,
}

impl Symbols {
    pub fn declare(&mut self, name: &str) -> &mut Symbol {
        self.declared.entry(name.into()).or_default()
    }

    pub fn is_public(&self, name: &str) -> bool {
        self.public.get(name).copied().unwrap_or(!self.private_by_default)
    }

    pub fn optional(&self) -> impl Iterator<Item = String> {
        self.declared.iter().filter(|(_, symbol)| symbol.optional).map(|(name, _)| name.clone())
    }

    /// The dummy arrays whose last extent is written as `1`.
    pub fn open_ended(&self) -> impl Iterator<Item = String> {
        let is_open = |(name, bounds): &(&String, &String)| {
            self.declared.get(*name).is_some_and(|it| it.dummy) && text::split(bounds, b',').last() == Some(&"1")
        };
        self.bounds.iter().filter(is_open).map(|(name, _)| name.clone())
    }

    pub fn read(&mut self, code: &str) {
        const ATTRIBUTES: [&str; 9] =
            ["dimension", "optional", "allocatable", "pointer", "target", "save", "external", "public", "private"];
        if let Some(rest) = code.strip_prefix("use") {
            self.read_use(rest);
        } else if let Some(rest) = code.strip_prefix("common") {
            self.read_common(rest);
        } else if let Some(rest) = code.strip_prefix("data") {
            self.read_data(rest);
        } else if let Some((constants, _)) = keyword_group(code, "parameter") {
            self.read_entities(&["parameter"], constants);
        } else if let Some(rest) = code.strip_prefix("enumerator") {
            self.read_entities(&["parameter"], rest.trim_start_matches(':'));
        } else if code == "save" {
            self.save_all = true;
        } else if code == "private" {
            self.private_by_default = true;
        } else if let Some(rest) = after_type(code) {
            let (attributes, entities) = text::split_double_colon(rest).unwrap_or(("", rest));
            self.read_entities(&text::split(attributes, b','), entities);
            let ty = &code[..code.len() - rest.len()];
            let is_text = ty.starts_with("character");
            for (name, _) in text::split(entities, b',').into_iter().filter_map(text::name) {
                let symbol = self.declare(name);
                symbol.elastic = ty.starts_with("class") || is_text && ty.contains(':');
                symbol.typed = true;
                symbol.logical = ty.starts_with("logical");
                symbol.number = !is_text && !ty.starts_with("class") && !ty.starts_with("type");
            }
        } else if let Some(attribute) = ATTRIBUTES.into_iter().find(|attribute| code.starts_with(attribute)) {
            self.read_entities(&[attribute], code[attribute.len()..].trim_start_matches(':'));
        }
    }

    pub fn read_component(&mut self, code: &str) {
        let mut own = Self::default();
        own.read(code);
        self.components.extend(own.declared);
    }

    fn read_entities(&mut self, attributes: &[&str], entities: &str) {
        let has = |attribute| attributes.contains(&attribute);
        let dimension = attributes.iter().find_map(|attribute| keyword_group(attribute, "dimension"));
        for (name, rest) in text::split(entities, b',').into_iter().filter_map(text::name) {
            if has("public") || has("private") {
                self.public.insert(name.into(), has("public"));
                // An access statement may name what another module declares.
                if attributes.len() == 1 {
                    continue;
                }
            }
            if let Some(value) = rest.strip_prefix('=').filter(|_| has("parameter")) {
                self.values.insert(name.into(), value.into());
            }
            let bounds = group(rest).or(dimension).map(|(bounds, _)| bounds);
            self.bounds.extend(bounds.map(|bounds| (name.into(), bounds.into())));
            let automatic =
                text::names(bounds.unwrap_or("")).any(|name| self.declared.get(name).is_some_and(|s| s.dummy));
            let symbol = self.declare(name);
            symbol.array |= bounds.is_some();
            symbol.rank = bounds.map_or(symbol.rank, |bounds| text::split(bounds, b',').len());
            symbol.automatic |= automatic;
            symbol.in_common |= has("common");
            symbol.constant |= has("parameter");
            symbol.optional |= has("optional");
            symbol.allocatable |= has("allocatable");
            symbol.pointer |= has("pointer");
            symbol.target |= has("target");
            symbol.procedure |= has("external");

            symbol.saved |= has("save") || text::top_level(rest).any(|(_, byte)| matches!(byte, b'=' | b'/'));
        }
    }

    fn read_use(&mut self, rest: &str) {
        let rest = text::split_double_colon(rest).map_or(rest, |(_, rest)| rest);
        let Some((module, list)) = text::name(rest) else { return };
        if !self.modules.iter().any(|known| known == module) {
            self.modules.push(module.into());
        }
        let list = list.strip_prefix(",only:").unwrap_or_else(|| {
            self.whole_modules.push(module.into());
            list
        });
        for entry in list.split(',') {
            let (local, remote) = entry.split_once("=>").unwrap_or((entry, entry));
            self.imports.insert(local.into(), (module.into(), remote.into()));
            if local != remote {
                self.renamed.insert((module.into(), remote.into()));
            }
        }
    }

    /// `a,b/x/c(3),/y/d` splits into members and names by turns.
    fn read_common(&mut self, rest: &str) {
        let parts = text::split(rest, b'/');
        let blocks = std::iter::once("").chain(parts.iter().copied().skip(1).step_by(2));
        for (block, members) in blocks.zip(parts.iter().step_by(2)) {
            self.read_entities(&["common"], members);
            let names = text::split(members, b',').into_iter().filter_map(text::name).map(|(name, _)| name.into());
            self.commons.entry(block.into()).or_default().extend(names);
        }
    }

    fn read_data(&mut self, rest: &str) {
        for objects in text::split(rest, b'/').into_iter().step_by(2) {
            for mut object in text::split(objects, b',') {
                while let Some((implied_do, _)) = group(object) {
                    object = implied_do;
                }
                if let Some((name, _)) = text::name(object) {
                    self.declare(name).saved = true;
                }
            }
        }
    }
}
