//! A file that the user names for results. Every command writes through this.

use std::cell::OnceCell;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use rpapi_os::Errno;
use rpapi_os::file::{OFlag, open_without_waiting};
use tempfile::NamedTempFile;

use crate::run_file::RunFile;

const BUFFER_BYTES: usize = 64 << 10;
/// How long a named pipe may be without a reader.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);
/// Where results are rescued if `TMPDIR` is as full as their destination.
const LAST_RESORTS: [&str; 2] = ["/var/tmp", "/dev/shm"];

/// Writes results. It may be called more than once.
type Content<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Where results go.
#[derive(Debug)]
pub struct Destination(Kind, OnceCell<File>);

impl PartialEq for Destination {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl From<Kind> for Destination {
    fn from(kind: Kind) -> Self {
        Self(kind, OnceCell::new())
    }
}

#[derive(Debug, PartialEq)]
enum Kind {
    StandardOutput,
    /// A pipe or a device. It stays open once it has been appended to, since its reader would see an end.
    Stream(PathBuf),
    /// It is replaced in one step, so it is never seen half written.
    File(PathBuf),
    /// Likewise, but what another run has left there gets another name.
    OfRun(RunFile),
}

impl Destination {
    /// For the results of a run: the file of this rank. It fails if that could not be written.
    pub fn of_run(path: &Path, rank: u32) -> Result<Self> {
        // Ranks that are given one name must not overwrite each other.
        let own = |path: &Path| match (rank, path.extension()) {
            (0, _) => path.into(),
            (_, None) => path.with_extension(rank.to_string()),
            (_, Some(end)) => path.with_extension(format!("{rank}.{}", end.display())),
        };
        Self::new(path, own, |path| Kind::OfRun(RunFile::new(path)))
    }

    /// Likewise, in a folder that is made if need be.
    pub fn in_folder(folder: &Path, rank: u32) -> Result<Self> {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        Self::of_run(&folder.join(format!("rank_{rank:06}.json")), 0)
    }

    /// For what can be made again. It fails if the file could not be written.
    pub(crate) fn checked(path: &Path) -> Result<Self> {
        Self::new(path, Path::to_owned, Kind::File)
    }

    /// `-` is standard output.
    fn new(path: &Path, own: impl Fn(&Path) -> PathBuf, kind: fn(PathBuf) -> Kind) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Kind::StandardOutput.into());
        }
        let known = status_of(path).with_context(|| cannot_write(path))?;
        let is_folder = known.as_ref().is_some_and(Metadata::is_dir);
        ensure!(
            !is_folder && path.file_name().is_some() && !path.to_string_lossy().ends_with('/'),
            "{} is a folder; name a file",
            path.display()
        );
        // These may lead to a regular file that others write to as well.
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|start| path.starts_with(start));
        ensure!(
            !is_descriptor || known.is_some(),
            "{}: it is not open",
            cannot_write(path)
        );
        if is_descriptor || known.is_some_and(|known| !known.is_file()) {
            return Ok(Kind::Stream(path.into()).into());
        }
        let own = own(path);
        Ok(kind(replaceable(&own).with_context(|| cannot_write(&own))?).into())
    }

    /// Whether it may be written again.
    pub fn is_file(&self) -> bool {
        matches!(self.0, Kind::File(_) | Kind::OfRun(_))
    }

    /// The new name of what another run had left in its place.
    pub fn displaced(&self) -> Option<&Path> {
        match &self.0 {
            Kind::OfRun(file) => file.displaced(),
            _ => None,
        }
    }

    /// Writes it. `out` is standard output. A reader that has left is no error.
    pub fn write(&self, out: &mut dyn Write, content: Content) -> Result<()> {
        let (written, path) = match &self.0 {
            Kind::StandardOutput => (send(out, content), Path::new("to standard output")),
            Kind::Stream(path) => match self.1.get() {
                Some(open) => (send(open, content), &**path),
                None => (open_stream(path).and_then(|to| send(to, content)), &**path),
            },
            Kind::File(path) => {
                let persist = |file: NamedTempFile| Ok(file.persist(path).map(drop)?);
                (filled_beside(path, content).and_then(persist), &**path)
            }
            Kind::OfRun(own) => {
                let filled = filled_beside(own.path(), content);
                (filled.and_then(|file| own.put_in_place(file)), own.path())
            }
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.with_context(|| cannot_write(path)),
        }
    }

    /// Adds to what this run has written. A file is replaced by a later [`write`](Self::write), and a stream goes on.
    pub fn append(&self, out: &mut dyn Write, content: Content) -> Result<()> {
        match &self.0 {
            Kind::Stream(path) if self.1.get().is_none() => _ = self.1.set(open_stream(path)?),
            Kind::OfRun(own) => {
                if let Some(file) = &*own.written() {
                    return Ok(send(file, content)?);
                }
            }
            _ => {}
        }
        self.write(out, content)
    }

    /// Like [`write`](Self::write), for the results of a run, which cannot be made again. After a
    /// failure they go to a new file among the temporary ones, which the error names.
    pub fn write_or_rescue(&self, out: &mut dyn Write, content: Content) -> Result<()> {
        self.write(out, content).map_err(|error| {
            let mut folders = std::iter::once(env::temp_dir()).chain(LAST_RESORTS.map(Into::into));
            match folders.find_map(|folder| rescue(&folder, content).ok()) {
                Some(path) => anyhow!("{error:#}; the results are in {} instead", path.display()),
                None => anyhow!(
                    "{error:#}; the results could not be written to a temporary folder either"
                ),
            }
        })
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that cannot be examined must not be taken for one that is absent: it may be a device.
fn status_of(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The file that a name leads to, if it may be replaced and that would work.
fn replaceable(path: &Path) -> Result<PathBuf> {
    let Some(known) = status_of(path)? else {
        temporary_beside(path)?;
        return Ok(path.into());
    };
    ensure!(
        known.is_file() && !known.permissions().readonly(),
        "it is read-only; name another file"
    );
    // As in `papi record -o ./app ./app`, or where the name after the flag was forgotten.
    let mut start = Vec::new();
    match File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::NotFound
            ) => {}
        outcome => _ = outcome?,
    }
    ensure!(
        !matches!(&start[..], b"\x7fELF" | [b'#', b'!', ..]),
        "it is a program, which this would replace; name another file"
    );
    // Another run may be moving it aside just now.
    let path = if path.is_symlink() {
        path.canonicalize()?
    } else {
        path.into()
    };
    temporary_beside(&path)?;
    Ok(path)
}

/// Its name starts with a dot, so `papi report` does not take it for a rank.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // An error of tempfile's own would name the temporary file, which the user does not know.
    tempfile::Builder::new()
        .prefix(".papi-")
        .make_in(path.parent().unwrap_or(path), |new| File::create_new(new))
}

fn filled_beside(path: &Path, content: Content) -> io::Result<NamedTempFile> {
    let file = temporary_beside(path)?;
    if let Some(earlier) = status_of(path)? {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    fill(file.as_file(), content)?;
    Ok(file)
}

fn rescue(folder: &Path, content: Content) -> io::Result<PathBuf> {
    let file = NamedTempFile::with_prefix_in("papi-", folder)?;
    fill(file.as_file(), content)?;
    Ok(file.keep()?.1)
}

/// A network file system tells of a full disk only when the data is sent.
fn fill(file: &File, content: Content) -> io::Result<()> {
    send(file, content)?;
    file.sync_data()
}

/// A plain `open` would wait for ever for a reader, while the signals that could end papi are held.
fn open_stream(path: &Path) -> io::Result<File> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match open_without_waiting(path, OFlag::O_WRONLY | OFlag::O_APPEND) {
            Err(Errno::ENXIO | Errno::EINTR) if Instant::now() < deadline => thread::sleep(POLL),
            Err(Errno::ENXIO) => return Err(io::Error::other("no process is reading from it")),
            opened => return Ok(opened?),
        }
    }
}

fn send(to: impl Write, content: Content) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, to);
    content(&mut buffered)?;
    buffered.flush()
}
