//! Passing the allocatable components of a Fortran structure as arrays of their own.
//!
//! Their descriptors are read on the host, so a kernel treats them like any other array's, `kernels` need not fetch
//! bounds from the device, and a structure that only holds arrays is never mapped. A pointer component is left
//! alone, since device code may have aimed it elsewhere.

use super::{Binder, Pointer};
use crate::code::memory::{Uses, base_of, constant_offset, is_block_copy, or_zeros, written_address};
use crate::code::model::{Body, Input};
use crate::code::shape::{Shape, Ty, descriptor};
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::Action;
use gangway_llvm::Value;
use std::collections::HashMap;

struct Component {
    path: String,
    offset: i64,
    ty: Ty,
}

fn allocatable_arrays(ty: Ty, path: &str, offset: i64) -> Vec<Component> {
    match ty.shape() {
        Shape::Descriptor { .. } if ty.is_allocatable_array() => vec![Component { path: path.into(), offset, ty }],
        Shape::Record { members, .. } => members
            .iter()
            .flat_map(|each| allocatable_arrays(each.ty, &format!("{path}%{}", each.name), offset + each.offset))
            .collect(),
        _ => Vec::new(),
    }
}

impl Binder<'_> {
    /// `call` is the pointer's value inside the construct. True if nothing else of the structure is used.
    pub(super) fn open_record(&mut self, body: &mut Body, pointer: &Pointer, call: Value) -> bool {
        let Some(variable) = pointer.variable.as_ref().filter(|_| self.unit.is_fortran()) else { return false };
        let record = match variable.ty.shape() {
            Shape::Record { .. } if variable.address == pointer.host => variable.ty,
            Shape::Pointer(target) if pointer.origin == Origin::Held(variable.address) => target,
            _ => return false,
        };
        let (module, uses) = (self.unit.module, Uses::of(call));
        let action = self.action_on(variable.address);
        let is_device_address = action == Some(Action::DevicePtr);
        if !uses.escapes.is_empty() || uses.merged || is_device_address || self.may_be_unmapped(variable.address) {
            return false;
        }
        let offset_of = |address: Value| Some(constant_offset(module, address)).filter(|&(root, _)| root == call);
        let mut reads = uses.reads.clone();
        let replaces_whole = uses.writes.iter().any(|write| !write.is_store() && !write.is_atomic());
        for component in allocatable_arrays(record, &variable.name, 0).into_iter().filter(|_| !replaces_whole) {
            let bytes = component.offset..component.offset + component.ty.bytes().unwrap_or(0) as i64;
            let is_inside = |address: Value| offset_of(address).is_some_and(|(_, offset)| bytes.contains(&offset));
            let is_changed = uses.writes.iter().filter_map(|&write| written_address(write)).any(is_inside);
            let is_copied = reads.iter().any(|&read| is_block_copy(read));
            let own = |read: &mut Value| read.is_load() && is_inside(read.operand(0));
            let is_split = |load: &Value| !load.is_load() || !load.ty().is_struct() && !load.ty().is_array();
            if !is_changed && !is_copied && reads.iter().all(is_split) {
                let loads: Vec<Value> = reads.extract_if(.., own).collect();
                self.pass_component(body, pointer, &component, &loads);
            }
        }
        let is_opened = reads.len() < uses.reads.len();
        is_opened && reads.is_empty() && uses.writes.is_empty()
    }

    fn pass_component(&mut self, body: &mut Body, parent: &Pointer, component: &Component, loads: &[Value]) {
        let (module, Shape::Descriptor { element, .. }) = (self.unit.module, component.ty.shape()) else { return };
        if loads.is_empty() {
            return;
        }
        let at = self.before_entry();
        let mut handle = at.offset_by(parent.host, component.offset);
        if !base_of(parent.host).is_alloca() && !parent.host.is_constant() {
            handle = at.select(at.is_nonzero(parent.host), handle, Value::null());
        }
        // A variable is known by its address, and the first component has its parent's.
        let handle = at.freeze(handle);
        let mut inputs = HashMap::new();
        for &load in loads {
            let offset = constant_offset(module, load.operand(0)).1 - component.offset;
            let input = *inputs.entry((offset, load.ty())).or_insert_with(|| {
                let value = at.load(load.ty(), at.offset_by(or_zeros(module, &at, handle), offset));
                self.loads.push(value);
                let input = if offset == 0 {
                    let data = self.component_data(parent, component, handle, value);
                    self.describe(data)
                } else {
                    let likely = element.bytes().filter(|_| offset == descriptor::stride(0));
                    Input { likely: likely.map(|bytes| bytes as i64), ..Input::of(value) }
                };
                body.add_input(module, input)
            });
            load.replace_and_erase(input);
        }
    }

    /// The stand-in for a component's data, which belongs to the clause that names the component if there is one.
    fn component_data(&mut self, parent: &Pointer, component: &Component, handle: Value, host: Value) -> Value {
        let module = self.unit.module;
        let is_own = |named: Value| {
            let (root, offset) = constant_offset(module, named);
            let (start, skipped) = constant_offset(module, parent.host);
            let is_same = root == start || self.variables.data_origin(module, root) == parent.origin;
            is_same && offset == skipped + component.offset
        };
        let stated = self.directive.clauses.iter().position(|clause| clause.handle.is_some_and(is_own));
        self.named.extend(stated.map(|index| (handle, index)));
        let variable = Variable { address: handle, name: component.path.clone(), ty: component.ty };
        let (origin, descriptor) = (Origin::Held(handle), Some(handle));
        self.stand_in(Pointer { host, origin, variable: Some(variable), descriptor, result: false })
    }
}
