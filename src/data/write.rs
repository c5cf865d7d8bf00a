//! Writes documents one at a time, in the formats that other tools import.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, anyhow};

/// Makes a new file, and refuses to replace one.
pub fn create(path: &Path) -> Result<File> {
    File::create_new(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} already exists: remove it or choose another name", path.display())
        }
        _ => anyhow!("cannot create {}: {error}", path.display()),
    })
}
