//! Loops that do something else to a variable than its `reduction` says.

use super::{loads, mentions, role};
use gangway_directives::{Diagnostic, ReductionOp, Span};
use gangway_front::table::Role;
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::markers::{Marks, Scope};
use gangway_inspect::code::memory::{Uses, base_of, is_private, written_address};
use gangway_inspect::code::model::{Nest, Routine};
use gangway_inspect::code::names::source_of;
use gangway_inspect::code::recurrence::{Chain, extremum};
use gangway_inspect::code::reduction::Accumulator;
use gangway_inspect::source::variables::Variables;
use gangway_inspect::{Unit, span_of};
use gangway_llvm::{Builder, Cfg, Function, IntPredicate, Opcode, Type, Value};

pub fn warn_of_reductions(unit: &Unit, routine: &Routine) {
    let faults = faulty_reductions(unit, routine.function, &routine.nest, &routine.plan.span);
    unit.warnings.borrow_mut().extend(faults);
}

pub fn faulty_reductions(unit: &Unit, function: Function, nest: &Nest, near: &Span) -> Vec<Diagnostic> {
    let whole = Scope::of(function.blocks());
    let all = nest.accumulators.iter().chain(nest.loops.iter().flat_map(|each| &each.accumulators));
    let declared = Vec::from_iter(all.filter(|each| !each.recipe.plan.implicit && each.recipe.leaves.len() == 1));
    let disagreement = |inner: &Accumulator| {
        let outer = declared.iter().find(|outer| outer.private == base_of(inner.target()))?;
        let ops = [inner.recipe.plan.op, outer.recipe.plan.op];
        clash(ops).then(|| other_operator(unit, near.clone(), &outer.recipe.plan.name, ops))
    };
    let fault = |each: &&Accumulator| {
        let (uses, plan) = (Uses::of(each.private), &each.recipe.plan);
        let reads: Vec<Value> = uses.reads.iter().copied().filter(|read| read.is_load()).collect();
        let chain = Chain::follow(&whole, &reads, &uses.writes);
        each.is_scalar()
            .then(|| early_use(each, &chain, near).or_else(|| plain_assignment(each, &uses, nest, near)))
            .flatten()
            .or_else(|| wrong_operator(unit, (&plan.name, plan.op), (&reads, &uses.writes), &chain, near))
            .or_else(|| disagreement(each))
    };
    declared.iter().filter_map(fault).collect()
}

/// `serial` keeps no accumulators, so its code is read as the source has it. A running value is the whole total there.
pub fn in_serial(unit: &Unit, variables: &Variables, holder: &Marks, code: &[Value]) -> Vec<Diagnostic> {
    let near = &unit.table.constructs[holder.construct].span;
    let fault = |store: &Value| {
        let address = store.is_store().then(|| store.operand(1))?;
        let name = variables.at(unit.module, address).filter(|variable| variable.address == address)?.name;
        let Role::Reduction(declared) = role(unit, holder, &name)? else { return None };
        let reads = Vec::from_iter(code.iter().copied().filter(|&each| loads(each, address)));
        let writes = Vec::from_iter(code.iter().copied().filter(|&each| written_address(each) == Some(address)));
        let chain = Chain::follow(&Scope::of(store.block().function().blocks()), &reads, &writes);
        let is_update = chain.members.contains(&store.operand(0)) || writes.len() == 1;
        wrong_operator(unit, (&name, declared), (&reads, &[*store]), &chain, near).filter(|_| is_update)
    };
    code.iter().filter_map(fault).collect()
}

/// Among the logical and bitwise operators, several spellings mean the same.
fn clash([used, declared]: [ReductionOp; 2]) -> bool {
    use ReductionOp::{Add, And, BitAnd, BitOr, BitXor, Max, Min, Multiply, Or};
    match (used, declared) {
        (Add | Multiply | Max | Min, Add | Multiply | Max | Min) | (BitAnd | BitOr, BitXor) => used != declared,
        pair => matches!(pair, (And | BitAnd, Or | BitOr) | (Or | BitOr, And | BitAnd)),
    }
}

fn other_operator(unit: &Unit, span: Span, name: &str, ops: [ReductionOp; 2]) -> Diagnostic {
    let [used, declared] = ops.map(|op| op.spelling(unit.table.language));
    let message =
        format!("`{name}` is updated with `{used}`, but its `reduction` combines the parts with `{declared}`");
    Diagnostic::warning(span.at_word(name), message).with_help(format!("write `reduction({used}:{name})`"))
}

/// A store whose value or address follows from the running value, or that a test of a running sum decides on.
fn early_use(accumulator: &Accumulator, chain: &Chain, near: &Span) -> Option<Diagnostic> {
    let (name, is_sum) = (&accumulator.recipe.plan.name, accumulator.recipe.plan.op == ReductionOp::Add);
    let is_lasting = |each: &Value| each.is_store() && !is_private(base_of(each.operand(1)));
    let tests = chain.members.iter().filter(|each| is_sum && each.is_terminator());
    let guarded = tests.flat_map(|test| test.block().successors()).filter(|block| block.predecessors().len() == 1);
    let stores = chain.members.iter().copied().chain(guarded.flat_map(|block| block.instructions()));
    let store = stores.filter(is_lasting).min_by_key(|store| store.line())?;
    let message = format!("this uses `{name}` before its reduction is complete, so it gets one thread's part");
    let help = "use it after the loop; a running total needs `seq` in place of `reduction`";
    Some(Diagnostic::warning(span_of(store, near).at_word(name), message).with_help(help))
}

/// `error = fabs(x)` in every iteration, for `error = fmax(error, fabs(x))`; or a sum that each one starts afresh.
fn plain_assignment(accumulator: &Accumulator, uses: &Uses, nest: &Nest, near: &Span) -> Option<Diagnostic> {
    let plan = &accumulator.recipe.plan;
    let replaces = |store: &Value| {
        let shape = nest.loops.iter().map(|each| each.shape).rfind(|shape| shape.scope().holds(*store));
        let is_fresh = |shape: &CountedLoop| match uses.writes.len() {
            1 => uses.reads.is_empty() && shape.scope().holds(store.operand(0)),
            _ => plan.op == ReductionOp::Add && store.operand(0).is_constant(),
        };
        let is_in_all = |shape: CountedLoop| Cfg::new(shape.header.function()).dominates(store.block(), shape.latch());
        store.is_store() && store.operand(1) == accumulator.private && shape.filter(is_fresh).is_some_and(is_in_all)
    };
    let (store, name) = (uses.writes.iter().copied().find(replaces).filter(|_| uses.escapes.is_empty())?, &plan.name);
    let message = format!("each iteration replaces `{name}`, so its `reduction` gets only each thread's last value");
    let span = span_of(source_of(store.operand(0)).unwrap_or(store), near).at_word(name);
    Some(
        Diagnostic::warning(span, message)
            .with_help(format!("set `{name}` before the loop, and combine each value with it")),
    )
}

fn wrong_operator(
    unit: &Unit,
    (name, declared): (&str, ReductionOp),
    (reads, writes): (&[Value], &[Value]),
    chain: &Chain,
    near: &Span,
) -> Option<Diagnostic> {
    let store = writes.iter().copied().find(|write| write.is_store())?;
    let used = chain.operator(reads).map(|(op, _)| op).or_else(|| guarded_extremum(store, reads));
    let used = used.or_else(|| extremum_by_reference(store)).or_else(|| logical_step(store, reads));
    let update = source_of(store.operand(0)).unwrap_or(store);
    Some(other_operator(unit, span_of(update, near), name, [used.filter(|&used| clash([used, declared]))?, declared]))
}

/// The operator of `most = std::max(most, x)`, which chooses between two addresses.
fn extremum_by_reference(store: Value) -> Option<ReductionOp> {
    let choice = store.operand(0).is_load().then(|| store.operand(0).operand(0))?;
    let test = choice.is(Opcode::LLVMSelect).then(|| choice.operand(0)).filter(|test| test.is_instruction())?;
    let own = test.operands().find(|&operand| loads(operand, store.operand(1)))?;
    let other = test.operands().find(|&operand| operand != own && operand.ty() == own.ty())?;
    let is_first = choice.operands().position(|arm| arm == store.operand(1))? == 1;
    if is_first { extremum_of(store, test, [own, other]) } else { extremum_of(store, test, [other, own]) }
}

fn extremum_of(place: Value, test: Value, [chosen, otherwise]: [Value; 2]) -> Option<ReductionOp> {
    let choice = Builder::before(place).select(test, chosen, otherwise);
    let op = extremum(choice).map(|(op, ..)| op);
    choice.erase();
    op
}

/// The operator of `if (x > most) most = x`, where that is the variable's only use.
fn guarded_extremum(store: Value, reads: &[Value]) -> Option<ReductionOp> {
    let (&[read], &[test]) = (reads, &store.block().predecessors()[..]) else { return None };
    let condition = test.terminator().branch_condition().filter(|_| test.successors()[0] == store.block())?;
    let other = condition.operands().find(|&operand| operand != read).filter(|_| mentions(condition, read))?;
    // A second load of an element stands for the first.
    let is_stored = other == store.operand(0) || other.is_load() && loads(store.operand(0), other.operand(0));
    is_stored.then(|| extremum_of(store, condition, [other, read]))?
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
