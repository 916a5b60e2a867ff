//! The destination of audit lines: a stream, or a file that may be rotated at any time.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

pub(super) trait Output: Send + 'static {
    /// Removes the bytes that were written from the front of `rest`, so that a retry repeats
    /// nothing.
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()>;
}

pub(super) struct Stream<W>(pub(super) W);

impl<W: Write + Send + 'static> Output for Stream<W> {
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        write_some(&mut self.0, rest)
    }
}

pub(super) struct NamedFile {
    path: PathBuf,
    file: File,
    /// Whether the file ends in part of a line that could not be removed.
    is_torn: bool,
}

impl NamedFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        Ok(Self { file: append_to(&path)?, path, is_torn: false })
    }

    /// Whether the path still names the open file. The check opens nothing, so it also works when
    /// the process has run out of file descriptors.
    fn is_current(&self) -> bool {
        #[cfg(unix)]
        if let (Ok(open), Ok(named)) = (self.file.metadata(), self.path.metadata()) {
            use std::os::unix::fs::MetadataExt;
            return (open.dev(), open.ino()) == (named.dev(), named.ino());
        }
        false
    }

    /// Removes the last bytes that were written, unless another process has appended since.
    fn truncate_tail(&mut self, bytes: usize) -> Option<()> {
        let end = self.file.stream_position().ok()?;
        let start = end.checked_sub(bytes as u64)?;
        (self.file.metadata().ok()?.len() == end).then(|| self.file.set_len(start).ok())?
    }
}

impl Output for NamedFile {
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        if !self.is_current() {
            (self.file, self.is_torn) = (append_to(&self.path)?, false);
        }
        if self.is_torn {
            self.file.write_all(b"\n")?;
            self.is_torn = false;
        }
        let batch = *rest;
        write_some(&mut self.file, rest).inspect_err(|_| {
            // The file may be rotated before the next try, so a line is written whole or not at all.
            let written = batch.len() - rest.len();
            let whole = memchr::memrchr(b'\n', &batch[..written]).map_or(0, |end| end + 1);
            self.is_torn = whole < written && self.truncate_tail(written - whole).is_none();
            *rest = &batch[whole..];
        })
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
    options.create(true).append(true).open(path)
}

fn write_some(out: &mut impl Write, rest: &mut &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        match out.write(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(length) => *rest = &rest[length..],
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    out.flush()
}
