//! The host's side: each directive becomes calls of the runtime.

pub mod chains;
mod described;
mod estimates;
mod footprints;
mod items;
mod launch;
mod operands;
mod records;
pub mod residency;
mod subscripts;
mod versions;

use crate::parameters::Layout;
use gangway_abi::entry::{self, mode};
use gangway_abi::rows::RowSet;
use gangway_abi::{ABSENT, ASYNC_SYNC};
use gangway_directives::Diagnostic;
use gangway_front::table::{Compute, Kind, Meaning};
use gangway_inspect::Unit;
use gangway_inspect::code::model::{self, Body, Directive, Input, Work};
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};
pub use launch::{Built, CpuForm};
use operands::Operands;
pub use records::Records;
pub use versions::{GpuForm, GpuVersion, Guard};

/// After registration, and before the program's own constructors.
const DECLARE_PRIORITY: i32 = 102;

pub fn emit(unit: &Unit, records: &Records, directive: &Directive, kernels: &[Built]) -> Result<(), Diagnostic> {
    let (module, construct) = (unit.module, &unit.table.constructs[directive.construct]);
    // A parallel algorithm's loop is shown at its call.
    let line = directive.plan.span.line;
    let site = records.site(&directive.plan, line, if line == construct.span.line { construct.end_line } else { line });
    let operands = Operands::new(module, construct, directive);
    let (queue, runs) = (operands.get(Meaning::Async, ASYNC_SYNC), operands.condition());
    operands.emit_waits(site, queue, runs, matches!(construct.kind, Kind::Wait));

    let at = Builder::before(directive.begin);
    let call =
        |name: &str, arguments: &[Value]| at.when(runs, || _ = at.call_named(module, name, Type::void(), arguments));
    let (list, count) = (items::fill(unit, records, directive), Value::i64(directive.clauses.len() as i64));
    let (devices, number) = (|set: u32| Value::i64(set.into()), operands.get(Meaning::DeviceNum, ABSENT));
    match construct.kind {
        Kind::EnterData => call(entry::ENTER_DATA, &[site, list, count, queue]),
        Kind::ExitData => call(entry::EXIT_DATA, &[site, list, count, queue]),
        Kind::Update => call(entry::UPDATE, &[site, list, count, queue]),
        Kind::Mapper(_) => call(entry::MAP_MEMBERS, &[list, count]),
        Kind::Init(set) => call(entry::INIT, &[site, devices(set), number]),
        Kind::Shutdown(set) => call(entry::SHUTDOWN, &[site, devices(set), number]),
        Kind::Set(set) => call(entry::SET, &[site, devices(set), number, operands.get(Meaning::DefaultAsync, ABSENT)]),
        Kind::DeclareGlobal => {
            call(entry::DECLARE, &[site, list, count]);
            // It runs once, and may be long.
            if !at.function().has_attribute(Position::Function, "optnone") {
                at.function().leave_unoptimised();
                module.add_constructor(at.function(), DECLARE_PRIORITY);
            }
        }
        Kind::Compute { .. } | Kind::Data { .. } | Kind::HostData | Kind::Declare => {
            let on_device = at.and(runs, at.eq(operands.get(Meaning::OnSelf, 0), Value::i64(0)));
            let compute = if directive.work.is_some() { mode::COMPUTE | directive.deferral } else { 0 };
            let modes = at.select(on_device, Value::i64(compute as i64), Value::i64((compute | mode::LOCAL) as i64));
            let scope = at.call_named(module, entry::ENTER, Type::ptr(), &[site, list, count, queue, modes]);
            items::read_results(directive, list);
            let serial = matches!(construct.kind, Kind::Compute { kind: Compute::Serial, .. });
            run(module, records, directive, kernels, scope, &operands.sizes(serial));
            leave(module, directive, scope);
        }
        _ => {}
    }
    erase_markers(directive);
    Ok(())
}

fn leave(module: &Module, directive: &Directive, scope: Value) {
    // A procedure may return before it reaches its `declare`.
    let at = Builder::after(scope);
    let slot = at.local(Type::ptr());
    Builder::after(slot).store(Value::null(), slot);
    at.store(scope, slot);
    for &end in &directive.ends {
        let at = Builder::before(end);
        let scope = at.load(Type::ptr(), slot);
        at.when(at.is_nonzero(scope), || _ = at.call_named(module, entry::EXIT, Type::void(), &[scope]));
    }
}

fn erase_markers(directive: &Directive) {
    let ends = directive.ends.iter().filter(|end| end.is_call());
    let mut markers: Vec<Value> = directive
        .operands
        .iter()
        .filter(|each| each.is_call())
        .chain(ends)
        .chain(&directive.item_markers)
        .copied()
        .collect();
    markers.extend((directive.open != directive.begin).then_some(directive.open));
    markers.into_iter().chain([directive.begin]).for_each(Value::erase);
}

fn run(module: &Module, records: &Records, directive: &Directive, kernels: &[Built], scope: Value, sizes: &[Value; 5]) {
    let Some(work) = &directive.work else { return };
    // A construct that never ends is followed by `unreachable`, which must wait for the kernel to stop the program.
    let place = directive.ends.first().copied().unwrap_or_else(|| directive.begin.block().terminator());
    let at = Builder::before(place);
    match work {
        Work::Kernel(_) => {
            kernels.iter().for_each(|built| built.launch(module, records, &directive.plan, &at, scope, *sizes))
        }
        Work::Sequence { control, .. } => {
            let mut body = Body { function: control.function, inputs: control.inputs.clone() };
            if records.settings.savings().tiles {
                residency::guard_stores(module, body.function);
            }
            let scope = body.add_input(module, Input::of(scope));
            let sizes =
                sizes.map(|size| if size.is_constant() { size } else { body.add_input(module, Input::of(size)) });
            for built in kernels {
                if let Some(call) = built.kernel.launch() {
                    let next = Builder::after(call);
                    call.erase();
                    built.launch(module, records, &directive.plan, &next, scope, sizes);
                }
            }
            bind_transfers(module, body.function, scope);
            let layout = Layout::of(module, [body.function]);
            layout.bind(module, body.function);
            body.function.add_attribute(Position::Function, "alwaysinline", 0);
            at.call(body.function, &[layout.fill(module, &at, false, |index| body.inputs[index].value)]);
        }
    }
    if directive.ends.is_empty() {
        at.call_named(module, entry::RECLAIM, Type::void(), &[scope]);
    }
    kernels.iter().for_each(|built| built.finish(module));
    work.kernels().iter().for_each(|kernel| kernel.body.function.value().erase_global());
}

fn bind_rows_test(module: &Module, call: Value, scope: Value) {
    let (at, arguments) = (Builder::before(call), call.arguments());
    let (pointwise, fields) = (arguments[0], &arguments[1..]);
    let sets = launch::list(&at, fields);
    let count = Value::i64((fields.len() * size_of::<i64>() / size_of::<RowSet>()) as i64);
    call.replace_and_erase(at.call_named(module, entry::ROWS_APART, Type::i64(), &[scope, sets, count, pointwise]));
}

/// Turns a control function's requests into the runtime's entry points.
fn bind_transfers(module: &Module, control: Function, scope: Value) {
    const ENTRIES: [(&str, &str); 5] = [
        (model::READ, entry::READ),
        (model::FETCH, entry::READ),
        (model::WRITE, entry::WRITE),
        (model::TEMPORARY, entry::TEMPORARY),
        (model::RELEASE, entry::RELEASE),
    ];
    for call in control.instructions() {
        let at = Builder::before(call);
        if call.is(gangway_llvm::Opcode::LLVMUnreachable) {
            at.call_named(module, entry::RECLAIM, Type::void(), &[scope]);
        }
        if call.calls(model::ROWS_APART) {
            bind_rows_test(module, call, scope);
            continue;
        }
        let Some(&(request, name)) = ENTRIES.iter().find(|(request, _)| call.calls(request)) else { continue };
        let arguments: Vec<Value> = [scope].into_iter().chain(call.arguments().into_iter().take(3)).collect();
        let is_needed =
            if request == model::FETCH { at.ne(call.operand(1), call.operand(3)) } else { Value::bool(true) };
        at.when(is_needed, || {
            let result = at.call_named(module, name, call.ty(), &arguments);
            if call.is_used() {
                call.replace_all_uses(result);
            }
        });
        call.erase();
    }
}
