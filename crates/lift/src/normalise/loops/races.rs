//! Loops that are declared parallel, and whose iterations would race.

use super::{Context, Finder, auto};
use crate::code::counted::CountedLoop;
use crate::code::hoist::Hoister;
use crate::code::model::{Body, Input};
use gangway_abi::UnitOptions;
use gangway_directives::{Diagnostic, Span};
use gangway_front::table::{LoopClauses, LoopMode};
use gangway_ir::Remark;
use gangway_llvm::{Block, Builder, Cfg, NaturalLoop, Value};

impl Finder<'_> {
    pub(super) fn order_shared_scratch(&mut self, hoister: &Hoister, body: Option<&Body>) {
        for natural in Cfg::new(self.function).loops() {
            let header = natural.header;
            if self.directive(header).is_some_and(|(each, _)| each.is_concurrent)
                && self.mode(header) == LoopMode::Independent
                && let Some(name) = self.analysis(hoister, body, header, None).shared_scratch(&natural)
            {
                let message = format!("iterations set the same elements of `{name}`, so this loop runs in order");
                self.keep_in_order(&natural, message, "use a small array, and name it in `local`");
            }
        }
    }

    /// For the `do concurrent` with these headers, whose iterations may use the same slots of an array: always, or where
    /// the host finds `condition` true.
    pub fn share_slots(&mut self, body: &mut Body, headers: &[Block], array: &str, condition: Option<Value>) {
        let Some(natural) = Cfg::new(self.function).loops().into_iter().find(|it| headers.contains(&it.header)) else {
            return;
        };
        if let Some(mut condition) = condition {
            // The host's part of `kernels` launches the loop, and so needs the answer.
            if self.context == Context::Kernels {
                let (input, at) =
                    (body.add_input(self.unit.module, Input::of(condition)), self.function.entry().terminator());
                let at = Builder::before(at);
                condition = auto::keep(
                    self.unit,
                    &at,
                    self.tested.get(&natural.header).map_or(input, |&any| at.or(any, input)),
                );
            }
            self.tested.extend(natural.blocks.iter().map(|&block| (block, condition)));
            self.note(self.line_of(&natural), Remark::InOrderIfScratch(array.into()));
        } else if self.mode(natural.header) == LoopMode::Independent {
            let message =
                format!("iterations may set and read the same elements of `{array}`, so this loop runs in order");
            self.keep_in_order(&natural, message, "name it in `shared` if each has its own, or else in `local`");
        }
    }

    /// The loops inside stay in order too, since their gangs could not wait for each other.
    fn keep_in_order(&mut self, natural: &NaturalLoop, message: String, help: &str) {
        let Some((_, span)) = self.directive(natural.header) else { return };
        let construct = self.marked[&natural.header].0;
        let members = self.marked.iter().filter(|(inner, own)| own.0 == construct || natural.blocks.contains(inner));
        self.kept_in_order.extend(members.map(|(&inner, _)| inner));
        self.unit.warnings.borrow_mut().push(Diagnostic::warning(span.clone(), message).with_help(help));
    }

    /// Warns if a loop is certain to race. In order is one of the ways that it may run, and the only right one. Those
    /// inside that may run so are found now, since that leaves their lanes to others.
    pub(super) fn look_for_races(&mut self, hoister: &Hoister, body: Option<&Body>, shape: CountedLoop) {
        let leaves_open = |each: &LoopClauses| each.gang.is_none() && !each.worker && !each.vector && each.depth <= 1;
        // The checkers are there to show the race.
        let is_checked = self.unit.options.intersects(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE);
        let scope = shape.scope();
        for natural in Cfg::new(self.function).loops().into_iter().filter(|each| scope.has(each.header)) {
            let (header, is_inner) = (natural.header, natural.header != shape.header);
            let is_open = self.mode(header) == LoopMode::Independent
                && self.directive(header).is_some_and(|(each, _)| leaves_open(&each.gpu) && leaves_open(&each.cpu));
            let span = Span::new(self.span.file.clone(), self.line_of(&natural));
            let warn = || self.analysis(hoister, body, header, None).warning(&natural, &span);
            let Some(mut warning) = (!is_inner || is_open && !is_checked).then(warn).flatten() else { continue };
            if is_inner {
                self.kept_in_order.insert(header);
                warning.message += ", so it runs in order";
            }
            self.unit.warnings.borrow_mut().push(warning);
        }
    }
}
