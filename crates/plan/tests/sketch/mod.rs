//! Kernels from a few lines of text.
//!
//! A line is `par COUNTER TRIPS`, `vec COUNTER TRIPS`, `seq COUNTER TRIPS`, `read ARRAY INDEX`, `write ARRAY INDEX` or
//! `local ARRAY ELEMENTS`, and two spaces put it in the loop above. Elements have 8 bytes, and no arrays overlap.

use gangway_ir::nest::{Access, Base, LoopId};
use gangway_ir::{AccessFacts, Array, Kernel, Loop, LoopFacts, Origin, Poly, Storage, Stride, Symbol};

#[derive(Default)]
pub struct Sketch {
    pub kernel: Kernel,
    names: Vec<String>,
}

impl Sketch {
    pub fn new(text: &str) -> Self {
        let (mut sketch, mut open) = (Self::default(), Vec::new());
        for line in text.lines() {
            open.truncate((line.len() - line.trim_start().len()) / 2);
            let [kind, name, poly] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
            let poly = sketch.poly(poly);
            match kind {
                "read" | "write" => sketch.add_access(name, poly * 8, kind == "write", &open),
                "local" => sketch.add_local(name, poly * 8, open.last().copied()),
                _ => open.push(sketch.add_loop(kind, name, poly, &open)),
            }
        }
        let (kernel, code) = (&sketch.kernel, &sketch.kernel.code);
        let apart = code.bases().flat_map(|a| code.bases().filter(move |&b| a < b).map(move |b| (a, b))).collect();
        let is_written = |base: Base| code.references_to(base).iter().any(|each| each.access.write);
        let unchanging: Vec<bool> = code.references().map(|each| !is_written(each.access.base)).collect();
        (sketch.kernel.single_nest, sketch.kernel.is_quiet) = (kernel.children(None).len() == 1, true);
        sketch.kernel.code.apart = apart;
        sketch.kernel.code.accesses.iter_mut().zip(unchanging).for_each(|(facts, it)| facts.is_unchanging = it);
        sketch
    }

    fn symbol(&mut self, name: &str) -> Symbol {
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.into());
            self.kernel.code.symbols.push(Origin::Input);
        }
        Symbol(self.names.iter().position(|known| known == name).unwrap() as u32)
    }

    /// A sum of products, with no spaces.
    pub fn poly(&mut self, text: &str) -> Poly {
        let mut factor = |text: &str| text.parse().map_or_else(|_| self.symbol(text).into(), Poly::constant);
        let mut term = |text: &str| text.split('*').fold(Poly::constant(1), |product, it| product * factor(it));
        text.replace('-', "+-1*").split('+').fold(Poly::default(), |sum, it| sum + term(it))
    }

    fn add_loop(&mut self, kind: &str, counter: &str, trips: Poly, open: &[LoopId]) -> LoopId {
        let (counter, kernel) = (self.symbol(counter), &mut self.kernel);
        let id = kernel.code.nest.add_loop(open.last().copied(), counter, Some(trips));
        kernel.code.symbols[counter.0 as usize] = Origin::Counter(id);
        kernel.code.loops.push(LoopFacts { instructions: 20, ..LoopFacts::default() });
        if kind == "seq" {
            kernel.loops.iter_mut().for_each(|each| each.body.has_sequential_loop |= open.contains(&each.id));
        } else {
            let mut each =
                Loop { id, parent: open.iter().rev().find_map(|&it| kernel.parallel(it)), ..Loop::default() };
            (each.gpu.vector, each.gpu.depth, each.body.lockstep) = (kind == "vec", 1, true);
            kernel.loops.push(each);
        }
        id
    }

    fn array(&mut self, name: &str) -> usize {
        let (symbol, arrays) = (self.symbol(name), &mut self.kernel.code.arrays);
        if arrays.iter().all(|each| each.symbol != symbol) {
            arrays.push(Array { name: name.into(), symbol, storage: Storage::Common, plain_bytes: None });
        }
        arrays.iter().position(|each| each.symbol == symbol).unwrap()
    }

    fn add_local(&mut self, name: &str, size: Poly, within: Option<LoopId>) {
        let (index, bytes) = (self.array(name), size.as_constant().map(i64::unsigned_abs));
        let array = &mut self.kernel.code.arrays[index];
        (array.storage, array.plain_bytes) = (Storage::Private { bytes, within }, Some(size));
    }

    fn add_access(&mut self, name: &str, offset: Poly, write: bool, open: &[LoopId]) {
        let (base, code) = (Base(self.array(name) as u32), &mut self.kernel.code);
        let stride =
            |&id: &LoopId| offset.slope(code.counter(id)).unwrap().as_constant().map_or(Stride::Even, Stride::Constant);
        let strides = open.iter().map(stride).collect();
        code.accesses.push(AccessFacts { strides, is_number: true, is_repeatable: true, ..AccessFacts::default() });
        let (offset, within) = (Some(offset), open.last().copied());
        code.nest.add_access(Access { base, offset, bytes: 8, write, within, conditional: false });
    }
}
