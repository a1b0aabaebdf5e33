//! Finds the loops under a loop directive and rewrites their headers.

use gangway_directives::{Diagnostic, Dialect};

use super::counting::{Rewrite, rewrite};
use super::header::{self, Header};
use super::source::{Pragma, Source, Tokens};
use super::writer::Writer;
use super::{statement, token};
use crate::lower::Opened;
use crate::marker;
use crate::readings::redundant_loop;
use crate::table::{Compute, Kind, Loop, LoopMode, Role};

/// One `for` of a nest.
pub struct Level<'a> {
    /// Where its statement starts, with the pragmas and braces before it.
    lead: usize,
    keyword: usize,
    body: Tokens,
    exits: Vec<usize>,
    pub variable: &'a str,
    /// The variable has a `private` item, and the body assigns that copy.
    pub is_shared: bool,
}

/// Finds `depth` nested loops in the statement at `start`.
pub fn find<'a>(
    source: &Source<'a>,
    start: usize,
    depth: usize,
    force: bool,
    name: &str,
) -> Result<Vec<Level<'a>>, Diagnostic> {
    let mut levels: Vec<Level> = Vec::new();
    let mut lead = start;
    while levels.len() < depth {
        let nested = !levels.is_empty();
        let Some(keyword) = sole_loop(source, lead, force && nested)? else {
            let directive = source.span(start - 1);
            return Err(if nested {
                let message =
                    format!("`{name}` needs {depth} tightly nested `for` loops here, and finds {}", levels.len());
                let error = Diagnostic::error(directive, message);
                if force {
                    error
                } else {
                    error.with_help("`collapse(force:n)` allows other statements between the loops")
                }
            } else {
                Diagnostic::error(directive.at_word(name), format!("`{name}` must be followed by a `for` loop"))
            });
        };
        let body = source.after(keyword + 1);
        let statement::Statement { end, mut exits } = statement::scan(source, body)?;
        exits.retain(|&jump| !source.is(jump, "continue"));
        let variable = header::variable(source, keyword);
        levels.push(Level { lead, keyword, body: body..end, exits, variable, is_shared: false });
        lead = body;
    }
    Ok(levels)
}

/// The `for` that is all of the statement at `at` but braces, or with `force` the only loop in its block.
fn sole_loop(source: &Source, mut at: usize, force: bool) -> Result<Option<usize>, Diagnostic> {
    loop {
        at = source.skip_pragmas(at);
        if !source.is(at, "{") {
            return Ok((source.is(at, "for") && source.is(at + 1, "(")).then_some(at));
        }
        let (close, mut statements) = (source.partner(at), Vec::new());
        at = source.skip_pragmas(at + 1);
        while at < close {
            statements.extend((!source.is(at, ";")).then_some(at));
            at = source.skip_pragmas(statement::scan(source, at)?.end);
        }
        if force && statements.len() > 1 {
            statements.retain(|&start| source.is(start, "for"));
        }
        let [only] = statements[..] else { return Ok(None) };
        at = only;
    }
}

impl<'a> Writer<'a> {
    /// Whether the body may call something that names the loop's variable: a lambda that has captured it, or any
    /// function if it is a global.
    pub fn is_reached_by_callee(&self, level: &Level) -> bool {
        let (source, name) = (self.source, level.variable);
        let is_assigned = source.names(level.keyword + 2, name) && source.is(level.keyword + 3, "=");
        if !is_assigned || !level.body.clone().any(|at| is_call(source, at)) {
            return false;
        }
        let Some(declared) = self.scopes.declaring_block(name) else {
            return self.scopes.is_global(name, level.keyword);
        };
        let captures = |at: usize| {
            let body = || source.outer(at..level.keyword).find(|&next| source.is(next, "{"));
            source.is(at, "[")
                && source.inside(at).any(|each| source.is(each, "&"))
                && matches!(source.text(source.after(at)), "(" | "{")
                && body().is_some_and(|body| source.mentions(source.inside(body), name))
        };
        (declared..level.keyword).any(captures)
    }

    /// Rewrites the nest and walks its statement, which is `tokens`.
    pub fn loop_nest(&mut self, opened: &Opened, levels: &[Level<'a>], tokens: Tokens) -> Result<(), Diagnostic> {
        let source = self.source;
        let id = opened.parts[opened.parts.len() - 1].id;
        let mut rewrites = self.rewrites(id, levels)?.into_iter();
        let invariant = invariant_depth(source, levels);
        if invariant < levels.len() && rewrites.len() > 0 {
            self.limit_depth(id, invariant, levels[invariant].keyword);
        }
        let rewrites: Vec<_> = levels.iter().map(|_| rewrites.next()).collect();
        let mut walked = tokens.start;
        for (depth, (level, rewrite)) in levels.iter().zip(&rewrites).enumerate() {
            let hints = self.take_hints(walked..level.keyword, level.lead, depth > 0)?;
            let marker = format!("{}({id}, {depth}, 0);", marker::BODY);
            let last = level.body.start - 1;
            if let Some(rewrite) = rewrite {
                // The bounds of joined loops are computed before the outermost starts.
                let computed = if depth == 0 { 0..invariant } else { depth.max(invariant)..depth + 1 };
                self.edits.insert_before(level.keyword, "{", level.keyword);
                for (inner, rewrite) in computed.filter_map(|inner| Some((inner, rewrites.get(inner)?.as_ref()?))) {
                    self.edits.insert_before(level.keyword, &rewrite.setup, levels[inner].keyword);
                }
                let Rewrite { start, header, variable, value, following, .. } = rewrite;
                let variable = if level.is_shared { &format!("{} = {value};", level.variable) } else { variable };
                self.edits.insert_before(level.keyword, &format!("{start}{hints}"), level.keyword);
                // The body declares a variable of its own, which hides the one that `lastprivate` names.
                let items = &self.builder.table.constructs[id].items;
                let is_kept = items.iter().any(|item| item.role == Role::LastPrivate && item.text == level.variable);
                let kept = if is_kept { format!("{} = {following};", level.variable) } else { String::new() };
                self.edits.replace(level.keyword..last + 1, &format!("{header} {{ {marker} {kept}{variable}"));
            } else {
                self.edits.insert_before(level.keyword, &format!("{{{hints}"), level.keyword);
                self.walk(level.keyword..last + 1);
                self.edits.insert_after(last, &format!("{{ {marker}"));
            }
            walked = level.body.start;
        }
        // Inside a `target` region, the variables of these constructs' loops outlive them.
        let construct = &self.builder.table.constructs[id];
        let keeps_variables = construct.dialect == Dialect::OpenMp
            && !construct.name.starts_with("target")
            && (construct.name.ends_with("simd") || construct.name.ends_with("loop"));
        for (level, rewrite) in levels.iter().zip(&rewrites).rev() {
            self.walk(walked..level.body.end);
            let finish = rewrite.as_ref().filter(|_| keeps_variables).map_or("", |rewrite| &rewrite.finish);
            self.edits.insert_after(level.body.end - 1, &format!("}} {finish} }}"));
            walked = level.body.end;
        }
        self.walk(walked..tokens.end);
        Ok(())
    }

    /// Walks up to a loop, and takes out the pragmas just before it. Those for the host compiler are given back,
    /// to be put before the new header.
    fn take_hints(&mut self, tokens: Tokens, lead: usize, is_inner: bool) -> Result<String, Diagnostic> {
        let source = self.source;
        let first = (lead..tokens.end).rev().take_while(|&at| source.is_pragma(at)).last().unwrap_or(tokens.end);
        self.walk(tokens.start..first);
        let mut hints = String::new();
        for at in first..tokens.end {
            match source.pragma(at) {
                None => hints += &format!("\n{}", source.text(at)),
                Some(Pragma { dialect: Dialect::OpenAcc, text: Ok(text) })
                    if is_inner && let Some(warning) = redundant_loop(text, source.language, source.span(at)) =>
                {
                    self.builder.warnings.push(warning)
                }
                Some(pragma) if !self.yields_to_openacc(pragma) && !self.asks_nothing(at) => {
                    return Err(source.error(at, "this loop already belongs to the directive above it"));
                }
                Some(_) => {}
            }
            self.edits.remove(at);
        }
        Ok(hints)
    }

    fn nest_mut(&mut self, id: usize) -> Option<&mut Loop> {
        if let Kind::Loop(nest) = &mut self.builder.table.constructs[id].kind { Some(nest) } else { None }
    }

    /// New headers for all the loops, or none if the nest is to stay as it is.
    fn rewrites(&mut self, id: usize, levels: &[Level<'a>]) -> Result<Vec<Rewrite>, Diagnostic> {
        let source = self.source;
        let placed = self.builder.place(id);
        let compute = placed.compute.map(|(_, kind)| kind);
        let Some(nest) = self.nest_mut(id) else { return Ok(Vec::new()) };
        let default = if compute == Some(Compute::Kernels) { LoopMode::Auto } else { LoopMode::Independent };
        let modes = [nest.gpu.mode.unwrap_or(default), nest.cpu.mode.unwrap_or(default)];
        if modes == [LoopMode::Seq; 2] {
            return Ok(Vec::new());
        }
        let promised = modes.contains(&LoopMode::Independent) && compute != Some(Compute::Serial);
        if !promised && levels.iter().any(|level| may_move_limit(source, level)) {
            if compute == Some(Compute::Serial) {
                self.builder.make_sequential(placed);
            }
            return Ok(Vec::new());
        }
        let jump = levels.iter().find_map(|level| level.exits.first().copied());
        if let Some(jump) = jump.filter(|_| promised && self.builder.may_be_left(placed)) {
            let message = self.builder.allow_exit(placed, source.text(jump));
            let span = source.span(jump).at_word(source.text(jump));
            self.builder.warnings.extend(message.map(|message| Diagnostic::warning(span, message)));
            return Ok(Vec::new());
        }
        // Lift counts these itself.
        let steps_evenly = |level: &Level| {
            header::has_several_steps(source, level.keyword) && change_of_limit(source, level).is_none()
        };
        if jump.is_none() && levels.iter().any(steps_evenly) {
            return Ok(Vec::new());
        }
        let rewrite = |(depth, level)| Ok(rewrite(source, &countable(source, level)?, &format!("{id}_{depth}")));
        match levels.iter().enumerate().map(rewrite).collect() {
            Err(_) if compute == Some(Compute::Serial) => {
                self.builder.make_sequential(placed);
                Ok(Vec::new())
            }
            Err(_) if !promised => Ok(Vec::new()),
            result => result,
        }
    }

    /// Joins only the `depth` loops outside the one at `keyword`.
    fn limit_depth(&mut self, id: usize, depth: usize, keyword: usize) {
        if let Some(nest) = self.nest_mut(id) {
            for clauses in [&mut nest.gpu, &mut nest.cpu].into_iter().filter(|clauses| clauses.depth > depth) {
                clauses.depth = depth;
                clauses.tile.clear();
            }
        }
        let message = "the bounds of this loop change inside the nest, so it is not joined with the loops around it";
        self.builder.warnings.push(Diagnostic::warning(self.source.span(keyword).at_word("for"), message));
    }
}

/// The condition and the increment of a loop.
fn repeated_tokens(source: &Source, level: &Level) -> Tokens {
    let header = source.inside(level.keyword + 1);
    source.split(header.clone(), ";").get(1).map_or(header.end, |condition| condition.start)..header.end
}

/// Whether this token opens the arguments of a call.
fn is_call(source: &Source, at: usize) -> bool {
    source.is(at, "(")
        && source.is_word(at - 1)
        && !matches!(source.before(at), "for" | "if" | "while" | "switch" | "sizeof")
}

/// Whether the body could change the limit or the step in a way that its text does not show. Lift can tell.
fn may_move_limit(source: &Source, level: &Level) -> bool {
    let follows_value = |at: usize| source.is_word(at - 1) || matches!(source.before(at), ")" | "]");
    let is_indirect = |at: usize| match source.text(at) {
        "(" => is_call(source, at),
        "*" | "&" => !follows_value(at) && source.kind(at - 1) != Some(token::Kind::Literal),
        _ => false,
    };
    let mut repeated = repeated_tokens(source, level);
    let has_names = repeated.clone().any(|at| source.is_word(at) && !source.is(at, level.variable));
    has_names && level.body.clone().any(is_indirect)
        || repeated.any(|at| is_indirect(at) || matches!(source.text(at), "." | "->" | "["))
}

/// The first token of the body that changes what the condition or the increment names.
fn change_of_limit(source: &Source, level: &Level) -> Option<usize> {
    let mut repeated = repeated_tokens(source, level).filter(|&at| source.is_word(at));
    repeated.find_map(|word| {
        if !matches!(source.before(word), "." | "->") {
            return source.assignment_to(level.body.clone(), source.text(word));
        }
        let is_same_member = |at: usize| (0..3).all(|back| source.text(at - back) == source.text(word - back));
        let is_changed = |at: usize| {
            matches!(source.text(at + 1), "++" | "--" | "=" | "+=" | "-=") || matches!(source.text(at - 3), "++" | "--")
        };
        level.body.clone().find(|&at| is_same_member(at) && is_changed(at))
    })
}

/// The header of a loop whose trips can be counted beforehand.
fn countable<'a>(source: &Source<'a>, level: &Level<'a>) -> Result<Header<'a>, Diagnostic> {
    let refuse =
        |at, message: String| source.error(at, message).with_help("a loop with a `seq` clause may have any form");
    let uncountable = |at, reason| refuse(at, format!("cannot count the iterations of a parallel loop: {reason}"));
    if let Some(&jump) = level.exits.first() {
        let line = source.line(level.keyword);
        return Err(refuse(jump, format!("`{}` cannot leave the parallel loop at line {line}", source.text(jump))));
    }
    let header = header::parse(source, level.keyword).map_err(|reason| uncountable(level.keyword, reason))?;
    match change_of_limit(source, level) {
        Some(at) => Err(uncountable(at, format!("its body changes `{}`", source.text(at)))),
        None => Ok(header),
    }
}

/// How many of the outer loops have headers that depend on nothing that is set inside the nest.
fn invariant_depth(source: &Source, levels: &[Level]) -> usize {
    let varies = |depth: usize| {
        let (level, outer) = (&levels[depth], &levels[..depth]);
        let mut words =
            source.inside(level.keyword + 1).filter(|&at| source.is_word(at) && source.names(at, source.text(at)));
        words.any(|word| {
            let name = source.text(word);
            let is_set = |at| source.names(at, name) && source.declares(at);
            outer.iter().zip(&levels[1..]).any(|(outer, inner)| {
                let between = outer.body.start..inner.keyword;
                outer.variable == name
                    || name != level.variable
                        && (between.clone().any(is_set) || source.assignment_to(between, name).is_some())
            })
        })
    };
    (1..levels.len()).find(|&depth| varies(depth)).unwrap_or(levels.len())
}
