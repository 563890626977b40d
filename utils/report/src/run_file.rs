//! The file of a run's results. The newest has the name that the user chose, and none is ever lost, even if
//! many runs on many hosts want that name at once.

use std::cell::{OnceCell, Ref, RefCell};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rpapi_os::clock::local_timestamp;
use tempfile::NamedTempFile;

#[derive(Debug)]
pub(crate) struct RunFile {
    path: PathBuf,
    /// What this run has written before its end. While it is open, no other file can get its number.
    provisional: RefCell<Option<File>>,
    displaced: OnceCell<PathBuf>,
}

impl PartialEq for RunFile {
    fn eq(&self, other: &Self) -> bool {
        let whole = |it: &Self| std::path::absolute(&it.path).ok();
        whole(self) == whole(other)
    }
}

impl RunFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            provisional: RefCell::default(),
            displaced: OnceCell::new(),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn displaced(&self) -> Option<&Path> {
        self.displaced.get().map(|path| &**path)
    }

    /// The file that this run has put in place last.
    pub(crate) fn written(&self) -> Ref<'_, Option<File>> {
        self.provisional.borrow()
    }

    /// Gives `new` the name, after moving whatever has it.
    pub(crate) fn put_in_place(&self, mut new: NamedTempFile) -> io::Result<()> {
        let mut moved = Vec::new();
        let file = loop {
            let refusal = match new.persist_noclobber(&self.path) {
                Ok(file) => break file,
                Err(refusal) => refusal,
            };
            new = refusal.file;
            match self.move_aside(new.path()) {
                // Another run has just done so.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                aside => moved.push(aside?),
            }
            // Some file systems can only replace.
            if refusal.error.kind() != ErrorKind::AlreadyExists {
                break new.persist(&self.path)?;
            }
        };
        let provisional = self.provisional.replace(Some(file));
        self.tidy(moved, provisional.and_then(|file| file.metadata().ok()));
        Ok(())
    }

    /// The name has the time of the file, and the random part of the name of a `temporary` one.
    fn move_aside(&self, temporary: &Path) -> io::Result<PathBuf> {
        let time = local_timestamp(fs::metadata(&self.path)?.mtime());
        let random = temporary.to_string_lossy();
        let random = random.rsplit('-').next().unwrap_or_default();
        let name = |attempt: u32| {
            let mut name = self.path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{time}-{random}{}", "x".repeat(attempt as usize)));
            self.path
                .extension()
                .inspect(|end| name.extend([".".as_ref(), *end]));
            self.path.with_file_name(name)
        };
        let aside = (0..)
            .map(name)
            .find(|path| !path.exists())
            .unwrap_or_default();
        fs::rename(&self.path, &aside).map(|()| aside)
    }

    /// Removes those of the `moved` files that hold nothing, and our provisional one wherever it is by now.
    fn tidy(&self, mut moved: Vec<PathBuf>, provisional: Option<Metadata>) {
        let identity = |status: &Metadata| (status.dev(), status.ino());
        let is_ours = |path: &PathBuf| {
            let own = provisional.as_ref().map(identity);
            fs::symlink_metadata(path).is_ok_and(|it| Some(identity(&it)) == own)
        };
        if provisional.is_some() && !moved.iter().any(is_ours) {
            let folder = Path::new(".").join(self.path.parent().unwrap_or(&self.path));
            let others = fs::read_dir(folder).into_iter().flatten().flatten();
            moved.extend(others.map(|entry| entry.path()).find(is_ours));
        }
        for path in moved {
            // What cannot be removed does no harm.
            if is_ours(&path) || fs::metadata(&path).is_ok_and(|it| it.len() == 0) {
                let _ = fs::remove_file(path);
            } else {
                let _ = self.displaced.set(path);
            }
        }
    }
}
