//! Gives a defined assignment its right side itself, as other compilers do.
//!
//! Flang always passes a copy. That is on no device, so a procedure that works there would find no data, or stale data.
//! Where the assignment might change its own right side, and in `where` and `forall`, it gets one from [`copies`].

mod copies;
mod names;
mod nest;

use super::{items, values};
use names::Names;
use nest::Nest;
use std::collections::HashMap;

const NOWHERE: &str = " loc(unknown)";

/// The operations that compute one side.
struct Side<'a> {
    code: &'a [&'a str],
    value: &'a str,
    ty: &'a str,
    cleanup: &'a [&'a str],
}

/// Where a side's data is, apart from subscripts.
struct Place<'a> {
    root: &'a str,
    components: Vec<&'a str>,
    is_pointed_to: bool,
}

/// An `hlfir.region_assign` that calls a procedure.
struct Assignment<'a> {
    right: Side<'a>,
    left: Side<'a>,
    /// The name and type of what `call` gets of the right side and of the left.
    parameters: [(&'a str, &'a str); 2],
    call: &'a [&'a str],
    /// Its first line, the one that starts `call`, and its last.
    frame: [&'a str; 3],
    lines: usize,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// `None` if there is nothing to change.
pub fn pass_right_sides(module: &str) -> Option<String> {
    let direct = call_directly(module);
    copies::leave_to_runtime(direct.as_deref().unwrap_or(module)).or(direct)
}

fn call_directly(module: &str) -> Option<String> {
    let lines: Vec<&str> = module.lines().collect();
    let (mut text, mut definitions, mut next, mut is_changed) = (String::new(), HashMap::new(), 0, false);
    // `where` and `forall` order their assignments themselves.
    let mut ordered: Option<usize> = None;
    while let Some(&line) = lines.get(next) {
        let operation = line.trim_start();
        let found =
            (ordered.is_none() && operation == "hlfir.region_assign {").then(|| Assignment::read(&lines[next..]));
        if let Some(assignment) = found.flatten()
            && let Some(direct) = assignment.direct(&definitions, next)
        {
            // Other edits find the ends of regions by their indentation.
            let margin = |each: &str| &line[..indent(line).saturating_sub(indent(each))];
            // Without a place of its own, an operation would have its line of this text in debug info.
            let place = |each: &str| if each.contains(" loc(") || each.ends_with('{') { "" } else { NOWHERE };
            text.extend(direct.lines().flat_map(|each| [margin(each), each, place(each), "\n"]));
            (next, is_changed) = (next + assignment.lines, true);
            continue;
        }
        if let Some(start) = ordered {
            ordered = ordered.filter(|_| indent(line) > start || operation.ends_with('{'));
        } else if operation.starts_with("hlfir.") && operation.ends_with('{') {
            ordered = Some(indent(line));
        } else if operation.starts_with("func.func") {
            definitions.clear();
        }
        definitions.extend(definition(line));
        text.extend([line, "\n"]);
        next += 1;
    }
    is_changed.then_some(text)
}

fn definition(line: &str) -> Option<(&str, &str)> {
    let (result, operation) = line.trim_start().split_once(" = ").filter(|(result, _)| result.starts_with('%'))?;
    Some((result.split(':').next()?, operation))
}

impl<'a> Side<'a> {
    fn read(region: &'a [&'a str]) -> Option<Self> {
        let depth = indent(region.first()?);
        let last =
            region.iter().position(|line| indent(line) == depth && line.trim_start().starts_with("hlfir.yield "))?;
        let (value, rest) = region[last].trim_start().strip_prefix("hlfir.yield ")?.split_once(" : ")?;
        let ty = rest.strip_suffix("cleanup {").or_else(|| Some(rest.rsplit_once(" loc(")?.0))?.trim_end();
        let cleanup = region.get(last + 1..region.len() - 1).unwrap_or_default();
        Some(Self { code: &region[..last], value, ty, cleanup })
    }

    fn place(&self, outside: &HashMap<&'a str, &'a str>) -> Place<'a> {
        const STEPS: [&str; 8] = [
            "hlfir.designate",
            "hlfir.declare",
            "hlfir.parent_comp",
            "fir.load",
            "fir.box_addr",
            "fir.convert",
            "fir.rebox",
            "fir.embox",
        ];
        let own: HashMap<_, _> = self.code.iter().filter_map(|line| definition(line)).collect();
        let mut place = Place { root: self.value, components: Vec::new(), is_pointed_to: false };
        loop {
            place.root = place.root.split('#').next().unwrap_or(place.root);
            let Some(operation) = own.get(place.root).or(outside.get(place.root)) else { return place };
            let head = operation.split(" : ").next().unwrap_or(operation);
            let attributes = head.split_once("var_attrs<").and_then(|(_, rest)| rest.split('>').next());
            place.is_pointed_to |= attributes.is_some_and(|list| list.contains("pointer"));
            let component = head.split_once("{\"").and_then(|(_, rest)| rest.split('"').next());
            place.components.splice(..0, component);
            let Some(operand) = values(head).next().filter(|_| STEPS.iter().any(|step| head.starts_with(step))) else {
                // A function may give a pointer, and each use of a global finds its address anew.
                place.is_pointed_to |=
                    ["-> !fir.box<!fir.ptr<", "-> !fir.class<!fir.ptr<"].iter().any(|it| operation.contains(it));
                return if head.starts_with("fir.address_of") { Place { root: head, ..place } } else { place };
            };
            place.root = operand;
        }
    }

    /// The name of its derived type, if it is one scalar of such a type.
    fn record(&self) -> Option<&'a str> {
        let (wrappers, rest) = self.ty.split_once("!fir.type<")?;
        rest.split(['{', '>', '(']).next().filter(|_| !wrappers.contains("!fir.array<"))
    }

    fn address(&self, value: &str, name: &str) -> String {
        let ty = self.ty;
        if ty.starts_with("!fir.box<") || ty.starts_with("!fir.class<") {
            let inner = &ty[ty.find('<').unwrap_or(0) + 1..ty.len() - 1];
            let data = if inner.starts_with("!fir.type<") { format!("!fir.ref<{inner}>") } else { inner.to_owned() };
            format!(
                "{name}_data = fir.box_addr {value} : ({ty}) -> {data}\n{name} = fir.convert {name}_data : ({data}) -> index\n"
            )
        } else {
            format!("{name} = fir.convert {value} : ({ty}) -> index\n")
        }
    }
}

impl<'a> Assignment<'a> {
    fn read(lines: &'a [&'a str]) -> Option<Self> {
        let mut ends = (1..lines.len())
            .filter(|&index| indent(lines[index]) == indent(lines[0]) && lines[index].trim_start().starts_with('}'));
        let [first, second] = [ends.next()?, ends.next()?];
        let parameters =
            lines[second].trim_start().strip_prefix("} user_defined_assign")?.trim_start().strip_prefix('(')?;
        let last = ends.next()?;
        let (right, left) = (Side::read(&lines[1..first])?, Side::read(&lines[first + 1..second])?);
        let parameter = |list: &'a str| {
            let (name, ty) = items(list).first()?.split_once(": ")?;
            Some((name, ty.split(" loc(").next()?))
        };
        let parameters = [parameter(parameters)?, parameter(parameters.split_once(") to (")?.1)?];
        let frame = [lines[0], lines[second], lines[last]];
        Some(Self { right, left, parameters, call: &lines[second + 1..last], frame, lines: last + 1 })
    }

    /// Whether the left side's type has a component of the right side's, at any depth.
    fn may_nest(&self) -> bool {
        let (components, name) =
            (self.left.ty.split_once('{').unwrap_or_default().1, self.right.record().unwrap_or_default());
        // Others are in the signatures of procedure pointers.
        let is_component = |before: &str| !["!fir.ref<", "!fir.class<"].iter().any(|it| before.ends_with(it));
        components.match_indices(&format!("!fir.type<{name}")).any(|(at, found)| {
            is_component(&components[..at]) && components[at + found.len()..].starts_with(['{', '>'])
        })
    }

    /// The same as plain operations. `serial` keeps their values' names apart from others.
    fn direct(&self, definitions: &HashMap<&'a str, &'a str>, serial: usize) -> Option<String> {
        let [from, to] = [&self.right, &self.left].map(|side| side.place(definitions));
        let is_through_pointer = from.is_pointed_to || to.is_pointed_to;
        // As `node%next` is in `node`.
        let is_within = from.root == to.root && from.components.starts_with(&to.components);
        let may_meet = is_within || is_through_pointer;
        let are_scalars = self.right.record().and(self.left.record()).is_some();
        if is_within && from.components != to.components
            || may_meet && !are_scalars
            || is_through_pointer && self.may_nest()
        {
            return None;
        }
        let [right, left] = [(&self.right, "right"), (&self.left, "left")]
            .map(|(side, word)| Names::of(&[side.code, side.cleanup].concat(), format!("%{word}{serial}_")));
        let (right_value, left_value) = (right.rename(self.right.value), left.rename(self.left.value));
        let (mut names, mut nest) = (Names::of(self.call, format!("%call{serial}_")), Nest::new(serial));
        for (side, value, (name, ty)) in
            [(&self.left, &left_value, self.parameters[1]), (&self.right, &right_value, self.parameters[0])]
        {
            let is_whole = ty == side.ty && ty.starts_with("!fir.");
            names.given.insert(name, if is_whole { value.clone() } else { nest.element(value, side.ty, ty)? });
        }
        let mut call = nest.around(&names.rename_all(self.call));
        if may_meet {
            let [start, middle, end] = self.frame;
            let (a, b, (right_type, left_type)) =
                (format!("%a{serial}"), format!("%b{serial}"), (self.right.ty, self.left.ty));
            call = format!(
                "{}{}%same{serial} = arith.cmpi eq, {a}, {b} : index\nfir.if %same{serial} {{\n{start}\n\
                 hlfir.yield {right_value} : {right_type}\n}} to {{\nhlfir.yield {left_value} : {left_type}\n\
                 {middle}\n{}\n{end}\n}} else {{\n{call}}}\n",
                self.right.address(&right_value, &a),
                self.left.address(&left_value, &b),
                self.call.join("\n"),
            );
        }
        let sides = right.rename_all(self.right.code) + &left.rename_all(self.left.code);
        Some(sides + &call + &left.rename_all(self.left.cleanup) + &right.rename_all(self.right.cleanup))
    }
}
