//! Private, writable layers over the user's real caches, made with overlayfs.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Mode, chmod, mkdir, rmdir, unlink};
use rustix::mount::{MountFlags, mount};

use crate::caches::Caches;
use crate::unix::c_string;

/// Two mounts must not share a layer, so runners that live at the same time take one each, up to this many.
const MOST_AT_ONCE: usize = 64;

struct Layer {
    /// The real folder. For speed one layer lies over the whole home folder, but jobs see only its caches.
    lower: PathBuf,
    caches: Vec<PathBuf>,
    staged: CString,
    options: CString,
    /// overlayfs's own folder, and the way down to the mark that it leaves there.
    mark: Vec<CString>,
    is_mounted: AtomicBool,
}

#[derive(Default)]
pub(super) struct Layers {
    layers: Vec<Layer>,
    claim: Option<File>,
}

impl Drop for Layers {
    fn drop(&mut self) {
        // Closing would not be enough while a process that is just starting has a copy.
        self.claim.as_ref().map(File::unlock);
    }
}

impl Layers {
    /// Makes the folders. Where that fails there is no layer, and tools are pointed to empty caches instead.
    pub fn plan(caches: &Caches) -> Self {
        let existing = caches.existing();
        let Some((slot, claim)) = (!existing.is_empty()).then(|| claim_slot(caches)).flatten() else {
            return Self::default();
        };
        let mut layers: Vec<Layer> = Vec::new();
        for cache in existing {
            let lower = caches.home.as_deref().filter(|home| cache.starts_with(home)).unwrap_or(&cache).to_owned();
            if let Some(layer) = layers.iter_mut().find(|layer| layer.lower == lower) {
                layer.caches.push(cache);
            } else {
                layers.extend(Layer::plan(lower, cache, &slot, layers.len()));
            }
        }
        Self { layers, claim: Some(claim) }
    }

    /// Runs in the namespaces' first process, so it must not allocate.
    pub fn mount(&self) {
        for layer in &self.layers {
            let (place, options) = (layer.staged.as_c_str(), layer.options.as_c_str());
            let mounted = mkdir(place, Mode::RWXU)
                .and_then(|()| mount(c"handwright", place, c"overlay", MountFlags::NODEV, options));
            layer.remove_mark();
            layer.is_mounted.store(mounted.is_ok(), Ordering::Release);
        }
    }

    /// Each cache that got a layer, and where that is staged.
    pub fn mounted(&self) -> Vec<(PathBuf, PathBuf)> {
        let mounted = self.layers.iter().filter(|layer| layer.is_mounted.load(Ordering::Acquire));
        let staged = |layer: &Layer, cache: &PathBuf| {
            let top = PathBuf::from(OsString::from_vec(layer.staged.as_bytes().into()));
            Some((cache.clone(), top.join(cache.strip_prefix(&layer.lower).ok()?)))
        };
        mounted.flat_map(|layer| layer.caches.iter().filter_map(move |cache| staged(layer, cache))).collect()
    }
}

fn claim_slot(caches: &Caches) -> Option<(PathBuf, File)> {
    for slot in 0..MOST_AT_ONCE {
        let folder = caches.private_folder(&format!("layers-{slot}")).ok()?;
        let claim = File::open(&folder).ok()?;
        if claim.try_lock().is_ok() {
            return Some((folder, claim));
        }
    }
    None
}

impl Layer {
    /// `volatile` spares a sync of the whole disk at the end, but leaves a mark that bars the next mount, in folders
    /// that not even their owner could delete.
    fn remove_mark(&self) {
        let [own, folders @ .., file] = &self.mark[..] else { return };
        let _ = unlink(file.as_c_str());
        folders.iter().rev().for_each(|folder| _ = rmdir(folder.as_c_str()));
        let _ = chmod(own.as_c_str(), Mode::RWXU);
    }

    fn plan(lower: PathBuf, cache: PathBuf, slot: &Path, index: usize) -> Option<Self> {
        let mut name = DefaultHasher::new();
        lower.hash(&mut name);
        let [upper, work] = ["upper", "work"].map(|part| slot.join(format!("{:016x}-{part}", name.finish())));
        for folder in [&upper, &work] {
            crate::make_private_folders(folder).ok()?;
        }
        let mark = ["work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"];
        let mark = mark.iter().map(|part| c_string(work.join(part)).ok()).collect::<Option<_>>()?;

        // These settings are the ones under which the real folder may change between mounts.
        let mut options = b"userxattr,volatile,index=off,xino=off".to_vec();
        for (key, folder) in [("lowerdir", &lower), ("upperdir", &upper), ("workdir", &work)] {
            options.extend(format!(",{key}=").bytes());
            for &byte in folder.as_os_str().as_encoded_bytes() {
                options.extend(b",:\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
            }
        }
        let staged = c_string(format!("{}/layer-{index}", super::namespaces::STAGE.to_str().ok()?)).ok()?;
        Some(Self {
            lower,
            caches: vec![cache],
            staged,
            options: CString::new(options).ok()?,
            mark,
            is_mounted: false.into(),
        })
    }
}
