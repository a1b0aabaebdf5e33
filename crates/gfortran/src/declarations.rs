//! Constants, variables, common blocks and derived types.

use crate::Obstacle;
use crate::index::Link;
use crate::module::{Object, Symbol};
use crate::translation::Translator;
use crate::tree::Node;

pub const QUADRUPLE: &str = "a real of 16 bytes";

/// gfortran's descriptor has this many words, and three more for each dimension.
const DESCRIPTOR_WORDS: usize = 5;

impl<'a> Translator<'a> {
    pub fn declare(&mut self, symbol: Symbol<'a>, name: &str) -> Result<(), Obstacle> {
        let declaration = match symbol.object.flavour() {
            "PARAMETER" => {
                let value = self.expression(symbol.value)?;
                format!("{} = {value}", self.declaration(symbol.object, ", parameter", name)?)
            }
            "VARIABLE" if symbol.object.is("IN_COMMON") => self.common(symbol, name)?,
            "VARIABLE" => self.variable(symbol, name)?,
            "DERIVED" => self.derived_type(symbol, name)?,
            "PROCEDURE" => self.procedure(symbol, name)?,
            _ => return Err("a namelist".into()),
        };
        self.lines.push(declaration);
        Ok(())
    }

    /// `attributes` start with a comma.
    pub fn declaration(&mut self, object: Object<'a>, attributes: &str, name: &str) -> Result<String, Obstacle> {
        Ok(format!("{}{attributes} :: {name}{}", self.type_name(object.ty)?, self.bounds(object.shape)?))
    }

    pub fn type_name(&mut self, ty: &'a Node) -> Result<String, Obstacle> {
        let (category, kind) = (ty.at(0).text(), ty.at(1).number());
        Ok(match category {
            "REAL" | "COMPLEX" if kind == 16 => return Err(QUADRUPLE.into()),
            "INTEGER" | "LOGICAL" | "REAL" | "COMPLEX" => format!("{category}({kind})"),
            "CHARACTER" if ty.has("DEFERRED_CL") => return Err("a string of deferred length".into()),
            "CHARACTER" if ty.at(6).at(0).is_empty() => format!("character(*, {kind})"),
            "CHARACTER" => format!("character({}, {kind})", self.expression(ty.at(6).at(0))?),
            "DERIVED" => format!("type({})", self.derived_name(ty)?),
            "ASSUMED" => "type(*)".into(),
            "CLASS" => return Err("a polymorphic argument or component".into()),
            other => return Err(format!("a type that Flang lacks ({})", other.to_lowercase())),
        })
    }

    pub fn derived_name(&mut self, ty: &Node) -> Result<String, Obstacle> {
        let derived = self.symbol(ty.at(1).number())?;
        if derived.intrinsic_module().is_some_and(|module| module != "iso_c_binding") {
            return Err(format!("the type `{}`, which is each compiler's own", derived.name.to_lowercase()));
        }
        self.local_name(derived)
    }

    pub fn bounds(&mut self, shape: &'a Node) -> Result<String, Obstacle> {
        if shape.at(1).number() > 0 {
            return Err("a coarray".into());
        }
        let pairs = shape.items().get(3..).unwrap_or_default().chunks_exact(2);
        let dimensions = match shape.at(2).text() {
            "" => return Ok(String::new()),
            "ASSUMED_RANK" => vec!["..".to_owned()],
            "ASSUMED_SHAPE" | "DEFERRED" => pairs.map(|_| ":".into()).collect(),
            _ => {
                let mut bound =
                    |bound: &'a Node| if bound.is_empty() { Ok("*".into()) } else { self.expression(bound) };
                let pairs = pairs.map(|pair| Ok(format!("{}:{}", bound(&pair[0])?, bound(&pair[1])?)));
                pairs.collect::<Result<_, Obstacle>>()?
            }
        };
        Ok(format!("({})", dimensions.join(", ")))
    }

    fn static_variable(&mut self, symbol: Symbol<'a>, name: &str) -> Result<String, Obstacle> {
        if symbol.object.is_deferred() || symbol.object.is("CRAY_POINTEE") {
            return Err("the attribute `allocatable` or `pointer`".into());
        } else if symbol.object.is("THREADPRIVATE") {
            return Err("a copy in each thread".into());
        }
        self.declaration(symbol.object, &attributes(symbol.object, &["TARGET", "VOLATILE", "PROTECTED"]), name)
    }

    fn variable(&mut self, symbol: Symbol<'a>, name: &str) -> Result<String, Obstacle> {
        if self.module.is_equivalenced(symbol.id) {
            return Err("storage that `equivalence` shares".into());
        }
        let declaration = self.static_variable(symbol, name)?;
        self.link('E', name, Link { symbol: linker_name(symbol), ..Link::default() });
        Ok(declaration)
    }

    /// Declares the whole block of which `wanted` is a member. Both compilers give a block the same symbol.
    fn common(&mut self, wanted: Symbol<'a>, name: &str) -> Result<String, Obstacle> {
        let common = self.module.commons().find(|common| common.members.iter().any(|each| each.id == wanted.id));
        let common = common.ok_or("storage that `equivalence` shares")?;
        let (mut lines, mut names) = (Vec::new(), Vec::new());
        for &member in &common.members {
            let name = if member.id == wanted.id { name.into() } else { self.free_name(member) };
            lines.push(self.static_variable(member, &name)?);
            names.push(name);
        }
        let block = if common.name == "__BLNK__" { "" } else { common.name };
        lines.push(format!("common /{block}/ {}", names.join(", ")));
        if !common.label.is_empty() {
            lines.push(format!("bind(c, name='{}') :: /{block}/", common.label));
        }
        common.members.into_iter().zip(names).for_each(|(member, name)| self.note_declared(member, name));
        Ok(lines.join("\n"))
    }

    /// No component is private, so that any module's constants can give it a value.
    fn derived_type(&mut self, symbol: Symbol<'a>, name: &str) -> Result<String, Obstacle> {
        let subject = format!("the type `{}`", symbol.name.to_lowercase());
        let blocked = |what: &str| Err(format!("{subject}, with {what}"));
        if symbol.is_finalised() || symbol.has_bound_operators() {
            return blocked("a final procedure or a type-bound operator");
        } else if symbol.object.is("PDT_TYPE") || symbol.object.is("PDT_TEMPLATE") {
            return blocked("type parameters");
        }
        let mut components = symbol.components();
        let mut lines = vec![match symbol.is_extension().then(|| components.next()).flatten() {
            Some(parent) => format!("type, extends({}) :: {name}", self.derived_name(parent.object.ty)?),
            None if symbol.object.is("IS_BIND_C") => format!("type, bind(c) :: {name}"),
            None if symbol.object.is("SEQUENCE") => format!("type :: {name}\nsequence"),
            None => format!("type :: {name}"),
        }];
        let mut hidden: Vec<_> = symbol.bindings().map(|binding| (binding, "a type-bound procedure")).collect();
        for component in components {
            let object = component.object;
            if object.is("ALLOCATABLE") || object.ty.has("DEFERRED_CL") {
                return blocked("an allocatable component");
            } else if object.is("POINTER") || object.is("PROC_POINTER") {
                // Only the library may look inside, but copying the bytes is all that assignment does.
                let rank = if object.is("POINTER") { object.shape.at(0).number() } else { 0 };
                let words = if rank == 0 { 1 } else { DESCRIPTOR_WORDS + 3 * rank };
                let default = if component.default.at(0).text() == "NULL" { " = 0" } else { "" };
                lines.push(format!("integer(8) :: {}_pointer_({words}){default}", component.name));
                hidden.push((component.name, "a pointer component"));
            } else if component.default.is_empty() {
                lines.push(self.declaration(object, "", component.name)?);
            } else {
                let default = self.expression(component.default)?;
                lines.push(format!("{} = {default}", self.declaration(object, "", component.name)?));
            }
        }
        for (member, what) in hidden {
            let message = format!("`{member}` of {subject} cannot be used: it is {what} that gfortran compiled");
            self.refuse(member, message);
        }
        Ok(format!("{}\nend type", lines.join("\n")))
    }
}

/// Those of `wanted` that the object has, each after a comma.
pub fn attributes(object: Object, wanted: &[&str]) -> String {
    wanted.iter().filter(|attribute| object.is(attribute)).map(|attribute| format!(", {attribute}")).collect()
}

pub fn linker_name(symbol: Symbol) -> String {
    match symbol.label {
        "" if symbol.object.is("EXTERNAL") && !symbol.object.is("MODULE_PROCEDURE") => format!("{}_", symbol.name),
        "" => format!("__{}_MOD_{}", symbol.home, symbol.name),
        label => label.into(),
    }
}
