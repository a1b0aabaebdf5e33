//! The threads that run a piece of code together, and how they meet and exchange values.

use gangway_link::neutral;
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};

pub fn warp() -> i32 {
    gangway_target::gpu::warp() as i32
}

/// The mask of a whole warp.
pub fn all_lanes() -> Value {
    Value::i64((u64::MAX >> (i64::BITS - warp() as u32)) as i64)
}

/// From the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Team {
    /// A whole block: one thread or whole warps.
    Gang,
    /// The lanes of one worker: a power of two within one warp, or else the whole block.
    Worker,
    Lane,
}

/// A thread's or block's index or count on one axis, as an `i32`.
pub fn position(module: &Module, at: &Builder, primitive: &str, axis: i32) -> Value {
    let call = at.call_named(module, primitive, Type::i32(), &[Value::i32(axis)]);
    call.callee().into_iter().for_each(|function| function.add_attribute(Position::Function, "memory", 0));
    call
}

/// A new global with one copy for each block.
pub fn shared(module: &Module, bytes: u64) -> Value {
    let ty = Type::i8().array(bytes.max(1));
    let global = module.add_global("gw.team_memory", ty, 0);
    global.set_initialiser(Some(ty.undef()));
    global.internalise();
    global.set_section(neutral::SHARED_SECTION);
    global.aligned(16)
}

/// The function of this name, which `define` fills in the first time.
pub fn helper(
    module: &Module,
    name: &str,
    ty: Type,
    define: impl FnOnce(&Builder, &[Value]) -> Option<Value>,
) -> Function {
    module.function(name).unwrap_or_else(|| {
        let function = module.add_function(name, ty);
        function.value().internalise();
        ["alwaysinline", "convergent", "nounwind"]
            .into_iter()
            .for_each(|attribute| function.add_attribute(Position::Function, attribute, 0));
        let at = Builder::at_end(function.append_block());
        at.ret(define(&at, &function.parameters()));
        function
    })
}

pub fn block_barrier(module: &Module, at: &Builder) {
    at.call_named(module, neutral::BLOCK_BARRIER, Type::void(), &[]);
}

pub fn warp_is_together(module: &Module, at: &Builder) -> Value {
    at.call_named(module, neutral::WARP_IS_TOGETHER, Type::i1(), &[])
}

/// This thread's place in its warp, and the lanes there that belong to its team of `size` threads.
pub fn lane_and_mask(module: &Module, at: &Builder, size: Value) -> (Value, Value) {
    let lane = at.and(Team::Gang.rank(module, at), Value::i32(warp() - 1));
    let width = at.umin(size, Value::i32(warp()));
    let first = at.and(lane, at.sub(Value::i32(0), width));
    let bits = Type::int(warp() as u32);
    let [unused, first] = [at.sub(Value::i32(warp()), width), first].map(|count| at.zext(count, bits));
    (lane, at.zext(at.shl(at.lshr(bits.constant(-1), unused), first), Type::i64()))
}

/// The value that lane `source` has.
pub fn shuffle(module: &Module, at: &Builder, mask: Value, value: Value, source: Value) -> Value {
    let words = module.size_of(value.ty()).div_ceil(4) as i64;
    let buffer = at.local(Type::i32().array(words as u64)).aligned(16);
    at.zero_bytes(buffer, Value::i64(words * 4), 16);
    at.store(value, buffer);
    for address in (0..words).map(|word| at.offset_by(buffer, word * 4)) {
        at.store(
            at.call_named(module, neutral::SHUFFLE, Type::i32(), &[mask, at.load(Type::i32(), address), source]),
            address,
        );
    }
    at.load(value.ty(), buffer)
}

/// These three are for code that all lanes of a warp run.
pub fn whole_warp_barrier(module: &Module, at: &Builder) {
    at.call_named(module, neutral::WARP_BARRIER, Type::void(), &[all_lanes()]);
}

pub fn shuffle_in_whole_warp(module: &Module, at: &Builder, value: Value, source: Value) -> Value {
    shuffle(module, at, all_lanes(), value, source)
}

pub fn holds_in_whole_warp(module: &Module, at: &Builder, condition: Value) -> Value {
    if condition.is_constant() {
        return condition;
    }
    let lane = at.and(Team::Gang.rank(module, at), Value::i32(warp() - 1));
    let merge =
        |all: Value, bit: u32| at.and(all, shuffle_in_whole_warp(module, at, all, at.xor(lane, Value::i32(1 << bit))));
    at.is_nonzero((0..warp().ilog2()).fold(at.zext(condition, Type::i32()), merge))
}

impl Team {
    pub fn size(self, module: &Module, at: &Builder) -> Value {
        let along = |axis: i32| position(module, at, neutral::BLOCK_SIZE, axis);
        match self {
            Self::Gang => at.mul(along(0), along(1)),
            Self::Worker => along(0),
            Self::Lane => Value::i32(1),
        }
    }

    /// This thread's number in the team; the leader's is 0.
    pub fn rank(self, module: &Module, at: &Builder) -> Value {
        let along = |axis: i32| position(module, at, neutral::THREAD_INDEX, axis);
        match self {
            Self::Gang => at.add(at.mul(along(1), Self::Worker.size(module, at)), along(0)),
            Self::Worker => along(0),
            Self::Lane => Value::i32(0),
        }
    }

    /// The rank and the size, as `i64`.
    pub fn threads(self, module: &Module, at: &Builder) -> (Value, Value) {
        (at.zext(self.rank(module, at), Type::i64()), at.zext(self.size(module, at), Type::i64()))
    }

    pub fn is_leader(self, module: &Module, at: &Builder) -> Value {
        at.eq(self.rank(module, at), Value::i32(0))
    }

    pub fn meet(self, module: &Module, at: &Builder) {
        if self == Self::Lane {
            return;
        }
        let meet = helper(module, &self.meeting_name(), Type::function(Type::void(), &[]), |at, _| {
            let size = self.size(module, at);
            let is_wide = at.ugt(size, Value::i32(warp()));
            let meet = |mask: Value| _ = at.call_named(module, neutral::WARP_BARRIER, Type::void(), &[mask]);
            let in_part = || meet(lane_and_mask(module, at, size).1);
            let in_warp = || at.either(warp_is_together(module, at), || meet(all_lanes()), in_part);
            at.either(is_wide, || block_barrier(module, at), in_warp);
            None
        });
        at.call(meet, &[]);
    }

    fn meeting_name(self) -> String {
        format!("gw.meet.{self:?}")
    }

    /// The team whose [`Self::meet`] an instruction is.
    pub fn meeting_at(instruction: Value) -> Option<Self> {
        let name = instruction.callee()?.name();
        [Self::Gang, Self::Worker].into_iter().find(|team| team.meeting_name() == name)
    }

    /// The leader's value.
    pub fn broadcast(self, module: &Module, at: &Builder, value: Value) -> Value {
        let ty = value.ty();
        let broadcast = helper(
            module,
            &format!("gw.broadcast.{ty:?}"),
            Type::function(ty, &[ty, Type::i32()]),
            |at, parameters| {
                let (value, size) = (parameters[0], parameters[1]);
                let through_memory = || {
                    let slot = shared(module, module.size_of(ty));
                    at.when(Self::Gang.is_leader(module, at), || _ = at.store(value, slot));
                    block_barrier(module, at);
                    let result = at.load(ty, slot);
                    block_barrier(module, at);
                    result
                };
                let in_warp = || {
                    let (lane, mask) = lane_and_mask(module, at, size);
                    shuffle(module, at, mask, value, at.and(lane, at.sub(Value::i32(0), size)))
                };
                Some(at.choose(at.ugt(size, Value::i32(warp())), through_memory, in_warp))
            },
        );
        at.call(broadcast, &[value, self.size(module, at)])
    }
}

/// This gang's number among all, and how many there are, as `i64`.
pub fn gang_number(module: &Module, at: &Builder) -> (Value, Value) {
    let along = |primitive: &str, axis: i32| at.zext(position(module, at, primitive, axis), Type::i64());
    (0..3).rev().fold((Value::i64(0), Value::i64(1)), |(number, count), axis| {
        let size = along(neutral::GRID_SIZE, axis);
        (at.add(at.mul(number, size), along(neutral::BLOCK_INDEX, axis)), at.mul(count, size))
    })
}
