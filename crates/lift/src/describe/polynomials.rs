//! Integers and addresses as exact polynomials. What cannot be taken apart becomes a symbol.

use crate::code::counted::{CountedLoop, Induction};
use gangway_ir::{Poly, Symbol};
use gangway_llvm::{IntPredicate, Module, Opcode, Type, Value};
use std::collections::HashMap;

/// A longer sum says little of its loops, and products of such sums grow quickly.
const MOST_TERMS: usize = 40;

pub struct Polynomials<'a> {
    module: &'a Module,
    /// By [`Symbol`]. An integer stands for its signed value.
    pub symbols: Vec<Value>,
    known: HashMap<Value, Poly>,
    inductions: HashMap<Value, (Induction, Symbol)>,
}

impl<'a> Polynomials<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, symbols: Vec::new(), known: HashMap::new(), inductions: HashMap::new() }
    }

    /// Lets the loop's variables be written in terms of its counter, which it gives.
    pub fn add_loop(&mut self, shape: CountedLoop) -> Symbol {
        let counter = self.symbol(shape.counter());
        self.inductions.extend(shape.inductions().into_iter().map(|each| (each.phi, (each, counter))));
        counter
    }

    /// The symbol for a value as a whole.
    pub fn symbol(&mut self, value: Value) -> Symbol {
        let index = self.symbols.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.symbols.push(value);
            self.symbols.len() - 1
        });
        Symbol(index as u32)
    }

    pub fn number(&mut self, value: Value) -> Poly {
        if let Some(constant) = value.as_int() {
            return constant.into();
        }
        if !self.known.contains_key(&value) {
            let parts = self.take_apart(value).filter(|poly| !poly.is_unknown() && poly.terms().count() <= MOST_TERMS);
            let poly = parts.unwrap_or_else(|| self.symbol(value).into());
            self.known.insert(value, poly);
        }
        self.known[&value].clone()
    }

    /// A polynomial that equals a trip count where that is positive.
    pub fn trips(&mut self, count: Value) -> Poly {
        use IntPredicate::*;
        if count.is(Opcode::LLVMSelect) && count.operand(2).is_zero() {
            let test = count.operand(0);
            let (sign, slack) = match test.int_predicate().filter(|_| test.operand(0).ty().is_int()) {
                Some(LLVMIntSLT) => (1, 0),
                Some(LLVMIntSLE) => (1, 1),
                Some(LLVMIntSGT) => (-1, 0),
                Some(LLVMIntSGE) => (-1, 1),
                _ => return self.number(count),
            };
            let margin = (self.number(test.operand(1)) - self.number(test.operand(0))) * sign + slack;
            let chosen = self.trips(count.operand(1));
            if margin == chosen || margin == self.number(count.operand(1)) {
                return chosen;
            }
        }
        self.number(count)
    }

    /// The pointer that an address is made from, and the bytes from there.
    pub fn address(&mut self, address: Value) -> (Value, Poly) {
        if let Some(terms) = address.offset_terms(self.module) {
            let (base, start) = self.address(address.operand(0));
            let add = |sum: Poly, (index, scale): (Value, i64)| sum + self.number(index) * scale;
            return (base, terms.scaled.into_iter().fold(start + terms.constant, add));
        }
        match self.inductions.get(&address).copied() {
            Some((induction, counter)) => {
                let (base, start) = self.address(induction.start);
                (base, start + self.number(induction.step) * counter)
            }
            None => (address, Poly::default()),
        }
    }

    fn take_apart(&mut self, value: Value) -> Option<Poly> {
        use Opcode::*;
        // Arithmetic of 64 bits wraps as addresses do.
        let is_wide = value.ty() == Type::i64();
        if let Some(&(induction, counter)) = self.inductions.get(&value) {
            let is_exact = is_wide || induction.no_wrap;
            return is_exact.then(|| self.number(induction.start) + self.number(induction.step) * counter);
        }
        let opcode = value.opcode()?;
        (opcode == LLVMSExt || is_wide || value.has_no_signed_wrap()).then_some(())?;
        let mut part = |index: usize| self.number(value.operand(index));
        Some(match opcode {
            LLVMSExt => part(0),
            LLVMAdd => part(0) + part(1),
            LLVMSub => part(0) - part(1),
            LLVMMul => part(0) * part(1),
            LLVMShl => part(0) * (1 << value.operand(1).as_int().filter(|shift| (0..31).contains(shift))?),
            _ => return None,
        })
    }
}
