//! Seeded time loops, for chains: stencils, walls and halos in procedures of one file or of several.
//!
//! Compiling a loop is slow, so it has any number of *variants*, which are drawn as it runs: the extents, the arrays' roles,
//! which two names are one array or overlap, which calls are left out or come out of turn, and what looks at the arrays
//! where. `support.c` holds the arrays, and has all that may look at them.

mod kernels;
mod text;

use crate::Language;
use fastrand::Rng;
use itertools::Itertools;
use kernels::{Kernel, SIZES};
use std::ops::Range;
use text::Parameter;

/// The cells beyond each end of every axis.
const GHOSTS: i32 = 2;
/// A loop is run so many times on the same data.
const ROUNDS: &str = "2";
/// In about one round out of so many, some call is left out at times. Likewise for calls out of turn.
const ODDS_OF_DISORDER: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Plain,
    AssumedShape,
    /// In a structure on the device, with their sizes.
    Structure,
}

/// The place of a subscript for components, and their number.
#[derive(Clone, Copy, PartialEq)]
enum Components {
    None,
    First(i32),
    Last(i32),
}

impl Components {
    fn count(self) -> i32 {
        if let Self::First(count) | Self::Last(count) = self { count } else { 1 }
    }
}

struct Case {
    rng: Rng,
    seed: u32,
    language: Language,
    rank: usize,
    /// The most cells along each axis.
    most: [i32; 3],
    arrays: usize,
    bits: u32,
    components: Components,
    passing: Passing,
    has_fixed_pitch: bool,
    is_async: bool,
    /// Subscripts wrap or are clamped.
    folds: bool,
    /// Halos are filled from the other end, to this depth.
    is_periodic: bool,
    depth: i32,
    /// Stencils read diagonally, so halos have corners.
    has_corners: bool,
    /// For each thing that may happen in some steps, the odds against it.
    odds: Vec<usize>,
}

/// Two files of kernels, one of loops with their own kernels, and one with no directives.
#[derive(Default)]
struct Sources([String; 4]);

const SUPPORT_PROTOTYPES: &str = "int draw(int), begin(int, int, int, int, int), atoi(const char *);
int period(int), extent(int), shrunk(int), shift(void), next_variant(void);
void note(int), finish(int), observe(int, int), *slab(int, int), *coefficients(void);\n";

/// The names and texts of a program's files, in an order in which they compile. For each of `VARIANTS=FIRST..END` it prints
/// a line `seed variant checksum` for each seed, or only for the one that is its argument.
pub fn files(language: Language, seeds: Range<u32>) -> Vec<(String, String)> {
    let mut sources = Sources(std::array::from_fn(|_| language.pick(SUPPORT_PROTOTYPES, "")));
    sources.0[0] += &language.pick("", include_str!("support.f90"));
    seeds.clone().for_each(|seed| Case::new(language, seed).write(&mut sources));
    let calls = seeds
        .map(|seed| {
            language.pick(format!("void run{seed}(int); run{seed}(wanted);\n"), format!("call run{seed}(wanted)\n"))
        })
        .join("");
    sources.0[3] += &language.pick(
        format!("int main(int argc, char **argv) {{\nint wanted = argc > 1 ? atoi(argv[1]) : -1;\nwhile (next_variant()) {{\n{calls}}}\n}}\n"),
        format!("program steps\nuse support\ncharacter(12) word\ninteger :: wanted = -1\ncall get_command_argument(1, word)\nif (word /= '') read (word, *) wanted\ndo while (next_variant() /= 0)\n{calls}end do\nend program\n"),
    );
    let names = ["kernels", "more", "loops", "main"].map(|name| format!("{name}.{}", language.extension()));
    [("support.c".into(), include_str!("support.c").into())]
        .into_iter()
        .chain(names.into_iter().zip(sources.0))
        .collect()
}

impl Case {
    fn new(language: Language, seed: u32) -> Self {
        let mut rng = Rng::with_seed(seed.into());
        let rank = [1, 2, 2, 2, 2, 2, 3, 3][rng.usize(..8)];
        let most = [[3000, 1, 1], [rng.i32(40..200), rng.i32(40..64), 1], [rng.i32(34..72), 31, 32]][rank - 1];
        let (components, edges) =
            ([Components::First(rng.i32(2..=3)), Components::Last(2)].get(rng.usize(..12)).copied(), rng.u8(..10));
        Self {
            seed,
            language,
            rank,
            most,
            arrays: rng.usize(2..=5),
            bits: [32, 32, 64][rng.usize(..3)],
            components: components.filter(|_| rank < 3).unwrap_or(Components::None),
            passing: [Passing::Plain, Passing::Plain, Passing::AssumedShape, Passing::Structure][rng.usize(..4)],
            has_fixed_pitch: rng.u8(..4) == 0,
            is_async: rng.u8(..4) == 0,
            folds: edges < 2,
            is_periodic: edges > 5,
            depth: if rank == 3 { 1 } else { rng.i32(1..=GHOSTS) },
            has_corners: rng.bool(),
            odds: Vec::new(),
            rng,
        }
    }

    fn step(&mut self) -> Vec<Kernel> {
        let (mut step, wall) = (Vec::new(), self.rng.usize(..4 * self.rank));
        for _ in 0..self.rng.usize(1..=if self.is_periodic { 2 } else { 4 }) {
            let kind = self.rng.u8(..16);
            if kind == 0 {
                step.push(self.copy());
                continue;
            }
            let (stencil, ghosts_read) = self.stencil([kind != 1, kind < 4]);
            let filled: Vec<usize> =
                ghosts_read.into_iter().filter(|_| self.is_periodic || self.rng.u8(..6) == 0).collect();
            for (array, axis) in filled.into_iter().cartesian_product(0..self.rank) {
                // One that is left out leaves stale ghosts.
                if self.rng.u8(..30) > 0 {
                    step.push(self.halo(array, axis, self.is_periodic && axis != wall));
                }
            }
            step.push(stencil);
            if self.rng.u8(..10) == 0 {
                step.push(self.source());
            }
        }
        step
    }

    /// True once in some steps, in one run out of `odds`.
    fn seldom(&mut self, odds: usize) -> String {
        let place = self.odds.len();
        self.odds.push(odds);
        let period = self.language.pick(format!("every[{place}]"), format!("every({place})"));
        self.language.remainder(&format!("tick + {}", self.rng.u8(1..20)), &period) + " == 0"
    }

    /// The calls of a step, each with what may follow it.
    fn calls(&mut self, step: &[Kernel]) -> String {
        let (language, mut text) = (self.language, String::new());
        let may_move = u8::from(self.passing != Passing::Structure);
        let observe = language.call(&format!("observe({}, {may_move})", if self.is_async { 1 } else { -2 }));
        for index in 0..step.len() {
            text += &language.either(&self.seldom(ODDS_OF_DISORDER * step.len()), "", &self.launch(step, index));
            text += &language.either(&self.seldom(step.len() + 1), &observe, "");
            if self.rng.usize(..step.len()) < 2 {
                let other = self.rng.usize(..step.len());
                text += &language.either(&self.seldom(2 * ODDS_OF_DISORDER), &self.launch(step, other), "");
            }
        }
        text
    }

    /// A call of a kernel, and what is done with its result.
    fn launch(&mut self, step: &[Kernel], index: usize) -> String {
        let (name, kernel) = (format!("kernel{}_{index}", self.seed), &step[index]);
        let language = self.language;
        let argument = |each: &Parameter| match each {
            Parameter::Array { name, .. } if name == "twin" => format!("a{}", kernel.writes[0]),
            Parameter::Result(_) => language.pick("&s", "s"),
            _ => each.name().into(),
        };
        let mut text = language.call(&format!("{name}({})", self.parameters(kernel).iter().map(argument).join(", ")));
        if kernel.reduces {
            text = language.statement("s = 1") + &text + &language.call("note(s)");
            text += &match self.rng.u8(..4) {
                0 if self.passing != Passing::Structure => {
                    language.statement(&format!("w = {}", language.low_bits("s", 4)))
                }
                1 => language.either(&(language.low_bits("s", 4) + " == 0"), &language.pick("break;\n", "exit\n"), ""),
                _ => String::new(),
            };
        }
        text
    }

    /// Procedures that put the structure on the device, change it there and take it away.
    fn structure_procedures(&self) -> String {
        let (language, whole) = (self.language, self.language.pick("g[0:1]", "g"));
        let arrays = (0..self.arrays).map(|array| self.member(&format!("a{array}"))).join(", ");
        let changed = [self.member("w"), self.member(SIZES[self.rank - 1])].join(", ");
        let all = [
            ("open", vec![format!("enter data copyin({whole})"), format!("enter data attach({arrays})")]),
            ("change", vec!["wait".into(), format!("update device({changed})")]),
            ("close", vec!["wait".into(), format!("exit data detach({arrays})"), format!("exit data delete({whole})")]),
        ];
        let procedure = |(name, directives): (&str, Vec<String>)| {
            let body = directives.iter().map(|each| language.directive(each)).join("");
            language.procedure(
                &format!("{name}{}", self.seed),
                &[Parameter::Structure(format!("grid{}", self.seed))],
                &body,
            )
        };
        all.into_iter().map(procedure).join("")
    }

    /// The time loop's body, after the kernels' calls. Gives the arrays that change places too.
    fn end_of_step(&mut self) -> (String, Vec<usize>) {
        let (language, is_structure) = (self.language, self.passing == Passing::Structure);
        let mut rotated: Vec<usize> = (0..self.arrays).collect();
        self.rng.shuffle(&mut rotated);
        rotated.truncate(if is_structure || self.rng.bool() { 0 } else { self.rng.usize(2..=3) });
        let names = || rotated.iter().map(|array| format!("a{array}"));
        let moves =
            ["t".into()].into_iter().chain(names()).chain(["t".into()]).tuple_windows().filter(|_| !rotated.is_empty());
        let mut text = moves
            .map(|(to, from): (String, String)| {
                language.statement(&format!("{to} {} {from}", language.pick("=", "=>")))
            })
            .join("");
        let [w, size] = ["w", SIZES[self.rank - 1]].map(|name| self.member(name));
        let mut change =
            language.statement(&format!("{w} = {w} + 1")) + &language.statement(&format!("{size} = shrunk({size})"));
        change += &if is_structure { language.call(&format!("change{}(g)", self.seed)) } else { String::new() };
        text += &language.either(&self.seldom(3), &change, "");
        (text + &language.statement("tick = tick + 1"), rotated)
    }

    /// Points the names at arrays, with new extents. One pair of the `twins` may be one array, or overlap.
    fn start_of_run(&self, twins: &[(usize, usize)]) -> String {
        let (language, mut text) = (self.language, String::new());
        for (axis, most) in self.most.iter().enumerate().take(self.rank) {
            text += &language.statement(&format!("{} = extent({most})", self.member(SIZES[axis])));
        }
        for (place, odds) in self.odds.iter().enumerate() {
            text += &language
                .pick(format!("every[{place}] = period({odds});\n"), format!("every({place}) = period({odds})\n"));
        }
        text += &[format!("{} = draw(9)", self.member("w")), format!("first = draw({})", self.arrays)]
            .map(|it| language.statement(&it))
            .concat();
        let point = |array: usize, slab: usize, shift: &str| {
            let (name, slab) = (
                self.member(&format!("a{array}")),
                language.remainder(&format!("first + {slab}"), &self.arrays.to_string()),
            );
            let bounds =
                (0..self.rank).map(|axis| format!("{}:{}", 1 - GHOSTS, self.last(axis, &self.member(SIZES[axis]))));
            let bounds = self.with_components(bounds, format!("1:{}", self.components.count())).join(", ");
            let fortran = format!(
                "call c_f_pointer(slab({slab}, {shift}), flat, [{}])\n{name}({bounds}) => flat\n",
                self.cells()
            );
            language.pick(format!("{name} = slab({slab}, {shift});\n"), fortran)
        };
        text += &(0..self.arrays).map(|array| point(array, array, "0")).join("");
        text += &language.statement(&format!("pair = draw({})", 2 * twins.len() + 1));
        let alias = |(index, &(a, b))| language.either(&format!("pair == {index}"), &point(b, a, "shift()"), "");
        text + &twins.iter().enumerate().map(alias).join("")
    }

    fn cells(&self) -> i32 {
        self.most[..self.rank].iter().map(|most| most + 2 * GHOSTS).product::<i32>() * self.components.count()
    }

    /// The procedure that runs the loop. `uses` are the modules of its kernels.
    fn driver(&mut self, step: &[Kernel], uses: &str) -> String {
        let (language, seed, integer) = (self.language, self.seed, self.language.integer(self.bits));
        let calls = self.calls(step);
        let (end, rotated) = self.end_of_step();
        let meet = |a: &usize, b: &usize| step.iter().any(|each| each.writes.contains(a) && each.arrays().contains(b));
        let pairs = (0..self.arrays).filter(|array| !rotated.contains(array)).tuple_combinations();
        let mut run = self.start_of_run(&Vec::from_iter(pairs.filter(|(a, b)| !meet(a, b) && !meet(b, a))));
        let around = |name: &str| {
            if self.passing == Passing::Structure { language.call(&format!("{name}{seed}(g)")) } else { String::new() }
        };
        run += &(around("open")
            + &language.statement(&format!("steps = 3 + draw({})", if self.rank == 3 { 3 } else { 14 })));
        run += &(language.repeat("step", &["1".into(), "steps".into()], &(calls + &end)) + &around("close"));
        let rounds =
            language.repeat("round", &["1".into(), ROUNDS.into()], &run) + &language.call(&format!("finish({seed})"));
        let begin = format!("begin({seed}, wanted, {}, {}, {}) == 0", self.arrays, self.cells(), self.bits / 32);
        let periods = self.odds.len();
        let c = format!(
            "void run{seed}(int wanted) {{\nif ({begin}) return;\nint nx, ny, nz, w, s, first, pair, steps, every[{periods}], tick = 0, *c = coefficients();\n\
             {integer} *t, {};\nstruct grid{seed} grid, *g = &grid;\n{rounds}}}\n\n",
            (0..self.arrays).map(|array| format!("*a{array}")).join(", ")
        );
        let fortran = format!(
            "subroutine run{seed}(wanted)\n{uses}integer wanted, nx, ny, nz, w, s, first, pair, steps, step, round, tick, every(0:{periods})\n\
             integer, pointer, contiguous :: c(:)\n{integer}, pointer, contiguous :: flat(:)\n{}, t\ntype(grid{seed}) g\n\
             if ({begin}) return\ntick = 0\ncall c_f_pointer(coefficients(), c, [512])\n{rounds}end subroutine\n\n",
            self.pointers(", contiguous")
        );
        language.pick(c, fortran)
    }

    /// Declares the arrays' names in Fortran.
    fn pointers(&self, attributes: &str) -> String {
        let shape = self.with_components((0..self.rank).map(|_| ":".into()), ":".into()).join(", ");
        let names = (0..self.arrays).map(|array| format!("a{array}")).join(", ");
        format!("{}, pointer{attributes}, dimension({shape}) :: {names}", self.language.integer(self.bits))
    }

    fn write(mut self, Sources(files): &mut Sources) {
        let (language, seed, step, is_spread) = (self.language, self.seed, self.step(), self.rng.u8(..3) > 0);
        let names = (0..self.arrays).map(|array| format!("*a{array}")).join(", ");
        let mut header =
            format!("struct grid{seed} {{ int nx, ny, nz, w; {} {names}; }};\n", language.integer(self.bits));
        let mut procedures: [String; 3] = Default::default();
        for (index, kernel) in step.iter().enumerate() {
            let (name, parameters) = (format!("kernel{seed}_{index}"), self.parameters(kernel));
            procedures[if is_spread { self.rng.usize(..2) } else { 2 }] +=
                &language.procedure(&name, &parameters, &kernel.text);
            header += &(language.prototype(&name, &parameters) + ";\n");
        }
        if self.passing == Passing::Structure {
            procedures[0] += &self.structure_procedures();
            header +=
                &["open", "change", "close"].map(|name| format!("void {name}{seed}(struct grid{seed} *);\n")).concat();
        }
        let ty = format!(
            "module type{seed}\nuse support\ntype grid{seed}\ninteger nx, ny, nz, w\n{}\nend type\nend module\n\n",
            self.pointers("")
        );
        files[0] += &language.pick("", ty);
        for (index, text) in procedures.iter().enumerate() {
            let module =
                format!("module part{seed}_{index}\nuse type{seed}\nimplicit none\ncontains\n{text}end module\n\n");
            files[index] += &language.pick(header.clone() + text, module);
        }
        let driver =
            self.driver(&step, &(0..procedures.len()).map(|index| format!("use part{seed}_{index}\n")).join(""));
        files[3] += &language.pick(header, "");
        files[if is_spread { 3 } else { 2 }] += &driver;
    }
}
