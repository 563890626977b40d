//! Where CUPTI is. `docs/cuda.md` gives the order of the search.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::loader::RTLD_NOLOAD;
use rpapi_os::objects;

use super::{open, symbol, variable};

/// Where CUPTI lies in a toolkit, a conda environment or a wheel.
const FOLDERS: [&str; 6] = [
    "extras/CUPTI/lib64",
    "lib64",
    "lib",
    "cu13/lib",
    "cuda_cupti/lib",
    "",
];

/// Loads CUPTI, and says from which file. `driver` is the newest CUDA that the driver runs.
pub(super) fn cupti(driver: Option<c_int>) -> Result<(Library, PathBuf)> {
    // A CUPTI does not work with the driver of an earlier major release.
    let names: &[&str] = match driver {
        Some(..13000) => &["libcupti.so.12", "libcupti.so"],
        _ => &["libcupti.so.13", "libcupti.so.12", "libcupti.so"],
    };
    if let Some(given) = variable("PAPI_CUDA_CUPTI").map(PathBuf::from) {
        let file = file_under(&given, names).unwrap_or(given);
        return load(&file).map_err(|error| error.about("PAPI_CUDA_CUPTI"));
    }
    // Two copies in one process would fight over the driver's hooks.
    if let Some(found) = by_name(names, RTLD_NOLOAD) {
        return Ok(found);
    }
    let root = variable("PAPI_CUDA_ROOT").map(PathBuf::from);
    let first_under = |roots: &[PathBuf]| roots.iter().find_map(|root| file_under(root, names));
    if let Some(file) = first_under(root.as_slice()).or_else(|| first_under(&runtime_roots())) {
        return load(&file);
    }
    if let Some(found) = by_name(names, 0) {
        return Ok(found);
    }
    let file = first_under(&usual_roots()).ok_or_else(|| {
        let searched = root.map_or_else(String::new, |root| {
            format!("under PAPI_CUDA_ROOT ({}), ", root.display())
        });
        let wheel = match driver {
            Some(..13000) => "nvidia-cuda-cupti-cu12",
            _ => "nvidia-cuda-cupti",
        };
        let message = format!(
            "CUPTI ({}) was not found {searched}on the library path or in a Python environment; \
             set PAPI_CUDA_ROOT to a CUDA toolkit, or install the wheel {wheel}",
            names[0]
        );
        Error::new(ErrorKind::Component, message)
    })?;
    load(&file)
}

/// CUPTI loads these by their bare names, so it finds them only if they are on the library path,
/// or loaded already.
pub(super) fn load_companions(cupti: &Path) -> Result<()> {
    let host = variable("PAPI_CUDA_PERFWORKS").map(PathBuf::from);
    if let Some(host) = &host {
        load(host).map_err(|error| error.about("PAPI_CUDA_PERFWORKS"))?;
    }
    let beside =
        ["libnvperf_host.so", "libnvperf_target.so"].map(|name| cupti.with_file_name(name));
    let mut wanted = beside
        .iter()
        .skip(host.iter().len())
        .filter(|file| file.exists());
    wanted.try_for_each(|file| load(file).map(drop))
}

fn load(file: &Path) -> Result<(Library, PathBuf)> {
    let library = open(file, 0).map_err(|cause| {
        let message = format!("a library of CUDA's cannot be loaded ({cause}); correct the path");
        Error::new(ErrorKind::Component, message)
    })?;
    let path = path_of(&library, "cuptiGetVersion").unwrap_or_else(|| file.into());
    Ok((library, path))
}

fn by_name(names: &[&str], flags: c_int) -> Option<(Library, PathBuf)> {
    names.iter().find_map(|name| {
        let library = open(name, flags).ok()?;
        path_of(&library, "cuptiGetVersion").map(|path| (library, path))
    })
}

/// The file that defines `function`.
fn path_of(library: &Library, function: &'static str) -> Option<PathBuf> {
    // SAFETY: the address is only looked up.
    let address = unsafe { symbol::<*const c_void>(library, function) }.ok()?;
    objects::library_at(address.addr())
}

fn file_under(root: &Path, names: &[&str]) -> Option<PathBuf> {
    let mut files = names
        .iter()
        .flat_map(|name| FOLDERS.map(|folder| root.join(folder).join(name)));
    files.find(|file| file.is_file())
}

/// The folders above the CUDA runtime that the program has loaded, whose CUPTI fits it best.
fn runtime_roots() -> Vec<PathBuf> {
    let runtime = ["libcudart.so.13", "libcudart.so.12"]
        .iter()
        .find_map(|name| {
            let library = open(name, RTLD_NOLOAD).ok()?;
            path_of(&library, "cudaGetDeviceCount")?.canonicalize().ok()
        });
    let above = runtime
        .iter()
        .flat_map(|file| file.ancestors().skip(1).take(4));
    above.map(PathBuf::from).collect()
}

fn usual_roots() -> Vec<PathBuf> {
    let named = |name| variable(name).map(PathBuf::from);
    let of_program = std::env::current_exe()
        .ok()
        .and_then(|program| Some(program.parent()?.parent()?.into()));
    let pythons = [
        named("VIRTUAL_ENV"),
        named("CONDA_PREFIX"),
        of_program,
        named("HOME").map(|home| home.join(".local")),
        Some("/usr/local".into()),
        Some("/usr".into()),
    ];
    let search_path = variable("PYTHONPATH").unwrap_or_default();
    // An empty or relative entry would load code from wherever the program happens to run.
    let packages = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let packages = packages.chain(
        pythons
            .iter()
            .flatten()
            .flat_map(|prefix| packages_of(prefix)),
    );
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(named);
    toolkits
        .chain(packages.map(|folder| folder.join("nvidia")))
        .chain(["/usr/local/cuda".into()])
        .collect()
}

/// The folders into which pip installs for the Pythons under `prefix`.
fn packages_of(prefix: &Path) -> Vec<PathBuf> {
    let entries = prefix
        .join("lib")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .flat_map(|entry| ["site-packages", "dist-packages"].map(|name| entry.path().join(name)))
        .collect()
}
