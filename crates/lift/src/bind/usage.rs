//! What a construct does with the data behind one of its inputs, as far as its clause depends on it.

use crate::code::effects::may_use_globals;
use crate::code::memory::{Uses, base_of, constant_offset, is_block_copy};
use crate::code::model::Body;
use crate::code::shape::{Member, Shape, Ty};
use gangway_llvm::{Block, Cfg, Module, Opcode, Type, Value};
use std::collections::HashSet;
use std::ops::Range;

/// Whether code that cannot be seen here gets the address, and so whatever the data points to.
pub fn is_given_to_routine(uses: &Uses) -> bool {
    // A descriptor for a routine's argument is filled with a store, or as a value.
    let is_passed_on =
        |user: &Value| user.is(Opcode::LLVMInsertValue) || user.is_store() && base_of(user.operand(1)).is_alloca();
    let body = uses.escapes.iter().find(|user| is_passed_on(user)).map(|user| user.block().function().instructions());
    uses.reads.iter().chain(&uses.escapes).copied().chain(body.into_iter().flatten()).any(may_use_globals)
}

/// What is known of a whole construct.
pub struct Overview {
    /// The blocks that run whenever the loops around them have iterations.
    certain: HashSet<Block>,
    pub may_use_globals: bool,
}

impl Overview {
    pub fn of(body: &Body) -> Self {
        let cfg = Cfg::new(body.function);
        let returns: Vec<Block> = cfg.order.iter().copied().filter(|it| it.terminator().is(Opcode::LLVMRet)).collect();
        let (loops, mut certain) = (cfg.loops(), HashSet::new());
        for &block in &cfg.order {
            let around = loops.iter().rfind(|each| each.header != block && each.blocks.contains(&block));
            let ends = around.map_or(&returns, |each| &each.latches);
            if around.is_none_or(|each| certain.contains(&each.header))
                && ends.iter().all(|&end| cfg.dominates(block, end))
            {
                certain.insert(block);
            }
        }
        Self { certain, may_use_globals: body.function.instructions().into_iter().any(may_use_globals) }
    }

    /// Whether the construct is sure to follow a pointer, so that its data must be present.
    pub fn surely_follows(&self, uses: &Uses) -> bool {
        !uses.merged && uses.reads.iter().chain(&uses.writes).any(|access| self.certain.contains(&access.block()))
    }
}

/// Whether pointers or descriptors in the data may be assigned.
pub fn assigns_pointers(uses: &Uses) -> bool {
    let holds_address = |ty: Type| ty.is_pointer() || ty.fields().first().is_some_and(|first| first.is_pointer());
    uses.writes.iter().any(|&write| is_block_copy(write) || write.is_store() && holds_address(write.operand(0).ty()))
}

/// Whether every access stays within so many bytes of the pointer, as far as constants show.
pub fn stays_within(module: &Module, pointer: Value, uses: &Uses, bytes: i64) -> bool {
    uses.reads.iter().chain(&uses.writes).all(|access| {
        let place = access.accessed().map(|(address, _)| constant_offset(module, address));
        place.is_some_and(|(root, offset)| root == pointer && offset < bytes)
    })
}

/// The bytes around a pointer that the code surely takes for one object. After a cast down, they exceed the declared type.
pub fn viewed_bytes(module: &Module, pointer: Value) -> Range<i64> {
    let view = |user: Value| {
        let is_member = user.is_gep() && user.indexed_type().is_struct();
        let (address, ty) = if is_member { (user.operand(0), user.indexed_type()) } else { user.accessed()? };
        let (root, offset) = constant_offset(module, address);
        (root == pointer).then(|| offset..offset + module.size_of(ty) as i64)
    };
    Uses::of(pointer).all().filter_map(view).fold(0..0, |all, each| all.start.min(each.start)..all.end.max(each.end))
}

/// The bytes from the first to the last member that is used of a structure, and whether those are two members.
pub fn used_members(module: &Module, structure: Value, uses: &Uses, ty: Ty) -> Option<(Range<i64>, bool)> {
    let (Shape::Record { members, .. }, true) = (ty.shape(), uses.escapes.is_empty() && !uses.merged) else {
        return None;
    };
    let bytes = |member: &Member| Some(member.offset..member.offset + member.ty.bytes()? as i64);
    let mut used: Vec<Range<i64>> = Vec::new();
    for user in structure.users() {
        let names_member = user.is_gep() && user.indexed_type().is_struct() && user.operand(1).is_zero();
        let (offset, address) = if names_member { (user.offset_terms(module)?.constant, user) } else { (0, structure) };
        let member = members.iter().rfind(|member| member.offset <= offset)?;
        let is_aggregate =
            matches!(member.ty.shape(), Shape::Array { .. } | Shape::Record { .. } | Shape::Descriptor { .. });
        let fits = |access: &Value| {
            access.accessed().is_some_and(|(_, ty)| Some(module.stored_size_of(ty)) <= member.ty.bytes())
        };
        // Programs walk from a scalar member to the next, and a byte offset or a block copy may reach any.
        let stays = match (names_member, user.is_gep()) {
            (true, _) => address.users().iter().all(|each| fits(each) || is_aggregate && each.is_gep()),
            (false, true) => {
                let step = user.indexed_type();
                let is_next_structure = Some(module.size_of(step)) == ty.bytes() && !user.operand(1).is_zero();
                is_aggregate && step != Type::i8() && !is_next_structure
            }
            (false, false) => fits(&user),
        };
        let is_alone = members.iter().filter(|other| other.offset == member.offset).count() == 1;
        used.push(bytes(member).filter(|_| stays && is_alone)?);
    }
    let hull =
        used.iter().map(|each| each.start).min()?..used.iter().map(|each| each.end).max()?.min(ty.bytes()? as i64);
    Some((hull, used.iter().any(|each| *each != used[0])))
}
