//! What the lists of a module file mean. GCC's `fortran/module.cc` writes them.

use crate::tree::{self, Node};
use std::collections::{BTreeSet, HashMap};
use std::io::Read;

/// That of GCC 8 to 14, and that of GCC 15.
const VERSIONS: [&str; 2] = ["15", "16"];
/// A symbol is its number, name, module, binding label, namespace and details.
const SYMBOL_ITEMS: usize = 6;

pub type SymbolId = usize;

pub fn is_gfortrans(start_of_file: &[u8]) -> bool {
    start_of_file.starts_with(&[0x1f, 0x8b])
}

pub struct Module {
    sections: Node,
    /// Where each symbol starts in its section.
    places: HashMap<SymbolId, usize>,
}

impl Module {
    /// An error says what is wrong with the file.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        const DAMAGED: &str = "it is damaged";
        let mut content = Vec::new();
        flate2::read::GzDecoder::new(bytes).read_to_end(&mut content).map_err(|_| DAMAGED)?;
        let text = String::from_utf8_lossy(&content);
        let (heading, body) = text.split_once('\n').ok_or(DAMAGED)?;
        let version = heading.strip_prefix("GFORTRAN module version '").and_then(|rest| rest.split('\'').next());
        if !version.is_some_and(|version| VERSIONS.contains(&version)) {
            return Err("it is not from gfortran 8 to 15".into());
        }
        let sections = tree::parse(body).filter(|sections| sections.items().len() == 8).ok_or(DAMAGED)?;
        let symbols = sections.at(6).items().chunks_exact(SYMBOL_ITEMS).enumerate();
        let places = symbols.map(|(index, symbol)| (symbol[0].number(), index * SYMBOL_ITEMS)).collect();
        Ok(Self { sections, places })
    }

    /// The modules from which its symbols come, but for the intrinsic ones.
    pub fn homes(&self) -> BTreeSet<String> {
        let homes = self.symbols().filter(|symbol| symbol.intrinsic_module().is_none()).map(|symbol| symbol.home);
        homes.filter(|home| home.starts_with(char::is_alphabetic)).map(String::from).collect()
    }

    pub(crate) fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.sections.at(6).items().chunks_exact(SYMBOL_ITEMS).map(Symbol::new)
    }

    pub(crate) fn symbol(&self, id: SymbolId) -> Option<Symbol<'_>> {
        Some(Symbol::new(&self.sections.at(6).items()[*self.places.get(&id)?..]))
    }

    /// Each public name, with what it stands for.
    pub(crate) fn exports(&self) -> impl Iterator<Item = (String, Symbol<'_>)> {
        let entries = self.sections.at(7).items().chunks_exact(3);
        entries.filter_map(|entry| Some((entry[0].text().to_lowercase(), self.symbol(entry[2].number())?)))
    }

    /// Each generic name and operator, with its specific procedures.
    pub(crate) fn generics(&self) -> impl Iterator<Item = (String, &[Node])> {
        const OPERATORS: &str = "+ - + - * / ** // .and. .or. .eqv. .neqv. == /= > >= < <= == /= > >= < <= .not. =";
        let intrinsic = OPERATORS.split(' ').zip(self.sections.at(0).items()).map(|(sign, specifics)| {
            (if sign == "=" { "assignment(=)".into() } else { format!("operator({sign})") }, specifics.items())
        });
        let listed = |section: usize, spell: fn(&str) -> String| {
            let entries = self.sections.at(section).items().iter();
            entries.map(move |entry| (spell(entry.at(0).text()), entry.items().get(2..).unwrap_or_default()))
        };
        intrinsic.chain(listed(1, |name| format!("operator(.{name}.)"))).chain(listed(2, str::to_lowercase))
    }

    pub(crate) fn commons(&self) -> impl Iterator<Item = Common<'_>> {
        self.sections.at(3).items().iter().map(|common| {
            let members =
                std::iter::successors(self.symbol(common.at(1).number()), |member| self.symbol(member.next_in_common));
            let members = members.take(self.places.len()).collect();
            Common { name: common.at(0).text(), label: common.at(4).text(), members }
        })
    }

    pub(crate) fn is_equivalenced(&self, id: SymbolId) -> bool {
        let mut members = self.sections.at(4).items().iter().flat_map(Node::items);
        members.any(|member| member.at(0).text() == "VARIABLE" && member.at(3).number() == id)
    }
}

pub(crate) struct Common<'a> {
    pub name: &'a str,
    pub label: &'a str,
    pub members: Vec<Symbol<'a>>,
}

/// What a variable, a component or a function's result is.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    /// The flavour, intent, kind of procedure, source of the interface, `save`, GCC's attributes, and then words.
    pub attributes: &'a Node,
    /// The category, its kind or derived type, a procedure's interface, three flags, and a string's length.
    pub ty: &'a Node,
    /// The rank, the corank, the sort of array, and the bounds in pairs. Empty for a scalar.
    pub shape: &'a Node,
}

impl<'a> Object<'a> {
    pub fn is(&self, attribute: &str) -> bool {
        self.attributes.items().iter().skip(7).any(|word| word.text() == attribute)
    }

    pub fn flavour(&self) -> &'a str {
        self.attributes.at(0).text()
    }

    pub fn category(&self) -> &'a str {
        self.ty.at(0).text()
    }

    pub fn is_deferred(&self) -> bool {
        self.is("POINTER") || self.is("ALLOCATABLE")
    }

    /// Whether it is kept or passed as a descriptor.
    pub fn has_descriptor(&self) -> bool {
        matches!(self.shape.at(2).text(), "ASSUMED_SHAPE" | "ASSUMED_RANK" | "DEFERRED")
    }

    /// `!GCC$ attributes no_arg_check`
    pub fn is_unchecked(&self) -> bool {
        self.attributes.at(5).number() & 32 != 0
    }
}

pub(crate) struct Component<'a> {
    pub name: &'a str,
    pub object: Object<'a>,
    pub default: &'a Node,
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    pub id: SymbolId,
    /// A type's starts with a capital.
    pub name: &'a str,
    pub home: &'a str,
    /// From `bind(c)`.
    pub label: &'a str,
    pub object: Object<'a>,
    pub dummies: &'a [Node],
    /// Of a named constant.
    pub value: &'a Node,
    pub result: SymbolId,
    components: &'a [Node],
    next_in_common: SymbolId,
    /// A type's final procedures, and then its bindings.
    bound: &'a Node,
}

impl<'a> Symbol<'a> {
    fn new(items: &'a [Node]) -> Self {
        let details = &items[5];
        let (attributes, components) = (details.at(0), details.at(1).items());
        // Only a type with components says who may see them, and only a constant has a value.
        let ty = 2 + usize::from(!components.is_empty());
        let shape = ty + 4 + usize::from(attributes.at(0).text() == "PARAMETER");
        Self {
            id: items[0].number(),
            name: items[1].text(),
            home: items[2].text(),
            label: items[3].text(),
            object: Object { attributes, ty: details.at(ty), shape: details.at(shape) },
            dummies: details.at(ty + 3).items(),
            value: details.at(ty + 4),
            result: details.at(shape + 1).number(),
            components,
            next_in_common: details.at(ty + 2).number(),
            bound: details.at(shape + 2),
        }
    }

    pub fn components(&self) -> impl Iterator<Item = Component<'a>> + use<'a> {
        self.components.iter().map(|each| Component {
            name: each.at(1).text(),
            object: Object { attributes: each.at(6), ty: each.at(2), shape: each.at(3) },
            default: each.at(8),
        })
    }

    pub fn is_finalised(&self) -> bool {
        !self.bound.at(0).is_empty()
    }

    /// Defined assignment would be lost in silence, unlike a binding with a name.
    pub fn has_bound_operators(&self) -> bool {
        !self.bound.at(3).is_empty()
    }

    pub fn bindings(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.bound.at(1).items().iter().map(|binding| binding.at(0).text())
    }

    /// Whether its first component is the type that it extends.
    pub fn is_extension(&self) -> bool {
        self.object.attributes.at(6).number() > 0
    }

    pub fn has_interface(&self) -> bool {
        self.object.attributes.at(3).text() != "UNKNOWN"
    }

    /// The name that a generic, or a type's constructor, has in the table of symbols.
    pub fn is_only_generic(&self) -> bool {
        self.object.is("GENERIC") && self.object.attributes.at(2).text() == "UNKNOWN-PROC"
    }

    /// Whether it is something that a module may declare, and not a dummy or gfortran's own.
    pub fn is_entity(&self) -> bool {
        matches!(self.object.flavour(), "PARAMETER" | "VARIABLE" | "PROCEDURE" | "DERIVED" | "NAMELIST")
            && self.name.starts_with(char::is_alphabetic)
            && !matches!(self.home, "" | "(intrinsic)")
            && !self.object.is("DUMMY")
    }

    pub fn intrinsic_module(&self) -> Option<&'a str> {
        let home = self.home.trim_start_matches('_');
        (matches!(home, "iso_c_binding" | "iso_fortran_env") || home.starts_with("ieee_")).then_some(home)
    }

    /// The same in every module file that has the symbol.
    pub fn key(&self) -> String {
        format!("{} {}", self.home, self.name)
    }
}
