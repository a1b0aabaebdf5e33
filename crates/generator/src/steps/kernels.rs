//! The loops of a step. None writes an array that it reads anywhere but in the same cell, or in cells that it does not write.

use super::text::Parameter;
use super::{Case, Components, GHOSTS, Passing};
use crate::Language;
use itertools::Itertools;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
pub const SIZES: [&str; 3] = ["nx", "ny", "nz"];

/// One construct, in a procedure of its own.
#[derive(Default)]
pub struct Kernel {
    pub text: String,
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
    /// It has a second name, `twin`, for the first array that it writes.
    pub has_twin: bool,
    pub reduces: bool,
}

impl Kernel {
    pub fn arrays(&self) -> Vec<usize> {
        self.reads.iter().chain(&self.writes).copied().sorted().dedup().collect()
    }
}

/// How a subscript keeps within its loop's range.
#[derive(Clone, Copy, PartialEq)]
enum Rim {
    Open,
    Remainder,
    Modulo,
    Wrapped,
    Clamped,
}

type Loop = (&'static str, [String; 2]);

impl Case {
    /// A size or an array, where kernels find it.
    pub(super) fn member(&self, name: &str) -> String {
        if self.passing == Passing::Structure { self.language.pick("g->", "g%") + name } else { name.into() }
    }

    fn size(&self, axis: usize) -> String {
        self.member(SIZES[axis])
    }

    /// The last subscript of an array along an axis.
    pub(super) fn last(&self, axis: usize, size: &str) -> String {
        if self.has_fixed_pitch { (self.most[axis] + GHOSTS).to_string() } else { format!("{size} + {GHOSTS}") }
    }

    /// What is said of each axis, with what is said of the components in its place.
    pub(super) fn with_components(&self, axes: impl Iterator<Item = String>, own: String) -> Vec<String> {
        match self.components {
            Components::None => axes.collect(),
            Components::First(_) => [own].into_iter().chain(axes).collect(),
            Components::Last(_) => axes.chain([own]).collect(),
        }
    }

    fn cell(&self, name: &str, place: &[String], component: &str) -> String {
        let places = place.iter().map(|each| self.language.pick(format!("{each} + {}", GHOSTS - 1), each));
        let places = self.with_components(places, self.language.pick(format!("{component} - 1"), component));
        let extents = (0..self.rank).map(|axis| format!("{} + {GHOSTS}", self.last(axis, &self.size(axis))));
        let extents = self.with_components(extents, self.components.count().to_string());
        let flat = places
            .iter()
            .zip(extents)
            .rev()
            .fold("0".to_owned(), |outer, (own, extent)| format!("({outer}) * ({extent}) + {own}"));
        self.language.pick(format!("{name}[{flat}]"), format!("{name}({})", places.join(", ")))
    }

    fn element(&self, array: usize, place: &[String], component: &str) -> String {
        self.cell(&self.member(&format!("a{array}")), place, component)
    }

    fn own(&self) -> Vec<String> {
        COUNTERS[..self.rank].iter().map(|&counter| counter.into()).collect()
    }

    /// The cells of an axis, and so many more before and behind.
    fn span(&self, axis: usize, [before, behind]: [i32; 2]) -> Loop {
        (COUNTERS[axis], [(1 - before).to_string(), format!("{} + ({behind})", self.size(axis))])
    }

    /// `loops` are the innermost first. The `parts` of the body may each get a nest of their own.
    fn construct(&mut self, mut kernel: Kernel, mut loops: Vec<Loop>, mut parts: Vec<String>) -> Kernel {
        let (language, components) = (self.language, ("l", ["1".into(), self.components.count().to_string()]));
        if loops.is_empty() || kernel.reduces || self.rng.u8(..3) > 0 {
            parts = vec![parts.concat()];
        }
        match self.rng.u8(..3) {
            _ if self.components == Components::None => {}
            0 if !loops.is_empty() => loops.insert(0, components),
            1 if !loops.is_empty() && !kernel.reduces => loops.push(components),
            _ => parts.iter_mut().for_each(|part| *part = language.repeat(components.0, &components.1, part)),
        }
        let nest_of = |body: &String| {
            loops.iter().fold(body.clone(), |body, (counter, range)| language.repeat(counter, range, &body))
        };
        let nest = nest_of(&parts[0]);
        let mut present: Vec<String> = kernel.arrays().iter().map(|array| format!("a{array}")).collect();
        if self.passing == Passing::Structure {
            present = vec![language.pick("g[0:1]", "g")];
        }
        present.extend(["c".into()].into_iter().chain(kernel.has_twin.then(|| "twin".into())));
        let queue = if self.is_async && !kernel.reduces { " async(1)" } else { "" };
        let reduction =
            if kernel.reduces { self.language.pick(" reduction(^:s)", " reduction(ieor:s)") } else { String::new() };
        let size =
            ["", "", "", " vector_length(64)", " num_gangs(3)"][self.rng.usize(..if loops.is_empty() { 1 } else { 5 })];
        let (clauses, each) =
            (format!("present({}){queue}{size}", present.join(", ")), format!("collapse({}){reduction}", loops.len()));
        let directive = match loops.len() {
            0 => {
                language.directive(&format!("serial {clauses}"))
                    + &language.pick(format!("{{\n{nest}}}\n"), nest + "!$acc end serial\n")
            }
            _ if parts.len() > 1 => {
                let nests =
                    parts.iter().map(|part| language.directive(&format!("loop {each}")) + &nest_of(part)).join("");
                language.directive(&format!("parallel {clauses}"))
                    + &language.pick(format!("{{\n{nests}}}\n"), nests + "!$acc end parallel\n")
            }
            _ if self.rng.u8(..4) == 0 => {
                language.directive(&format!("kernels loop independent {each} {clauses}")) + &nest
            }
            _ if !kernel.reduces && self.rng.u8(..4) == 0 => {
                language.directive(&format!("parallel loop {clauses}")) + &nest
            }
            _ => language.directive(&format!("parallel loop {each} {clauses}")) + &nest,
        };
        kernel.text = match kernel.reduces {
            true if self.is_async => language.directive("wait"),
            _ => String::new(),
        } + &if kernel.reduces {
            language.pick("int s = *sum;\n", "") + &directive + &language.pick("*sum = s;\n", "")
        } else {
            directive
        };
        kernel
    }

    pub(super) fn parameters(&self, kernel: &Kernel) -> Vec<Parameter> {
        let bounds = |axis: usize| match self.passing {
            Passing::AssumedShape => format!("{}:", 1 - GHOSTS),
            _ => format!("{}:{}", 1 - GHOSTS, self.last(axis, SIZES[axis])),
        };
        let count =
            if self.passing == Passing::AssumedShape { ":".into() } else { self.components.count().to_string() };
        let array = |name: String| Parameter::Array {
            name,
            bits: self.bits,
            bounds: self.with_components((0..self.rank).map(bounds), count.clone()).join(", "),
        };
        let mut all = match self.passing {
            Passing::Structure => vec![Parameter::Structure(format!("grid{}", self.seed))],
            _ => SIZES[..self.rank]
                .iter()
                .chain(&["w"])
                .map(|&name| Parameter::Number(name))
                .chain(kernel.arrays().iter().map(|it| array(format!("a{it}"))))
                .collect(),
        };
        all.extend([
            Parameter::Number("tick"),
            Parameter::Array { name: "c".into(), bits: 32, bounds: "0:511".into() },
        ]);
        all.extend(kernel.has_twin.then(|| array("twin".into())));
        all.extend(kernel.reduces.then(|| Parameter::Result(if self.language == Language::C { "sum" } else { "s" })));
        all
    }

    fn subscript(&self, axis: usize, distance: i32, rim: Rim) -> String {
        let (own, size, language) = (COUNTERS[axis], self.size(axis), self.language);
        let (moved, [end, other]) =
            (format!("{own} + ({distance})"), if distance < 0 { ["1", &size] } else { [&size, "1"] });
        match rim {
            _ if distance == 0 => own.into(),
            Rim::Open => moved,
            Rim::Remainder => language.remainder(&format!("{moved} - 1 + {size}"), &size) + " + 1",
            Rim::Modulo => language.pick(
                format!("(({moved} - 1) % {size} + {size}) % {size} + 1"),
                format!("modulo({moved} - 1, {size}) + 1"),
            ),
            Rim::Wrapped if distance.abs() == 1 => language.choice(&format!("{own} == {end}"), other, &moved),
            Rim::Wrapped if distance < 0 => {
                language.choice(&format!("{moved} < 1"), &format!("{moved} + {size}"), &moved)
            }
            Rim::Wrapped => language.choice(&format!("{moved} > {size}"), &format!("{moved} - {size}"), &moved),
            Rim::Clamped => language.choice(&format!("{own} == {end}"), own, &moved),
        }
    }

    fn term(&mut self, kernel: &mut Kernel, (radius, rim): (i32, Rim), ghosts_read: &mut Vec<usize>) -> String {
        let others: Vec<usize> = (0..self.arrays).filter(|array| !kernel.writes.contains(array)).collect();
        let (array, straight) = (others[self.rng.usize(..others.len())], self.rng.usize(..self.rank));
        let mut distance = |axis: usize| {
            if axis == straight || self.has_corners && self.rng.bool() { self.rng.i32(-radius..=radius) } else { 0 }
        };
        let distances: Vec<i32> = (0..self.rank).map(&mut distance).collect();
        let mut place: Vec<String> =
            distances.iter().enumerate().map(|(axis, &it)| self.subscript(axis, it, rim)).collect();
        if rim == Rim::Open && radius > 0 && self.rng.u8(..8) == 0 {
            let wind = self.language.low_bits(&self.element(array, &self.own(), "1"), 2) + " > 1";
            place[straight] = self.language.choice(&wind, &format!("{} - 1", COUNTERS[straight]), &place[straight]);
        }
        kernel.reads.push(array);
        ghosts_read.extend((place != self.own()).then_some(array));
        let component = if self.rng.u8(..4) == 0 { "1" } else { "l" };
        format!("{} * {}", 2 * self.rng.u32(..50) + 1, self.element(array, &place, component))
    }

    fn sum(&mut self, kernel: &mut Kernel, reach: (i32, Rim), ghosts_read: &mut Vec<usize>) -> String {
        let mut terms: Vec<String> = (0..self.rng.u8(1..=4)).map(|_| self.term(kernel, reach, ghosts_read)).collect();
        let table = |place: String| self.language.pick(format!("c[{place}]"), format!("c({place})"));
        terms.extend(match self.rng.u8(..20) {
            0 | 1 => Some(table(format!("{} + {GHOSTS}", COUNTERS[self.rank - 1]))).filter(|_| self.rank > 1),
            2 => Some(table(self.language.low_bits(&terms[0], 6))),
            3 => Some(format!("3 * i + {} + 9", COUNTERS[self.rank - 1])),
            4 | 5 => Some(self.member("w")),
            6 => Some("tick".into()),
            _ => None,
        });
        terms.join(" + ")
    }

    /// With the arrays whose ghost cells it may read.
    pub(super) fn stencil(&mut self, [stores, reduces]: [bool; 2]) -> (Kernel, Vec<usize>) {
        let (language, own, mut ghosts_read) = (self.language, self.own(), Vec::new());
        let (mut writes, count): (Vec<usize>, _) =
            ((0..self.arrays).collect(), self.rng.usize(1..=2).min(self.arrays - 1));
        self.rng.shuffle(&mut writes);
        writes.truncate(if stores { count } else { 0 });
        let mut kernel = Kernel { writes: writes.clone(), reduces, ..Kernel::default() };
        let folds = [Rim::Remainder, Rim::Modulo, Rim::Wrapped, Rim::Clamped];
        let rim = if self.folds && self.rng.u8(..5) > 0 { folds[self.rng.usize(..folds.len())] } else { Rim::Open };
        let most = if self.rank == 3 || rim == Rim::Clamped { 1 } else { self.depth };
        let radius = [0, 1, 1, 1, 2][self.rng.usize(..5)].min(most);
        let beyond = |case: &mut Self| match case.rng.u8(..8) {
            _ if case.folds => 0,
            0 if radius < case.depth => 1,
            1 if !case.is_periodic => -1,
            _ => 0,
        };
        let spans: Vec<[i32; 2]> = (0..self.rank).map(|_| [beyond(self), beyond(self)]).collect();
        let mut parts = Vec::new();
        for (index, &array) in writes.iter().enumerate() {
            let (target, mut sum) =
                (self.element(array, &own, "l"), self.sum(&mut kernel, (radius, rim), &mut ghosts_read));
            let style = self.rng.u8(..10);
            if style < 4 {
                let is_twin = index == 0 && style == 0 && language == Language::C && self.passing != Passing::Structure;
                kernel.has_twin |= is_twin;
                sum = format!("{} + {sum}", if is_twin { self.cell("twin", &own, "l") } else { target.clone() });
            }
            let store = language.statement(&format!("{target} = {}", language.low_bits(&sum, 20)));
            let inside = |axis: usize| {
                format!("{0} > 1{1}{0} < {2}", COUNTERS[axis], language.pick(" && ", " .and. "), self.size(axis))
            };
            parts.push(match style {
                4 => language.either(
                    &(language.low_bits(&self.term(&mut kernel, (0, rim), &mut ghosts_read), 3) + " > 2"),
                    &store,
                    "",
                ),
                5 => language.either(
                    &(0..self.rank).map(inside).join(&language.pick(" && ", " .and. ")),
                    &store,
                    &language.statement(&format!("{target} = 7")),
                ),
                6 => language.statement(&format!(
                    "{target} = {}",
                    self.term(&mut kernel, (0, rim), &mut ghosts_read).split_once(" * ").unwrap_or_default().1
                )),
                _ => store,
            });
        }
        if reduces {
            let value = match writes.first() {
                Some(&array) => self.element(array, &own, "l"),
                None => self.sum(&mut kernel, (radius, rim), &mut ghosts_read),
            };
            parts.push(language.pick(
                format!("s ^= {};\n", language.low_bits(&value, 20)),
                format!("s = ieor(s, {})\n", language.low_bits(&value, 20)),
            ));
        }
        if spans.iter().flatten().any(|&more| more > 0) {
            ghosts_read = kernel.arrays();
        }
        let loops = spans.into_iter().enumerate().map(|(axis, more)| self.span(axis, more)).collect();
        (self.construct(kernel, loops, parts), ghosts_read.into_iter().sorted().dedup().collect())
    }

    /// Fills the ghost cells at both ends of an axis: from the other end, or from the cells beside them.
    pub(super) fn halo(&mut self, array: usize, axis: usize, is_periodic: bool) -> Kernel {
        let (size, layer) = (self.size(axis), if self.depth == 1 { "1" } else { "u" });
        let ghosts = [format!("1 - {layer}"), format!("{size} + {layer}")];
        let mut sources = [layer.to_owned(), format!("{size} + 1 - {layer}")];
        sources.rotate_left(usize::from(is_periodic));
        let (from, style) = if is_periodic {
            (array, 0)
        } else {
            ([array, self.rng.usize(..self.arrays)][self.rng.usize(..2)], self.rng.u8(..4))
        };
        let at = |array: usize, place: &String| {
            let mut own = self.own();
            own[axis] = place.clone();
            self.element(array, &own, "l")
        };
        let store = |(ghost, source): (&String, &String)| {
            let value = match style {
                1 => self.language.low_bits(&format!("3 * {}", at(from, source)), 20),
                2 => self.member("w"),
                _ => at(from, source),
            };
            self.language.statement(&format!("{} = {value}", at(array, ghost)))
        };
        let mut parts: Vec<String> = ghosts.iter().zip(&sources).map(store).collect();
        // The compiler cannot tell that `tick` is never negative.
        let depth = if self.rng.u8(..3) == 0 {
            self.language.choice("tick < 0", "0", &self.depth.to_string())
        } else {
            self.depth.to_string()
        };
        let (layers, is_collapsed) = (("u", ["1".into(), depth]), self.rng.bool());
        if self.depth > 1 && !is_collapsed {
            parts = vec![self.language.repeat(layers.0, &layers.1, &parts.concat())];
        }
        let more = |other: usize| if other < axis && self.has_corners { self.depth } else { 0 };
        let mut loops: Vec<Loop> =
            (0..self.rank).filter(|&other| other != axis).map(|other| self.span(other, [more(other); 2])).collect();
        if self.depth > 1 && is_collapsed {
            loops.insert(axis, layers);
        }
        self.construct(Kernel { reads: vec![from], writes: vec![array], ..Kernel::default() }, loops, parts)
    }

    pub(super) fn source(&mut self) -> Kernel {
        let (array, place) = (
            self.rng.usize(..self.arrays),
            Vec::from_iter((0..self.rank).map(|axis| format!("{} / 2", self.size(axis)))),
        );
        let cell = self.element(array, &place, "l");
        let body =
            self.language.statement(&format!("{cell} = {}", self.language.low_bits(&format!("{cell} + tick"), 20)));
        self.construct(Kernel { writes: vec![array], ..Kernel::default() }, Vec::new(), vec![body])
    }

    /// Of a whole array, as one loop in C, and perhaps in array syntax in Fortran.
    pub(super) fn copy(&mut self) -> Kernel {
        let (from, language) = (self.rng.usize(..self.arrays), self.language);
        let to = (from + self.rng.usize(1..self.arrays)) % self.arrays;
        let kernel = Kernel { reads: vec![from], writes: vec![to], ..Kernel::default() };
        if language == Language::C && self.components == Components::None {
            let cells =
                (0..self.rank).map(|axis| format!("({} + {GHOSTS})", self.last(axis, &self.size(axis)))).join(" * ");
            let body = format!("{}[i] = {}[i];\n", self.member(&format!("a{to}")), self.member(&format!("a{from}")));
            return self.construct(kernel, vec![("i", ["0".into(), cells + " - 1"])], vec![body]);
        }
        if language == Language::Fortran && self.rng.bool() {
            let all = self.with_components((0..self.rank).map(|_| ":".into()), ":".into()).join(", ");
            let [to, from] = [to, from].map(|array| format!("{}({all})", self.member(&format!("a{array}"))));
            let queue = if self.is_async { " async(1)" } else { "" };
            let text = format!("!$acc kernels default(present){queue}\n{to} = {from}\n!$acc end kernels\n");
            return Kernel { text, ..kernel };
        }
        let body = language.statement(&format!(
            "{} = {}",
            self.element(to, &self.own(), "l"),
            self.element(from, &self.own(), "l")
        ));
        self.construct(kernel, (0..self.rank).map(|axis| self.span(axis, [GHOSTS; 2])).collect(), vec![body])
    }
}
