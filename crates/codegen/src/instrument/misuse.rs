//! Clauses that the source itself shows to be missing or wrong. Each is a warning in every build, and under
//! `-fsanitize=acc` a fault as well, when its construct runs.

mod locals;
mod privates;
mod reductions;

use crate::Instance;
use gangway_abi::UnitOptions;
use gangway_abi::check::MISUSE;
use gangway_directives::{Diagnostic, Span};
use gangway_front::table::{Compute, Kind, Role};
use gangway_inspect::code::counted::{self, loop_scope};
use gangway_inspect::code::effects::is_inert;
use gangway_inspect::code::markers::{self, Marks, Scope};
use gangway_inspect::code::model::{Directive, Work};
use gangway_inspect::code::shape::Shape;
use gangway_inspect::code::slope::dependents;
use gangway_inspect::source::variables::{Variable, Variables};
use gangway_inspect::{Unit, span_of};
use gangway_link::neutral::CHECK_MISUSE;
use gangway_llvm::{Builder, Cfg, Function, Opcode, Points, Type, Value};
pub use privates::warn_of_unset_privates;
use privates::{has_other_names, unset_privates};
use reductions::faulty_reductions;
pub use reductions::warn_of_reductions;
use std::collections::HashSet;

/// A scalar that a `parallel` or `serial` construct assigns, and that none of its clauses names or that it has no use for.
struct Assigned {
    construct: usize,
    variable: Variable,
    span: Span,
    is_read_there: bool,
    is_local: bool,
}

/// What can be seen of one function only before its constructs are cut out.
#[derive(Default)]
pub struct Suspects {
    assigned: Vec<Assigned>,
    /// With the compute construct of each.
    faults: Vec<(usize, Diagnostic)>,
}

/// Visits the instructions that can follow `start`, as far on each path as `goes_on` says.
fn walk(start: Value, mut goes_on: impl FnMut(Value) -> bool) {
    let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(start.next()));
    while let Some(each) = pending.pop() {
        if !goes_on(each) {
            continue;
        }
        match each.next() {
            Some(next) => pending.push(next),
            None => {
                let successors = each.block().successors().into_iter().filter(|&block| seen.insert(block));
                pending.extend(successors.map(|block| block.first_non_phi()));
            }
        }
    }
}

fn loads(instruction: Value, address: Value) -> bool {
    instruction.is_load() && instruction.operand(0) == address
}

fn mentions(instruction: Value, address: Value) -> bool {
    instruction.operands().any(|operand| operand == address)
}

fn only_feeds_itself(address: Value, code: &HashSet<Value>) -> bool {
    let reads = address.users().into_iter().filter(|user| code.contains(user) && user.is_load());
    let blocks: HashSet<_> = code.iter().map(|each| each.block()).collect();
    dependents(&Scope::of(blocks.into_iter().collect()), reads).into_iter().all(|each| match each.accessed() {
        Some((target, _)) => target == address,
        None => is_inert(each) && !each.is_terminator(),
    })
}

impl Suspects {
    pub fn gather(unit: &Unit, function: Function, variables: &Variables) -> Self {
        let (mut suspects, all, cfg) = (Self::default(), markers::gather(&function.blocks()), Cfg::new(function));
        let naturals = cfg.loops();
        for marks in &all {
            let construct = &unit.table.constructs[marks.construct];
            let (Kind::Compute { kind, .. }, Some(begin)) = (&construct.kind, marks.begin) else { continue };
            let mut code = Vec::new();
            walk(begin, |each| (!marks.ends.contains(&each)).then(|| code.push(each)).is_some());
            let inside: HashSet<Value> = code.iter().copied().collect();
            let is_loop_here = |each: &&Marks| each.bodies.values().any(|body| inside.contains(body));
            let holders: Vec<&Marks> = all.iter().filter(is_loop_here).chain([marks]).collect();
            let counters: Vec<Value> =
                holders.iter().flat_map(|each| each.bodies.values()).map(|body| body.operand(2)).collect();
            for holder in &holders {
                let body = holder.bodies.get(&0).copied();
                let scope =
                    body.map(|body| loop_scope(&cfg, counted::innermost(&naturals, body.block()), body.block()));
                let holds = |each: Value| inside.contains(&each) && scope.as_ref().is_none_or(|it| it.holds(each));
                let code = Vec::from_iter(code.iter().copied().filter(|&each| holds(each)));
                let is_serial = *kind == Compute::Serial;
                let mut faults = if is_serial { reductions::in_serial(unit, variables, holder, &code) } else { vec![] };
                faults.extend(unset_privates(unit, variables, (holder, body.unwrap_or(begin)), code, &counters));
                suspects.faults.extend(faults.into_iter().map(|fault| (marks.construct, fault)));
            }
            let mut seen = HashSet::new();
            for &store in code.iter().filter(|each| each.is_store() && seen.insert(each.operand(1))) {
                let address = store.operand(1);
                let is_scalar =
                    |each: &Variable| each.address == address && matches!(each.ty.shape(), Shape::Number(..));
                let variable = variables.at(unit.module, address).filter(is_scalar);
                let Some(variable) = variable.filter(|_| !counters.contains(&address)) else { continue };
                let roles = Vec::from_iter(holders.iter().filter_map(|holder| role(unit, holder, &variable.name)));
                let is_in_vain = || {
                    roles.iter().any(|role| matches!(role, Role::Private | Role::FirstPrivate))
                        && !has_other_names(variables, address)
                        && only_feeds_itself(address, &inside)
                };
                if *kind != Compute::Kernels && (roles.is_empty() || is_in_vain()) {
                    let is_read_there = address.users().iter().any(|user| inside.contains(user) && !user.is_store());
                    let span = span_of(store, &construct.span);
                    let (construct, is_local) = (marks.construct, address.is_instruction());
                    suspects.assigned.push(Assigned { construct, variable, span, is_read_there, is_local });
                }
            }
        }
        suspects
    }

    /// The directives are the function's, lifted.
    pub fn report(mut self, unit: &Unit, function: Function, directives: &[Directive]) {
        // A local that only constructs use has gone with them.
        let left: HashSet<Value> = function.instructions().into_iter().collect();
        self.assigned.retain(|each| !each.is_local || left.contains(&each.variable.address));
        // The loads that hand a scalar to a construct which needs the host's value.
        let mut handed = HashSet::new();
        for (directive, kernel) in directives.iter().filter_map(|each| Some((each, each.work.as_ref()?))) {
            let body = match kernel {
                Work::Kernel(kernel) => &kernel.body,
                Work::Sequence { .. } => continue,
            };
            let values = body.used_inputs().into_iter().map(|(index, _)| body.inputs[index].value);
            let is_assigned = |value| self.of(directive).any(|each| loads(value, each.variable.address));
            handed.extend(values.filter(|&value| value.is_load() && !is_assigned(value)));
        }
        for directive in directives {
            let construct = &unit.table.constructs[directive.construct];
            let own = self.faults.iter().filter(|(construct, _)| *construct == directive.construct);
            let mut faults: Vec<Diagnostic> = own.map(|(_, fault)| fault.clone()).collect();
            faults.extend(self.of(directive).filter_map(|each| each.loss(directive, &construct.name, &handed)));
            let is_serial = matches!(construct.kind, Kind::Compute { kind: Compute::Serial, .. });
            for kernel in directive.work.iter().flat_map(Work::kernels).filter(|_| !is_serial) {
                faults.extend(faulty_reductions(unit, kernel.body.function, &kernel.nest, &construct.span));
            }
            for fault in faults {
                if unit.options.contains(UnitOptions::SANITIZE) {
                    announce(unit, &Builder::before(directive.begin), MISUSE, &fault);
                }
                if !unit.warnings.borrow().contains(&fault) {
                    unit.warnings.borrow_mut().push(fault);
                }
            }
        }
    }

    fn of(&self, directive: &Directive) -> impl Iterator<Item = &Assigned> {
        self.assigned.iter().filter(|each| each.construct == directive.construct)
    }
}

fn point_of(unit: &Unit, fault: &Diagnostic) -> Value {
    let text = format!("{}\t{}", fault.message, fault.help.as_deref().unwrap_or_default());
    Points::new(unit.module).on_line(&fault.span.file, fault.span.line, &text, 0)
}

fn announce(unit: &Unit, at: &Builder, entry: &str, fault: &Diagnostic) {
    at.call_named(unit.module, entry, Type::void(), &[point_of(unit, fault)]);
}

/// What no construct can announce: a routine's faults, and those that depend on a lane's path.
pub fn announce_on_device(unit: &Unit, instance: &Instance, near: &Span) {
    locals::follow_unset_values(unit, instance.function, near);
    locals::test_subscripts(unit, instance.function, near);
    if instance.plan.routine.is_some() {
        for fault in faulty_reductions(unit, instance.function, &instance.nest, near) {
            announce(unit, &instance.prologue(), CHECK_MISUSE, &fault);
        }
    }
}

fn role(unit: &Unit, holder: &Marks, name: &str) -> Option<Role> {
    let mut items = unit.table.constructs[holder.construct].items.iter();
    items.find(|item| item.text.eq_ignore_ascii_case(name)).map(|item| item.role)
}

impl Assigned {
    fn loss(&self, directive: &Directive, construct: &str, handed: &HashSet<Value>) -> Option<Diagnostic> {
        let Variable { address, name, .. } = &self.variable;
        // A data clause around the construct, or a reduction that was inferred, has given it a clause.
        if directive.clauses.iter().any(|clause| clause.base == *address) {
            return None;
        }
        let mut reader = None;
        walk(*directive.ends.first()?, |each| {
            let is_read = match each.is(Opcode::LLVMRet) {
                true => !address.is_alloca() && !self.is_read_there,
                false => loads(each, *address) && (each.is_used() || handed.contains(&each)),
            };
            reader = reader.or(is_read.then_some(each));
            // Any call may set a global.
            let may_set = each.is_call() && address.is_constant() && !markers::is_marker(each);
            reader.is_none() && !may_set && (loads(each, *address) || !mentions(each, *address))
        });
        let user = match reader? {
            load if load.is_load() && load.line() != 0 => format!("line {}", load.line()),
            _ => "the code after it".to_owned(),
        };
        let message = format!(
            "this value of `{name}` is lost: the `{construct}` sets a private copy, and {user} gets the old one"
        );
        Some(
            Diagnostic::warning(self.span.at_word(name), message)
                .with_help(format!("add `reduction` or `copy({name})`")),
        )
    }
}
