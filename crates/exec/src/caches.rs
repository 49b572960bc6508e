//! Toolchains' caches. Confined commands must be able to write them, and unconfined ones must never use the result.
//!
//! Where the sandbox can lay a private layer over a real cache, tools find it warm and in its usual place. Elsewhere,
//! variables point them to a private folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::capture::LazyFolder;
use crate::confinement::Rules;
use crate::paths::make_private_folders;
use crate::{Environment, RunnerOptions, paths};

/// The name of the private folder that variables point into.
pub(crate) const REDIRECTED: &str = "redirected";

struct Kind {
    /// Its usual place in the home folder.
    usual: &'static str,
    /// The variable that moves it, and the way from there to the cache.
    moved_by: Option<(&'static str, &'static str)>,
    /// Variables for the tools that cannot work with it read-only.
    redirects: &'static [&'static str],
    if_missing: IfMissing,
}

#[derive(PartialEq, Eq)]
enum IfMissing {
    Leave,
    /// With nothing in it yet, nothing is lost by moving all of it.
    Move,
    /// It cannot be moved alone, so if its tool is installed it is made, as the tool would make it.
    Make,
}

const fn kind(usual: &'static str, moved_by: Option<(&'static str, &'static str)>, if_missing: IfMissing) -> Kind {
    Kind { usual, moved_by, redirects: &[], if_missing }
}

const KINDS: &[Kind] = &[
    Kind {
        redirects: &["GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "CCACHE_DIR", "ZIG_GLOBAL_CACHE_DIR"],
        ..kind(".cache", Some(("XDG_CACHE_HOME", "")), IfMissing::Move)
    },
    Kind { redirects: &["npm_config_cache"], ..kind(".npm", Some(("npm_config_cache", "")), IfMissing::Leave) },
    kind(".cargo/registry", Some(("CARGO_HOME", "registry")), IfMissing::Make),
    kind(".cargo/git", Some(("CARGO_HOME", "git")), IfMissing::Make),
    kind("go/pkg", Some(("GOPATH", "pkg")), IfMissing::Move),
    kind(".gradle", Some(("GRADLE_USER_HOME", "")), IfMissing::Leave),
    kind(".m2/repository", None, IfMissing::Leave),
];

pub(crate) struct Caches {
    #[cfg(target_os = "linux")]
    pub home: Option<PathBuf>,
    /// Where each of [`KINDS`] really is.
    places: Vec<Option<PathBuf>>,
    kept_in: Option<PathBuf>,
    files: Arc<LazyFolder>,
}

impl Caches {
    pub fn new(options: &RunnerOptions, files: Arc<LazyFolder>) -> Self {
        let home = options.home.as_deref().and_then(paths::resolve);
        // This process's variables describe its own home, not another.
        let is_own_home = options.home == std::env::home_dir();
        let place = |kind: &Kind| {
            let moved = kind.moved_by.and_then(|(name, rest)| Some(Path::new(&std::env::var_os(name)?).join(rest)));
            let moved = moved.filter(|place| is_own_home && place.is_absolute());
            paths::resolve(&moved.or_else(|| Some(home.as_ref()?.join(kind.usual)))?)
        };
        let kept_in = options.cache_dir.as_deref().and_then(paths::resolve);
        Self {
            places: KINDS.iter().map(place).collect(),
            #[cfg(target_os = "linux")]
            home,
            kept_in,
            files,
        }
    }

    /// The real caches that exist.
    #[cfg(target_os = "linux")]
    pub fn existing(&self) -> Vec<PathBuf> {
        let places = KINDS.iter().zip(&self.places).filter_map(|(kind, place)| Some((kind, place.clone()?)));
        let exists = |(kind, place): &(&Kind, PathBuf)| {
            place.is_dir() || kind.if_missing == IfMissing::Make && std::fs::create_dir(place).is_ok()
        };
        places.filter(exists).map(|(_, place)| place).collect()
    }

    /// A folder for private copies, made if need be.
    pub fn private_folder(&self, name: &str) -> io::Result<PathBuf> {
        let made = |parent: PathBuf| make_private_folders(&parent.join(name)).map(|()| parent.join(name));
        self.kept_in.clone().and_then(|folder| made(folder).ok()).map_or_else(|| made(self.files.path()?), Ok)
    }

    /// A private folder that lasts as long as the runner.
    #[cfg(not(target_os = "macos"))]
    pub fn temporary_folder(&self) -> io::Result<PathBuf> {
        let folder = self.files.path()?.join("tmp");
        make_private_folders(&folder).map(|()| folder)
    }

    /// Points tools into a private folder where their caches are neither writable nor `layered`, and returns it.
    pub fn redirect(&self, env: &mut Environment, rules: &Rules, layered: &[PathBuf]) -> Option<PathBuf> {
        let mut private = None;
        let is_usable = |path: &Path| rules.allows_write(path) || layered.iter().any(|cache| path.starts_with(cache));
        let mut redirect = |name: &str, usual: Option<&PathBuf>| {
            let chosen = env.get(std::ffi::OsStr::new(name)).map(PathBuf::from).or(usual.cloned());
            // A relative value, or a word such as `off`, is the user's business.
            if !chosen.is_some_and(|path| path.is_relative() || paths::resolve(&path).is_some_and(|to| is_usable(&to)))
            {
                let folder = private.get_or_insert_with(|| self.private_folder(REDIRECTED).ok());
                env.extend(folder.as_ref().map(|folder| (name.into(), folder.join(name.to_lowercase()).into())));
            }
        };
        for (kind, place) in KINDS.iter().zip(&self.places) {
            kind.redirects.iter().for_each(|name| redirect(name, place.as_ref()));
            if let (IfMissing::Move, Some((name, _))) = (&kind.if_missing, kind.moved_by)
                && place.as_ref().is_none_or(|place| !place.exists())
            {
                redirect(name, place.as_ref());
            }
        }
        private.flatten()
    }
}
