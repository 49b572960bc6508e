//! File operations on Linux and macOS, each relative to an open directory that was reached through no link.

mod lock;
#[cfg(target_os = "macos")]
mod macos;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RenameFlags, Uid, XattrFlags};
use rustix::io::Errno;

pub(crate) use lock::{Lock, hold, release};

use super::{Attributes, FileId, Kind, OpenFolders, Stat, fault_point, if_present};

/// Whether the usual file systems can swap two names at once.
pub(crate) const HAS_EXCHANGE: bool = true;

const PLAIN: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
#[cfg(target_os = "linux")]
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
#[cfg(not(target_os = "linux"))]
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Access to files by real path. It keeps folders open, so one should live no longer than one transaction.
#[derive(Debug, Default)]
pub(crate) struct Disk {
    folders: OpenFolders<OwnedFd>,
}

/// The quick way to stat many names in one folder.
pub(crate) struct OpenFolder(OwnedFd);

impl OpenFolder {
    /// Its own. This fails if the folder may be listed and not searched.
    pub fn own_stat(&self) -> io::Result<Stat> {
        Ok(convert(fs::statat(&self.0, c".", AtFlags::empty())?))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        if_present(fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).map(convert).map_err(Into::into))
    }
}

impl Disk {
    fn folder(&self, path: &Path) -> io::Result<Arc<OwnedFd>> {
        self.folders.get_or_open(path, || Ok(open_folder(path).map_err(link_is_no_folder)?))
    }

    pub fn close_folders(&self) {
        self.folders.close();
    }

    fn parent<'a>(&self, path: &'a Path) -> io::Result<(Arc<OwnedFd>, &'a OsStr)> {
        Ok((self.folder(path.parent().unwrap_or(path))?, path.file_name().unwrap_or(".".as_ref())))
    }

    fn parent_to_change<'a>(&self, path: &'a Path) -> io::Result<(Arc<OwnedFd>, &'a OsStr)> {
        fault_point()?;
        self.parent(path)
    }

    pub fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let stat = self.parent(path).and_then(|(at, name)| Ok(fs::statat(at, name, AtFlags::SYMLINK_NOFOLLOW)?));
        Ok(if_present(stat)?.map(convert))
    }

    pub fn enter(&self, path: &Path) -> io::Result<OpenFolder> {
        Ok(OpenFolder(open_folder(path).map_err(link_is_no_folder)?))
    }

    /// The names in a folder, each with its kind and inode number.
    pub fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Kind, u64)>> {
        let mut found = Vec::new();
        let (at, name) = self.parent(path)?;
        let folder = fs::openat(at, name, PLAIN | OFlags::DIRECTORY, Mode::empty()).map_err(link_is_no_folder)?;
        for entry in fs::Dir::new(folder)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => None,
                FileType::Unknown => self.stat(&path.join(name))?.map(|stat| stat.kind),
                known => Some(kind_of(known)),
            };
            found.extend(kind.map(|kind| (name.to_owned(), kind, entry.ino())));
        }
        Ok(found)
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        let (at, name) = self.parent(path)?;
        Ok(fs::openat(at, name, PLAIN, Mode::empty())?.into())
    }

    pub fn open_to_write(&self, path: &Path) -> io::Result<File> {
        let (at, name) = self.parent(path)?;
        Ok(fs::openat(at, name, PLAIN | OFlags::RDWR, Mode::empty())?.into())
    }

    pub fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        let (at, name) = self.parent_to_change(path)?;
        Ok(fs::openat(at, name, PLAIN | OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, to_mode(mode))?.into())
    }

    /// The same for a file that has yet to get its attributes. Until then its mode keeps it private.
    pub fn create_spare(&self, path: &Path, mode: u32) -> io::Result<File> {
        self.create(path, mode)
    }

    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let (at, name) = self.parent(path)?;
        Ok(OsString::from_vec(fs::readlinkat(at, name, Vec::new())?.into_bytes()).into())
    }

    pub fn symlink(&self, target: &Path, path: &Path) -> io::Result<()> {
        let (at, name) = self.parent_to_change(path)?;
        Ok(fs::symlinkat(target, at, name)?)
    }

    pub fn hard_link(&self, existing: &Path, path: &Path) -> io::Result<()> {
        let ((from, old), (to, new)) = (self.parent(existing)?, self.parent_to_change(path)?);
        Ok(fs::linkat(from, old, to, new, AtFlags::empty())?)
    }

    /// Renames, replacing whatever is at `to`.
    pub fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        let ((from, old), (to, new)) = (self.parent(from)?, self.parent_to_change(to)?);
        Ok(fs::renameat(from, old, to, new)?)
    }

    /// Renames, unless something is at `to`.
    pub fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        match self.rename_with(from, to, RenameFlags::NOREPLACE) {
            Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(error),
            Err(_) if self.stat(to)?.is_some() => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => self.rename_over(from, to),
            Ok(()) => Ok(()),
        }
    }

    /// Swaps two names at once. Fails with [`io::ErrorKind::Unsupported`] on a file system that cannot.
    pub fn exchange(&self, one: &Path, other: &Path) -> io::Result<()> {
        #[cfg(target_os = "macos")]
        if !macos::can_exchange(self.parent(other)?.0) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.rename_with(one, other, RenameFlags::EXCHANGE)
    }

    fn rename_with(&self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        #[cfg(test)]
        crate::tests::faults::modern_rename()?;
        let ((from, old), (to, new)) = (self.parent(from)?, self.parent_to_change(to)?);
        match fs::renameat_with(from, old, to, new, flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
            other => Ok(other?),
        }
    }

    /// Removes a file or link, if it is there.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let removed = self.parent_to_change(path).and_then(|(at, name)| Ok(fs::unlinkat(at, name, AtFlags::empty())?));
        if_present(removed).map(drop)
    }

    pub fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (at, name) = self.parent_to_change(path)?;
        Ok(fs::mkdirat(at, name, to_mode(mode))?)
    }

    pub fn remove_folder(&self, path: &Path) -> io::Result<()> {
        let (at, name) = self.parent_to_change(path)?;
        self.close_folders();
        Ok(fs::unlinkat(at, name, AtFlags::REMOVEDIR)?)
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        fault_point()?;
        Ok(fs::fchmod(self.open(path)?, to_mode(mode))?)
    }

    /// Makes a folder's list of names survive a power cut.
    pub fn flush_folder(&self, path: &Path) -> io::Result<()> {
        let folder = self.open(path)?;
        folder.sync_all().or_else(|error| flush_plainly(&folder, error))
    }

    /// Asks that the folders made in this one be placed far apart on the disk. Only ext4 listens.
    pub fn scatter(&self, _folder: &Path) {
        #[cfg(target_os = "linux")]
        let _ = self.open(_folder).map(|it| fs::ioctl_setflags(&it, fs::ioctl_getflags(&it)? | fs::IFlags::TOPDIR));
    }

    /// Whether a folder is this user's alone.
    pub fn is_private(&self, folder: &Path) -> io::Result<bool> {
        Ok(self.stat(folder)?.is_some_and(|stat| stat.user == current_user() && stat.mode & 0o077 == 0))
    }

    /// Whether composed and decomposed letters make the same name, as on every file system of Apple's.
    #[cfg(not(target_os = "linux"))]
    pub fn normalises(&self, _folder: &Path) -> bool {
        cfg!(target_os = "macos")
    }

    /// Whether composed and decomposed letters make the same name, as in a case-folded folder.
    #[cfg(target_os = "linux")]
    pub fn normalises(&self, folder: &Path) -> bool {
        const FS_CASEFOLD_FL: u32 = 0x4000_0000;
        self.open(folder).is_ok_and(|folder| fs::ioctl_getflags(folder).is_ok_and(|it| it.bits() & FS_CASEFOLD_FL != 0))
    }
}

/// A link in the way counts as any other thing that is not a folder.
fn link_is_no_folder(error: Errno) -> Errno {
    if error == Errno::LOOP { Errno::NOTDIR } else { error }
}

/// One system call where the kernel has it (macOS, and Linux 5.6 unless it is filtered out), else one for each name.
fn open_folder(path: &Path) -> Result<OwnedFd, Errno> {
    #[cfg(target_os = "linux")]
    match fs::openat2(fs::CWD, path, FOLDER, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => {}
        opened => return opened,
    }
    #[cfg(target_os = "macos")]
    match macos::open_folder(path) {
        Err(Errno::NAMETOOLONG) => {}
        opened => return opened,
    }
    let top = fs::open("/", FOLDER, Mode::empty())?;
    path.iter().skip(1).try_fold(top, |at, name| fs::openat(at, name, FOLDER, Mode::empty()))
}

fn to_mode(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode as fs::RawMode)
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        FileType::Fifo => Kind::Special("a FIFO"),
        FileType::Socket => Kind::Special("a socket"),
        _ => Kind::Special("a device"),
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
fn convert(stat: fs::Stat) -> Stat {
    let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    Stat {
        kind: kind_of(FileType::from_raw_mode(stat.st_mode)),
        id: FileId { device: stat.st_dev as u64, inode: stat.st_ino as u64 },
        len: stat.st_size as u64,
        mode: stat.st_mode as u32 & 0o7777,
        user: stat.st_uid,
        group: stat.st_gid,
        links: stat.st_nlink as u64,
        modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
        changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
    }
}

pub(crate) fn stat_of(file: &File) -> io::Result<Stat> {
    Ok(convert(fs::fstat(file)?))
}

/// Makes a file's bytes survive a power cut.
pub(crate) fn flush(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| flush_plainly(file, error))
}

/// On macOS the standard library asks for `F_FULLFSYNC`, which network and FUSE drivers may lack.
fn flush_plainly(file: &File, error: io::Error) -> io::Result<()> {
    match Errno::from_io_error(&error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) if cfg!(target_os = "macos") => Ok(fs::fsync(file)?),
        _ => Err(error),
    }
}

pub(crate) fn attributes(file: &File, stat: &Stat) -> io::Result<Attributes> {
    // These are the kernel's own: they vouch for the old bytes, or say which program wrote or may open them.
    const TIED_TO_CONTENT: [&[u8]; 5] =
        [b"security.capability", b"security.ima", b"security.evm", b"com.apple.provenance", b"com.apple.macl"];
    let names = sized(|buffer| fs::flistxattr(file, buffer)).or_else(|e| match e {
        Errno::NOTSUP => Ok(Vec::new()),
        other => Err(other),
    })?;
    let mut extended = Vec::new();
    for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty() && !TIED_TO_CONTENT.contains(name)) {
        extended.push((name.to_vec(), sized(|buffer| fs::fgetxattr(file, name, buffer))?));
    }
    #[cfg(target_os = "macos")]
    extended.extend(macos::extras(file)?);
    Ok(Attributes { mode: stat.mode, user: stat.user, group: stat.group, extended })
}

/// The answer of a call that fails if it is offered too little room.
fn sized(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut buffer = vec![0; 256];
    loop {
        match call(&mut buffer) {
            // macOS cuts a resource fork short instead.
            Ok(len) if len < buffer.len() => return Ok(buffer[..len].to_vec()),
            Ok(_) | Err(Errno::RANGE) => buffer.resize(buffer.len() * 16, 0),
            Err(error) => return Err(error),
        }
    }
}

/// Gives a new file its attributes. The answer is false if this user may not give it all of them.
pub(crate) fn set_attributes(file: &File, wanted: &Attributes) -> io::Result<bool> {
    fault_point()?;
    let made = stat_of(file)?;
    let mut complete = true;
    let mut note = |result| match result {
        Err(Errno::PERM | Errno::ACCESS | Errno::INVAL | Errno::NOTSUP) => {
            complete = false;
            Ok(())
        }
        other => other,
    };
    if made.group != wanted.group {
        note(fs::fchown(file, None, Some(Gid::from_raw_unchecked(wanted.group))))?;
    }
    if made.user != wanted.user {
        note(fs::fchown(file, Some(Uid::from_raw_unchecked(wanted.user)), None))?;
    }
    // A folder's default ACL must not widen a file that had none. Usually there is nothing to remove.
    #[cfg(target_os = "linux")]
    if fs::flistxattr(file, &mut [0; 1]) != Ok(0) {
        let _ = fs::fremovexattr(file, "system.posix_acl_access");
    }
    for (name, value) in wanted.extended.iter().filter(|(name, _)| !name.starts_with(b"\0")) {
        note(fs::fsetxattr(file, &name[..], value, XattrFlags::empty()))?;
    }
    if made.mode != wanted.mode || wanted.mode & 0o6000 != 0 || !wanted.extended.is_empty() {
        note(fs::fchmod(file, to_mode(wanted.mode)))?;
    }
    #[cfg(target_os = "macos")]
    note(macos::set_extras(file, &wanted.extended))?;
    Ok(complete)
}

pub(crate) fn current_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub(crate) fn current_group() -> u32 {
    rustix::process::getegid().as_raw()
}

/// The time since the machine started, sleep included.
pub(crate) fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    Duration::from_secs(time.tv_sec as u64)
}
