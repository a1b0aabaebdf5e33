//! Which object an address lies in, and how to name its bytes ahead of the code that uses it.

use super::effects::{Access, Reach};
use crate::code::markers::Scope;
use crate::code::memory::{
    Uses, alloca_bytes, alloca_size, base_of, constant_offset, is_block_copy, roots_of, written_address,
};
use crate::code::shape::{Shape, descriptor};
use crate::source::variables::{Origin, Variables, present_choice, sole_assignment};
use gangway_abi::data::LARGEST_TRANSIENT;
use gangway_llvm::{Block, Builder, Cfg, Function, Module, NaturalLoop, Opcode, Type, Value};
use std::collections::HashSet;

/// What is known of the memory that one function uses.
pub struct Objects<'a> {
    pub module: &'a Module,
    pub cfg: Cfg,
    pub loops: Vec<NaturalLoop>,
    /// The locals that are large enough to be resident, and that a clause can get at.
    pub exposed: Vec<Value>,
    variables: Variables,
    is_fortran: bool,
}

fn is_transient(ty: Type, bytes: Option<u64>) -> bool {
    descriptor::rank_of(ty).is_some() || bytes.is_some_and(|bytes| bytes <= LARGEST_TRANSIENT as u64)
}

impl<'a> Objects<'a> {
    /// `bases` are those of the function's clauses, which the IR does not use yet.
    pub fn new(module: &'a Module, function: Function, is_fortran: bool, bases: &[Value]) -> Self {
        let named: HashSet<Value> = bases.iter().flat_map(|&base| roots_of(base)).collect();
        let is_exposed = |local: &Value| {
            local.is_alloca()
                && !is_transient(local.allocated_type(), alloca_bytes(module, *local))
                && (named.contains(local) || !Uses::of(*local).escapes.is_empty())
        };
        let cfg = Cfg::new(function);
        let exposed = cfg.order.iter().flat_map(|block| block.instructions()).filter(is_exposed).collect();
        Self { module, loops: cfg.loops(), cfg, exposed, variables: Variables::as_described(function), is_fortran }
    }

    pub fn may_be_resident(&self, address: Value) -> bool {
        roots_of(address).into_iter().any(|root| {
            if root.is_alloca() {
                self.exposed.contains(&root)
            } else if root.is_global_variable() {
                !root.is_known_constant() && !is_transient(root.global_type(), self.global_bytes(root))
            } else {
                !root.is_zero() && !root.is_undefined() && root.as_function().is_none()
            }
        })
    }

    /// Another file's array may be larger than this one says.
    fn global_bytes(&self, global: Value) -> Option<u64> {
        let ty = global.global_type();
        let bytes = ty.is_sized().then(|| self.module.size_of(ty));
        bytes.filter(|&bytes| !global.is_declaration() || bytes > LARGEST_TRANSIENT as u64 || !ty.is_array())
    }

    fn is_in_loop(&self, block: Block) -> bool {
        self.loops.iter().any(|each| each.blocks.contains(&block))
    }

    /// The pointer that an address is an offset from, seen through the locals that are set only once.
    fn source(&self, mut address: Value) -> Value {
        // The bound ends a cycle of variables that are set from each other.
        for hop in 0..8 {
            let root = base_of(address);
            let (next, store) = match root.opcode() {
                Some(Opcode::LLVMFreeze) => (base_of(root.operand(0)), None),
                Some(Opcode::LLVMLoad) if let Some(store) = sole_assignment(root.operand(0)) => {
                    (base_of(store.operand(0)), Some(store))
                }
                _ => return root,
            };
            // A variable may hold what an earlier round of a loop computed, unless it is set on the spot.
            let may_lag = next.defining_block().is_some_and(|block| {
                self.is_in_loop(block)
                    && !next.is_load()
                    && (hop > 0 || store.is_none_or(|store| store.block() != block))
            });
            if may_lag || (next.is_load() && sole_assignment(next.operand(0)).is_none()) {
                return root;
            }
            address = next;
        }
        address
    }

    /// All of the object that a pointer leads into, as seen from `place`; `None` if it cannot be resident.
    pub fn around(&self, pointer: Value, place: Value) -> Option<Reach> {
        let address = self.source(pointer);
        let count = self.may_be_resident(address).then(|| self.size(address, place))?;
        Some(count.map_or(Reach::Anything, |count| Reach::Bytes { address, count }))
    }

    fn size(&self, object: Value, place: Value) -> Option<Value> {
        let at = self.cfg.is_available(object, place).then(|| Builder::before(place))?;
        if object.is_alloca() {
            return Some(alloca_size(self.module, &at, object));
        }
        if object.is_global_variable() {
            return self.global_bytes(object).map(|bytes| Value::i64(bytes as i64));
        }
        if object.is_argument() && self.is_fortran {
            let bytes = self.variables.size(self.module, &at, &self.variables.at(self.module, object)?)?;
            // Old Fortran declares a dummy array of any size as `a(1)`.
            return bytes.as_int().is_none_or(|bytes| bytes > LARGEST_TRANSIENT as i64).then_some(bytes);
        }
        let argument = |index: usize| at.zext(object.operand(index), Type::i64());
        match &object.callee()?.name()[..] {
            "malloc" | "_Znwm" | "_Znam" => Some(argument(0)),
            "aligned_alloc" => Some(argument(1)),
            "calloc" => Some(at.mul(argument(0), argument(1))),
            _ => None,
        }
    }

    /// What covers every run of an access in `scope`, in terms that hold at `place`, just ahead of it.
    pub fn hoist(&self, access: Access, scope: &Scope, place: Value) -> Option<Access> {
        let pointer = match access.reach {
            Reach::Bytes { address, count } => match self.invariant(address, place).filter(|_| count.is_constant()) {
                Some(address) => return Some(Access { reach: Reach::Bytes { address, count }, ..access }),
                None => address,
            },
            _ => return Some(Access { reach: Reach::Anything, ..access }),
        };
        let described = self.descriptor_of(base_of(pointer), scope, place).map(Reach::Described);
        Some(Access { reach: described.or_else(|| self.around(pointer, place))?, ..access })
    }

    /// The same address, computed at `place`.
    fn invariant(&self, address: Value, place: Value) -> Option<Value> {
        let (mut root, offset) = constant_offset(self.module, address);
        // An absent argument is read from a constant instead, and its null address is in no resident data.
        if root.is(Opcode::LLVMSelect) {
            root = present_choice(root).unwrap_or(root);
        }
        if let Some(store) = root.is_load().then(|| sole_assignment(root.operand(0))).flatten() {
            root = Some(store.operand(0)).filter(|value| value.is_argument()).unwrap_or(root);
        }
        self.cfg.is_available(root, place).then(|| Builder::before(place).offset_by(root, offset))
    }

    /// The descriptor that `data` is read from inside `scope`, if it describes the same data at `place`.
    fn descriptor_of(&self, data: Value, scope: &Scope, place: Value) -> Option<Value> {
        let field = (self.is_fortran && data.is_load() && scope.holds(data)).then(|| data.operand(0))?;
        let is_first_field = field.is_gep()
            && descriptor::rank_of(field.indexed_type()).is_some()
            && field.operands().skip(1).all(Value::is_zero);
        let mut handle = is_first_field.then(|| field.operand(0))?;
        let writers = |handle: Value| -> Vec<Value> {
            let uses = Uses::of(base_of(handle));
            uses.writes.into_iter().filter(|write| written_address(*write).is_some() && scope.holds(*write)).collect()
        };
        // Flang reads an allocatable through a fresh copy of its descriptor.
        if let [copy] = writers(handle)[..]
            && is_block_copy(copy)
            && handle.is_alloca()
            && self.cfg.is_available(copy, data)
        {
            handle = copy.operand(1);
        }
        // The runtime reads it, so it must be there even if `scope` never runs, and must not be resident itself.
        let is_readable = handle.is_argument() || !self.may_be_resident(handle);
        (is_readable && writers(handle).is_empty() && self.cfg.is_available(handle, place)).then_some(handle)
    }

    /// Whether a `stackrestore` may end the life of an exposed local.
    pub fn frees_arrays(&self, restore: Value) -> bool {
        let save = Some(restore.operand(0)).filter(|save| save.calls("llvm.stacksave"));
        let is_static = |local: Value| local.operand(0).is_constant() && local.block() == self.cfg.order[0];
        let mut dynamic = self.exposed.iter().filter(|&&local| !is_static(local));
        dynamic.any(|&local| {
            save.is_none_or(|save| self.cfg.is_available(save, local)) && !self.cfg.is_available(restore, local)
        })
    }

    /// The variable whose data an address is in, as the source names it.
    pub fn name(&self, address: Value) -> Option<String> {
        let origin = self.variables.data_origin(self.module, base_of(address));
        let variable = self.variables.at(self.module, origin.address())?;
        let is_handle = matches!(variable.ty.shape(), Shape::Pointer(_) | Shape::Descriptor { .. });
        let is_data = !is_handle || matches!(origin, Origin::Held(_));
        (is_data && !variable.name.is_empty()).then_some(variable.name)
    }
}
