//! The tree under races, when it is full, and when it is damaged.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rpapi_shared_memory::record::{Frame, Label, Metric, MetricKind, Node, Plan, Tally, Tree};

fn memory(words: usize) -> Vec<AtomicU64> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

fn plan() -> Plan {
    let metric = Metric {
        name: "event".into(),
        kind: MetricKind::Thread,
        period: 1,
    };
    Plan {
        metrics: vec![metric],
        ..Plan::default()
    }
}

fn add_paths(tree: Tree<'_>, paths: u64) {
    let Some(module) = tree.name("id /bin/program") else {
        return;
    };
    for leaf in 0..paths {
        let path = [leaf % 7, leaf].map(|address| Frame::Code { module, address });
        tree.add(tree.descend(Node::ROOT, path), 0, 1);
    }
}

fn own_values(tree: Tree<'_>) -> Vec<u64> {
    let nodes = tree.contexts().map(|(node, ..)| node).chain([Node::ROOT]);
    let values = nodes.flat_map(|node| tree.values(node));
    values.filter(|&value| value != 0).collect()
}

#[test]
fn threads_that_race_meet_in_the_same_nodes() {
    let memory = memory(1 << 20);
    let tree = Tree::create(&memory, &plan()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| add_paths(Tree::open(&memory).unwrap().0, 20_000));
        }
    });
    assert_eq!(own_values(tree), [4; 20_000]);
    let nodes = tree.contexts().count();
    add_paths(tree, 20_000);
    assert_eq!(tree.contexts().count(), nodes, "known paths take no room");
}

#[test]
fn frames_texts_and_the_plan_come_back() {
    let memory = memory(1 << 12);
    Tree::create(&memory, &plan()).unwrap();
    let (tree, found) = Tree::open(&memory).unwrap();
    assert_eq!(found, plan());
    let array = tree.labelled(Node::ROOT, Label::Array, "nine bytes");
    for note in ["first", "second", "first"] {
        tree.note(note);
    }
    let name = tree.name("nine bytes").unwrap();
    let expected = (array, Node::ROOT, Frame::Named(Label::Array, name));
    assert_eq!(tree.contexts().collect::<Vec<_>>(), [expected]);
    assert_eq!(tree.text(name).unwrap(), b"nine bytes");
    assert_eq!(tree.notes(), ["first", "second"]);
}

#[test]
fn a_full_tree_keeps_the_total_and_counts_what_it_left_out() {
    let memory = memory(1 << 10);
    let tree = Tree::create(&memory, &plan()).unwrap();
    add_paths(tree, 1000);
    assert_eq!(own_values(tree).iter().sum::<u64>(), 1000);
    assert!(tree.tally(Tally::DroppedFrames) > 800);
}

#[test]
fn damage_makes_no_call_panic_or_hang() {
    let mut random = 1_u64;
    let mut next = || {
        random = random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        random >> 20
    };
    for _ in 0..200 {
        let memory = memory(1 << 11);
        let tree = Tree::create(&memory, &plan()).unwrap();
        add_paths(tree, 100);
        for _ in 0..50 {
            let value = [next() % 120, next() << 20 | next()][next() as usize % 2];
            memory[next() as usize % 900].store(value, Relaxed);
        }
        add_paths(tree, 200);
        assert!(own_values(tree).len() + tree.notes().len() < memory.len());
        Tree::open(&memory);
    }
}
