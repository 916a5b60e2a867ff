//! Reads untrusted paths within a size limit, and detects changes to a file from its metadata.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Some file systems round timestamps to two seconds, so a file that was written this recently
/// could change again and keep its timestamps.
const TIMESTAMP_MARGIN: Duration = Duration::from_secs(3);

/// The metadata that changes whenever a file's content does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FileFingerprint {
    length: u64,
    modified: SystemTime,
    /// The inode's change time. Unlike `modified`, a program cannot set it back.
    changed: SystemTime,
    inode: u64,
}

impl FileFingerprint {
    /// Returns `None` if the file changed too recently for its timestamps to be trusted.
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        let modified = metadata.modified().ok()?;
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            let since =
                Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
            (SystemTime::UNIX_EPOCH + since, metadata.ino())
        };
        #[cfg(not(unix))]
        let (changed, inode) = (modified, 0);
        (changed.elapsed().ok()? > TIMESTAMP_MARGIN).then_some(Self {
            length: metadata.len(),
            modified,
            changed,
            inode,
        })
    }
}

/// Returns a file's metadata. Fails with [`FileTooLarge`](io::ErrorKind::FileTooLarge) above
/// `limit`, and refuses anything but a regular file, because reading a pipe or a device might never
/// end.
pub(crate) fn file_metadata(path: &Path, limit: u64) -> io::Result<Metadata> {
    match fs::metadata(path)? {
        found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        found if found.len() > limit => Err(io::ErrorKind::FileTooLarge.into()),
        found => Ok(found),
    }
}

/// Reads the file, and checks `limit` again in case it has grown since its metadata was read.
pub(crate) fn read_limited(path: &Path, inspected: &Metadata, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(inspected.len() as usize + 1);
    fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
