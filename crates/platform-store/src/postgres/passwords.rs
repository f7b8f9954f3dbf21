//! libpq's file of passwords: `HOST:PORT:DATABASE:USER:PASSWORD` on each line.

use std::{fs, path::Path};

/// The password of the first line that fits these four. As in libpq, a file that others may read has none.
pub(super) fn look_up(file: &Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        return None;
    }
    find(&fs::read_to_string(file).ok()?, wanted)
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        let fields = fields(line);
        let fits = |(field, wanted): (&String, &str)| field == "*" || field == wanted;
        if fields.len() > wanted.len() && fields.iter().zip(wanted).all(fits) {
            return fields.into_iter().nth(wanted.len());
        }
    }
    None
}

/// A backslash makes the next character plain.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    const WANTED: [&str; 4] = ["::1", "5432", "crm", "ann"];

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "\u{feff}# *:*:*:*:no\r\n*:*:*:bob:no\r\n*:*:*\r\n\\:\\:1:*:crm:ann:a\\:b\\\\\r\n*:*:*:*:no";
        assert_eq!(find(text, WANTED).as_deref(), Some("a:b\\"));
    }

    #[cfg(unix)]
    #[test]
    fn a_file_that_others_may_read_is_passed_over() {
        use std::os::unix::fs::PermissionsExt;

        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "*:*:*:*:secret").unwrap();
        assert_eq!(look_up(file.path(), WANTED).as_deref(), Some("secret"));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        assert_eq!(look_up(file.path(), WANTED), None);
    }
}
