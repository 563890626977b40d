//! loom's models of the tree. Threads stand for the processes that share it, too.

use rpapi_os::sync::AtomicU64;
use rpapi_os::sync::model::{Needs, check, interrupt, race};

use super::{Frame, Metric, MetricKind, Name, Node, Plan, Tree};

fn tree() -> Tree<'static> {
    let metrics = vec![Metric {
        name: String::new(),
        kind: MetricKind::Thread,
        period: 1,
    }];
    let memory = Vec::from_iter((0..512).map(|_| AtomicU64::new(0)));
    Tree::create(
        Box::leak(Box::new(memory)),
        &Plan {
            metrics,
            ..Plan::default()
        },
    )
    .unwrap()
}

fn sample(tree: Tree<'_>, address: u64) -> Node {
    let module = Name(0);
    let node = tree.descend(Node::ROOT, [Frame::Code { module, address }]);
    tree.add(node, 0, 1);
    node
}

#[test]
fn a_path_has_one_node_and_loses_no_sample() {
    let tree = tree();
    check(Needs::Atomicity, move || {
        let interrupted = || interrupt(|| sample(tree, 1), || sample(tree, 2));
        let (first, (second, other)) = race(|| sample(tree, 1), interrupted);
        assert_eq!(first, second);
        assert_eq!(sample(tree, 2), other);
        let samples = |node| tree.values(node).sum::<u64>();
        assert_eq!([first, other].map(samples), [2, 2]);
    });
}

#[test]
fn a_name_that_is_found_has_its_text() {
    let tree = tree();
    check(Needs::Ordering, move || {
        let intern = || {
            let name = tree.name("main").unwrap();
            assert_eq!(tree.text(name).unwrap(), b"main");
            name
        };
        let (first, second) = race(intern, intern);
        assert_eq!(first, second);
    });
}
