//! Laying a run of stages and their arrays over one grid, so that each iteration writes its own cell.

use super::stage::{are_near, terms};
use gangway_ir::chain::{
    ALONG, AXES, Argument, Cell, Field, Kind, Link, Reach, Rim, Stage, View, distance, minus, plus,
};
use std::collections::{BTreeMap, BTreeSet};

/// A launch of a stage.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub kernel: usize,
    pub stage: &'a Stage,
    pub arguments: &'a [Argument],
    pub scalars: &'a BTreeMap<usize, usize>,
    /// The inputs that choose among the parts of an array, each after its kernel and that array.
    pub levels: &'a BTreeSet<[usize; 3]>,
    /// A patch may be taken for a component's from its place among its like.
    pub may_guess: bool,
}

impl Member<'_> {
    pub fn array(&self, input: usize) -> Option<usize> {
        self.arguments.iter().find(|each| each.input == input).map(|each| each.array)
    }

    /// The values that choose a view's part of its array.
    fn level(&self, view: &View) -> Vec<usize> {
        let chooses =
            |&&input: &&usize| self.array(view.input).is_some_and(|it| self.levels.contains(&[self.kernel, it, input]));
        view.selectors.iter().filter(chooses).map(|input| self.scalars[input]).collect()
    }
}

pub struct Grid {
    pub links: Vec<Link>,
    pub fields: Vec<Field>,
    /// By field.
    pub arrays: Vec<usize>,
    pub rank: usize,
}

pub fn lay_out(members: &[Member]) -> Option<Grid> {
    // Loops over whole arrays take the shape of the others, and are otherwise a line.
    let rank = members.iter().find(|each| each.stage.kind == Kind::Nest).map_or(1, |nest| nest.stage.rank());
    let has_rank = |Member { stage, .. }: &Member| match stage.kind {
        Kind::Nest => stage.rank() == rank,
        Kind::Linear => true,
        Kind::Patch => stage.rank() == 0 || rank == 2,
        Kind::Wrap => [0, rank - 1, rank].contains(&stage.rank()),
    };
    members.iter().all(has_rank).then_some(())?;
    let mut grid = identify(members, rank)?;
    let is_written = |array: Option<usize>| {
        grid.fields.iter().zip(&grid.arrays).any(|(field, &own)| field.is_written && Some(own) == array)
    };
    members.iter().all(|each| each.stage.others.iter().all(|&input| !is_written(each.array(input)))).then_some(())?;
    let (starts, corners) = (vec![None; members.len()], vec![None; grid.fields.len()]);
    let mut placer = Placer { members, links: &grid.links, starts, corners };
    (0..members.len()).filter(|&link| !members[link].stage.is_thin()).for_each(|link| placer.place(link));
    let Placer { starts, corners, .. } = placer;
    grid.links.iter_mut().zip(starts).for_each(|(link, start)| link.start = start);
    grid.fields.iter_mut().zip(corners).for_each(|(field, corner)| field.corner = corner.unwrap_or_default());
    let fits = |(member, link): (&Member, &Link)| {
        member.stage.views.iter().enumerate().all(|(index, view)| {
            let from_own = |cell: Cell| distance(link, &grid.fields, index, cell);
            (0..AXES).all(|axis| view.rims[axis] == Rim::Open || from_own(view.reach.low)[axis] == 0)
                && view.write.is_none_or(|cell| from_own(cell) == Cell::default())
                && view.reads.iter().all(|&cell| are_near(from_own(cell), Cell::default()))
        })
    };
    members.iter().zip(&grid.links).all(fits).then_some(())?;
    if members.iter().any(|each| each.stage.kind == Kind::Wrap) {
        are_ghosts_fresh(&grid, members).then_some(())?;
        keep_last_ghosts(&mut grid);
        for (link, Member { stage, .. }) in grid.links.iter_mut().zip(members) {
            link.ghosts
                .retain(|&view| if stage.kind == Kind::Wrap { view == 1 } else { stage.views[view].write.is_some() });
        }
    }
    Some(grid)
}

/// Whether each link that reads its neighbours' cells is likely to find copies of the other end's beyond the ends.
fn are_ghosts_fresh(grid: &Grid, members: &[Member]) -> bool {
    let links = || grid.links.iter().zip(members.iter().map(|each| each.stage));
    let is_wrapped = |field: usize| links().any(|(link, stage)| stage.kind == Kind::Wrap && link.fields[0] == field);
    let mut is_fresh = vec![false; grid.fields.len()];
    for (link, stage) in links().filter(|(_, stage)| stage.kind != Kind::Patch) {
        for (index, (view, &field)) in stage.views.iter().zip(&link.fields).enumerate() {
            let is_own = |&cell: &Cell| distance(link, &grid.fields, index, cell) == Cell::default();
            if !is_fresh[field] && !view.reads.iter().all(is_own) {
                return false;
            }
        }
        for (view, &field) in stage.views.iter().zip(&link.fields) {
            // What has no wrap, such as a flux, is worked out for the ghost cells too.
            is_fresh[field] =
                stage.kind == Kind::Wrap || if view.write.is_some() { !is_wrapped(field) } else { is_fresh[field] };
        }
    }
    true
}

/// A stage that comes again for the same field is likely to give the same ghost cells their values.
fn keep_last_ghosts(grid: &mut Grid) {
    let mut seen = BTreeSet::new();
    for link in grid.links.iter_mut().rev() {
        link.ghosts =
            (0..link.fields.len()).filter(|&view| seen.insert((link.kernel, view, link.fields[view]))).collect();
    }
}

/// Whether one stage may have two names for a field: the one that it does not write is done with before the other is stored.
fn may_be_twins(a: &View, b: &View) -> bool {
    let precedes = |read: &View, written: &View| {
        let is_done =
            read.accesses.iter().all(|&(id, cell, _)| Some(id) < written.first_store && Some(cell) == written.write);
        read.write.is_none() && (written.write.is_none() || is_done)
    };
    precedes(a, b) || precedes(b, a)
}

/// Whether two views are the same part but for lower bounds, which subscripts subtract and array syntax does not.
fn differ_in_bounds(a: &View, b: &View) -> bool {
    let [a, b] = [a, b].map(|view| view.part.iter().filter(|&&coefficient| coefficient >= 0));
    a.eq(b)
}

/// Gives the views of one array one field.
fn identify(members: &[Member], rank: usize) -> Option<Grid> {
    let (mut grid, mut firsts) = (Grid { links: Vec::new(), fields: Vec::new(), arrays: Vec::new(), rank }, Vec::new());
    let mut levels: Vec<Vec<usize>> = Vec::new();
    for member in members {
        let (views, mut fields, known) = (&member.stage.views, Vec::new(), firsts.len());
        for view in views.iter().filter(|_| !member.stage.is_thin()) {
            let (array, level) = (member.array(view.input)?, member.level(view));
            let find = |is_same_part: &dyn Fn(&View, usize) -> bool| {
                (0..firsts.len()).find(|&field| {
                    let first: &View = firsts[field];
                    (grid.arrays[field], &levels[field], first.bytes) == (array, &level, view.bytes)
                        && are_near(first.accesses[0].1, view.accesses[0].1)
                        && is_same_part(first, field)
                })
            };
            let field = find(&|first, _| first.part == view.part || !level.is_empty() && terms(first) == terms(view))
                .or_else(|| find(&|first, field| !fields.contains(&field) && differ_in_bounds(first, view)))
                .unwrap_or(firsts.len());
            if field == firsts.len() {
                let (name, bytes, corner) = (view.name.clone(), view.bytes, Cell::default());
                grid.fields.push(Field { name, bytes, corner, is_loaded: false, is_written: false, is_work: false });
                grid.arrays.push(array);
                firsts.push(view);
                levels.push(level);
            }
            grid.fields[field].is_written |= view.write.is_some();
            grid.fields[field].is_loaded |= field >= known && !view.reads.is_empty();
            let mut twins = fields.iter().zip(views).filter(|&(&other, _)| other == field);
            twins.all(|(_, twin)| may_be_twins(twin, view)).then_some(())?;
            fields.push(field);
        }
        grid.links.push(Link { kernel: member.kernel, start: None, fields, ghosts: Vec::new() });
    }
    // Cells of two sizes would lie over each other, and so would the rows of a grid that is taken for a line.
    let all = || grid.fields.iter().zip(&grid.arrays);
    all()
        .all(|(a, own)| {
            !a.is_written
                || all().all(|(b, array)| array != own || a.bytes == b.bytes && (rank > 1 || std::ptr::eq(a, b)))
        })
        .then_some(())?;
    // A patch's array must be one field of the other links, or have one for each of its components.
    for (index, member) in members.iter().enumerate().filter(|(_, member)| member.stage.is_thin()) {
        for view in &member.stage.views {
            let (array, level) = (member.array(view.input)?, member.level(view));
            let is_own =
                |&field: &usize| grid.arrays[field] == array && levels[field].iter().all(|it| level.contains(it));
            let mut fields = Vec::from_iter((0..firsts.len()).filter(is_own));
            fields.sort_by_key(|&field| (terms(firsts[field]).iter().sum::<i64>(), firsts[field].accesses[0].1[ALONG]));
            let [place, count] = member.stage.among_like;
            (fields.len() == 1 || member.may_guess && count.is_multiple_of(fields.len())).then_some(())?;
            let field =
                *fields.get(place * fields.len() / count).filter(|&&field| grid.fields[field].bytes == view.bytes)?;
            grid.fields[field].is_loaded |= !grid.links[..index].iter().any(|link| link.fields.contains(&field));
            grid.fields[field].is_written |= view.write.is_some();
            grid.links[index].fields.push(field);
        }
    }
    Some(grid)
}

struct Placer<'a> {
    members: &'a [Member<'a>],
    links: &'a [Link],
    starts: Vec<Option<Cell>>,
    corners: Vec<Option<Cell>>,
}

fn middle(cells: impl IntoIterator<Item = Cell>) -> Cell {
    let Reach { low, high } = Reach::around(cells).unwrap_or_default();
    plus(low, high).map(|sum| sum.div_euclid(2))
}

impl<'a> Placer<'a> {
    fn views(&self, link: usize) -> Vec<(&'a View, usize)> {
        self.members[link].stage.views.iter().zip(self.links[link].fields.iter().copied()).collect()
    }

    /// Where writes leave a choice, a link goes to the middle of what it reads, and so does a field.
    fn place(&mut self, link: usize) {
        let views = self.views(link);
        let placed = views.iter().filter_map(|&(view, field)| Some((view, self.corners[field]?)));
        self.fix_link(
            link,
            middle(placed.flat_map(|(view, by)| [view.reach.low, view.reach.high].map(|it| plus(it, by)))),
        );
        // Arrays are likely to be laid out alike, and to have their ghost cells evenly around the link's.
        let written = views.iter().find_map(|(view, _)| view.write);
        for (view, field) in views {
            let Reach { low, high } = view.reach;
            let own = written.filter(|cell| (0..AXES).all(|axis| (low[axis]..=high[axis]).contains(&cell[axis])));
            self.fix_field(field, minus(self.starts[link].unwrap_or_default(), own.unwrap_or(middle([low, high]))));
        }
    }

    fn fix_link(&mut self, link: usize, start: Cell) {
        if self.starts[link].is_none() {
            self.starts[link] = Some(start);
            for (view, field) in self.views(link) {
                view.write.inspect(|&cell| self.fix_field(field, minus(start, cell)));
            }
        }
    }

    fn fix_field(&mut self, field: usize, corner: Cell) {
        if self.corners[field].is_none() {
            self.corners[field] = Some(corner);
            let members = self.members;
            for link in (0..members.len()).filter(|&link| !members[link].stage.is_thin()) {
                let written = self.views(link).iter().find_map(|&(view, own)| view.write.filter(|_| own == field));
                written.inspect(|&cell| self.fix_link(link, plus(cell, corner)));
            }
        }
    }
}
