//! Clauses that the source itself shows to be missing or wrong. Each is a warning in every build, and under
//! `-fsanitize=acc` a fault as well, when its construct runs.

mod privates;

use crate::Instance;
use gangway_abi::check::MISUSE;
use gangway_abi::option::SANITIZE;
use gangway_directives::{Diagnostic, ReductionOp, Span};
use gangway_front::table::{Compute, Kind, Role};
use gangway_lift::code::counted::{self, loop_scope};
use gangway_lift::code::markers::{self, Marks, Scope};
use gangway_lift::code::memory::{Uses, base_of, is_private};
use gangway_lift::code::model::{Directive, Nest, Routine, Work};
use gangway_lift::code::names::source_of;
use gangway_lift::code::recurrence::{Chain, extremum};
use gangway_lift::code::reduction::Accumulator;
use gangway_lift::code::shape::Shape;
use gangway_lift::source::variables::{Variable, Variables};
use gangway_lift::{Unit, span_of};
use gangway_link::neutral::CHECK_MISUSE;
use gangway_llvm::{Builder, Cfg, Function, IntPredicate, Opcode, Points, Type, Value};
pub use privates::warn_of_unset_privates;
use privates::{unset_private, unset_privates};
use std::collections::HashSet;

/// A scalar that a `parallel` or `serial` construct assigns and that none of its clauses names.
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
                let code = code.iter().copied().filter(|&each| holds(each));
                let faults =
                    unset_privates(unit, variables, (holder, body.unwrap_or(begin)), code.collect(), &counters);
                suspects.faults.extend(faults.into_iter().map(|fault| (marks.construct, fault)));
            }
            let mut seen = HashSet::new();
            for &store in code.iter().filter(|each| each.is_store() && seen.insert(each.operand(1))) {
                let address = store.operand(1);
                let is_scalar =
                    |each: &Variable| each.address == address && matches!(each.ty.shape(), Shape::Number(..));
                let variable = variables.at(unit.module, address).filter(is_scalar);
                let Some(variable) = variable.filter(|_| !counters.contains(&address)) else { continue };
                if *kind != Compute::Kernels
                    && holders.iter().all(|holder| role(unit, holder, &variable.name).is_none())
                {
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
            if !matches!(construct.kind, Kind::Compute { kind: Compute::Serial, .. }) {
                let kernels = directive.work.iter().flat_map(Work::kernels);
                faults.extend(
                    kernels.flat_map(|kernel| {
                        faulty_reductions(unit, kernel.body.function, &kernel.nest, &construct.span)
                    }),
                );
            }
            for fault in faults {
                if unit.options & SANITIZE != 0 {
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

fn announce(unit: &Unit, at: &Builder, entry: &str, fault: &Diagnostic) {
    let text = format!("{}\t{}", fault.message, fault.help.as_deref().unwrap_or_default());
    let point = Points::new(unit.module).on_line(&fault.span.file, fault.span.line, &text, 0);
    at.call_named(unit.module, entry, Type::void(), &[point]);
}

/// What no construct can announce: a routine's faults, and the uses of a private copy's first value that show only
/// after inlining.
pub fn announce_on_device(unit: &Unit, instance: &Instance, near: &Span) {
    for (user, name) in privates::uses_of_first_values(instance.function) {
        announce(unit, &Builder::before(user), CHECK_MISUSE, &unset_private(span_of(user, near), &name));
    }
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

pub fn warn_of_reductions(unit: &Unit, routine: &Routine) {
    let faults = faulty_reductions(unit, routine.function, &routine.nest, &routine.plan.span);
    unit.warnings.borrow_mut().extend(faults);
}

fn faulty_reductions(unit: &Unit, function: Function, nest: &Nest, near: &Span) -> Vec<Diagnostic> {
    let whole = Scope::of(function.blocks());
    let all = nest.accumulators.iter().chain(nest.loops.iter().flat_map(|each| &each.accumulators));
    let declared = Vec::from_iter(all.filter(|each| !each.recipe.plan.implicit && each.recipe.leaves.len() == 1));
    let disagreement = |inner: &Accumulator| {
        let outer = declared.iter().find(|outer| outer.private == base_of(inner.target()))?;
        let ops = [inner.recipe.plan.op, outer.recipe.plan.op];
        clash(ops).then(|| other_operator(unit, near.clone(), &outer.recipe.plan.name, ops))
    };
    declared
        .iter()
        .filter_map(|each| faulty_reduction(unit, each, &whole, near).or_else(|| disagreement(each)))
        .collect()
}

/// Among the logical and bitwise operators, several spellings mean the same.
fn clash([used, declared]: [ReductionOp; 2]) -> bool {
    use ReductionOp::{Add, And, BitAnd, BitOr, Max, Min, Multiply, Or};
    match (used, declared) {
        (Add | Multiply | Max | Min, Add | Multiply | Max | Min) => used != declared,
        pair => matches!(pair, (And | BitAnd, Or | BitOr) | (Or | BitOr, And | BitAnd)),
    }
}

fn other_operator(unit: &Unit, span: Span, name: &str, ops: [ReductionOp; 2]) -> Diagnostic {
    let [used, declared] = ops.map(|op| op.spelling(unit.table.language));
    let message =
        format!("`{name}` is updated with `{used}`, but its `reduction` combines the parts with `{declared}`");
    Diagnostic::warning(span.at_word(name), message).with_help(format!("write `reduction({used}:{name})`"))
}

fn faulty_reduction(unit: &Unit, accumulator: &Accumulator, whole: &Scope, near: &Span) -> Option<Diagnostic> {
    let (uses, name, declared) =
        (Uses::of(accumulator.private), &accumulator.recipe.plan.name, accumulator.recipe.plan.op);
    let reads: Vec<Value> = uses.reads.into_iter().filter(|read| read.is_load()).collect();
    let chain = Chain::follow(whole, &reads, &uses.writes);
    let is_kept = |each: &&Value| {
        each.is_store() && chain.members.contains(&each.operand(0)) && !is_private(base_of(each.operand(1)))
    };
    if let Some(&store) =
        chain.members.iter().filter(is_kept).min_by_key(|store| store.line()).filter(|_| accumulator.is_scalar())
    {
        let message = format!("this uses `{name}` before its reduction is complete, so it gets one thread's part");
        let help = "use it after the loop; a running total needs `seq` in place of `reduction`";
        return Some(Diagnostic::warning(span_of(store, near).at_word(name), message).with_help(help));
    }
    let store = uses.writes.iter().copied().find(|write| write.is_store())?;
    let used = chain.operator(&reads).map(|(op, _)| op).or_else(|| guarded_extremum(store, &reads));
    let used = used.or_else(|| logical_step(store, &reads)).filter(|&used| clash([used, declared]))?;
    let update = source_of(store.operand(0)).unwrap_or(store);
    Some(other_operator(unit, span_of(update, near), name, [used, declared]))
}

/// The operator of `if (x > most) most = x`, where that is the variable's only use.
fn guarded_extremum(store: Value, reads: &[Value]) -> Option<ReductionOp> {
    let (&[read], &[test]) = (reads, &store.block().predecessors()[..]) else { return None };
    let condition = test.terminator().branch_condition().filter(|_| test.successors()[0] == store.block())?;
    let other = condition.operands().find(|&operand| operand != read).filter(|_| mentions(condition, read))?;
    // A second load of an element stands for the first.
    let is_stored = other == store.operand(0) || other.is_load() && loads(store.operand(0), other.operand(0));
    let choice = is_stored.then(|| Builder::before(store).select(condition, other, read))?;
    let op = extremum(choice).map(|(op, ..)| op);
    choice.erase();
    op
}

/// The operator of `all = all && x` or `any = any .or. x`.
fn logical_step(store: Value, reads: &[Value]) -> Option<ReductionOp> {
    let is_truth_of = |value: &Value| {
        value.is_cast() || value.int_predicate() == Some(IntPredicate::LLVMIntNE) && value.operand(1).is_zero()
    };
    let bare = |value: Value| {
        std::iter::successors(Some(value), |&it| is_truth_of(&it).then(|| it.operand(0))).last().unwrap_or(value)
    };
    let (step, is_read) = (bare(store.operand(0)), |value: Value| reads.contains(&bare(value)));
    let is_or = match step.opcode().filter(|_| step.ty() == Type::i1())? {
        opcode @ (Opcode::LLVMAnd | Opcode::LLVMOr) if step.operands().any(is_read) => opcode == Opcode::LLVMOr,
        Opcode::LLVMPHI => step.incoming().into_iter().find_map(|(value, from)| {
            let (test, constant) = (from.terminator().branch_condition()?, value.as_int()? != 0);
            (is_read(test) && from.successors()[usize::from(!constant)] == step.block()).then_some(constant)
        })?,
        _ => return None,
    };
    Some(if is_or { ReductionOp::Or } else { ReductionOp::And })
}
