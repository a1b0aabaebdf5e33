//! Arrays, and the clauses and directives that move them.

use super::Builder;
use super::loops::{Counter, Scope};
use super::value::{SMALL, Value};
use crate::model::{Clause, Directive, Expr, Item, Size, Span, Stmt, Storage, Type, Var};
use crate::{Feature, Language};

#[derive(Clone, Copy)]
pub struct Array {
    /// The greatest magnitude of an element.
    pub bound: i64,
    /// It stays on the device from before the first region until after the last.
    pub resident: bool,
}

/// What a region does with an array.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub read: bool,
    pub written: bool,
    /// Every element is written.
    pub dense: bool,
    /// The compiler can work out just which elements are touched.
    pub inferable: bool,
    /// No row before this one is touched.
    pub first_row: i64,
}

impl Use {
    pub const READ: Use = Use { read: true, written: false, dense: false, inferable: false, first_row: 0 };
    pub const UPDATE: Use = Use { written: true, ..Use::READ };
}

impl Builder {
    pub fn new_array(&mut self, ty: Type, extents: Vec<Size>, bound: i64) -> Var {
        let may_stay = self.features.has(Feature::Resident);
        let storage = if may_stay && self.wants(Feature::Components, 8) {
            Storage::Component
        } else if may_stay && self.language == Language::Fortran && self.wants(Feature::Strided, 8) {
            Storage::Strided(self.pick(&[2, 3, -1]))
        } else {
            self.plain_storage(extents.len())
        };
        let must_stay = matches!(storage, Storage::Component | Storage::Strided(_));
        let resident = must_stay || self.wants(Feature::Resident, if self.queues > 0 { 90 } else { 35 });
        self.add_array(ty, storage, extents, Array { bound, resident })
    }

    /// A kind of storage that needs no care in data clauses.
    pub fn plain_storage(&mut self, rank: usize) -> Storage {
        use Storage::*;
        let is_c = self.language == Language::C;
        if is_c && rank == 2 && self.wants(Feature::Rows, 25) {
            Rows
        } else if self.wants(Feature::Declarations, 40) {
            self.pick(if is_c {
                &[Saved, Global, Automatic]
            } else {
                &[Saved, Global, Automatic, Common, Pointer, Optional]
            })
        } else {
            self.pick(&[Local, Heap, Argument, Argument, Shaped])
        }
    }

    pub fn add_array(&mut self, ty: Type, storage: Storage, extents: Vec<Size>, array: Array) -> Var {
        let var = self.declare("a", ty, storage, extents);
        self.arrays.insert(var, array);
        self.fill_and_mix(var);
        var
    }

    pub fn fill_and_mix(&mut self, var: Var) {
        self.prologue.push(Stmt::Fill(var, self.rng.i64(1..200).into()));
        self.epilogue.push(Stmt::Mix(var.into()));
    }

    /// An array of small values and this shape, which the nest does not yet write, nor read if it is to be written.
    pub fn free_array(&mut self, extents: &[Size], writing: bool) -> Var {
        let is_free = |var: &Var| !(self.written.contains(var) || writing && self.read.contains(var));
        let fitting =
            self.arrays.iter().filter(|(var, array)| array.bound == SMALL && self.program[**var].extents == extents);
        let free: Vec<Var> = fitting.map(|(&var, _)| var).filter(is_free).collect();
        if !free.is_empty() && self.chance(75) {
            return self.pick(&free);
        }
        let ty = self.pick(&Type::NUMBERS);
        self.new_array(ty, extents.to_vec(), SMALL)
    }

    pub fn note(&mut self, var: Var, new: Use) {
        if new.written {
            self.written.insert(var)
        } else {
            self.read.insert(var)
        };
        let merge = |known: &mut Use| {
            *known = Use {
                read: known.read || new.read,
                written: known.written || new.written,
                dense: known.dense || new.dense,
                inferable: known.inferable && new.inferable,
                first_row: known.first_row.min(new.first_row),
            };
        };
        self.uses.entry(var).and_modify(merge).or_insert(new);
    }

    /// An element of an array that the nest does not write.
    pub fn load(&mut self, scope: &Scope) -> Value {
        let readable: Vec<Var> = self.arrays.keys().copied().filter(|var| !self.written.contains(var)).collect();
        let var = if !readable.is_empty() && self.chance(75) {
            self.pick(&readable)
        } else {
            let skipped = self.rng.usize(..scope.counters.len());
            let extents: Vec<Size> = scope.counters[skipped..].iter().map(|each| each.extent.clone()).collect();
            self.free_array(&extents, false)
        };
        let mut inferable = !scope.irregular;
        let mut subscripts = Vec::new();
        for extent in self.program[var].extents.clone() {
            let fitting: Vec<&Counter> =
                scope.counters.iter().filter(|each| each.extent.value <= extent.value).collect();
            subscripts.push(if fitting.is_empty() || self.chance(10) {
                inferable = false;
                self.scattered(scope, &extent)
            } else if self.chance(15) {
                Expr::from(&extent) - 1 - self.pick(&fitting).expr()
            } else {
                self.pick(&fitting).expr()
            });
        }
        self.note(var, Use { inferable, ..Use::READ });
        Value { expr: Expr::Element(var, subscripts), bound: self.arrays[&var].bound }
    }

    /// An element that no other iteration, and no other statement so far, touches.
    pub fn own_element(&mut self, scope: &Scope, read: bool) -> Expr {
        let mut counters: Vec<&Counter> = scope.counters.iter().collect();
        if self.chance(20) {
            self.rng.shuffle(&mut counters);
        }
        let extents: Vec<Size> = counters.iter().map(|each| each.extent.clone()).collect();
        let var = self.free_array(&extents, true);
        let dense = !scope.irregular && counters.iter().all(|each| each.is_full());
        self.note(var, Use { read, written: true, dense, inferable: !scope.irregular, first_row: counters[0].margin });
        Expr::Element(var, counters.iter().map(|each| each.expr()).collect())
    }

    /// The data clauses of the region being built.
    pub fn data_clauses(&mut self, in_kernels: bool) -> Vec<Clause> {
        let mut clauses = Vec::new();
        for (var, used) in self.uses.clone() {
            let storage = self.program[var].storage.clone();
            let has_shape = self.language == Language::Fortran || self.program[var].has_shape();
            if storage == Storage::Component {
                clauses.push(Clause::Items("present", vec![Item::Holder(var)]));
            } else if self.is_resident(var) {
                let is_own = self.program[var].has_shape() || matches!(storage, Storage::Heap | Storage::Pointer);
                if !(has_shape && is_own && self.chance(40)) {
                    let is_whole = !matches!(storage, Storage::Strided(_) | Storage::Alias { .. });
                    let name = if is_whole && self.chance(20) { "copy" } else { "present" };
                    clauses.push(Clause::Items(name, vec![self.whole(var)]));
                }
            } else if !(has_shape && self.chance(35)
                || in_kernels && used.inferable && storage != Storage::Rows && self.wants(Feature::Inferred, 50))
            {
                let name = match used {
                    Use { written: false, .. } => "copyin",
                    Use { read: false, dense: true, .. } => "copyout",
                    _ => "copy",
                };
                let is_partial = (1..self.program[var].extents[0].value).contains(&used.first_row);
                let item = if is_partial && self.wants(Feature::Sections, 80) {
                    self.rows_from(var, used.first_row)
                } else {
                    self.whole(var)
                };
                clauses.push(Clause::Items(name, vec![item]));
            }
        }
        clauses
    }

    /// A pointer into another array only ever points into a resident one.
    pub fn is_resident(&self, var: Var) -> bool {
        self.arrays.get(&var).is_none_or(|array| array.resident)
    }

    fn rows_from(&self, var: Var, first: i64) -> Item {
        Item::Rows(var, Span { first: first.into(), count: Expr::from(&self.program[var].extents[0]) - first })
    }

    fn whole(&mut self, var: Var) -> Item {
        let may_slice = !matches!(self.program[var].storage, Storage::Strided(_));
        if may_slice && self.chance(25) { self.rows_from(var, 0) } else { Item::Whole(var) }
    }

    /// The host reads or writes an element, or all, of an array.
    pub fn host_access(&mut self, scope: &Scope) -> Vec<Stmt> {
        let arrays: Vec<Var> = self.arrays.keys().copied().collect();
        let Some(var) = self.rng.choice(arrays) else { return Vec::new() };
        let extents = self.program[var].extents.clone();
        let subscripts: Vec<Expr> = extents.iter().map(|extent| self.rng.i64(0..extent.value).into()).collect();
        let row = Item::Rows(var, Span { first: subscripts[0].clone(), count: 1.into() });
        let (element, salt) = (Expr::Element(var, subscripts), self.known(scope).expr);
        let (access, writes, all) = match self.rng.u32(..6) {
            0 => (Stmt::Fill(var, self.cast(Type::Int, salt)), true, true),
            1 => (Stmt::Mix(var.into()), false, true),
            2 | 3 => (Stmt::Assign(element, salt), true, false),
            _ => (Stmt::Mix(element), false, false),
        };
        let mut out = self.wait();
        if self.is_resident(var) {
            let item = if !all && self.wants(Feature::Sections, 70) { row } else { Item::Whole(var) };
            let to_host = self.pick(&["self", "host"]);
            if self.queues > 0 && self.chance(50) {
                let queue = Clause::Values("async", vec![1.into()]);
                out.push(Stmt::Directive(Directive::new(
                    "update",
                    [Clause::Items(to_host, vec![item.clone()]), queue],
                )));
                out.extend(self.wait());
            } else {
                out.push(directive("update", to_host, item.clone()));
            }
            out.push(access);
            out.extend(writes.then(|| directive("update", "device", item)));
        } else {
            out.push(access);
        }
        out
    }

    /// Puts the resident arrays on the device around `steps`.
    pub fn with_resident_data(&mut self, steps: Vec<Stmt>) -> Vec<Stmt> {
        let (mut before, mut clauses, mut first, mut last, mut after) = (vec![], vec![], vec![], vec![], vec![]);
        let swapped_are_entered = self.chance(45);
        for (var, _) in self.arrays.clone().into_iter().filter(|(_, array)| array.resident) {
            let (item, storage) = (self.whole(var), self.program[var].storage.clone());
            // Both of a swapped pair must come back in the same way.
            let is_swapped = self.swapped.contains(&var);
            let by_update = matches!(storage, Storage::Strided(_)) || !is_swapped && self.chance(25);
            if by_update {
                first.push(directive("update", "device", item.clone()));
                last.push(directive("update", "self", item.clone()));
            }
            let is_component = storage == Storage::Component;
            if matches!(storage, Storage::Strided(_)) {
                continue;
            } else if is_component || if is_swapped { swapped_are_entered } else { self.chance(45) } {
                before.extend(is_component.then(|| directive("enter data", "copyin", Item::Holder(var))));
                before.push(directive("enter data", if by_update { "create" } else { "copyin" }, item.clone()));
                after.push(directive("exit data", if by_update { "delete" } else { "copyout" }, item));
                after.extend(is_component.then(|| directive("exit data", "delete", Item::Holder(var))));
            } else {
                clauses.push(Clause::Items(if by_update { "create" } else { "copy" }, vec![item]));
            }
        }
        let mut inside = [first, steps, self.wait(), last].concat();
        if !clauses.is_empty() {
            inside = vec![Stmt::Construct(Directive::new("data", clauses), inside)];
        }
        [before, inside, after].concat()
    }
}

fn directive(name: &str, clause: &'static str, item: Item) -> Stmt {
    Stmt::Directive(Directive::new(name, [Clause::Items(clause, vec![item])]))
}
