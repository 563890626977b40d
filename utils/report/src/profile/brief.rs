//! Names that fit into a row of text, and still differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Site;
use crate::render;

/// A longer name loses the arguments of its templates, from the innermost outwards, and then its middle.
const MAX_CHARACTERS: usize = 100;
/// What is added to tell apart the names that have become alike.
const MAX_ADDED_CHARACTERS: usize = 60;

/// The short forms of the long names in a report.
pub(super) struct Briefs(HashMap<String, String>);

impl Briefs {
    pub(super) fn of<'a>(sites: impl Iterator<Item = &'a Site>) -> Self {
        let names = sites.map(|site| &*site.name);
        let names: BTreeSet<_> = names.filter(|name| !fits(name)).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        names
            .into_iter()
            .for_each(|name| groups.entry(folded(name)).or_default().push(name));
        let mut briefs = HashMap::new();
        for (short, names) in groups {
            let marks = names.iter().zip(marks(&names));
            briefs.extend(marks.map(|(&name, mark)| (name.into(), format!("{short}{mark}"))));
        }
        Self(briefs)
    }

    /// As [`Site::label`].
    pub(super) fn label(&self, site: &Site) -> String {
        let name = self.0.get(&site.name).unwrap_or(&site.name).clone();
        let label = Site {
            name,
            ..site.clone()
        }
        .label();
        render::shortened(&label, 3 * MAX_CHARACTERS)
    }
}

fn fits(name: &str) -> bool {
    name.chars().nth(MAX_CHARACTERS).is_none()
}

fn folded(name: &str) -> String {
    let mut forms = (0..4).rev().map(|depth| with_templates_to(depth, name));
    let outermost = || render::shortened(&with_templates_to(0, name), MAX_CHARACTERS);
    forms.find(|form| fits(form)).unwrap_or_else(outermost)
}

fn with_templates_to(kept: usize, name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0_usize);
    for (at, character) in name.char_indices() {
        let is_operator = ["operator", "operator<", "operator>", "-"]
            .iter()
            .any(|it| name[..at].ends_with(it));
        depth = depth.saturating_sub((character == '>' && !is_operator).into());
        short.extend((depth <= kept).then_some(character));
        if character == '<' && !is_operator {
            depth += 1;
            short.extend((depth == kept + 1).then_some('…'));
        }
    }
    short
}

/// For each of some names, the parts that not all of them have. Where those do not tell, a number does.
fn marks(names: &[&str]) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    (names.iter().flat_map(|name| parts(name)))
        .for_each(|part| *counts.entry(part).or_default() += 1);
    let mut seen = HashMap::<_, usize>::new();
    let mark = |name: &&str| {
        let mut own = Vec::from_iter(
            parts(name)
                .into_iter()
                .filter(|it| counts[it] < names.len()),
        );
        own.sort_by_key(|part| counts[part]);
        let own = render::shortened(&own.join(", "), MAX_ADDED_CHARACTERS);
        let mark = if own.is_empty() {
            own
        } else {
            format!(" [{own}]")
        };
        match *seen
            .entry(mark.clone())
            .and_modify(|it| *it += 1)
            .or_insert(1)
        {
            1 => mark,
            number => format!("{mark} #{number}"),
        }
    };
    names.iter().map(mark).collect()
}

fn parts(name: &str) -> BTreeSet<&str> {
    let parts = name.split(['<', '>', ',']).map(str::trim);
    parts.filter(|part| !part.is_empty()).collect()
}

#[test]
fn long_names_lose_their_innermost_arguments_and_still_differ() {
    let view = "Kokkos::View<double const**, Kokkos::LayoutLeft, Kokkos::Device<Kokkos::OpenMP, Kokkos::HostSpace> >";
    let names = [
        format!("For<Axpy<{view}, 1>, Range<OpenMP> >::run"),
        format!("For<Axpy<{view}, 2>, Range<OpenMP> >::run"),
        format!("For<Axpy<2, {view}>, Range<OpenMP> >::run"),
        format!("operator<< <{view}>"),
        "plain".into(),
    ];
    let sites = names.map(|name| Site::new(super::Kind::Function, name));
    let briefs = Briefs::of(sites.iter());
    assert_eq!(
        sites.each_ref().map(|site| briefs.label(site)),
        [
            "For<Axpy<Kokkos::View<…>, 1>, Range<OpenMP> >::run",
            "For<Axpy<Kokkos::View<…>, 2>, Range<OpenMP> >::run",
            "For<Axpy<2, Kokkos::View<…>>, Range<OpenMP> >::run",
            "operator<< <Kokkos::View<double const**, Kokkos::LayoutLeft, Kokkos::Device<…> >>",
            "plain",
        ]
    );
    assert_eq!(
        marks(&["f<a, b>", "f<a, c>", "f<c, a>"]),
        [" [b]", " [c]", " [c] #2"]
    );
}
