//! Telling LLVM which of a kernel's arrays are distinct. It sees only addresses in a parameter block.

use crate::Instance;
use gangway_ir::Storage;
use gangway_ir::nest::Base;
use gangway_llvm::Metadata;
use std::collections::BTreeMap;

pub fn mark_arrays_apart(instance: &Instance) {
    let (code, domain) = (&instance.plan.code, Metadata::self_referential(&[]));
    let common = || code.references().filter(|each| each.array.storage == Storage::Common && !each.facts.is_unchanging);
    let written = common().filter(|each| each.access.write).map(|each| each.access.base);
    let scopes: BTreeMap<Base, Metadata> = written.map(|base| (base, Metadata::self_referential(&[domain]))).collect();
    let mut lists = BTreeMap::new();
    for each in common() {
        let (access, base) = (instance.table.accesses[each.id.0], each.access.base);
        let apart = *lists.entry(base).or_insert_with(|| {
            let others = scopes.iter().filter(|&(&other, _)| !code.may_overlap(base, other));
            Metadata::node(&others.map(|(_, &scope)| scope).collect::<Vec<_>>())
        });
        access.set_metadata("noalias", Some(apart));
        access.set_metadata("alias.scope", scopes.get(&base).map(|&scope| Metadata::node(&[scope])));
    }
}
