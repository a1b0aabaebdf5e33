//! CUDA Fortran's `shared` variables, which its code asks for by key and size.

use crate::graph;
use crate::neutral::{LAUNCH_SHARED, SHARED_SECTION};
use gangway_llvm::{Module, Type};

/// `ptr (i64 key, i64 bytes)`. The key 0 means the bytes that the launch gives.
const REQUEST: &str = "__gw_cuda_shared";

pub fn define(module: &Module) {
    for call in graph::calls_of(module, REQUEST) {
        let (Some(key), Some(bytes)) = (call.operand(0).as_int(), call.operand(1).as_int()) else { continue };
        let (name, bytes) =
            if key == 0 { (LAUNCH_SHARED.into(), 0) } else { (format!("gw.shared.{key}"), bytes.max(1)) };
        call.replace_and_erase(module.global(&name).unwrap_or_else(|| {
            let ty = Type::i8().array(bytes as u64);
            let global = module.add_global(&name, ty, 0);
            global.set_initialiser(Some(ty.undef()));
            global.set_section(SHARED_SECTION);
            global.aligned(16)
        }));
    }
}
