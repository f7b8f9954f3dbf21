//! Marks entries as revoked, and leaves the rest of the file as it is written.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use toml_edit::{DocumentMut, TableLike, Value};

use super::ApiKeysFile;

impl ApiKeysFile {
    /// Marks every entry of `subject` as revoked, also while other entries are faulty. It gives how
    /// many there are, with those that were marked already.
    pub fn revoke(&self, subject: &str) -> io::Result<usize> {
        // In place, since a new file would have another owner, and a container would keep seeing the old one.
        let mut file = File::options().read(true).write(true).open(&self.path)?;
        file.lock()?;
        let mut before = String::new();
        file.read_to_string(&mut before)?;
        // The parser's own words would quote a line.
        let mut document: DocumentMut = before
            .parse()
            .map_err(|_| io::Error::other("it is not valid TOML; `check` shows where"))?;

        let mut count = 0;
        for entry in entries(&mut document) {
            let written = entry.get("subject").and_then(|subject| subject.as_str());
            if written.is_some_and(|written| written.replace("$${", "${") == subject) {
                entry.insert("revoked", toml_edit::value(true));
                count += 1;
            }
        }
        if count == 0 {
            return Ok(0);
        }
        let mut after = document.to_string();
        if before.contains("\r\n") {
            after = after.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        file.rewind()?;
        file.write_all(after.as_bytes())?;
        file.set_len(after.len() as u64)?;
        file.sync_all()?;
        Ok(count)
    }
}

/// Under headings, or in a list.
fn entries(document: &mut DocumentMut) -> Vec<&mut dyn TableLike> {
    match document.get_mut("api_keys") {
        Some(toml_edit::Item::ArrayOfTables(tables)) => {
            tables.iter_mut().map(|table| table as _).collect()
        }
        Some(toml_edit::Item::Value(Value::Array(items))) => items
            .iter_mut()
            .filter_map(Value::as_inline_table_mut)
            .map(|table| table as _)
            .collect(),
        _ => Vec::new(),
    }
}
