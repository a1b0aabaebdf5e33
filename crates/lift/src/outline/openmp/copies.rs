//! A thread's own copies of the variables in a construct's clauses.

use super::fork::Ends;
use super::reducers::{self, Levels};
use crate::code::markers::{Fragment, Marks};
use crate::code::memory::{Uses, base_of};
use crate::code::model::Extent;
use crate::code::reduction::element_type;
use crate::outline::privatise::{Holder, Privatiser, place_before};
use crate::source::items::{self, Item};
use crate::source::objects::Life;
use crate::source::references;
use crate::source::variables::{Origin, Variable};
use gangway_directives::Diagnostic;
use gangway_front::table::{self, Construct, Kind, Loop, Role};
use gangway_llvm::{Builder, Type, Value};
use std::collections::HashSet;

/// Where the copies' last values go.
pub struct Results {
    /// The construct whose loop over teams or threads combines the reductions.
    pub construct: usize,
    /// Reductions span gangs, so their variables must be in the device's memory.
    pub leave_kernel: bool,
    /// Whether this thread ran the last iteration.
    pub is_last: Value,
    /// For declared reductions, if the kernel has any.
    pub levels: Option<Levels>,
    /// For a task, all that the thread which meets it runs.
    pub thread_code: Option<Fragment>,
}

impl Results {
    pub fn none(marks: &Marks) -> Self {
        Self {
            construct: marks.construct,
            leave_kernel: false,
            is_last: Value::bool(true),
            levels: None,
            thread_code: None,
        }
    }
}

/// Whether a loop has a copy that outlives an iteration: `lastprivate`, or `firstprivate` that it may write.
pub fn are_needed(privatiser: &Privatiser, marks: &Marks) -> Result<bool, Diagnostic> {
    let unit = privatiser.unit;
    for (&index, calls) in &marks.items {
        let source = &unit.table.constructs[marks.construct].items[index];
        let is_declared = source.identifier.is_some()
            && reducers::steps(unit, source, items::read(unit, privatiser.variables, source, calls)?.ty)?.is_some();
        if source.role == Role::LastPrivate || is_declared {
            return Ok(true);
        }
        let Some(begin) = marks.begin.filter(|_| source.role == Role::FirstPrivate) else { continue };
        let item @ Item { origin, ty, .. } = items::read(unit, privatiser.variables, source, calls)?;
        // Each statement works out a member's address afresh.
        let root = if privatiser.is_member(source, &item) { base_of(origin.address()) } else { origin.address() };
        let is_reloaded = root.is_load() && privatiser.variables.at(unit.module, root).is_none();
        let (uses, scope) = (Uses::of(root), Fragment::between(begin, marks.ends.first().copied()).scope());
        // A Fortran array may be reached through any copy of its descriptor.
        let is_described = unit.is_fortran() && (matches!(origin, Origin::Held(_)) || ty.holds_library_pointer());
        let has_descriptor = || {
            references::collect(unit, privatiser.variables, &scope)
                .iter()
                .any(|it| it.origin == origin && it.is_descriptor())
        };
        if is_described
            || is_reloaded
            || unit.is_fortran() && has_descriptor()
            || uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_role(construct: &Construct, text: &str, role: Role) -> bool {
    construct.items.iter().any(|item| item.role == role && item.text == text)
}

/// Whether a variable is both `firstprivate` and `lastprivate`, so that all must read it before one writes it.
pub fn are_read_and_replaced(construct: &Construct) -> Result<bool, Diagnostic> {
    let mut last = construct.items.iter().filter(|item| item.role == Role::LastPrivate);
    let Some(item) = last.find(|item| has_role(construct, &item.text, Role::FirstPrivate)) else { return Ok(false) };
    if matches!(&construct.kind, Kind::Loop(nest) if nest.sharing.is_some_and(|sharing| sharing.teams)) {
        let message = format!("`{}` cannot be both `firstprivate` and `lastprivate` across teams", item.text);
        return Err(Diagnostic::error(item.span.clone(), message).with_help("use one variable for each"));
    }
    Ok(true)
}

/// The variables that `default(private)` or `default(firstprivate)` stands for. Those that are only read need no copy.
fn by_default(
    privatiser: &Privatiser,
    marks: &Marks,
    code: Fragment,
    thread_code: Option<Fragment>,
) -> Result<Vec<(table::Item, Item)>, Diagnostic> {
    let (unit, construct) = (privatiser.unit, &privatiser.unit.table.constructs[marks.construct]);
    let (default, private_around) = match &construct.kind {
        Kind::Loop(Loop { default, .. }) => (default.as_ref(), None),
        Kind::Block(block) => (block.default.as_ref(), block.private_around.as_ref().zip(thread_code)),
        _ => (None, None),
    };
    let (Some((role, named)), Some(place)) = (default, marks.begin) else { return Ok(Vec::new()) };
    let (scope, span, mut copies) = (code.scope(), construct.span.at_word("default"), Vec::new());
    for reference in references::collect(unit, privatiser.variables, &scope) {
        let Some(Variable { address, name, ty }) = reference.variable.clone() else { continue };
        let is_same = |other: &String| *other == name || unit.is_fortran() && other.eq_ignore_ascii_case(&name);
        let uses = Uses::of(reference.value);
        let is_written = uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user));
        let is_shared = private_around.is_some_and(|(private, thread_code)| {
            let own = thread_code.scope();
            !private.iter().any(is_same) && privatiser.variables.is_declared_in(address, |it| own.has(it)) != Some(true)
        });
        if is_shared || named.iter().any(is_same) || !is_written && !reference.is_descriptor() {
            continue;
        }
        let Some(bytes) = ty.bytes().filter(|_| reference.value == address && !reference.is_descriptor()) else {
            let message = format!("a default rule cannot give copies of `{name}`, whose size is not a constant");
            return Err(Diagnostic::error(span, message)
                .with_help("name it in a `shared`, `map`, `private` or `firstprivate` clause"));
        };
        let (origin, extent) = (reference.origin, Extent::Bytes(Value::i64(bytes as i64)));
        let item = Item { origin, place, base: address, extent, ty, bare_pointer: reference.handle_bytes.is_some() };
        copies.push((
            table::Item {
                text: name.clone(),
                variable: name,
                span: span.clone(),
                role: *role,
                is_pointer: false,
                is_optional: false,
                identifier: None,
            },
            item,
        ));
    }
    Ok(copies)
}

/// Sets the copies up ahead of a thread's code, and hands their values on after it. Gives the code between.
pub fn make(privatiser: &mut Privatiser, marks: &Marks, ends: Ends, results: Results) -> Result<Fragment, Diagnostic> {
    let (unit, module) = (privatiser.unit, privatiser.unit.module);
    let construct = &unit.table.constructs[marks.construct];
    let code = Fragment::between(ends.start, Some(ends.finish));
    let (start, finish) = (Builder::before(place_before(ends.start)), Builder::before(ends.finish));
    let life = Life { start: place_before(ends.start), ends: vec![ends.finish] };
    let outside = Builder::before(marks.begin.unwrap_or(ends.start));
    let has_own_loop = results.construct == marks.construct;
    let mut copies: Vec<_> =
        by_default(privatiser, marks, code, results.thread_code)?.into_iter().map(|copy| (None, copy)).collect();
    for (&index, calls) in &marks.items {
        let source = &construct.items[index];
        copies.push((Some(index), (source.clone(), items::read(unit, privatiser.variables, source, calls)?)));
    }
    let mut declared = Vec::new();
    for (index, (source, item)) in &copies {
        let is = |role| source.role == role || has_role(construct, &source.text, role);
        if source.role == Role::FirstPrivate && is(Role::LastPrivate) {
            continue;
        }
        let birth = Builder::before(start.freeze(Value::null()));
        let is_born = |private: Value| {
            if private.operand(0).is_constant() {
                birth.call(module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[private]);
            }
        };
        let holder = Holder { marks, scope: &code.scope(), at: &start, life: &life };
        let steps = index.and_then(|index| marks.objects.get(&index));
        let has_destructor = steps.is_some_and(|call| call.operand(3).as_function().is_some());
        let owns_storage = if unit.is_fortran() { element_type(item.ty) } else { item.ty }.holds_library_pointer();
        if matches!(source.role, Role::Private | Role::FirstPrivate) {
            is_born(privatiser.copy(&holder, *index, source, item)?.0);
            continue;
        } else if source.role == Role::LastPrivate && (has_destructor || owns_storage) {
            let message = format!("`{}` owns storage, so it cannot be `lastprivate`", source.text);
            return Err(Diagnostic::error(source.span.clone(), message).with_help("copy what is needed to an array"));
        }
        let (private, first, bytes) = privatiser.private(&holder, source, item)?;
        if source.role == Role::LastPrivate && !is(Role::FirstPrivate) {
            privatiser.start(&holder, *index, source, item, (private, first, bytes))?;
        }
        is_born(private);
        if is(Role::FirstPrivate) && is(Role::LastPrivate) && has_own_loop {
            let (first, bytes) = privatiser.extent(&outside, source, item)?;
            let original = crate::code::memory::storage(&outside, bytes);
            outside.copy_bytes(original, first, bytes, 1);
            start.copy_bytes(private, original, bytes, 1);
        } else if is(Role::FirstPrivate) {
            start.copy_bytes(private, first, bytes, 1);
        }
        match source.role {
            Role::LastPrivate => finish.when(results.is_last, || _ = finish.copy_bytes(first, private, bytes, 1)),
            Role::Reduction(_)
                if let Some((steps, levels)) = reducers::steps(unit, source, item.ty)?.zip(results.levels) =>
            {
                privatiser.clauses.results.extend(results.leave_kernel.then_some(item.origin));
                let (first, bytes) =
                    if levels.team.is_some() { privatiser.extent(&outside, source, item)? } else { (first, bytes) };
                declared.push((steps, levels, (private, first, bytes)));
            }
            Role::Reduction(op) => {
                privatiser.clauses.results.extend(results.leave_kernel.then_some(item.origin));
                let at = if has_own_loop { &outside } else { &start };
                let extent = privatiser.extent(at, source, item)?;
                let total =
                    privatiser.accumulator(results.construct, &code.scope(), at, (source, op), (item, extent), None)?;
                let (recipe, count) = (&total.recipe, total.count());
                recipe.initialise(&start, private, count);
                recipe.for_all_leaves(&finish, count, |leaf, offset| {
                    let own = finish.load(leaf.ty, finish.offset(private, offset));
                    recipe.fold(module, &finish, leaf, finish.offset(total.private, offset), own);
                });
            }
            _ => {}
        }
    }
    declared.into_iter().for_each(|(steps, levels, copy)| steps.apply(module, ends, levels, copy));
    Ok(code)
}

/// The variable of a Fortran DO loop in a `parallel` construct is each thread's own.
pub fn of_do_variables(code: Fragment, variables: &HashSet<Value>) {
    let (scope, mut done) = (code.scope(), HashSet::new());
    for store in scope.instructions().into_iter().filter(|each| each.is_store()) {
        let address = store.operand(1);
        if variables.contains(&address) && done.insert(address) {
            scope.replace_uses(address, Builder::before(store).local(store.operand(0).ty()));
        }
    }
}
