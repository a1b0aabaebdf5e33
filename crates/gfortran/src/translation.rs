//! Writes a module out as two: one that declares its entities, private ones too, and one that exports them.
//!
//! A module file repeats all that it took from other modules. Each entity is declared once, in the translation of its
//! home, so that a type is the same type whichever module a program takes it from.

use crate::Obstacle;
use crate::index::{Declared, Index, Link, Refusal};
use crate::module::{Module, Symbol, SymbolId};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Gives the Fortran of the module `name`, under the name `translated`. `homes` are the translations of those of
/// [`Module::homes`] whose files were found; what comes from the others is declared here.
pub fn translate(module: &Module, name: &str, translated: &str, homes: &[&Index]) -> (String, Index) {
    let mut translator = Translator {
        module,
        homes,
        inner: format!("{translated}_all"),
        index: Index::default(),
        obstacles: HashMap::new(),
        taken: HashSet::new(),
        imported: HashMap::new(),
        uses: Vec::new(),
        lines: Vec::new(),
    };
    // Only the module's own entities are sure to keep their names, and other modules may need any of them.
    translator
        .taken
        .extend(module.symbols().filter(|each| [name, ""].contains(&each.home)).map(|each| each.name.to_lowercase()));
    for symbol in module.symbols().filter(|each| each.home == name && each.is_entity() && !each.is_only_generic()) {
        let _ = translator.declare_once(symbol, symbol.name.to_lowercase());
    }
    let outer = translator.exports(name);
    let Translator { inner, index, uses, lines, .. } = translator;
    let (uses, lines) = (uses.join("\n"), lines.join("\n"));
    (format!("module {inner}\n{uses}\nimplicit none\n{lines}\nend\nmodule {translated}\n{outer}\nend\n"), index)
}

pub(crate) struct Translator<'a> {
    pub module: &'a Module,
    homes: &'a [&'a Index],
    inner: String,
    pub index: Index,
    obstacles: HashMap<String, Obstacle>,
    /// The names of the inner module.
    taken: HashSet<String>,
    /// Its name for each entity that it takes from another module.
    imported: HashMap<String, String>,
    uses: Vec<String>,
    pub lines: Vec<String>,
}

impl<'a> Translator<'a> {
    pub fn symbol(&self, id: SymbolId) -> Result<Symbol<'a>, Obstacle> {
        self.module.symbol(id).ok_or_else(|| "an alternate return, or a part that its module file lacks".into())
    }

    /// What the inner module calls an entity, which is declared or imported by then.
    pub fn local_name(&mut self, symbol: Symbol<'a>) -> Result<String, Obstacle> {
        let declared = self.locate(symbol)?;
        Ok(if declared.module == self.inner { declared.name } else { self.import(&declared) })
    }

    pub fn import(&mut self, Declared { module, name }: &Declared) -> String {
        let numbered = format!("{name}_{}_", self.imported.len());
        let local = self.imported.entry(format!("{module} {name}")).or_insert_with(|| {
            // A parent type's name is also a component's, so names are kept where they can be.
            let fresh = if self.taken.insert(name.clone()) { name.clone() } else { numbered };
            self.uses.push(format!("use {module}, only: {fresh} => {name}"));
            fresh
        });
        local.clone()
    }

    /// Has Flang's symbol for an entity of the inner module stand for the library's. `sort` is Flang's letter.
    pub fn link(&mut self, sort: char, name: &str, link: Link) {
        self.index.links.insert(format!("_QM{}{sort}{name}", self.inner), link);
    }

    pub fn refuse(&mut self, name: &str, message: String) {
        self.index.refusals.push(Refusal { name: name.into(), message });
    }

    /// Notes a member of a common block that has been declared along with another.
    pub fn note_declared(&mut self, symbol: Symbol, name: String) {
        self.index.declared.insert(symbol.key(), Declared { module: self.inner.clone(), name });
    }

    pub fn free_name(&mut self, symbol: Symbol) -> String {
        let name = symbol.name.to_lowercase();
        if self.taken.insert(name.clone()) { name } else { format!("{name}_{}", symbol.id) }
    }

    fn locate(&mut self, symbol: Symbol<'a>) -> Result<Declared, Obstacle> {
        if let Some(module) = symbol.intrinsic_module() {
            return Ok(Declared { module: module.into(), name: symbol.name.to_lowercase() });
        }
        let key = symbol.key();
        if let Some(declared) = self.homes.iter().chain([&&self.index]).find_map(|index| index.declared.get(&key)) {
            return Ok(declared.clone());
        }
        let name = self.free_name(symbol);
        self.declare_once(symbol, name)
    }

    fn declare_once(&mut self, symbol: Symbol<'a>, name: String) -> Result<Declared, Obstacle> {
        let key = symbol.key();
        if let Some(declared) = self.index.declared.get(&key) {
            return Ok(declared.clone());
        }
        if let Some(obstacle) = self.obstacles.get(&key) {
            return Err(obstacle.clone());
        }
        self.obstacles.insert(key.clone(), "a declaration that depends on itself".into());
        if let Err(obstacle) = self.declare(symbol, &name) {
            self.obstacles.insert(key, obstacle.clone());
            return Err(obstacle);
        }
        self.note_declared(symbol, name);
        Ok(self.index.declared[&key].clone())
    }

    /// The body of the outer module.
    fn exports(&mut self, module_name: &str) -> String {
        let mut generics: BTreeMap<String, Vec<Symbol>> = BTreeMap::new();
        for (name, specifics) in self.module.generics() {
            let specifics = specifics.iter().filter_map(|id| self.module.symbol(id.number()));
            generics.entry(name).or_default().extend(specifics.filter(|each| each.object.flavour() == "PROCEDURE"));
        }
        // A generic that only wraps a procedure of its own name would forbid passing an array's element for the array.
        generics.retain(|name, specifics| specifics.iter().any(|specific| specific.name != name));

        let (mut uses, mut lines, mut exported) = (Vec::new(), Vec::new(), HashSet::new());
        let refusal = |name: &str, obstacle: &str| {
            format!("`{name}` of gfortran's module `{module_name}` cannot be used: it has {obstacle}")
        };
        for (name, symbol) in self.module.exports().filter(|(_, symbol)| symbol.is_entity()) {
            let is_generic = generics.contains_key(&name) && symbol.object.flavour() == "PROCEDURE";
            if is_generic || symbol.is_only_generic() || !exported.insert(name.clone()) {
                continue;
            }
            match self.locate(symbol) {
                Ok(declared) => uses.push(format!("use {}, only: {name} => {}", declared.module, declared.name)),
                Err(obstacle) => {
                    self.refuse(&name, refusal(&name, &obstacle));
                    generics.remove(&name);
                    lines.push(placeholder(&name));
                }
            }
        }
        let mut imported = HashSet::new();
        for (name, specifics) in generics {
            let mut forms = Vec::new();
            for specific in specifics {
                match self.locate(specific) {
                    Ok(Declared { module, name }) => {
                        let form = format!("{name}_{}_", specific.id);
                        if imported.insert(form.clone()) {
                            uses.push(format!("use {module}, only: {form} => {name}"));
                            lines.push(format!("private :: {form}"));
                        }
                        forms.extend((!forms.contains(&form)).then_some(form));
                    }
                    // No program has an argument for it.
                    Err(obstacle) if obstacle == crate::declarations::QUADRUPLE => {}
                    Err(obstacle) => self.refuse(&name, format!("one form of {}", refusal(&name, &obstacle))),
                }
            }
            if !forms.is_empty() {
                lines.push(format!("interface {name}\nprocedure :: {}\nend interface", forms.join(", ")));
            } else if !name.contains('(') && !exported.contains(&name) {
                lines.push(placeholder(&name));
            }
        }
        format!("{}\n{}", uses.join("\n"), lines.join("\n"))
    }
}

/// Keeps a name from passing for an external procedure. Flang refuses every use of it but in a `use` statement.
fn placeholder(name: &str) -> String {
    format!("abstract interface\nsubroutine {name}()\nend\nend interface")
}
