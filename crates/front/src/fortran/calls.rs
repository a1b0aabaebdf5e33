//! Writes the marker calls of a construct. `fortran/gangway_markers.f90` has their interfaces.

use gangway_directives::{Diagnostic, Directive, Subscript, Variable};

use super::names::Names;
use super::outline::ScopeId;
use super::text;
use crate::lower::{Opened, Part, Value};
use crate::table::{Construct, Kind, Meaning, Role, Table};

pub fn end(id: usize) -> String {
    format!("call gw__end({id}_8)")
}

pub fn body(id: usize, depth: usize, variable: Option<&str>) -> String {
    match variable {
        Some(variable) => format!("call gw__body({id}_8, {depth}_8, {variable})"),
        None => format!("call gw__body({id}_8, {depth}_8)"),
    }
}

/// Puts the members of common blocks in place of their names, and drops named constants, which have no storage.
pub fn resolve_variables(directive: &mut Directive, names: &Names, scope: ScopeId) -> Result<(), Diagnostic> {
    for clause in &mut directive.clauses {
        for variable in std::mem::take(&mut clause.variables) {
            let error = |message| Diagnostic::error(directive.span.at_word(&variable.root), message);
            if variable.common {
                let members = names.common_members(scope, &variable.root);
                let members = members.ok_or_else(|| error(format!("there is no common block `{}`", variable.text)))?;
                clause.variables.extend(members.iter().map(|member| whole_variable(member)));
            } else if let Some(vector) = vector_subscript(&variable, names, scope) {
                return Err(error(format!("`{}` has the vector subscript `{vector}`", variable.text)));
            } else if !names.symbol(scope, &variable.root).constant {
                clause.variables.push(variable);
            }
        }
    }
    Ok(())
}

fn whole_variable(name: &str) -> Variable {
    Variable { text: name.into(), root: name.into(), base: name.into(), subscripts: Vec::new(), common: false }
}

/// A marker would get a copy of such a section.
fn vector_subscript<'a>(variable: &'a Variable, names: &Names, scope: ScopeId) -> Option<&'a str> {
    variable.subscripts.iter().find_map(|subscript| {
        let Subscript::Index(index) = subscript else { return None };
        let code = text::squeeze(index);
        let is_array = match text::name(&code) {
            Some((name, "")) => names.symbol(scope, name).array,
            Some((name, rest)) => {
                let is_section = |(inside, after): (&str, &str)| after.is_empty() && text::find(inside, b':').is_some();
                names.symbol(scope, name).array && text::group(rest).is_some_and(is_section)
            }
            None => code.starts_with('[') || code.starts_with("(/"),
        };
        is_array.then_some(index.as_str())
    })
}

/// The markers from the first `OPEN` to the last `BEGIN`.
pub fn opening(opened: &Opened, table: &Table, names: &Names, scope: ScopeId) -> Vec<String> {
    let mut lines = Vec::new();
    for part in &opened.parts {
        lines.push(format!("call gw__open({}_8)", part.id));
        arguments(part, &table.constructs[part.id], names, scope, &mut lines);
    }
    lines.extend(opened.parts.iter().map(|part| format!("call gw__begin({}_8)", part.id)));
    lines
}

fn arguments(part: &Part, construct: &Construct, names: &Names, scope: ScopeId, lines: &mut Vec<String>) {
    let id = part.id;
    let mut conditional = false;
    for (index, (value, operand)) in part.operands.iter().zip(&construct.operands).enumerate() {
        let mut value = match value {
            // The sum widens any integer and refuses all else.
            Value::Integer(expression) => format!("0_8 + ({expression})"),
            Value::Condition(expression) => format!("gw__merge(1_8, 0_8, {expression})"),
            Value::Constant(i64::MIN) => format!("-{}_8 - 1", i64::MAX),
            Value::Constant(constant) => format!("{constant}_8"),
        };
        if operand.meaning == Meaning::If && !conditional && !part.items.is_empty() {
            conditional = true;
            lines.push(format!("associate (gw__if => {value})"));
            value = "gw__if".into();
        }
        lines.push(format!("call gw__operand({id}_8, {index}_8, {value})"));
    }
    if matches!(construct.kind, Kind::Cache) {
        return;
    }
    for (index, (variable, item)) in part.items.iter().zip(&construct.items).enumerate() {
        let is_data = matches!(item.role, Role::Data(..)) && !matches!(construct.kind, Kind::Mapper(_));
        let guards = if is_data { guards(variable, conditional, names, scope) } else { Vec::new() };
        lines.extend(guards.iter().map(|guard| format!("if ({guard}) then")));
        lines.push(format!("call gw__whole({id}_8, {index}_8, {})", variable.base));
        if !variable.subscripts.is_empty() {
            lines.push(format!("call gw__section({id}_8, {index}_8, {})", variable.text));
        }
        lines.extend(guards.iter().map(|_| "end if".into()));
    }
    if conditional {
        lines.push("end associate".into());
    }
}

/// What must hold, in this order, before a marker may work out where an item is. A whole variable needs nothing:
/// if it is absent or not allocated, so is the marker's argument.
fn guards(variable: &Variable, conditional: bool, names: &Names, scope: ScopeId) -> Vec<String> {
    let root = &variable.root;
    let symbol = names.symbol(scope, root);
    let is_part = variable.text.len() > root.len();
    let has_component = variable.base.contains('%');
    [
        (conditional && is_part, "gw__if /= 0".into()),
        (symbol.optional && (is_part || symbol.allocatable || symbol.pointer), format!("gw__present({root})")),
        (symbol.allocatable && has_component, format!("gw__allocated({root})")),
        (symbol.pointer && has_component, format!("gw__associated({root})")),
    ]
    .into_iter()
    .filter_map(|(needed, guard)| needed.then_some(guard))
    .collect()
}
