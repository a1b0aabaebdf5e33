//! The C spelling.

use super::{Spelling, Text, list};
use crate::Files;
use crate::model::{Directive, Expr, Header, Item, Op, Procedure, Program, Span, Stmt, Storage, Type, Var, Variable};

const PRELUDE: &str = "\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int zero;
static long checksum;

static void mix(long value) { checksum = (checksum * 31 + value) % 1000000007; }

#define HELPERS(T) \\
  void fill_##T(T *a, long n, long salt) { for (long i = 0; i < n; i++) a[i] = (7 * i * i + (i + 13) * salt) % 199 - 99; } \\
  T **rows_##T(int n, int m) { T **a = malloc(n * sizeof *a); while (n--) a[n] = malloc(m * sizeof **a); return a; } \\
  void mix_##T(T *a, long n) { for (long i = 0; i < n; i++) mix(a[i]); }
HELPERS(int) HELPERS(long) HELPERS(float) HELPERS(double)
";

pub fn files(programs: &[Program]) -> Files {
    let (mut text, mut library) = (Text::default(), Text::default());
    text.line(PRELUDE);
    library.line("#include <math.h>\n");
    for program in programs {
        let printer = Printer(program);
        for global in program.variables.iter().filter(|each| each.storage == Storage::Global) {
            library.line(printer.declaration(global) + ";");
            text.line(format!("extern {};", printer.declaration(global)));
        }
        for procedure in &program.procedures {
            if procedure.is_elsewhere {
                let head = printer.head(procedure, &mut text);
                text.line(head + ";\n");
            }
            printer.procedure(procedure, if procedure.is_elsewhere { &mut library } else { &mut text });
            if procedure.level.is_none() {
                printer.caller(procedure, &mut text);
            }
        }
    }
    text.open("int main(int argc, char **argv) {");
    text.line("long only = argc > 1 ? atol(argv[1]) : -1;");
    for Program { seed, .. } in programs {
        text.line(format!("if (only < 0 || only == {seed}) program{seed}();"));
    }
    text.line("return 0;");
    text.close("}\n");
    Files { library: library.lines.join("\n") + "\n", main: text.lines.join("\n") }
}

struct Printer<'a>(&'a Program);

impl Printer<'_> {
    fn caller(&self, main: &Procedure, text: &mut Text) {
        let seed = self.0.seed;
        text.open(format!("static void program{seed}(void) {{"));
        for array in self.0.arguments_of(main).filter(|each| !each.extents.is_empty()) {
            text.line(format!("static {} {}[{}];", array.ty.name(), array.name, array.elements()));
        }
        let arguments = self.0.arguments_of(main).map(|each| match each.storage {
            Storage::Parameter(value) => format!("zero + {value}"),
            _ => format!("(void *){}", each.name),
        });
        text.line("checksum = 0;");
        text.line(format!("{}({});", main.name, list(arguments)));
        text.line(format!("printf(\"{seed} %ld\\n\", checksum);"));
        text.line("fflush(stdout);");
        text.close("}\n");
    }

    /// Writes the directive that goes before it.
    fn head(&self, procedure: &Procedure, text: &mut Text) -> String {
        if let Some(level) = procedure.level {
            text.line(format!("#pragma acc routine {level}"));
        }
        let arguments = list(self.0.arguments_of(procedure).map(|each| self.declaration(each)));
        let arguments = if arguments.is_empty() { "void" } else { &arguments };
        let result = if procedure.result.is_some() { "int" } else { "void" };
        format!("{result} {}({arguments})", procedure.name)
    }

    fn procedure(&self, procedure: &Procedure, text: &mut Text) {
        let head = self.head(procedure, text);
        text.open(head + " {");
        for variable in self.0.variables_of(procedure) {
            if !variable.is_argument()
                && !matches!(variable.storage, Storage::Block | Storage::Counter | Storage::Global)
            {
                text.line(self.declaration(variable) + ";");
            }
        }
        self.stmts(&procedure.body, text);
        for &var in &procedure.variables {
            if matches!(self.0[var].storage, Storage::Heap | Storage::Pointer | Storage::Component) {
                text.line(format!("free({});", self.name(var)));
            }
        }
        if let Some(result) = &procedure.result {
            text.line(format!("return {};", self.expr(result)));
        }
        text.close("}\n");
    }

    fn declaration(&self, variable: &Variable) -> String {
        let (ty, name, extents) = (variable.ty.name(), &variable.name, variable.extents.iter());
        let allocation = format!("malloc({} * sizeof({ty}))", variable.elements());
        match &variable.storage {
            Storage::Heap | Storage::Pointer => format!("{ty} *{name} = {allocation}"),
            Storage::Rows => {
                format!("{ty} **{name} = rows_{ty}({}, {})", variable.extents[0].value, variable.extents[1].value)
            }
            Storage::Saved => {
                extents.fold(format!("static {ty} {name}"), |head, each| format!("{head}[{}]", each.value))
            }
            Storage::Component => format!("struct {{ int tag; {ty} *data; }} {name} = {{0, {allocation}}}"),
            Storage::Alias { of, offset } => format!("{ty} *{name} = {} + {}", self.name(*of), self.operand(offset)),
            Storage::Argument => format!("{ty} *{name}"),
            Storage::Shaped | Storage::Automatic => {
                extents.fold(format!("{ty} {name}"), |head, each| format!("{head}[{}]", self.expr(&each.expr)))
            }
            _ => extents.fold(format!("{ty} {name}"), |head, each| format!("{head}[{}]", each.value)),
        }
    }

    fn is_linearised(&self, var: Var) -> bool {
        !(self.0[var].has_shape() || matches!(self.0[var].storage, Storage::Block | Storage::Shaped | Storage::Rows))
    }

    fn stmts(&self, stmts: &[Stmt], text: &mut Text) {
        stmts.iter().for_each(|stmt| self.stmt(stmt, text));
    }

    fn pragma(&self, directive: &Directive, text: &mut Text) {
        text.line(format!("#pragma acc {}", self.directive(directive)));
    }

    fn block(&self, head: &str, body: &[Stmt], text: &mut Text) {
        text.open(format!("{head}{{"));
        self.stmts(body, text);
        text.close("}");
    }

    fn stmt(&self, stmt: &Stmt, text: &mut Text) {
        let helper = |name: &str, var: Var| {
            let ty = self.0[var].ty.name();
            match (&self.0[var].storage, &self.0[var].extents[..]) {
                (Storage::Rows, [rows, columns]) => {
                    format!(
                        "for (int row = 0; row < {}; row++) {name}_{ty}({}[row], {}",
                        rows.value,
                        self.name(var),
                        columns.value
                    )
                }
                _ => format!("{name}_{ty}(({ty} *){}, {}", self.name(var), self.0[var].elements()),
            }
        };
        match stmt {
            Stmt::Assign(place, value) => text.line(format!("{} = {};", self.expr(place), self.expr(value))),
            Stmt::Update(place, op @ (Op::Max | Op::Min | Op::And | Op::Or), value) => {
                self.stmt(&Stmt::Assign(place.clone(), place.clone().binary(*op, value.clone())), text);
            }
            Stmt::Update(place, op, value) => {
                text.line(format!("{} {}= {};", self.expr(place), Self::operator(*op), self.expr(value)));
            }
            Stmt::If(condition, then, otherwise) => {
                text.open(format!("if ({}) {{", self.expr(condition)));
                self.stmts(then, text);
                if !otherwise.is_empty() {
                    text.reopen("} else {");
                    self.stmts(otherwise, text);
                }
                text.close("}");
            }
            Stmt::Loop(directive, header, body) => {
                directive.iter().for_each(|directive| self.pragma(directive, text));
                self.block(&self.header(header), body, text);
            }
            Stmt::Construct(directive, body) => {
                self.pragma(directive, text);
                match &body[..] {
                    [only @ (Stmt::Assign(..) | Stmt::Update(..) | Stmt::Loop(None, ..))] => self.stmt(only, text),
                    _ => self.block("", body, text),
                }
            }
            Stmt::Directive(directive) => self.pragma(directive, text),
            Stmt::Call(name, arguments) => text.line(self.call(name, arguments) + ";"),
            Stmt::Fill(var, salt) if self.0[*var].storage == Storage::Rows => {
                text.line(format!("{}, {} + row);", helper("fill", *var), self.operand(salt)));
            }
            Stmt::Fill(var, salt) => text.line(format!("{}, {});", helper("fill", *var), self.expr(salt))),
            Stmt::Mix(Expr::Var(var)) if !self.0[*var].extents.is_empty() => text.line(helper("mix", *var) + ");"),
            Stmt::Mix(value) => text.line(format!("mix({});", self.expr(value))),
            Stmt::Swap(a, b) => {
                let (ty, a, b) = (self.0[*a].ty.name(), self.name(*a), self.name(*b));
                text.line(format!("{{ {ty} *old = {a}; {a} = {b}; {b} = old; }}"));
            }
            Stmt::Declare(var) => text.line(self.declaration(&self.0[*var]) + ";"),
            Stmt::Where(..) => unreachable!("C has no array syntax"),
        }
    }

    fn header(&self, Header { counter, low, high, step, descending }: &Header) -> String {
        let (ty, name) = (self.0[*counter].ty.name(), self.name(*counter));
        let (first, test, sign) = if *descending {
            (high, format!(">= {}", self.expr(low)), '-')
        } else if matches!(high, Expr::Var(_)) {
            (low, format!("<= {}", self.expr(high)), '+')
        } else {
            (low, format!("< {}", self.expr(&(high.clone() + 1))), '+')
        };
        let advance = if *step == 1.into() { format!("{sign}{sign}") } else { format!(" {sign}= {}", self.expr(step)) };
        format!("for ({ty} {name} = {}; {name} {test}; {name}{advance}) ", self.expr(first))
    }
}

impl Spelling for Printer<'_> {
    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Int(value) => value.to_string(),
            Expr::Var(var) if self.0[*var].storage == Storage::Component => format!("{}.data", self.0[*var].name),
            Expr::Var(var) => self.0[*var].name.clone(),
            Expr::Element(var, subscripts) if self.is_linearised(*var) => {
                let dimensions = self.0[*var].extents.iter().zip(subscripts);
                let index = dimensions.fold(Expr::from(0), |index, (extent, at)| index * extent + at.clone());
                format!("{}[{}]", self.name(*var), self.expr(&index))
            }
            Expr::Element(var, subscripts) => {
                subscripts.iter().fold(self.name(*var), |head, at| format!("{head}[{}]", self.expr(at)))
            }
            Expr::Binary(op @ (Op::Max | Op::Min), a, b) => match self.0.type_of(expr) {
                Type::Float => format!("f{}f({}, {})", Self::operator(*op), self.expr(a), self.expr(b)),
                Type::Double => format!("f{}({}, {})", Self::operator(*op), self.expr(a), self.expr(b)),
                _ => {
                    let (a, b, test) = (self.operand(a), self.operand(b), if *op == Op::Max { '>' } else { '<' });
                    format!("{a} {test} {b} ? {a} : {b}")
                }
            },
            Expr::Binary(op, a, b) => self.infix(*op, a, b),
            Expr::Cast(ty, value) => format!("({}){}", ty.name(), self.operand(value)),
            Expr::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.operand(part));
                format!("{condition} ? {then} : {otherwise}")
            }
            Expr::Call(name, arguments) => self.call(name, arguments),
            Expr::Section(..) => unreachable!("C has no array syntax"),
        }
    }

    fn item(&self, item: &Item) -> String {
        let range = |first: &Expr, count: &Expr| format!("[{}:{}]", self.expr(first), self.expr(count));
        match item {
            Item::Holder(var) => self.0[*var].name.clone(),
            Item::Whole(var) if self.0[*var].has_shape() => self.name(*var),
            Item::Whole(var) => {
                self.item(&Item::Rows(*var, Span { first: 0.into(), count: (&self.0[*var].extents[0]).into() }))
            }
            Item::Rows(var, Span { first, count }) => {
                let others = self.0[*var].extents[1..].iter();
                if self.is_linearised(*var) {
                    let row = others.fold(Expr::from(1), |row, extent| row * extent);
                    self.name(*var) + &range(&(first.clone() * row.clone()), &(count.clone() * row))
                } else {
                    others
                        .fold(self.name(*var) + &range(first, count), |head, each| head + &range(&0.into(), &each.expr))
                }
            }
        }
    }

    fn operator(op: Op) -> &'static str {
        match op {
            Op::Add => "+",
            Op::Sub => "-",
            Op::Mul => "*",
            Op::Div => "/",
            Op::Rem => "%",
            Op::Max => "max",
            Op::Min => "min",
            Op::BitAnd => "&",
            Op::BitOr => "|",
            Op::BitXor => "^",
            Op::And => "&&",
            Op::Or => "||",
            Op::Less => "<",
            Op::Equal => "==",
            Op::Unequal => "!=",
        }
    }
}
