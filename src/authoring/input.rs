//! Reading a file that a user names: a recorded answer, an API description, a client's settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

/// Its text, less a byte order mark.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        let message = format!("it is larger than {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let text = str::from_utf8(&bytes).map_err(|_| {
        let message = "it is not UTF-8; save it as that, not as UTF-16, GBK or a Windows code page";
        io::Error::new(io::ErrorKind::InvalidData, message)
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
