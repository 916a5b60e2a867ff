//! Where audit lines go: a stream, or a file that may be rotated at any time.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) trait Target: Send + 'static {
    /// Takes what it has written off the front of `rest`, so that a retry repeats nothing.
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()>;
}

pub(super) struct Stream<W>(pub(super) W);

impl<W: Write + Send + 'static> Target for Stream<W> {
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        write_some(&mut self.0, rest)
    }
}

pub(super) struct NamedFile {
    path: PathBuf,
    file: File,
}

impl NamedFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        Ok(Self { file: append_to(&path)?, path })
    }
}

impl Target for NamedFile {
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        // Opening it for each batch follows any kind of rotation. The last handle is closed only
        // afterwards, so that the reader of a named pipe never sees its end.
        self.file = append_to(&self.path)?;
        write_some(&mut self.file, rest)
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
