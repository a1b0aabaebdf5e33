//! Reading the directives that the host executes.

use super::privatise::names_variable;
use super::{algorithms, host_data};
use crate::Unit;
use crate::code::markers::{self, Marks};
use crate::code::memory::{Uses, constant_offset};
use crate::code::model::{Clause, Directive, Extent};
use crate::code::names::source_name;
use crate::code::routines::is_device_construct;
use crate::source::variables::{Origin, Variables};
use crate::source::{deep, items};
use gangway_abi::ABSENT;
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, flag};
use gangway_directives::Diagnostic;
use gangway_front::marker;
use gangway_front::table::{DefaultData, Kind, Role};
use gangway_ir as ir;
use gangway_llvm::{Block, Builder, Cfg, Function, Module, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};

/// What the constructs around a directive, and `declare`, say of variables, by their addresses.
#[derive(Clone, Default)]
pub struct Visible {
    pub actions: HashMap<Value, Action>,
    /// The sections that C pointers are named with, and the pointers' values then.
    pub sections: HashMap<Value, (Value, Extent)>,
    /// The C pointers that are themselves copied out, and that compute constructs assign.
    pub assigned_pointers: HashSet<Value>,
    pub default: Option<DefaultData>,
}

/// Where a compute construct stands.
pub struct Site<'a> {
    pub marks: &'a Marks,
    pub visible: &'a Visible,
    /// The clause that names each variable, by its address.
    pub named: HashMap<Value, usize>,
    /// The function's loops and their kin that no compute construct has taken yet.
    pub devices: &'a mut HashMap<usize, Marks>,
}

/// The globals under `declare`, in this file or in a module that it uses.
pub fn declared_globals(unit: &Unit, functions: &[(Function, Variables)]) -> Visible {
    let mut actions = HashMap::new();
    for (function, variables) in functions {
        for marks in markers::gather(&function.blocks()) {
            let construct = &unit.table.constructs[marks.construct];
            for (&index, calls) in marks.items.iter().filter(|_| matches!(construct.kind, Kind::DeclareGlobal)) {
                let source = &construct.items[index];
                if let (Ok(item), Role::Data(action, _)) = (items::read(unit, variables, source, calls), source.role) {
                    actions.insert(item.origin.address(), action);
                }
            }
        }
    }
    for name in &unit.table.declared {
        let symbol = format!("_QM{}E{}", name.module.as_deref().unwrap_or_default(), name.name);
        actions.extend(unit.module.global(&symbol).map(|global| (global, Action::Create)));
    }
    for (symbol, action) in &unit.table.declared_elsewhere {
        actions.extend(unit.module.global(symbol).map(|global| (global, *action)));
    }
    Visible { actions, ..Visible::default() }
}

/// Reads the directives of a function, outermost first, and hands each compute construct to `lift_compute`.
pub fn lift_all(
    unit: &Unit,
    function: Function,
    variables: &mut Variables,
    declared: &Visible,
    directives: &mut Vec<Directive>,
    lift_compute: impl Fn(&mut Variables, &Cfg, Site, &mut Directive) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let constructs = markers::gather(&Cfg::new(function).order);
    let kind = |marks: &Marks| &unit.table.constructs[marks.construct].kind;
    // Blocks of their own let dominance say which construct is inside which.
    for marker in constructs
        .iter()
        .flat_map(|marks| marks.begin.iter().chain(&marks.ends))
        .filter(|marker| marker.previous().is_some())
    {
        marker.split_before();
    }
    let cfg = Cfg::new(function);
    let (hosts, devices): (Vec<&Marks>, Vec<&Marks>) =
        constructs.iter().filter(|marks| marks.begin.is_some()).partition(|marks| !is_device_construct(kind(marks)));
    let mut devices: HashMap<usize, Marks> =
        devices.into_iter().map(|marks| (marks.construct, marks.clone())).collect();
    let blocks = |marks: &Marks| (marks.begin.map(Value::block), marks.ends.first().map(|end| end.block()));
    let places: Vec<_> = hosts.iter().map(|marks| blocks(marks)).collect();
    let (mut enclosing, first): (Vec<(usize, Visible)>, _) = (Vec::new(), directives.len());
    let holds = |construct: usize, block: Block| {
        let follows = |place: Block| cfg.dominates(place, block);
        places[construct].0.is_some_and(follows) && !places[construct].1.is_some_and(follows)
    };
    for (position, marks) in hosts.iter().enumerate() {
        let encloses = |outer: usize| places[position].0.is_some_and(|here| holds(outer, here));
        // Reverse post-order visits all of a construct before what follows its end.
        enclosing.retain(|&(outer, _)| {
            places[outer].1.zip(places[position].0).is_none_or(|(end, here)| cfg.position(end) > cfg.position(here))
        });
        let visible =
            enclosing.iter().rev().find(|&&(outer, _)| encloses(outer)).map_or(declared, |(_, visible)| visible);
        let (mut directive, named) = read(unit, variables, &cfg, marks)?;
        match *kind(marks) {
            Kind::Compute { .. } => {
                lift_compute(variables, &cfg, Site { marks, visible, named, devices: &mut devices }, &mut directive)?
            }
            Kind::HostData => host_data::use_device_addresses(unit, variables, &mut directive, &named)?,
            Kind::Data { .. } | Kind::Declare => {
                let is_on_device = |write: Value| {
                    let mut computes = (0..hosts.len()).filter(|&it| matches!(kind(hosts[it]), Kind::Compute { .. }));
                    holds(position, write.block()) && computes.any(|compute| holds(compute, write.block()))
                };
                let mut inner = visible.clone();
                inner.actions.extend(named.iter().map(|(&address, &index)| (address, directive.clauses[index].action)));
                for (&address, clause) in named.iter().map(|(address, &index)| (address, &directive.clauses[index])) {
                    if matches!(clause.extent, Extent::Ranges(_)) {
                        inner.sections.insert(address, (clause.base, clause.extent.clone()));
                    }
                    if clause.returns_pointer() && Uses::of(address).writes.into_iter().any(is_on_device) {
                        inner.assigned_pointers.insert(address);
                    }
                }
                if let Kind::Data { default: Some(default) } = *kind(marks) {
                    inner.default = Some(default);
                }
                enclosing.push((position, inner));
            }
            _ => {}
        }
        let is_shown = |clause: &&Clause| clause.flags & flag::DEEP == 0 || clause.flags & flag::IMPLICIT != 0;
        let stated = directive.clauses.iter().filter(is_shown).map(|clause| ir::DataClause {
            text: clause.text.clone(),
            action: match clause.action {
                Action::FirstPrivate if clause.flags & flag::RETARGETED != 0 => Action::Copy,
                action => action,
            },
            implicit: clause.flags & flag::IMPLICIT != 0,
        });
        directive.plan.data = stated.collect();
        algorithms::show_as_call(&mut directive);
        directives.push(directive);
    }
    // Loops outside every compute construct run as they are written.
    devices.values().for_each(Marks::erase);
    add_exceptional_ends(function, &mut directives[first..]);
    crate::outline::openmp::tasks::order(unit, function, &directives[first..]);
    Ok(())
}

/// Comes last, since the handlers that only device code led to are gone by then.
fn add_exceptional_ends(function: Function, directives: &mut [Directive]) {
    for call in function.instructions().into_iter().filter(|each| each.calls(marker::UNWIND)) {
        match directives.iter_mut().find(|each| Some(each.construct as i64) == call.operand(0).as_int()) {
            Some(directive) => directive.ends.push(call),
            None => call.erase(),
        }
    }
}

/// The directive with its data clauses, and the clause that first names each variable.
fn read(
    unit: &Unit,
    variables: &Variables,
    cfg: &Cfg,
    marks: &Marks,
) -> Result<(Directive, HashMap<Value, usize>), Diagnostic> {
    let construct = &unit.table.constructs[marks.construct];
    let begin = marks.begin.expect("only constructs that begin are read");
    let function = begin.block().function();
    let (mut clauses, mut named) = (Vec::new(), HashMap::new());
    let (mut members, mut owned) = (Vec::new(), Vec::new());
    for (&index, calls) in &marks.items {
        let source = &construct.items[index];
        let Role::Data(action, flags) = source.role else { continue };
        let item = items::read(unit, variables, source, calls)?;
        // In unified memory any variable is on the device. Where the driver cannot make that so, it has a copy there.
        let is_unified = unit.options.contains(UnitOptions::UNIFIED)
            && construct.dialect == gangway_directives::Dialect::OpenMp
            && action == Action::DevicePtr;
        if is_unified && item.bare_pointer {
            continue;
        }
        let is_sized = !matches!(&item.extent, Extent::Bytes(bytes) if bytes.is_zero());
        let is_copied = is_unified && unit.is_fortran() && !item.ty.is_c_ptr() && is_sized;
        let action = if is_copied { Action::Copy } else { action };
        let as_written = item.clause(unit, cfg, &source.text, action, flags);
        let stated = deep::stated(unit, variables, (construct, source), (&item, &as_written))?;
        owned.extend(stated.owned);
        let Some(action) = stated.action else { continue };
        let action =
            if matches!(construct.kind, Kind::ExitData) { action } else { item.entry_action(unit, action, flags) };
        if names_variable(source) {
            named.entry(item.origin.address()).or_insert(clauses.len());
            let is_whole = matches!(item.origin, Origin::Direct(_)) && item.base.is_constant() && calls.len() == 1;
            members.extend(item.ty.bytes().filter(|_| is_whole).map(|bytes| (clauses.len(), bytes as i64)));
        }
        clauses.push(Clause { action, ..as_written });
    }
    clauses.append(&mut owned);
    if matches!(construct.kind, Kind::DeclareGlobal) {
        join_common_members(unit.module, &mut clauses, &members);
    }
    let operand = |index: usize| marks.operands.get(&index).copied().unwrap_or(Value::i64(ABSENT));
    let ends = match construct.kind {
        Kind::Declare => function
            .blocks()
            .into_iter()
            .map(|block| block.terminator())
            .filter(|last| last.is(Opcode::LLVMRet))
            .collect(),
        _ => marks.ends.clone(),
    };
    let name = function.source_name().unwrap_or_else(|| source_name(&function.name()));
    let mut plan = ir::Region {
        span: construct.span.clone(),
        function: if unit.is_fortran() { name.to_lowercase() } else { name },
        name: construct.name.clone(),
        ..Default::default()
    };
    algorithms::place_at_call(function, &mut plan);
    let operands = (0..construct.operands.len()).map(operand).collect();
    Ok((
        Directive {
            construct: marks.construct,
            plan,
            open: marks.open.unwrap_or(begin),
            begin,
            ends,
            operands,
            item_markers: marks.item_calls().collect(),
            clauses,
            work: None,
            deferral: 0,
        },
        named,
    ))
}

/// Lets neighbours in a common block share one device copy, since another procedure may see them as one array.
/// `members` are clauses that name whole globals, with their sizes.
fn join_common_members(module: &Module, clauses: &mut [Clause], members: &[(usize, i64)]) {
    const MOST_PADDING: i64 = 15;
    let mut run: Option<(usize, i64)> = None;
    for &(index, bytes) in members {
        let (block, offset) = constant_offset(module, clauses[index].base);
        let continued = run.map(|(first, end)| (first, end, constant_offset(module, clauses[first].base)));
        let continued = continued.filter(|&(first, end, (own, _))| {
            own == block
                && (end..=end + MOST_PADDING).contains(&offset)
                && clauses[first].action == clauses[index].action
        });
        if let Some((first, _, (_, start))) = continued {
            clauses[first].extent = Extent::Bytes(Value::i64(offset + bytes - start));
        }
        run = Some((continued.map_or(index, |(first, ..)| first), offset + bytes));
    }
}

/// The device address that corresponds to a host address in a clause's data, computed at `at`, after `begin`.
pub fn device_address(module: &Module, at: &Builder, begin: Value, clause: &mut Clause, host: Value) -> Value {
    let placeholder = || Builder::after(begin).call_named(module, "gw.item_field", Type::ptr(), &[]);
    let (base, device) = *clause.result.get_or_insert_with(|| (placeholder(), placeholder()));
    at.offset(device, at.distance(host, base))
}
