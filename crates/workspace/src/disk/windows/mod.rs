//! File operations on Windows, each relative to an open folder that was reached through no link or junction.

mod attributes;
mod lock;
mod stat;
mod sys;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use windows_sys::Wdk::Storage::FileSystem::{self as nt, FILE_RENAME_INFORMATION as NewName};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem as fs;

pub(crate) use attributes::{attributes, set_attributes};
pub(crate) use lock::{Lock, hold, release};
pub(crate) use stat::stat_of;
use stat::{Flags, JUNCTION};
use sys::Open;

use super::{Kind, OpenFolders, Stat, fault_point, if_present};
use crate::path::without_verbatim;

/// No call swaps two names. `ReplaceFile` takes several steps too, goes by path, and can leave the name missing.
pub(crate) const HAS_EXCHANGE: bool = false;

/// A virus scanner or indexer opens each new file for a moment. Until it lets go, the file cannot be renamed or removed.
const SCANNER_PATIENCE: Duration = Duration::from_secs(1);
/// A scanner lets others read, and what keeps readers out, such as a database, seldom lets go.
const READER_PATIENCE: Duration = Duration::from_millis(10);
/// Each folder is opened from the one above, which takes stack.
const DEEPEST: usize = 256;

/// Access to files by real path. It keeps folders open, so one should live no longer than one transaction.
#[derive(Debug, Default)]
pub(crate) struct Disk {
    folders: OpenFolders<File>,
}

/// The quick way to stat many names in one folder.
pub(crate) struct OpenFolder(Arc<File>);

impl OpenFolder {
    /// Its own. On FAT and on shares a folder's times stay as they are when names come and go, so they never look settled.
    pub fn own_stat(&self) -> io::Result<Stat> {
        Ok(Stat { changed: i64::MAX, ..stat_of(&self.0)? })
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        if_present(look_at(&self.0, name, 0).and_then(|(file, _)| stat_of(&file)))
    }
}

impl Disk {
    fn folder(&self, path: &Path) -> io::Result<Arc<File>> {
        self.folders.get_or_open(path, || self.open_folder(path, 0))
    }

    fn open_folder(&self, path: &Path, access: u32) -> io::Result<File> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            let access = access | fs::FILE_READ_ATTRIBUTES;
            return File::options().access_mode(access).custom_flags(fs::FILE_FLAG_BACKUP_SEMANTICS).open(path);
        };
        if path.iter().count() > DEEPEST {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        match look_at(&*self.folder(parent)?, name, access)? {
            (folder, flags) if flags.kind() == Kind::Folder => Ok(folder),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub fn close_folders(&self) {
        self.folders.close();
    }

    fn parent<'a>(&self, path: &'a Path) -> io::Result<(Arc<File>, &'a OsStr)> {
        Ok((self.folder(path.parent().unwrap_or(path))?, path.file_name().unwrap_or_default()))
    }

    /// Opens the name itself, whatever it is.
    fn open_name(&self, path: &Path, how: Open) -> io::Result<File> {
        let (at, name) = self.parent(path)?;
        how.at(&at, name)
    }

    pub fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        match if_present(self.parent(path))? {
            Some((drive, name)) if name.is_empty() => Ok(Some(Stat { kind: Kind::Folder, ..stat_of(&drive)? })),
            Some((at, name)) => OpenFolder(at).stat(name),
            None => Ok(None),
        }
    }

    pub fn enter(&self, path: &Path) -> io::Result<OpenFolder> {
        self.folder(path).map(OpenFolder)
    }

    /// The names in a folder, each with its kind and file number.
    pub fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Kind, u64)>> {
        stat::list(&self.open_folder(path, fs::FILE_LIST_DIRECTORY)?)
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        patiently(READER_PATIENCE, &[], || self.open_file(path, fs::FILE_GENERIC_READ))
    }

    pub fn open_to_write(&self, path: &Path) -> io::Result<File> {
        patiently(SCANNER_PATIENCE, &[], || self.open_file(path, fs::FILE_GENERIC_READ | fs::FILE_GENERIC_WRITE))
    }

    fn open_file(&self, path: &Path, access: u32) -> io::Result<File> {
        let file = self.open_name(path, Open::with(access))?;
        match Flags::of(&file)? {
            flags if flags.kind() != Kind::File => Err(io::Error::other("it is not a regular file")),
            // The bytes of a cloud or deduplicated file come from its driver.
            flags if flags.tag != 0 => sys::reopen(&file, access),
            _ => Ok(file),
        }
    }

    /// A new file has the access list that its folder hands down, whatever the mode.
    pub fn create(&self, path: &Path, _mode: u32) -> io::Result<File> {
        self.create_shared(path, sys::SHARE_ALL)
    }

    /// The same, but nobody can read it before it has its own access list.
    pub fn create_spare(&self, path: &Path, _mode: u32) -> io::Result<File> {
        self.create_shared(path, fs::FILE_SHARE_DELETE)
    }

    fn create_shared(&self, path: &Path, share: u32) -> io::Result<File> {
        fault_point()?;
        let access = fs::FILE_GENERIC_READ | fs::FILE_GENERIC_WRITE;
        let options = nt::FILE_NON_DIRECTORY_FILE | nt::FILE_OPEN_REPARSE_POINT;
        self.open_name(path, Open { access, share, disposition: nt::FILE_CREATE, options })
    }

    /// The target of a link to a folder ends in a backslash, so that the same kind can be made again.
    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let is_folder = Flags::of(&self.open_name(path, Open::with(0))?)?.has(fs::FILE_ATTRIBUTE_DIRECTORY);
        let target = without_verbatim(std::fs::read_link(path)?);
        Ok(if is_folder { target.join("") } else { target })
    }

    /// A link to a folder by its full path is made as a junction, which needs no privilege.
    pub fn symlink(&self, target: &Path, path: &Path) -> io::Result<()> {
        fault_point()?;
        let (at, name) = self.parent(path)?;
        let (place, plain) = (sys::final_path(&at)?.join(name), PathBuf::from_iter(target.components()));
        let is_folder = target.as_os_str().as_encoded_bytes().ends_with(b"\\") || path.with_file_name(target).is_dir();
        match is_folder {
            true if target.is_absolute() && !target.as_os_str().as_encoded_bytes().starts_with(b"\\\\") => {
                junction::create(plain, place)?
            }
            true => std::os::windows::fs::symlink_dir(plain, place)?,
            false => std::os::windows::fs::symlink_file(plain, place)?,
        }
        // Those calls go by path, so see that the link is in the folder that was meant.
        Open::with(0).at(&at, name).map(drop)
    }

    /// It waits for the right to delete, or a file that someone holds would gain a name that cannot be removed.
    pub fn hard_link(&self, existing: &Path, path: &Path) -> io::Result<()> {
        self.change(existing, |file| self.give_name(file, nt::FileLinkInformation, 0, path))
    }

    /// Renames, replacing whatever is at `to`.
    pub fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        let flags = nt::FILE_RENAME_REPLACE_IF_EXISTS
            | nt::FILE_RENAME_POSIX_SEMANTICS
            | nt::FILE_RENAME_IGNORE_READONLY_ATTRIBUTE;
        self.change(from, |file| match self.give_name(file, nt::FileRenameInformationEx, flags, to) {
            Err(error) if sys::is_unsupported(&error) => {
                // Off NTFS, a read-only file cannot be replaced in one step.
                if self.stat(to)?.is_some_and(|stat| stat.mode & 0o200 == 0) {
                    self.remove(to)?;
                }
                self.give_name(file, nt::FileRenameInformation, 1, to)
            }
            outcome => outcome,
        })
    }

    /// Renames, unless something is at `to`.
    pub fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change(from, |file| self.give_name(file, nt::FileRenameInformation, 0, to))
    }

    pub fn exchange(&self, _one: &Path, _other: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Removes a file or link, if it is there.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        if_present(self.delete(path, false)).map(drop)
    }

    pub fn make_folder(&self, path: &Path, _mode: u32) -> io::Result<()> {
        fault_point()?;
        let create = Open { disposition: nt::FILE_CREATE, options: nt::FILE_DIRECTORY_FILE, ..Open::with(0) };
        self.open_name(path, create).map(drop)
    }

    pub fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.close_folders();
        self.delete(path, true)
    }

    /// Folders have no mode here.
    pub fn set_mode(&self, _path: &Path, _mode: u32) -> io::Result<()> {
        fault_point()
    }

    /// Makes a folder's list of names survive a power cut, on a file system that can be asked to.
    pub fn flush_folder(&self, path: &Path) -> io::Result<()> {
        match self.open_folder(path, fs::FILE_ADD_FILE)?.sync_all() {
            Err(error) if sys::is_unsupported(&error) || sys::is_code(&error, &[ERROR_ACCESS_DENIED]) => Ok(()),
            outcome => outcome,
        }
    }

    /// Windows takes no hint on where folders are placed.
    pub fn scatter(&self, _folder: &Path) {}

    /// Whether nobody else made this folder. Who else may enter is up to the folder above.
    pub fn is_private(&self, folder: &Path) -> io::Result<bool> {
        attributes::is_ours(&self.open_folder(folder, fs::READ_CONTROL)?)
    }

    /// Whether composed and decomposed letters make the same name.
    pub fn normalises(&self, _folder: &Path) -> bool {
        false
    }

    /// Does something to a name that takes the right to delete it. Replacing a file that is open is "denied" too.
    fn change(&self, path: &Path, work: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
        fault_point()?;
        let file = patiently(SCANNER_PATIENCE, &[], || self.open_name(path, Open::with(fs::DELETE)))?;
        patiently(SCANNER_PATIENCE, &[ERROR_ACCESS_DENIED], || work(&file))
    }

    /// Renames or links. Both take the same record.
    fn give_name(&self, file: &File, class: i32, flags: u32, path: &Path) -> io::Result<()> {
        let (at, name) = self.parent(path)?;
        let name: Vec<u8> = name.encode_wide().flat_map(u16::to_le_bytes).collect();
        let mut record = vec![0; size_of::<NewName>() + name.len()];
        let mut put = |at: usize, bytes: &[u8]| record[at..][..bytes.len()].copy_from_slice(bytes);
        put(0, &flags.to_le_bytes());
        put(offset_of!(NewName, RootDirectory), &at.as_raw_handle().addr().to_le_bytes());
        put(offset_of!(NewName, FileNameLength), &(name.len() as u32).to_le_bytes());
        put(offset_of!(NewName, FileName), &name);
        sys::set(file, class, &record)
    }

    fn delete(&self, path: &Path, is_folder: bool) -> io::Result<()> {
        let flags = nt::FILE_DISPOSITION_DELETE
            | nt::FILE_DISPOSITION_POSIX_SEMANTICS
            | nt::FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE;
        self.change(path, |file| {
            if is_folder != (Flags::of(file)?.kind() == Kind::Folder) {
                return Err(if is_folder { io::ErrorKind::NotADirectory } else { io::ErrorKind::IsADirectory }.into());
            }
            match sys::set(file, nt::FileDispositionInformationEx, &flags.to_le_bytes()) {
                Err(error) if sys::is_unsupported(&error) => {
                    self.despite_read_only(path, || sys::set(file, nt::FileDispositionInformation, &[1]))
                }
                outcome => outcome,
            }
        })
    }

    /// Off NTFS, a read-only file cannot be removed. The flag is put back, since the file may have other names.
    fn despite_read_only(&self, path: &Path, remove: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let flags = Flags::of(&self.open_name(path, Open::with(0))?)?;
        if !flags.has(fs::FILE_ATTRIBUTE_READONLY) {
            return remove();
        }
        let file = self.open_name(path, Open::with(fs::FILE_WRITE_ATTRIBUTES))?;
        attributes::set_flags(&file, flags.attributes & !fs::FILE_ATTRIBUTE_READONLY)?;
        let removed = remove();
        let _ = attributes::set_flags(&file, flags.attributes);
        removed
    }
}

/// Opens a name and not what it leads to, unless it is the one place where a volume is mounted: that is a real path.
fn look_at(folder: &File, name: &OsStr, access: u32) -> io::Result<(File, Flags)> {
    let file = Open::with(access).at(folder, name)?;
    let flags = Flags::of(&file)?;
    if flags.tag == JUNCTION
        && let Ok(volume) = (Open { options: 0, ..Open::with(access) }).at(folder, name)
        && sys::final_path(&volume).is_ok_and(|place| sys::final_path(&file).is_ok_and(|own| own == place))
    {
        return Flags::of(&volume).map(|flags| (volume, flags));
    }
    Ok((file, flags))
}

/// Tries again while the file is in use, or fails with one of the `passing` codes.
fn patiently<T>(patience: Duration, passing: &[u32], work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let (mut waited, mut pause) = (Duration::ZERO, Duration::from_millis(1));
    loop {
        let error = match work() {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        let is_in_use = sys::is_code(&error, &[ERROR_SHARING_VIOLATION]);
        if waited >= patience && is_in_use {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another program has it open"));
        } else if waited >= patience || !is_in_use && !sys::is_code(&error, passing) {
            return Err(error);
        }
        std::thread::sleep(pause);
        (waited, pause) = (waited + pause, (pause * 2).min(patience / 8));
    }
}

/// Makes a file's bytes survive a power cut.
pub(crate) fn flush(file: &File) -> io::Result<()> {
    file.sync_data()
}

/// The last number of the user's identifier, which tells the users of one machine apart.
pub(crate) fn current_user() -> u32 {
    static USER: LazyLock<u32> =
        LazyLock::new(|| sys::user().and_then(|id| id.last_chunk().copied()).map_or(0, u32::from_le_bytes));
    *USER
}

pub(crate) fn current_group() -> u32 {
    0
}

/// The time since the machine started, sleep included.
pub(crate) fn uptime() -> Duration {
    Duration::from_millis(sys::milliseconds_since_start())
}
