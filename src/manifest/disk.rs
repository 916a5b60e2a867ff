//! Reading a file that may be anything, and telling whether it has changed without reading it.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A file that was written this recently may change again without its times changing: some file
/// systems count in steps of two seconds.
const SETTLES_AFTER: Duration = Duration::from_secs(3);

/// What the file system says of a file without its being read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamp {
    length: u64,
    modified: SystemTime,
    /// Unlike `modified`, no program can set this back.
    changed: SystemTime,
    inode: u64,
}

impl Stamp {
    /// `None` while it cannot yet be trusted to tell a change.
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
        (changed.elapsed().ok()? > SETTLES_AFTER).then_some(Self {
            length: metadata.len(),
            modified,
            changed,
            inode,
        })
    }
}

/// Fails with [`FileTooLarge`](io::ErrorKind::FileTooLarge) past `limit`, and for anything but a regular
/// file: a pipe or a device would be read for ever.
pub(crate) fn inspect(path: &Path, limit: u64) -> io::Result<Metadata> {
    match fs::metadata(path)? {
        found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        found if found.len() > limit => Err(io::ErrorKind::FileTooLarge.into()),
        found => Ok(found),
    }
}

/// The file that was inspected, which may have grown past `limit` since.
pub(crate) fn read_within(path: &Path, inspected: &Metadata, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(inspected.len() as usize + 1);
    fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
