//! A cell's directives around its loops, and the host's statements around those.

use super::body::{Body, Level, Role};
use super::cell::{Access, Cell, Clause, Construct, Form, Storage, Type, Uses};
use super::text::Text;
use super::variable::{self, Variable};

/// Fills the variable, runs the constructs, and leaves its last values in the array `after`.
pub fn statements(text: &mut Text, cell: &Cell, variable: &Variable, id: usize) {
    let writer = Writer { cell, variable, id };
    let Cell { language, ty, clause, construct, .. } = *cell;
    let place = &variable.place;
    let fill = |text: &mut Text, round: usize| {
        writer.for_each_slot(text, |text, k| {
            text.statement(&variable::store(language, ty, place, k, &format!("{k} + {}", round + 2)));
            variable::spare(cell, place, k).inspect(|spare| text.statement(&format!("{spare} = 3")));
        });
    };
    fill(text, 0);
    for round in 0..if cell.uses == Uses::Twice { 2 } else { 1 } {
        writer.mapped(text);
        match clause {
            // The serial program has no copies, and has changed the original.
            Clause::Private | Clause::Firstprivate if cell.storage == Storage::Pointer => {}
            Clause::Private | Clause::Firstprivate => {
                text.line("#ifdef SERIAL");
                fill(text, round);
                text.line("#endif");
            }
            // These leave it undefined.
            Clause::Create => fill(text, round),
            Clause::ImplicitScratch if construct == Construct::Concurrent => fill(text, round),
            Clause::ImplicitScratch if construct != Construct::Kernels && cell.is_plain_scalar() => fill(text, round),
            _ => {}
        }
        if (cell.storage, clause) == (Storage::Pointer, Clause::Private) {
            continue;
        }
        writer.for_each_slot(text, |text, k| {
            let (after, value) = (variable::element(language, "after", k), variable::load(language, ty, place, k));
            // These overwrite the spare part, with what a new copy held.
            let spare =
                variable::spare(cell, place, k).filter(|_| !matches!(clause, Clause::Copyout | Clause::Lastprivate));
            text.statement(&format!("{after} = 3 * {after} + {value} + {}", spare.as_deref().unwrap_or("0")));
            if cell.uses == Uses::Twice {
                text.statement(&variable::store(language, ty, place, k, &format!("{value} + 1")));
            }
        });
    }
}

struct Writer<'a> {
    cell: &'a Cell,
    variable: &'a Variable,
    id: usize,
}

impl Writer<'_> {
    fn either<'a>(&self, openacc: &'a str, openmp: &'a str) -> &'a str {
        if self.cell.construct.is_openmp() { openmp } else { openacc }
    }

    fn for_each_slot(&self, text: &mut Text, statements: impl Fn(&mut Text, &str)) {
        if self.cell.storage == Storage::Absent {
            return;
        }
        if self.cell.ty.is_number() {
            return statements(text, "1");
        }
        text.open_loop("k", "0", "n");
        statements(text, "k");
        text.close("end do");
    }

    /// OpenACC's clause `name`, or the `map` that does the same.
    fn data_clause(&self, name: &str, item: &str) -> String {
        let kind = match name {
            "copyin" => "to",
            "copyout" => "from",
            "copy" => "tofrom",
            "create" => "alloc",
            "present" => "present, tofrom",
            _ => "release",
        };
        if self.cell.construct.is_openmp() { format!("map({kind}: {item})") } else { format!("{name}({item})") }
    }

    fn with_parents(&self, name: &str) -> String {
        let parents = self.variable.parents.iter().map(|parent| self.data_clause("copyin", parent));
        parents.chain([self.data_clause(name, &self.variable.item)]).collect::<Vec<_>>().join(" ")
    }

    fn enter(&self, text: &mut Text, name: &str) {
        let directive = self.either("acc enter data", "omp target enter data");
        for parent in &self.variable.parents {
            text.directive(&format!("{directive} {}", self.data_clause("copyin", parent)));
        }
        text.directive(&format!("{directive} {}", self.data_clause(name, &self.variable.item)));
    }

    fn exit(&self, text: &mut Text, name: &str) {
        let directive = self.either("acc exit data", "omp target exit data");
        let parents = self.variable.parents.iter().rev().map(|parent| self.data_clause("delete", parent));
        let mut clauses: Vec<String> =
            [self.data_clause(name, &self.variable.item)].into_iter().chain(parents).collect();
        // An owner's deep copy holds a count of the variable, which would not be copied out before that ends.
        if self.cell.memory == super::cell::Memory::DeepCopy {
            clauses.reverse();
        }
        clauses.iter().for_each(|clause| text.directive(&format!("{directive} {clause}")));
    }

    fn updated(&self, text: &mut Text, clauses: &str) {
        let item = &self.variable.item;
        text.directive(&format!("{}({item})", self.either("acc update device", "omp target update to")));
        self.compute(text, Role::Update, clauses);
        text.directive(&format!("{}({item})", self.either("acc update self", "omp target update from")));
    }

    /// One use of the variable, from its way to the device to its way back.
    fn mapped(&self, text: &mut Text) {
        let (cell, item) = (self.cell, &self.variable.item);
        let (role, is_openmp) = (Role::of(cell), cell.construct.is_openmp());
        let data = self.either("acc data", "omp target data");
        // OpenMP makes a scalar `firstprivate` even inside `target data`.
        let inside = if is_openmp && cell.is_plain_scalar() { self.data_clause("copy", item) } else { String::new() };
        // A member needs no clause for its parent, unless the parent is the variable under test.
        let own = |name: &str| match cell.ty {
            Type::Holder => self.with_parents(name),
            _ => self.data_clause(name, item),
        };
        match cell.clause {
            Clause::Copyin => self.compute(text, role, &own("copyin")),
            Clause::Copyout => self.compute(text, role, &own("copyout")),
            Clause::Copy | Clause::Atomic | Clause::Critical => self.compute(text, role, &own("copy")),
            Clause::Create => {
                text.open_region(data, &self.with_parents("create"));
                self.compute(text, Role::Write, &inside);
                self.compute(text, Role::Read, &inside);
                text.close_region(data);
            }
            Clause::Data => {
                text.open_region(data, &self.with_parents("copy"));
                self.compute(text, role, &inside);
                text.close_region(data);
            }
            Clause::Present => {
                self.enter(text, "copyin");
                self.compute(text, role, &self.data_clause("present", item));
                self.exit(text, "copyout");
            }
            Clause::Update => {
                let named = self.data_clause("present", item);
                self.enter(text, "create");
                self.updated(text, if cell.is_plain_scalar() { &named } else { self.either("default(present)", "") });
                self.exit(text, "delete");
            }
            // Only OpenACC's `declare` follows `allocate`.
            Clause::Declare if cell.is_indirect() && (is_openmp || !cell.is_fortran()) => {
                self.enter(text, "create");
                self.updated(text, "");
                self.exit(text, "delete");
            }
            Clause::Declare => self.updated(text, ""),
            Clause::UseDevice => self.on_device_address(text),
            _ => self.compute(text, role, ""),
        }
    }

    fn on_device_address(&self, text: &mut Text) {
        let place = &self.variable.place;
        let (data, host_data) =
            (self.either("acc data", "omp target data"), self.either("acc host_data", "omp target data"));
        let is_c_pointer = !self.cell.is_fortran() && self.cell.is_indirect();
        let clause = self.either("use_device", if is_c_pointer { "use_device_ptr" } else { "use_device_addr" });
        text.open_region(data, &self.with_parents("copy"));
        text.open_region(host_data, &format!("{clause}({place})"));
        let call = if self.cell.is_fortran() { "call " } else { "" };
        text.statement(&format!("{call}{}(n, {place})", self.either("add_by_openacc", "add_by_openmp")));
        text.close_region(host_data);
        text.close_region(data);
    }

    /// The clause that gives gangs or threads their copies.
    fn sharing(&self) -> String {
        let (name, is_concurrent) = (&self.variable.name, self.cell.construct == Construct::Concurrent);
        match self.cell.clause {
            Clause::Private if is_concurrent => format!("local({name})"),
            Clause::Firstprivate if is_concurrent => format!("local_init({name})"),
            Clause::Reduction if is_concurrent => format!("reduce(+:{name})"),
            Clause::Copy if is_concurrent => format!("shared({name})"),
            Clause::Reduction => format!("reduction(+:{name})"),
            Clause::DeclaredReduction => format!("reduction(plus:{name})"),
            clause if clause.makes_copies() => format!("{clause}({name})"),
            _ => String::new(),
        }
    }

    fn compute(&self, text: &mut Text, role: Role, clauses: &str) {
        let cell = self.cell;
        let body = Body { cell, variable: self.variable, role, id: self.id };
        let clauses = format!("{} {clauses}", self.data_clause("copy", if cell.is_fortran() { "r" } else { "r[0:n]" }));
        let sharing = self.sharing();
        let inner = if cell.clause.reduces() { sharing.as_str() } else { "" };
        if cell.construct == Construct::Concurrent {
            return body.loops(text, |text, level, [counter, before, through]| {
                let locality = if level == Level::Outer { &sharing } else { inner };
                let first = if before == "0" { "1".to_owned() } else { format!("{before} + 1") };
                text.open(format!("do concurrent ({counter} = {first}:{through}) {locality}").trim_end());
            });
        }
        if cell.construct == Construct::Algorithm {
            // The algorithm could not tell how far `r` reaches.
            text.statement("{ int seen[EXTENT] = {0}, *outer = r; auto &r = seen");
            text.open("std::for_each(POLICY numbers, numbers + n, [&](int i) {");
            body.work(text);
            text.close("");
            return text.line("); for (int k = 0; k < n; k++) outer[k] += r[k]; }");
        }
        let Nest { regions, outer, inner: inner_name } =
            if cell.construct.is_openmp() { self.openmp(&clauses, &sharing) } else { self.openacc(&clauses, &sharing) };
        regions.iter().for_each(|(name, clauses)| text.open_region(name, clauses));
        body.loops(text, |text, level, [counter, before, through]| {
            text.directive(&if level == Level::Outer { outer.clone() } else { format!("{inner_name} {inner}") });
            text.open_loop(counter, before, through);
        });
        regions.iter().rev().for_each(|(name, _)| text.close_region(name));
    }

    fn openacc(&self, clauses: &str, sharing: &str) -> Nest {
        let Cell { clause, construct, form, access, .. } = *self.cell;
        let name = format!("acc {construct}");
        // A gang's lanes share its `firstprivate` copy.
        let level = if form == Form::Nested || Role::of(self.cell) == Role::Amend { "gang" } else { "" };
        let is_left_to_analysis = construct == Construct::Kernels && clause == Clause::ImplicitScratch;
        let (level, inner) = match construct {
            _ if is_left_to_analysis => ("", "acc loop"),
            Construct::Kernels if form == Form::Split && access != Access::Direct => ("independent", ""),
            Construct::Kernels if form == Form::Nested => ("independent gang", "acc loop independent vector"),
            _ => (level, "acc loop vector"),
        };
        if form != Form::Split {
            return Nest { regions: Vec::new(), outer: format!("{name} loop {level} {clauses} {sharing}"), inner };
        }
        let (on_region, on_loop) = match clause {
            Clause::Firstprivate => (sharing, ""),
            Clause::Reduction if construct != Construct::Kernels => (sharing, sharing),
            _ => ("", sharing),
        };
        Nest {
            regions: vec![(name, format!("{clauses} {on_region}"))],
            outer: format!("acc loop {level} {on_loop}"),
            inner,
        }
    }

    fn openmp(&self, clauses: &str, sharing: &str) -> Nest {
        let Cell { clause, construct, form, .. } = *self.cell;
        let (parallel_loop, worksharing) =
            if self.cell.is_fortran() { ("omp parallel do", "do") } else { ("omp parallel for", "for") };
        let (team, work, inner) = match (construct, form) {
            (Construct::Loop, _) => ("teams", "loop".to_owned(), "omp loop"),
            (Construct::Threads, _) => ("parallel", worksharing.to_owned(), ""),
            (_, Form::Nested) => ("teams", "distribute".to_owned(), parallel_loop),
            _ => ("teams", format!("distribute parallel {worksharing}"), ""),
        };
        if form != Form::Split {
            return Nest { regions: Vec::new(), outer: format!("omp target {team} {work} {clauses} {sharing}"), inner };
        }
        let has_result = clause.reduces() || clause == Clause::Lastprivate;
        let result = if has_result { self.data_clause("copy", &self.variable.name) } else { String::new() };
        let (on_team, on_loop) = match (clause, construct) {
            (Clause::Firstprivate, Construct::Loop) => (sharing, ""),
            (_, Construct::Teams) if clause.reduces() => (sharing, sharing),
            _ => ("", sharing),
        };
        Nest {
            regions: vec![
                ("omp target".to_owned(), format!("{clauses} {result}")),
                (format!("omp {team}"), on_team.to_owned()),
            ],
            outer: format!("omp {work} {on_loop}"),
            inner,
        }
    }
}

/// The directives of a compute construct.
struct Nest {
    /// Names and clauses, outermost first.
    regions: Vec<(String, String)>,
    outer: String,
    inner: &'static str,
}
