//! The memory that `papi stat` and `papi record` share with a command, which may write anywhere in it.
//!
//! The input is a script with one step on each line: a letter, then numbers, then a text. Random
//! bytes would hardly ever get past a checksum or form a tree.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_highlevel::Domain;
use rpapi_highlevel::regions::entry::seal;
use rpapi_highlevel::regions::table::{Plan, Table};
use rpapi_report::profile::{Metric, Profile};
use rpapi_report::{Event, Report, Sample, Style};
use rpapi_shared_memory::record::{self as shared, Frame, Label, Node, Tree};
use rpapi_utils::command::record::collect as of_tree;
use rpapi_utils::command::stat::inside::collect as of_table;

use crate::outputs::{check_csv, report};
use crate::reports::sums;
use crate::{assert_printable, put};

/// The words that a script can reach, which are all that the tree has.
const WORDS: usize = 1024;

struct Step<'a> {
    letter: char,
    numbers: Vec<i64>,
    text: &'a str,
}

impl<'a> Step<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (start, text) = line.split_once(':').unwrap_or((line, ""));
        let numbers = start.split(' ').filter_map(|word| word.parse().ok());
        Some(Self {
            letter: start.chars().next()?,
            numbers: numbers.collect(),
            text,
        })
    }

    fn number(&self, index: usize) -> i64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    fn place(&self) -> usize {
        self.number(0) as usize % WORDS
    }
}

/// Whatever is in the memory, the file that is made of it is one that `papi report` reads.
pub fn shared_memory(input: &[u8]) -> bool {
    let script = String::from_utf8_lossy(input);
    let steps: Vec<_> = script.lines().filter_map(Step::parse).collect();
    // Both run, whatever the first says.
    table_has_regions(&steps) | tree_has_nodes(&steps)
}

/// `E KIND FIRST SECOND LIVE...:TEXT` appends an entry, and `L PLACE VALUE` overwrites a word.
fn table_has_regions(steps: &[Step]) -> bool {
    const END: usize = 1;
    const LINE: usize = 8;
    let mut words = vec![0; 2 * LINE];
    for step in steps.iter().filter(|step| step.letter == 'E') {
        words.extend(entry(words.len(), step));
        words.resize(words.len().next_multiple_of(LINE), 0);
    }
    words[END] = words.len() as i64;
    words.resize(words.len().max(WORDS), 0);
    for step in steps.iter().filter(|step| step.letter == 'L') {
        words[step.place()] = step.number(1);
    }
    // Looking through all of a table would make each run take a second.
    words[END] %= 1 << 14;

    let (of_threads, of_processes, domain) = (Vec::new(), Vec::new(), Domain::USER);
    let plan = Plan {
        of_threads,
        of_processes,
        domain,
        all_threads: false,
    };
    let table = Table::create("fuzz", &plan).unwrap();
    let (path, _) = table.address().split_once(' ').unwrap();
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(&bytes, 0).unwrap();

    let names = ["faults", "sde:::a::b"];
    let request = of_table::Request {
        of_regions: vec![(0, names[0].into())],
        inside: vec![(1, names[1].into())],
        domain,
        all_threads: false,
    };
    let (mut stat, mut sample) = (Report::default(), Sample::default());
    stat.events.extend(names.map(|name| Event {
        name: name.into(),
        ..Event::default()
    }));
    sample.values = vec![None; names.len()];
    of_table::collect(&request, &table, &mut stat, &mut sample);
    stat.runs.push(sample);

    let [mut json, mut csv, mut text] = [const { Vec::new() }; 3];
    stat.write_json(&mut json).unwrap();
    stat.write_csv(&mut csv).unwrap();
    stat.write_table(&mut text, Style::default(), rpapi_report::Extent::default())
        .unwrap();
    report(&[&put("input", json)], &["--json"]).unwrap();
    check_csv(str::from_utf8(&csv).unwrap());
    assert_printable(str::from_utf8(&text).unwrap());
    !stat.processes.is_empty()
}

/// The words of a sealed entry that begins at `start`.
fn entry(start: usize, step: &Step) -> Vec<i64> {
    let (text, live) = (step.text.as_bytes(), step.numbers.get(3..).unwrap_or(&[]));
    let shape = step.number(0) & 0xff | (text.len() as i64) << 8 | (live.len() as i64) << 32;
    let fixed = [shape, step.number(1), step.number(2)];
    let pack = |bytes: &[u8]| (bytes.iter().rev()).fold(0, |word, &it| word << 8 | i64::from(it));
    let text: Vec<_> = text.chunks(8).map(pack).collect();
    let seal = seal(start, fixed.iter().chain(&text).copied());
    [&[seal][..], &fixed, &text, live].concat()
}

/// `C PARENT AMOUNT ADDRESS:MODULE` and `K PARENT AMOUNT:KERNEL` add to a context below an earlier
/// one, `N:TEXT` leaves a note, and `T PLACE VALUE` overwrites a word.
fn tree_has_nodes(steps: &[Step]) -> bool {
    let (name, period) = (String::from("m"), 1);
    let metrics = vec![shared::Metric {
        name: name.clone(),
        kind: shared::MetricKind::Thread,
        period,
    }];
    let memory = Vec::from([const { AtomicU64::new(0) }; WORDS]);
    let tree = Tree::create(
        &memory,
        &shared::Plan {
            metrics,
            ..Default::default()
        },
    )
    .unwrap();
    let (mut nodes, mut added, mut is_whole) = (vec![Node::ROOT], 0, true);
    for step in steps {
        let parent = nodes[step.place() % nodes.len()];
        let node = match step.letter {
            'C' => {
                let module = tree.name(format!(" {}", step.text.trim_start_matches('/')));
                let address = step.number(2) as u64;
                tree.descend(parent, module.map(|module| Frame::Code { module, address }))
            }
            'K' => tree.labelled(parent, Label::Kernel, step.text),
            'N' => {
                tree.note(step.text);
                continue;
            }
            'T' => {
                memory[step.place()].store(step.number(1) as u64, Relaxed);
                is_whole = false;
                continue;
            }
            _ => continue,
        };
        let amount = u64::from(step.number(1) as u32);
        tree.add(node, 0, amount);
        added += amount;
        nodes.push(node);
    }
    assert!(Tree::open(&memory).is_some() || !is_whole);

    let (mut profile, unit) = (Profile::default(), String::new());
    profile.metrics.push(Metric { name, unit, period });
    of_tree::fill(&mut profile, tree);
    assert!(!is_whole || sums(&profile) == [added]);
    let mut json = Vec::new();
    profile.write_json(&mut json).unwrap();
    if let Err(complaint) = report(&[&put("input", json)], &["--json"]) {
        assert!(!is_whole && complaint.contains("pass 2^63"), "{complaint}");
    }
    !profile.nodes.is_empty()
}
