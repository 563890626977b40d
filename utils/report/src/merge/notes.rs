//! What the ranks have to say, with each sentence once.

/// More would bury the report.
const MAX_NOTES: usize = 100;

#[derive(Default)]
pub(crate) struct Notes {
    kept: Vec<Note>,
    dropped: usize,
}

struct Note {
    text: String,
    lowest_rank: u32,
    last_rank: u32,
    ranks: usize,
}

impl Notes {
    /// The files of a rank follow each other.
    pub(crate) fn add(&mut self, text: String, rank: u32) {
        if let Some(note) = self.kept.iter_mut().find(|note| note.text == text) {
            note.lowest_rank = note.lowest_rank.min(rank);
            note.ranks += usize::from(std::mem::replace(&mut note.last_rank, rank) != rank);
        } else if self.kept.len() < MAX_NOTES {
            self.kept.push(Note {
                text,
                lowest_rank: rank,
                last_rank: rank,
                ranks: 1,
            });
        } else {
            self.dropped += 1;
        }
    }

    /// A note that not all `ranks` had says which had it.
    pub(crate) fn finish(self, ranks: usize) -> Vec<String> {
        let sentence = |note: Note| match note.ranks {
            all if all == ranks => note.text,
            1 => format!("Rank {}: {}", note.lowest_rank, note.text),
            some => format!(
                "Rank {} and {} more: {}",
                note.lowest_rank,
                some - 1,
                note.text
            ),
        };
        let dropped = (self.dropped > 0).then(|| format!("{} more notes", self.dropped));
        self.kept.into_iter().map(sentence).chain(dropped).collect()
    }
}
