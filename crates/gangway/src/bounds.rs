//! `-Mbounds` for Fortran. Flang has no such check, so it is written into Flang's own intermediate text, HLFIR, where
//! each `hlfir.designate` still has its array's bounds and its subscripts apart.

use crate::hlfir::{items, values};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

const CHECKS: &str = include_str!("bounds.mlir");

pub fn add_checks(module: &str) -> String {
    // A clause's section only names data, and Lift must find it as Flang wrote it.
    let directives: HashSet<&str> =
        module.lines().filter(|line| line.contains("fir.call @__gw_mark_")).filter_map(place).collect();
    let (mut checker, mut text) = (Checker::default(), String::new());
    // Array expressions, `where` and `forall` are regions, whose temporaries a call would keep from being removed.
    let mut region: Option<usize> = None;
    for line in module.lines() {
        let operation = line.trim_start();
        let indent = line.len() - operation.len();
        let (result, operation) =
            operation.split_once(" = ").filter(|_| operation.starts_with('%')).unwrap_or(("", operation));
        if let Some(start) = region {
            region = region.filter(|_| indent > start || !operation.starts_with('}') || operation.ends_with('{'));
        } else if operation.starts_with("hlfir.") && operation.ends_with('{') {
            region = Some(indent);
        } else if operation.starts_with("func.func") {
            checker.definitions.clear();
        } else if let Some(place) = place(line).filter(|place| !directives.contains(place)) {
            text += &checker.check(operation, place).unwrap_or_default();
        }
        checker.definitions.insert(result.split(':').next().unwrap_or(result), operation);
        if line.starts_with('}') && !checker.reports.is_empty() {
            text += &checker.globals();
        }
        text.extend([line, "\n"]);
    }
    text
}

/// `"file":line:column`
fn place(line: &str) -> Option<&str> {
    line.rsplit_once(" loc(")?.1.strip_suffix(')').filter(|place| place.starts_with('"'))
}

#[derive(Default)]
struct Checker<'a> {
    /// The operation that makes each value of the current function.
    definitions: HashMap<&'a str, &'a str>,
    /// Each message, with its number. They are escaped as HLFIR's strings are.
    reports: HashMap<String, usize>,
    /// The operations of the check that is being written.
    code: Vec<String>,
    values: usize,
}

impl<'a> Checker<'a> {
    /// The checks for `hlfir.designate BASE{"COMPONENT"} <SHAPE> (SUBSCRIPTS) ... : (TYPES) -> TYPE`.
    fn check(&mut self, operation: &'a str, place: &str) -> Option<String> {
        let (operands, types) = operation.strip_prefix("hlfir.designate ")?.split_once(" : (")?;
        let (array, subscripts) = operands.split_once('(')?;
        let (subscripts, types) = (items(subscripts), items(types));
        let array: Vec<&str> = values(array).collect();
        let mut subscript_types = types.get(array.len()..)?.iter();
        let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
        let name = self.name(operation);
        self.code.clear();
        for (dimension, subscript) in subscripts.iter().enumerate() {
            let [lower, extent] = match array[..] {
                [_, shape] => self.component_bounds(shape, dimension)?,
                _ => self.bounds(array.first()?, types[0], dimension, subscripts.len())?,
            };
            let convert =
                |value| Some(self.value(format!("fir.convert {value} : ({}) -> index", subscript_types.next()?)));
            let mut operands = values(subscript).map(convert).collect::<Option<Vec<_>>>()?;
            let check = if operands.len() == 1 { "subscript" } else { "section" };
            operands.extend([lower, extent]);
            let (types, operands) = (", index".repeat(operands.len()), operands.join(", "));
            let report = self.report(format!(
                "{}:{line}\\00subscript {} of `{name}`\\00",
                file.trim_matches('"'),
                dimension + 1
            ));
            self.code
                .push(format!("fir.call @gangway_check_{check}({report}, {operands}) : (!fir.ref<i8>{types}) -> ()"));
        }
        Some(self.code.iter().fold(String::new(), |text, each| text + each + " loc(" + place + ")\n"))
    }

    fn value(&mut self, operation: String) -> String {
        self.values += 1;
        self.code.push(format!("%bounds{} = {operation}", self.values));
        format!("%bounds{}", self.values)
    }

    fn constant(&mut self, number: i64) -> String {
        self.value(format!("arith.constant {number} : index"))
    }

    /// The lower bound and the extent, which is -1 where the size is assumed.
    fn bounds(&mut self, array: &str, ty: &str, dimension: usize, rank: usize) -> Option<[String; 2]> {
        let mut extents = ty.split_once("!fir.array<")?.1.split('x');
        let mut extent = extents.nth(dimension)?.parse().ok();
        // Old code declares a dummy as `a(1)` for `a(*)`.
        if extent == Some(1) && dimension + 1 == rank && self.definition(array)?.contains(" dummy_scope ") {
            extent = Some(-1);
        }
        if !ty.starts_with("!fir.box<") && !ty.starts_with("!fir.class<") {
            return Some([self.constant(1), self.constant(extent?)]);
        }
        let (which, name) = (self.constant(dimension as i64), format!("%dimension{}", self.values));
        self.code.push(format!("{name}:3 = fir.box_dims {array}, {which} : ({ty}, index) -> (index, index, index)"));
        Some([format!("{name}#0"), extent.map_or(format!("{name}#1"), |extent| self.constant(extent))])
    }

    fn component_bounds(&mut self, shape: &str, dimension: usize) -> Option<[String; 2]> {
        let shape = self.definition(shape)?;
        let operand = |index: usize| values(shape).nth(index).map(String::from);
        match shape.starts_with("fir.shape_shift") {
            true => Some([operand(2 * dimension)?, operand(2 * dimension + 1)?]),
            false => Some([self.constant(1), operand(dimension)?]),
        }
    }

    fn definition(&self, value: &str) -> Option<&'a str> {
        self.definitions.get(value.split('#').next()?).copied()
    }

    /// The variable or component that an operation's value is part of.
    fn name(&self, operation: &str) -> String {
        if let Some((_, symbol)) = operation.split_once("uniq_name = \"") {
            let symbol = symbol.split('"').next().unwrap_or_default();
            return symbol.rsplit(char::is_uppercase).next().unwrap_or_default().into();
        }
        let base = values(operation).next().and_then(|base| self.definition(base));
        let base = base.map_or("the array".into(), |base| self.name(base));
        let component = operation.split(" : ").next().and_then(|head| head.split_once("{\"")?.1.split_once('"'));
        component.map_or(base.clone(), |(component, _)| format!("{base}%{component}"))
    }

    fn report(&mut self, text: String) -> String {
        let (next, ty) = (self.reports.len(), string_type(&text));
        let number = *self.reports.entry(text).or_insert(next);
        let address = self.value(format!("fir.address_of(@gangway_report_{number}) : !fir.ref<{ty}>"));
        self.value(format!("fir.convert {address} : (!fir.ref<{ty}>) -> !fir.ref<i8>"))
    }

    fn globals(&self) -> String {
        let mut reports: Vec<_> = self.reports.iter().collect();
        reports.sort_by_key(|&(_, number)| number);
        let mut globals = String::from(CHECKS);
        for (text, number) in reports {
            let (ty, length) = (string_type(text), length(text));
            _ = writeln!(globals, "fir.global internal @gangway_report_{number} constant : {ty} {{");
            _ = writeln!(globals, "%0 = fir.string_lit \"{text}\"({length}) : {ty}\nfir.has_value %0 : {ty}\n}}");
        }
        globals
    }
}

/// A backslash is doubled, or starts two hexadecimal digits.
fn length(escaped: &str) -> usize {
    let plain = escaped.replace("\\\\", "/");
    plain.len() - 2 * plain.matches('\\').count()
}

fn string_type(escaped: &str) -> String {
    format!("!fir.char<1,{}>", length(escaped))
}
