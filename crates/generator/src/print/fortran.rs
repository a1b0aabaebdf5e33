//! The Fortran spelling, in free form.

use super::{Spelling, Text, list};
use crate::Files;
use crate::model::{Directive, Expr, Header, Item, Op, Procedure, Program, Span, Stmt, Storage, Type, Var, Variable};

/// Leaves room for a continuation mark within the standard's 132 columns.
const WIDTH: usize = 120;

const PRELUDE: &str = "\
module programs
  use library
  implicit none
  integer, volatile :: zero = 0
  integer(8) :: checksum
contains
  subroutine mix(value)
    integer(8), intent(in) :: value
    checksum = mod(checksum * 31 + value, 1000000007_8)
  end subroutine
";

const HELPERS: &str = "  subroutine fill_NAME(a, n, salt)
    integer, intent(in) :: n, salt
    TYPE, intent(out) :: a(n)
    integer(8) :: i
    do i = 0, n - 1
      a(i + 1) = mod(7 * i * i + (i + 13) * salt, 199_8) - 99
    end do
  end subroutine

  subroutine mix_NAME(a, n)
    integer, intent(in) :: n
    TYPE, intent(in) :: a(n)
    integer :: i
    do i = 1, n
      call mix(int(a(i), 8))
    end do
  end subroutine
";

const MAIN: &str = "\
program main
  use programs
  implicit none
  character(20) :: argument
  integer :: only = -1
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) only";

fn library(programs: &[Program]) -> Text {
    let mut text = Text::default();
    text.open("module library");
    text.line("implicit none");
    for program in programs {
        let globals = (0..program.variables.len()).map(Var).filter(|&var| program[var].storage == Storage::Global);
        globals.for_each(|var| Printer(program).declare(var, false, &mut text));
    }
    text.reopen("contains");
    for program in programs {
        let routines = program.procedures.iter().filter(|each| each.is_elsewhere);
        routines.for_each(|routine| Printer(program).procedure(routine, &mut text));
    }
    text.close("end module\n");
    text
}

pub fn files(programs: &[Program]) -> Files {
    let mut text = Text::default();
    text.line(PRELUDE);
    for ty in Type::NUMBERS {
        text.line(HELPERS.replace("NAME", ty.name()).replace("TYPE", type_name(ty)));
    }
    text.depth = 1;
    for program in programs {
        let printer = Printer(program);
        for procedure in program.procedures.iter().filter(|each| !each.is_elsewhere) {
            printer.procedure(procedure, &mut text);
            if procedure.level.is_none() {
                printer.caller(procedure, &mut text);
            }
        }
    }
    text.close("end module\n");
    text.open(MAIN);
    for Program { seed, .. } in programs {
        text.line(format!("if (only < 0 .or. only == {seed}) call program{seed}"));
    }
    text.close("end program");
    let [library, main] = [library(programs), text].map(|text| text.lines.join("\n").lines().map(continued).collect());
    Files { library, main }
}

/// The line with its end, split at blanks where it is too long.
fn continued(line: &str) -> String {
    let sentinel = if line.trim_start().starts_with("!$acc") { "!$acc" } else { "" };
    let indent = " ".repeat(line.len() - line.trim_start().len());
    let (mut done, mut rest) = (String::new(), line.to_owned());
    while let Some(blank) = rest.get(..WIDTH).and_then(|head| head.rfind(' ')) {
        done += &format!("{} &\n", &rest[..blank]);
        rest = format!("{indent}{sentinel}  {}", &rest[blank..]);
    }
    done + &rest + "\n"
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Logical => "logical",
        Type::Int => "integer",
        Type::Long => "integer(8)",
        Type::Float => "real",
        Type::Double => "real(8)",
    }
}

/// One entry for each dimension, given slowest first, in parentheses unless there is none.
fn dimensions(entries: impl DoubleEndedIterator<Item = String>) -> String {
    let entries = list(entries.rev());
    if entries.is_empty() { entries } else { format!("({entries})") }
}

struct Printer<'a>(&'a Program);

impl Printer<'_> {
    fn caller(&self, main: &Procedure, text: &mut Text) {
        let seed = self.0.seed;
        text.open(format!("subroutine program{seed}"));
        let (mut arguments, mut parents) = (Vec::new(), Vec::new());
        for variable @ Variable { name, .. } in self.0.arguments_of(main) {
            let mut extents: Vec<i64> = variable.extents.iter().map(|extent| extent.value).collect();
            match (&variable.storage, &mut extents[..]) {
                (Storage::Parameter(value), _) => {
                    arguments.push(format!("zero + ({value})"));
                    continue;
                }
                (Storage::Strided(step), [slower @ .., fastest]) => {
                    *fastest *= step.abs();
                    let ends = if *step > 0 { format!("1:{fastest}") } else { format!("{fastest}:1") };
                    arguments.push(format!("{name}({ends}:{step}{})", ", :".repeat(slower.len())));
                    parents.push(name);
                }
                _ => arguments.push(name.clone()),
            }
            let shape = dimensions(extents.iter().map(i64::to_string));
            text.line(format!("{}, save :: {name}{shape}", type_name(variable.ty)));
        }
        text.line("checksum = 0");
        parents.iter().for_each(|name| text.line(format!("!$acc enter data create({name})")));
        text.line(format!("call {}({})", main.name, list(arguments)));
        parents.iter().for_each(|name| text.line(format!("!$acc exit data delete({name})")));
        text.line(format!("print '(i0, 1x, i0)', {seed}, checksum"));
        text.line("flush (6)");
        text.close("end subroutine\n");
    }

    fn procedure(&self, procedure: &Procedure, text: &mut Text) {
        let arguments = list(self.0.arguments_of(procedure).map(|each| each.name.clone()));
        let (prefix, kind) = if procedure.result.is_some() { ("integer ", "function") } else { ("", "subroutine") };
        text.open(format!("{prefix}{kind} {}({arguments})", procedure.name));
        if let Some(level) = procedure.level {
            text.line(format!("!$acc routine {level}"));
        }
        let own = procedure.variables.iter().filter(|&&var| self.0[var].storage != Storage::Global);
        own.for_each(|&var| self.declare(var, procedure.level.is_some(), text));
        procedure.variables.iter().for_each(|&var| self.allocate(var, text));
        self.stmts(&procedure.body, text);
        if let Some(result) = &procedure.result {
            text.line(format!("{} = {}", procedure.name, self.expr(result)));
        }
        text.close(format!("end {kind}\n"));
    }

    fn declare(&self, var: Var, in_routine: bool, text: &mut Text) {
        let Variable { name, ty, storage, extents, lower } = &self.0[var];
        let ty = type_name(*ty);
        let deferred = dimensions(extents.iter().map(|_| ":".to_owned()));
        let constant = dimensions(extents.iter().map(|extent| format!("{lower}:{}", lower + extent.value - 1)));
        let is_target =
            self.0.variables.iter().any(|each| matches!(each.storage, Storage::Alias { of, .. } if of == var));
        let (attributes, shape) = match storage {
            Storage::Parameter(_) => (if in_routine { ", value" } else { ", intent(in)" }, deferred),
            Storage::Heap => (if is_target { ", allocatable, target" } else { ", allocatable" }, deferred),
            Storage::Alias { .. } => (", pointer", deferred),
            Storage::Pointer => (", pointer", format!("{deferred}, old_{name}{deferred}")),
            Storage::Argument | Storage::Automatic => ("", self.bounds(var)),
            Storage::Optional => (", optional", self.bounds(var)),
            Storage::Shaped | Storage::Strided(_) => ("", dimensions(extents.iter().map(|_| format!("{lower}:")))),
            Storage::Local | Storage::Global | Storage::Common | Storage::Block | Storage::Counter => ("", constant),
            Storage::Saved => (", save", constant),
            Storage::Rows => unreachable!("Fortran has no arrays of pointers"),
            Storage::Component => {
                text.open(format!("type :: holder_{name}"));
                text.line("integer :: tag");
                text.line(format!("{ty}, allocatable :: data{deferred}"));
                text.close("end type");
                return text.line(format!("type(holder_{name}) :: {name}"));
            }
        };
        text.line(format!("{ty}{attributes} :: {name}{shape}"));
        if *storage == Storage::Common {
            text.line(format!("common /block_{name}/ {name}"));
        }
    }

    fn allocate(&self, var: Var, text: &mut Text) {
        let Variable { name, storage, extents, lower, .. } = &self.0[var];
        match storage {
            Storage::Heap | Storage::Pointer | Storage::Component => {
                text.line(format!("allocate ({}{})", self.name(var), self.bounds(var)))
            }
            Storage::Alias { of, offset } => {
                let target = Expr::Section(*of, vec![Span { first: offset.clone(), count: (&extents[0]).into() }]);
                text.line(format!("{name}({lower}:) => {}", self.expr(&target)));
            }
            _ => {}
        }
    }

    fn bounds(&self, var: Var) -> String {
        dimensions(
            self.0[var].extents.iter().map(|extent| self.span(var, &Span { first: 0.into(), count: extent.into() })),
        )
    }

    fn span(&self, var: Var, Span { first, count }: &Span) -> String {
        let lower = self.0[var].lower;
        let last = count.clone() + first.clone() + (lower - 1);
        format!("{}:{}", self.expr(&(first.clone() + lower)), self.expr(&last))
    }

    fn stmts(&self, stmts: &[Stmt], text: &mut Text) {
        stmts.iter().for_each(|stmt| self.stmt(stmt, text));
    }

    fn sentinel(&self, directive: &Directive, text: &mut Text) {
        text.line(format!("!$acc {}", self.directive(directive)));
    }

    fn stmt(&self, stmt: &Stmt, text: &mut Text) {
        let helper = |name: &str, var: Var| {
            format!("call {name}_{}({}, {}", self.0[var].ty.name(), self.name(var), self.0[var].elements())
        };
        match stmt {
            Stmt::Assign(place, value) => text.line(format!("{} = {}", self.expr(place), self.expr(value))),
            Stmt::Update(place, op, value) => {
                self.stmt(&Stmt::Assign(place.clone(), place.clone().binary(*op, value.clone())), text);
            }
            Stmt::If(condition, then, otherwise) => {
                text.open(format!("if ({}) then", self.expr(condition)));
                self.stmts(then, text);
                if !otherwise.is_empty() {
                    text.reopen("else");
                    self.stmts(otherwise, text);
                }
                text.close("end if");
            }
            Stmt::Loop(directive, header, body) => {
                directive.iter().for_each(|directive| self.sentinel(directive, text));
                text.open(self.header(header));
                self.stmts(body, text);
                text.close("end do");
            }
            Stmt::Construct(directive, body) => {
                self.sentinel(directive, text);
                self.stmts(body, text);
                text.line(format!("!$acc end {}", directive.name));
            }
            Stmt::Directive(directive) => self.sentinel(directive, text),
            Stmt::Call(name, arguments) => text.line(format!("call {}", self.call(name, arguments))),
            Stmt::Fill(var, salt) => text.line(format!("{}, {})", helper("fill", *var), self.expr(salt))),
            Stmt::Mix(Expr::Var(var)) if !self.0[*var].extents.is_empty() => text.line(helper("mix", *var) + ")"),
            Stmt::Mix(value) => text.line(format!("call mix(int({}, 8))", self.expr(value))),
            Stmt::Where(mask, place, value) => {
                text.line(format!("where ({}) {} = {}", self.expr(mask), self.expr(place), self.expr(value)));
            }
            Stmt::Swap(a, b) => {
                let (a, b) = (self.name(*a), self.name(*b));
                text.line(format!("old_{a} => {a}; {a} => {b}; {b} => old_{a}"));
            }
            Stmt::Declare(_) => unreachable!("Fortran variables are declared at the top"),
        }
    }

    fn header(&self, Header { counter, low, high, step, descending }: &Header) -> String {
        let (name, low, high) = (self.name(*counter), self.expr(low), self.expr(high));
        match step {
            _ if *descending => format!("do {name} = {high}, {low}, -{}", self.operand(step)),
            Expr::Int(1) => format!("do {name} = {low}, {high}"),
            _ => format!("do {name} = {low}, {high}, {}", self.expr(step)),
        }
    }
}

impl Spelling for Printer<'_> {
    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Int(value) => value.to_string(),
            Expr::Var(var) if self.0[*var].storage == Storage::Component => format!("{}%data", self.0[*var].name),
            Expr::Var(var) => self.0[*var].name.clone(),
            Expr::Element(var, subscripts) => {
                self.name(*var) + &dimensions(subscripts.iter().map(|at| self.expr(&(at.clone() + self.0[*var].lower))))
            }
            Expr::Section(var, spans) => self.name(*var) + &dimensions(spans.iter().map(|span| self.span(*var, span))),
            Expr::Binary(op, a, b) if Self::operator(*op).starts_with(char::is_alphabetic) => {
                format!("{}({}, {})", Self::operator(*op), self.expr(a), self.expr(b))
            }
            Expr::Binary(op, a, b) => self.infix(*op, a, b),
            Expr::Cast(ty, value) => {
                let function = if ty.is_integer() { "int" } else { "real" };
                let kind = if matches!(ty, Type::Long | Type::Double) { ", 8" } else { "" };
                format!("{function}({}{kind})", self.expr(value))
            }
            Expr::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.expr(part));
                format!("merge({then}, {otherwise}, {condition})")
            }
            Expr::Call(name, arguments) => self.call(name, arguments),
        }
    }

    fn item(&self, item: &Item) -> String {
        match item {
            Item::Holder(var) => self.0[*var].name.clone(),
            Item::Whole(var) => self.name(*var),
            Item::Rows(var, rows) => {
                format!(
                    "{}({}{})",
                    self.name(*var),
                    ":, ".repeat(self.0[*var].extents.len() - 1),
                    self.span(*var, rows)
                )
            }
        }
    }

    fn operator(op: Op) -> &'static str {
        match op {
            Op::Add => "+",
            Op::Sub => "-",
            Op::Mul => "*",
            Op::Div => "/",
            Op::Rem => "mod",
            Op::Max => "max",
            Op::Min => "min",
            Op::BitAnd => "iand",
            Op::BitOr => "ior",
            Op::BitXor => "ieor",
            Op::And => ".and.",
            Op::Or => ".or.",
            Op::Less => "<",
            Op::Equal => "==",
            Op::Unequal => "/=",
        }
    }
}
