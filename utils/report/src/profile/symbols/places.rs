//! Where the files are that describe a program: the places in which GDB looks, those of `--debug-dir`, and
//! debuginfod.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use object::Object;

use super::image::{Image, hexadecimal};
use super::server::Servers;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

#[derive(Clone)]
pub(super) struct Places {
    /// The user's first.
    folders: Vec<PathBuf>,
    servers: Rc<Servers>,
}

fn first_of(
    paths: impl IntoIterator<Item = PathBuf>,
    fits: impl Fn(&Image) -> bool,
) -> Option<Image> {
    let files = paths.into_iter().filter_map(|path| Image::open(&path).ok());
    files.into_iter().find(fits)
}

impl Places {
    pub(super) fn new(folders: &[PathBuf]) -> Self {
        Self {
            folders: [folders, &[SYSTEM_FOLDER.into()]].concat(),
            servers: Servers::of_environment().into(),
        }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        self.servers.notes.borrow().clone()
    }

    fn served(&self, id: Option<&str>) -> Option<Image> {
        first_of(self.servers.debug_file(id?), |file| {
            file.build_id().as_deref() == id
        })
    }

    /// In each folder: the file with this build id, and that with the name of `path`, directly or below its folders.
    fn candidates(&self, id: Option<&str>, path: &Path) -> Vec<PathBuf> {
        let by_id = id.and_then(|id| id.split_at_checked(2));
        let by_id = by_id.map(|(first, rest)| format!(".build-id/{first}/{rest}.debug"));
        let names = [
            by_id.as_deref().map(Path::new),
            path.file_name().map(Path::new),
            path.strip_prefix("/").ok(),
        ];
        let below = |folder: &PathBuf| names.map(|name| Some(folder.join(name?)));
        self.folders.iter().flat_map(below).flatten().collect()
    }

    /// What can stand in for a recorded file that is no longer at its `path`.
    pub(super) fn copy_of(&self, path: &Path, id: &str) -> Option<Image> {
        let paths = [path, &path.with_added_extension("debug")];
        let paths = paths.map(|path| self.candidates(Some(id), path)).concat();
        first_of(paths, |file| file.build_id().as_deref() == Some(id))
            .or_else(|| self.served(Some(id)))
    }

    /// The separate debug file of one that has been stripped.
    pub(super) fn debug_file(&self, image: &Image) -> Option<Image> {
        let (id, link) = (image.build_id(), image.link(".gnu_debuglink", 0));
        let beside = link.map_or_else(
            || image.path.with_added_extension("debug"),
            |name| image.path.with_file_name(name),
        );
        let mut paths = self.candidates(id.as_deref(), &beside);
        paths.extend(self.candidates(None, &image.path));
        paths.extend(link.map(|name| image.path.with_file_name(".debug").join(name)));
        paths.push(beside);
        let sum = image.elf.gnu_debuglink().ok().flatten().map(|it| it.1);
        first_of(paths, |file| {
            file.path != image.path
                && ((id.is_some() && file.build_id() == id)
                    || sum.is_some_and(|sum| crc32fast::hash(file.elf.data()) == sum))
        })
        .or_else(|| self.served(id.as_deref()))
    }

    /// The file into which `dwz` has moved what several share.
    pub(super) fn supplement(&self, image: &Image) -> Option<Image> {
        let name = (image.link(".gnu_debugaltlink", 0)).or(image.link(".debug_sup", 3))?;
        let link = image.elf.gnu_debugaltlink().ok().flatten();
        let (id, path) = (
            link.map(|it| hexadecimal(it.1)),
            image.path.with_file_name(name),
        );
        let paths = [self.candidates(id.as_deref(), &path), vec![path]].concat();
        first_of(paths, |file| id.is_none() || file.build_id() == id)
            .or_else(|| self.served(id.as_deref()))
    }

    /// The files that may be the `.dwo` or `.dwp` at `path`, if that belongs to `program`.
    pub(super) fn split(&self, path: &Path, program: &Path) -> impl Iterator<Item = Image> + use<> {
        let beside = path.file_name().map(|name| program.with_file_name(name));
        let paths = [path.to_owned()].into_iter().chain(beside);
        (paths.chain(self.candidates(None, path))).filter_map(|path| Image::open(&path).ok())
    }
}
