//! Has the runtime make the copies that defined assignments still need, since it also copies what is on the device.
//!
//! The right side becomes the address of its copy, or an array of its elements' addresses, so Flang keeps its order of
//! evaluation. The statement also stays as it was, for device code and for runs that map no data.

use super::{Assignment, NOWHERE, definition, indent};
use crate::hlfir::values;
use gangway_abi::entry::right_side::{CLOSE, COPY, DESCRIBED, ELEMENTS, OPEN};

/// `None` if there is nothing to change.
pub fn leave_to_runtime(module: &str) -> Option<String> {
    let lines: Vec<&str> = module.lines().collect();
    let (mut text, mut next, mut is_changed) = (String::new(), 0, false);
    while let Some(&line) = lines.get(next) {
        let is_start =
            ["hlfir.region_assign {", "hlfir.where {", "hlfir.forall "].map(|it| line.trim_start().starts_with(it));
        let is_end =
            |each: &&str| indent(each) <= indent(line) && each.trim_start().starts_with('}') && !each.ends_with('{');
        let last = is_start.contains(&true).then(|| lines[next..].iter().position(is_end)).flatten();
        let statement = &lines[next..=next + last.unwrap_or(0)];
        let (old, margin) = (statement.join("\n") + "\n", &line[..indent(line)]);
        match last.and_then(|_| with_copies(statement, next)) {
            Some(new) => {
                is_changed = true;
                text += &format!(
                    "{margin}%open{next} = fir.call @{OPEN}() : () -> i1{NOWHERE}\n{margin}fir.if %open{next} {{\n{new}\
                     {margin}fir.call @{CLOSE}() : () -> (){NOWHERE}\n{margin}}} else {{\n{old}{margin}}}{NOWHERE}\n"
                );
            }
            None => text += &old,
        }
        next += statement.len();
    }
    let first = text.find("\n  func.func ").filter(|_| is_changed)?;
    let signatures = [(OPEN, "() -> i1"), (COPY, "(!fir.box<none>, i64) -> i64"), (CLOSE, "()")];
    text.insert_str(
        first,
        &signatures.map(|(name, ty)| format!("\n  func.func private @{name}{ty}{NOWHERE}")).concat(),
    );
    Some(text)
}

fn with_copies(statement: &[&str], serial: usize) -> Option<String> {
    let (mut text, mut next, mut is_changed) = (String::new(), 0, false);
    while let Some(&line) = statement.get(next) {
        let found =
            (line.trim_start() == "hlfir.region_assign {").then(|| Assignment::read(&statement[next..])).flatten();
        let changed = found.and_then(|it| {
            let (lines, serial) = (&statement[next..next + it.lines], serial + next);
            Some((it.with_copy(lines, serial).or_else(|| it.with_copied_results(lines, serial))?, it.lines))
        });
        is_changed |= changed.is_some();
        let (new, lines) = changed.unwrap_or_else(|| (format!("{line}\n"), 1));
        text += &new;
        next += lines;
    }
    is_changed.then_some(text)
}

/// What a type says of data in memory.
struct Storage<'a> {
    is_described: bool,
    rank: usize,
    /// The type inside the reference or descriptor.
    data: &'a str,
}

impl<'a> Storage<'a> {
    fn of(ty: &'a str) -> Option<Self> {
        let (wrapper, data) = ty.strip_prefix("!fir.")?.strip_suffix('>')?.split_once('<')?;
        let is_described = ["box", "class"].contains(&wrapper);
        let outer = data.split("!fir.type<").next()?;
        let is_plain = ["!fir.box<", "!fir.class<", "!fir.char<"].iter().all(|it| !outer.contains(it));
        let is_extent = |extent: &&str| *extent == "?" || extent.parse::<u64>().is_ok();
        let rank =
            outer.split_once("!fir.array<").map_or(0, |(_, shape)| shape.split('x').take_while(is_extent).count());
        (is_described || ["ref", "heap", "ptr"].contains(&wrapper) && is_plain).then_some(Self {
            is_described,
            rank,
            data,
        })
    }
}

impl Assignment<'_> {
    fn with_copy(&self, lines: &[&str], serial: usize) -> Option<String> {
        let ((value, ty), (parameter, wanted)) = ((self.right.value, self.right.ty), self.parameters[0]);
        let (given, argument) = (Storage::of(ty)?, Storage::of(wanted)?);
        (given.rank > 0 || given.is_described || given.data.starts_with("!fir.type<")).then_some(())?;
        let (name, is_elemental) = (format!("%copy{serial}_"), given.rank > argument.rank);
        let form = if is_elemental { ELEMENTS } else { 0 } | if argument.is_described { DESCRIBED } else { 0 };

        let (mut make, mut described, mut box_type) = (Vec::new(), value.to_owned(), ty.to_owned());
        if !given.is_described {
            let shape = given.data.strip_prefix("!fir.array<").unwrap_or_default().split('x').take(given.rank);
            let mut extents = Vec::new();
            for (index, extent) in shape.enumerate() {
                make.push(format!("{name}size{index} = arith.constant {} : index", extent.parse::<u64>().ok()?));
                extents.push(format!("{name}size{index}"));
            }
            (described, box_type) = (format!("{name}box"), format!("!fir.box<{}>", given.data));
            make.extend(embox(&described, (value, ty), &extents, &box_type));
        }
        make.extend([
            format!("{name}any = fir.convert {described} : ({box_type}) -> !fir.box<none>"),
            format!("{name}form = arith.constant {form} : i64"),
            format!("{name}made = fir.call @{COPY}({name}any, {name}form) : (!fir.box<none>, i64) -> i64"),
        ]);
        let mut result = format!("{name}made : i64");
        if is_elemental {
            for index in 0..given.rank {
                make.push(format!("{name}which{index} = arith.constant {index} : index"));
                make.push(format!(
                    "{name}dims{index}:3 = fir.box_dims {described}, {name}which{index} : ({box_type}, index) -> (index, index, index)"
                ));
            }
            let extents: Vec<String> = (0..given.rank).map(|index| format!("{name}dims{index}#1")).collect();
            let array = format!("!fir.array<{}i64>", "?x".repeat(given.rank));
            let (reference, table) = (format!("!fir.ref<{array}>"), format!("!fir.box<{array}>"));
            make.push(format!("{name}first = fir.convert {name}made : (i64) -> {reference}"));
            make.extend(embox(&format!("{name}table"), (&format!("{name}first"), &reference), &extents, &table));
            result = format!("{name}table : {table}");
        }
        let take = if argument.is_described {
            vec![
                format!("{name}held = fir.convert {name}address : (i64) -> !fir.ref<{wanted}>"),
                format!("{parameter} = fir.load {name}held : !fir.ref<{wanted}>"),
            ]
        } else {
            vec![format!("{parameter} = fir.convert {name}address : (i64) -> {wanted}")]
        };

        let (yielded, middle) = (1 + self.right.code.len(), self.lines - 2 - self.call.len());
        let margin = &lines[yielded][..indent(lines[yielded])];
        let added =
            |code: Vec<String>| code.iter().map(|line| format!("{margin}{line}{NOWHERE}\n")).collect::<String>();
        let replaced = |index: usize, old: String, new: &str| lines[index].replacen(&old, new, 1) + "\n";
        let kept = |part: &[&str]| part.iter().flat_map(|line| [line, "\n"]).collect::<String>();
        let parts = [
            kept(&lines[..yielded]),
            added(make),
            replaced(yielded, format!("{value} : {ty}"), &result),
            kept(&lines[yielded + 1..middle]),
            replaced(middle, format!("{parameter}: {wanted}"), &format!("{name}address: i64")),
            added(take),
            kept(&lines[middle + 1..]),
        ];
        Some(parts.concat())
    }

    /// For the results of an elemental function, each of which is copied as it is made.
    fn with_copied_results(&self, lines: &[&str], serial: usize) -> Option<String> {
        let ((array, array_type), (parameter, wanted)) = ((self.right.value, self.right.ty), self.parameters[0]);
        let record =
            wanted.strip_prefix("!hlfir.expr<")?.strip_suffix('>').filter(|it| it.starts_with("!fir.type<"))?;
        let (name, reference) = (format!("%result{serial}_"), format!("!fir.ref<{record}>"));
        let find = |from: usize, is_wanted: &dyn Fn(&str) -> bool| (from..lines.len()).find(|&at| is_wanted(lines[at]));
        let start =
            find(1, &|line| definition(line).is_some_and(|it| it.0 == array && it.1.starts_with("hlfir.elemental ")))?;
        let end = find(start + 1, &|line| indent(line) == indent(lines[start]) && line.trim_start().starts_with('}'))?;
        let result = values(lines[end - 2].split_once(" = hlfir.as_expr ")?.1).next()?;
        let middle = self.lines - 2 - self.call.len();
        let taken = find(middle, &|line| line.contains(&format!(" = hlfir.associate {parameter} ")))?;
        let argument = definition(lines[taken])?.0;
        let released = find(taken, &|line| line.contains(&format!("hlfir.end_associate {argument}#")))?;

        let make = [
            format!("{name}box = fir.embox {result} : ({reference}) -> !fir.box<{record}>"),
            format!("{name}any = fir.convert {name}box : (!fir.box<{record}>) -> !fir.box<none>"),
            format!("{name}form = arith.constant 0 : i64"),
            format!("{name}made = fir.call @{COPY}({name}any, {name}form) : (!fir.box<none>, i64) -> i64"),
            format!("hlfir.yield_element {name}made : i64"),
        ];
        let take = [
            format!("{name}held = fir.convert {parameter} : (i64) -> {reference}"),
            format!(
                "{argument}:2 = hlfir.declare {name}held {{uniq_name = \".tmp\"}} : ({reference}) -> ({reference}, {reference})"
            ),
        ];
        let addresses = array_type.replacen(record, "i64", 1);
        let edit = |(at, &line): (usize, &&str)| {
            let added =
                |code: &[String]| code.iter().map(|it| format!("{}{it}{NOWHERE}\n", &line[..indent(line)])).collect();
            match at {
                _ if at == end - 2 || at == released => String::new(),
                _ if at == end - 1 => added(&make),
                _ if at == taken => added(&take),
                _ if at == middle => line.replacen(wanted, "i64", 1) + "\n",
                _ if at < middle && values(line).any(|it| it == array) => line.replace(array_type, &addresses) + "\n",
                _ => format!("{line}\n"),
            }
        };
        Some(lines.iter().enumerate().map(edit).collect())
    }
}

fn embox(name: &str, (address, ty): (&str, &str), extents: &[String], result: &str) -> Vec<String> {
    if extents.is_empty() {
        return vec![format!("{name} = fir.embox {address} : ({ty}) -> {result}")];
    }
    let (shape, indices) = (format!("!fir.shape<{}>", extents.len()), vec!["index"; extents.len()].join(", "));
    vec![
        format!("{name}_shape = fir.shape {} : ({indices}) -> {shape}", extents.join(", ")),
        format!("{name} = fir.embox {address}({name}_shape) : ({ty}, {shape}) -> {result}"),
    ]
}
