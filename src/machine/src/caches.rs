//! Caches and TLBs.

#![forbid(unsafe_code)]

use crate::kernel_files::KernelFiles;

/// What a cache holds, or what a TLB translates the addresses of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Data.
    Data,
    /// Instructions.
    Instructions,
    /// Both.
    Unified,
}

/// In how many places of a cache or TLB an entry may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Associativity {
    /// In this many.
    Ways(u32),
    /// Anywhere.
    Full,
    /// The machine does not tell.
    Unknown,
}

/// Which misses bring a line into a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// Those of reads.
    Read,
    /// Those of writes.
    Write,
    /// All.
    ReadWrite,
}

/// One cache that the first CPU uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// Its level, from 1.
    pub level: u32,
    /// What it holds.
    pub contents: Contents,
    /// Its size in bytes. A machine may have several such caches; this is the size of one.
    pub size: u64,
    /// The size of a line in bytes; 0 if unknown.
    pub line_size: u32,
    /// Its associativity.
    pub associativity: Associativity,
    /// Whether it is known to write back.
    pub write_back: bool,
    /// Which misses bring a line in, if known.
    pub allocation: Option<Allocation>,
}

impl Cache {
    /// The number of its lines; 0 if unknown.
    pub fn lines(&self) -> u64 {
        self.size.checked_div(self.line_size.into()).unwrap_or(0)
    }
}

/// One TLB, as it serves one page size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tlb {
    /// Its level, from 1.
    pub level: u32,
    /// What it translates the addresses of.
    pub contents: Contents,
    /// The page size in bytes.
    pub page_size: u32,
    /// The translations that it holds.
    pub entries: u32,
    /// Its associativity.
    pub associativity: Associativity,
}

/// The caches whose size the kernel knows.
pub(crate) fn read_caches(files: &KernelFiles) -> Vec<Cache> {
    (0..)
        .map(|index| format!("sys/devices/system/cpu/cpu0/cache/index{index}"))
        .map_while(|folder| Some((files.number(&format!("{folder}/level"))?, folder)))
        .filter_map(|(level, folder)| read_cache(files, &folder, level))
        .collect()
}

fn read_cache(files: &KernelFiles, folder: &str, level: u32) -> Option<Cache> {
    let text = |name| files.text(&format!("{folder}/{name}")).unwrap_or_default();
    let number = |name| text(name).parse::<u32>().unwrap_or(0);
    let kib: u32 = text("size")
        .strip_suffix('K')?
        .parse()
        .ok()
        .filter(|&kib| kib > 0)?;
    Some(Cache {
        level,
        contents: match text("type").as_str() {
            "Data" => Contents::Data,
            "Instruction" => Contents::Instructions,
            "Unified" => Contents::Unified,
            _ => return None,
        },
        size: u64::from(kib) * 1024,
        line_size: number("coherency_line_size"),
        associativity: match (number("number_of_sets"), number("ways_of_associativity")) {
            (1, _) => Associativity::Full,
            (_, 0) => Associativity::Unknown,
            (_, ways) => Associativity::Ways(ways),
        },
        write_back: text("write_policy") == "WriteBack",
        allocation: match text("allocation_policy").as_str() {
            "ReadAllocate" => Some(Allocation::Read),
            "WriteAllocate" => Some(Allocation::Write),
            "ReadWriteAllocate" => Some(Allocation::ReadWrite),
            _ => None,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::SampleTree;

    #[test]
    fn caches_are_read_and_those_of_unknown_size_left_out() {
        let tree = SampleTree::new();
        let samples = [
            "level=1 type=Data size=64K coherency_line_size=64 number_of_sets=256 ways_of_associativity=4 \
             write_policy=WriteBack allocation_policy=ReadWriteAllocate",
            "level=1 type=Instruction",
            "level=2 type=Unified size=1024K",
        ];
        for (index, sample) in samples.iter().enumerate() {
            for (name, value) in sample.split(' ').map(|pair| pair.split_once('=').unwrap()) {
                tree.add(
                    &format!("sys/devices/system/cpu/cpu0/cache/index{index}/{name}"),
                    value,
                );
            }
        }
        let [first, second] = &read_caches(&tree.files())[..] else {
            panic!("expected two caches")
        };
        assert_eq!(
            (first.level, first.contents, first.size, first.lines()),
            (1, Contents::Data, 65536, 1024)
        );
        assert_eq!(first.associativity, Associativity::Ways(4));
        assert_eq!(
            (first.write_back, first.allocation),
            (true, Some(Allocation::ReadWrite))
        );
        assert_eq!(
            (second.level, second.contents, second.size, second.lines()),
            (2, Contents::Unified, 1 << 20, 0)
        );
        assert_eq!(second.associativity, Associativity::Unknown);
    }
}
