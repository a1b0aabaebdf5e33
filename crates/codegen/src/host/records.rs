//! The constant records of [`gangway_abi`], field by field in its order.

use crate::Settings;
use crate::gpu::HostGlobal;
use gangway_abi::message::{self, Message};
use gangway_abi::{VERSION, entry};
use gangway_inspect::code::model::Clause;
use gangway_ir::Region;
use gangway_link::neutral::image_symbol;
use gangway_llvm::{Builder, Module, Type, Value};
use std::cell::RefCell;
use std::collections::HashMap;

/// The first priority that programs may use, so that their constructors find the unit registered.
const REGISTER_PRIORITY: i32 = 101;

pub struct Records<'a> {
    module: &'a Module,
    pub(super) settings: &'a Settings,
    strings: RefCell<HashMap<String, Value>>,
}

pub fn word(value: u32) -> Value {
    Type::i32().constant(value.into())
}

/// Its address and its length.
pub fn constant_list(module: &Module, elements: &[Value]) -> [Value; 2] {
    let address = elements.first().map(|first| module.add_constant("gw.list", first.ty().array_of(elements)));
    [address.unwrap_or(Value::null()), Value::i64(elements.len() as i64)]
}

impl<'a> Records<'a> {
    pub fn new(module: &'a Module, settings: &'a Settings) -> Self {
        Self { module, settings, strings: RefCell::default() }
    }

    pub fn string(&self, text: &str) -> Value {
        *self.strings.borrow_mut().entry(text.to_owned()).or_insert_with(|| self.module.add_string(text))
    }

    pub fn record(&self, name: &str, fields: &[Value]) -> Value {
        self.module.add_constant(name, Value::structure(fields))
    }

    pub fn site(&self, region: &Region, line: u32, end_line: u32) -> Value {
        let [file, function, name] = [&*region.span.file, &region.function, &region.name].map(|text| self.string(text));
        self.record("gw.site", &[file, function, name, word(line), word(end_line)])
    }

    pub fn clause(&self, clause: &Clause, flags: u32) -> Value {
        let own = [self.string(&clause.text), word(clause.action as u32), word(flags)];
        self.record("gw.clause", &[&own[..], &clause.deep].concat())
    }

    pub fn image(&self) -> Value {
        self.hidden(&image_symbol(&self.settings.unit_key))
    }

    /// A symbol that another object of the same executable or library defines.
    pub fn hidden(&self, symbol: &str) -> Value {
        self.module.global(symbol).unwrap_or_else(|| {
            let declared = self.module.add_global(symbol, Type::i8(), 0);
            declared.hide();
            declared
        })
    }

    pub fn register(&self, globals: &[HostGlobal], messages: &[Message]) {
        let (module, settings) = (self.module, self.settings);
        let entries: Vec<Value> = globals
            .iter()
            .map(|global| Value::structure(&[self.string(&global.key), self.string(&global.name), global.address]))
            .collect();
        let list = entries
            .first()
            .map_or(Value::null(), |first| module.add_constant("gw.globals", first.ty().array_of(&entries)));
        let numbers = [VERSION, settings.devices, settings.options.bits(), globals.len() as u32].map(word);
        let feedback = self.string(&message::encode(messages));
        let addresses = [list, self.string(&settings.file), feedback, self.hidden("__dso_handle")];
        let unit = self.record("gw.unit", &[numbers, addresses].concat());
        let [register, withdraw] = [entry::REGISTER, entry::UNREGISTER].map(|name| {
            let function = module.add_function("gw.registration", Type::function(Type::void(), &[]));
            function.value().internalise();
            let at = Builder::at_end(function.append_block());
            at.call_named(module, name, Type::void(), &[unit]);
            at.ret(None);
            function
        });
        module.add_constructor(register, REGISTER_PRIORITY);
        module.add_destructor(withdraw, REGISTER_PRIORITY);
    }
}
