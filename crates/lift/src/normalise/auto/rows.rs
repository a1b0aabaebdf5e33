//! Nests over the rows of a `T **`, or over other pointers in an array.
//!
//! If no two rows overlap, a table's rows behave like those of one array with very long rows. The analysis is given
//! that array, and the runtime is asked before the launch whether the rows are as it assumed.

use crate::accesses::bounds::section;
use crate::accesses::emit::{Emitter, smin};
use crate::accesses::nest::Accesses;
use crate::code::model;
use crate::code::recompute::Source;
use gangway_abi::rows::POINTER_BYTES;
use gangway_llvm::{Block, Builder, Type, Value};
use gangway_plan::analysis::{
    Access, AccessId, Base, Bounds, ByteRange, Expr, LoopId, Nest, Piece, Poly, Verdict, bounds, carried,
};

const ROW_BYTES: i64 = 1 << 40;

/// Row pointers at `phase` plus multiples of `stride` bytes from `base`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Table {
    base: Value,
    phase: i64,
    stride: i64,
}

/// An access through a row pointer, in its two steps. Their base is the table's number.
struct Indirect {
    pointer: Access,
    element: Access,
}

/// What the test must know of one table, or of one array that might overlap a row.
struct RowSet {
    table: Table,
    /// Of the table itself; `None` for an array.
    pointers: Option<Bounds>,
    /// The part of the table that a clause names, where the nest may not read all of `pointers`.
    limits: Option<[Value; 2]>,
    touched: Bounds,
    /// It takes the place of `touched`, where the rows are used to different lengths.
    triangle: Option<Triangle>,
}

/// As [`gangway_abi::rows::RowSet`]'s `touched` and `growth`.
struct Triangle {
    touched: [Expr; 2],
    growth: [i64; 2],
}

pub struct Rows {
    sets: Vec<RowSet>,
    /// Every iteration uses just one element, the same of each table.
    pointwise: bool,
}

impl Rows {
    /// The verdict on a loop if the rows are apart. `None` if it uses no rows, or in a way that cannot be tested.
    pub fn analyse(accesses: &mut Accesses, header: Block) -> Option<(Self, Verdict)> {
        let (mut tables, mut steps) = (Vec::new(), Vec::new());
        let (mut as_arrays, first_table) = (accesses.symbolic.nest.accesses.clone(), accesses.bases.len() as u32);
        let region = accesses.symbolic.region;
        for (index, access) in as_arrays.iter_mut().enumerate() {
            if region.is_invariant(accesses.bases[access.base.0 as usize]) {
                continue;
            }
            let step = follow(accesses, index, &mut tables)?;
            let Table { phase, stride, .. } = tables[step.element.base.0 as usize];
            let row = (step.pointer.offset.as_ref()? - phase).divide_exactly(&stride.into())?;
            access.offset = Some(row * ROW_BYTES + step.element.offset.as_ref()?);
            access.base = Base(first_table + step.element.base.0);
            steps.push(step);
        }
        if steps.is_empty() {
            return None;
        }
        let nest = Nest { accesses: as_arrays, ..accesses.symbolic.nest.clone() };
        let part = |accesses: Vec<Access>| Nest { accesses, loops: nest.loops.clone(), ..Nest::default() };
        let (pointers, elements) = steps.iter().map(|step| (step.pointer.clone(), step.element.clone())).unzip();
        let (pointers, elements) = (part(pointers), part(elements));

        // A test that took more of a row than the nest does would fail for nothing, and leave the kernel one thread.
        let triangles: Vec<Option<Triangle>> =
            (0..).zip(&tables).map(|(number, table)| triangle(&nest, &steps, Base(number), table)).collect();
        let others: Vec<&Indirect> =
            steps.iter().filter(|it| triangles[it.element.base.0 as usize].is_none()).collect();
        let together = part(others.iter().map(|each| Access { base: Base(0), ..each.element.clone() }).collect());
        let is_tight = bounds(&together, Base(0))?.exact && others.iter().all(|step| is_rectangular(&nest, step));
        is_tight.then_some(())?;

        let mut sets = Vec::new();
        for ((number, &table), triangle) in (0..).zip(&tables).zip(triangles) {
            let pointers = bounds(&pointers, Base(number))?;
            let limits = if pointers.exact { None } else { Some(named_part(accesses, table.base)?) };
            sets.push(RowSet {
                table,
                pointers: Some(pointers),
                limits,
                touched: bounds(&elements, Base(number))?,
                triangle,
            });
        }
        for (number, &base) in (0..).zip(&accesses.bases).filter(|&(_, &base)| region.is_invariant(base)) {
            let (table, touched) = (Table { base, phase: 0, stride: 0 }, array_bounds(&nest, Base(number))?);
            sets.push(RowSet { table, pointers: None, limits: None, touched, triangle: None });
        }
        let mut places =
            nest.accesses.iter().filter(|each| each.base.0 >= first_table).map(|it| (&it.offset, it.bytes));
        let pointwise = places.next().is_some_and(|first| places.all(|other| other == first));
        let may_alias = |a: Base, b: Base| a.0.max(b.0) < first_table && accesses.may_alias(a, b);
        Some((Self { sets, pointwise }, carried(&nest, LoopId(region.loop_with_header(header)?), &may_alias)))
    }

    pub fn bases(&self) -> impl Iterator<Item = Value> {
        self.sets.iter().map(|set| set.table.base)
    }

    /// Whether the rows are apart. `value_of` gives an invariant's value at `at`.
    pub fn emit_test(
        &self,
        accesses: &Accesses,
        at: &Builder,
        source: &dyn Fn(Value) -> Source,
        mut value_of: impl FnMut(Value) -> Option<Value>,
    ) -> Option<Value> {
        let range = |found: &Bounds| section(&accesses.symbolic, found, 1, at, source);
        let mut operands = vec![Value::i64(self.pointwise.into())];
        for RowSet { table, pointers, limits, touched, triangle } in &self.sets {
            let [mut low, count] = pointers.as_ref().map_or(Some([Value::i64(0); 2]), range)?;
            let mut high = at.add(low, count);
            if let Some([least, most]) = *limits {
                (low, high) = (at.smax(low, least), smin(at, high, most));
            }
            let base = at.reinterpret(value_of(table.base)?, Type::i64());
            operands.extend([base, Value::i64(table.phase), Value::i64(table.stride), low, high]);
            match triangle {
                Some(Triangle { touched, growth }) => {
                    let mut emitter = Emitter::new(&accesses.symbolic, at, source, touched.iter());
                    for each in touched {
                        operands.push(at.sext(emitter.expr(each)?, Type::i64()));
                    }
                    operands.extend(growth.map(Value::i64));
                }
                None => operands.extend(range(touched)?.into_iter().chain([Value::i64(0); 2])),
            }
            operands.push(Value::i64(touched.written.into()));
        }
        let module = accesses.symbolic.region.aliases.unit.module;
        let test = module.declare(model::ROWS_APART, Type::variadic_function(Type::i64(), &[]));
        Some(at.is_nonzero(at.call(test, &operands)))
    }
}

/// Splits the access with this index at its row pointer, which the nest must leave as it is.
fn follow(accesses: &mut Accesses, index: usize, tables: &mut Vec<Table>) -> Option<Indirect> {
    let (touch, region) = (*accesses.touch(AccessId(index)), accesses.symbolic.region);
    let (load, column) = accesses.symbolic.root_and_offset(touch.address);
    (load.is_load() && region.is_unwritten(load)).then_some(())?;
    let (base, Some(offset)) = accesses.symbolic.address(load.operand(0)) else { return None };
    let constant = offset.coefficient_of(&[]);
    let stride = (&offset - constant).factor().0.abs();
    let table = (stride >= POINTER_BYTES).then(|| Table { base, phase: constant.rem_euclid(stride), stride })?;
    if !tables.contains(&table) {
        tables.push(table);
    }
    let base = Base(tables.iter().position(|&known| known == table)? as u32);
    let within = region.loop_around(load.block());
    let pointer = Access {
        base,
        offset: Some(offset),
        bytes: POINTER_BYTES as u32,
        write: false,
        within: within.map(LoopId),
        conditional: !region.is_certain(&[load.block()], within),
    };
    let whole = &accesses.symbolic.nest.accesses[index];
    (u64::from(whole.bytes) == touch.bytes * touch.count.as_int()? as u64).then_some(())?;
    let conditional = !region.is_certain(&[touch.instruction.block()], region.loop_around(touch.instruction.block()));
    Some(Indirect { pointer, element: Access { base, offset: Some(column?), conditional, ..whole.clone() } })
}

/// For a table whose rows one loop chooses in turn, and another walks between bounds that follow that choice.
fn triangle(nest: &Nest, steps: &[Indirect], base: Base, table: &Table) -> Option<Triangle> {
    let mut own = steps.iter().filter(|step| step.element.base == base);
    let Indirect { pointer, element } = own.next()?;
    let place = |pointer: &Access, element: &Access| {
        (pointer.offset.clone(), Access { write: false, conditional: false, ..element.clone() })
    };
    own.all(|other| place(&other.pointer, &other.element) == place(pointer, element)).then_some(())?;
    let [rows, columns] = &nest.loops_around(element)[..] else { return None };
    let (row, offset, trips) = (pointer.offset.as_ref()?, element.offset.as_ref()?, columns.trips.as_ref()?);
    let step = offset.slope(columns.counter)?.as_constant().filter(|&step| step > 0)?;
    let is_triangular = trips.uses(rows.counter) && !row.uses(columns.counter) && !element.conditional;
    (is_triangular && row.slope(rows.counter)?.as_constant()? == table.stride).then_some(())?;
    let zero = Poly::default();
    let first_row = (row.substitute(rows.counter, &zero) - table.phase).divide_exactly(&table.stride.into())?;
    let [first, count] = [offset.substitute(columns.counter, &zero), (trips - 1) * step + i64::from(element.bytes)];
    let growth = [first.slope(rows.counter)?.as_constant()?, count.slope(rows.counter)?.as_constant()?];
    Some(Triangle {
        touched: [first, count].map(|each| Expr::Poly(each.substitute(rows.counter, &-&first_row))),
        growth,
    })
}

/// Whether the same part of every row is touched.
fn is_rectangular(nest: &Nest, step: &Indirect) -> bool {
    let uses = |poly: &Option<Poly>, id: &LoopId| poly.as_ref().is_none_or(|poly| poly.uses(nest.loops[id.0].counter));
    let loops = nest.chain(step.element.within);
    let (along, across): (Vec<LoopId>, Vec<LoopId>) = loops.iter().partition(|id| uses(&step.element.offset, id));
    let mut choosers = across.iter().filter(|id| uses(&step.pointer.offset, id));
    !along.iter().any(|id| uses(&step.pointer.offset, id))
        && choosers.all(|chooser| along.iter().all(|id| !uses(&nest.loops[id.0].trips, chooser)))
}

fn named_part(accesses: &Accesses, table: Value) -> Option<[Value; 2]> {
    let aliases = accesses.symbolic.region.aliases;
    let body = aliases.body?;
    Some(body.input_of(table)?.reach?.map(|input| body.read_input(aliases.unit.module, input)))
}

fn array_bounds(nest: &Nest, base: Base) -> Option<Bounds> {
    bounds(nest, base).or_else(|| {
        let (low, high) = nest.extents.get(&base)?.clone();
        let whole = Piece { guard: Vec::new(), range: ByteRange { low: Expr::Poly(low), high: Expr::Poly(high) } };
        let written = nest.accesses.iter().any(|each| each.base == base && each.write);
        Some(Bounds { pieces: vec![whole], exact: false, read: true, written, dense: false })
    })
}
