use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use crate::SecretMarkers;

/// Where each key and value of a document is written, by JSON pointer.
#[derive(Debug, Default)]
pub struct Outline {
    values: BTreeMap<String, Written>,
    /// In TOML, such as `[[a.b]]`. They hold only keys.
    pub(crate) headings: Vec<Range<usize>>,
}

#[derive(Debug)]
struct Written {
    key: Option<Range<usize>>,
    value: Range<usize>,
    scalar: bool,
}

/// The bytes of a key, or those of a single value with its pointer.
pub(super) type Word = (Range<usize>, Option<String>);

impl Outline {
    /// Notes the bytes of a string, number or other single value, and of its key.
    pub fn scalar(&mut self, path: &[String], key: Option<Range<usize>>, value: Range<usize>) {
        self.values.insert(pointer(path), Written { key, value, scalar: true });
    }

    /// Notes the bytes of a list or map, and of its key. Its first byte is enough.
    pub fn container(&mut self, path: &[String], key: Option<Range<usize>>, value: Range<usize>) {
        self.values.insert(pointer(path), Written { key, value, scalar: false });
    }
}

fn pointer(path: &[String]) -> String {
    path.iter().map(|step| escaped(step)).collect()
}

fn escaped(step: &str) -> String {
    format!("/{}", step.replace('~', "~0").replace('/', "~1"))
}

pub(super) fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

/// The text of a file that faults can quote. Cheap to clone.
#[derive(Clone)]
pub struct Source(pub(super) Arc<Text>);

pub(super) struct Text {
    pub(super) name: String,
    pub(super) text: String,
    /// A column is then a count of bytes, which matters for many faults on one very long line.
    is_ascii: bool,
    outliner: fn(&str) -> Outline,
    // These three are built only if there is something to report.
    outline: OnceLock<Outline>,
    line_starts: OnceLock<Vec<usize>>,
    words: OnceLock<Vec<Word>>,
    concealed: Mutex<BTreeSet<String>>,
    pub(super) markers: OnceLock<SecretMarkers>,
}

impl Source {
    /// Text that goes by `name` in messages. A byte-order mark is dropped, and CRLF becomes LF.
    pub fn new(name: impl Into<String>, text: &str, outliner: fn(&str) -> Outline) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self(Arc::new(Text {
            name: name.into(),
            is_ascii: text.is_ascii(),
            text,
            outliner,
            outline: OnceLock::new(),
            line_starts: OnceLock::new(),
            words: OnceLock::new(),
            concealed: Mutex::default(),
            markers: OnceLock::new(),
        }))
    }

    /// Reads a UTF-8 file of at most `max_mib` MiB.
    pub fn read(path: &Path, max_mib: u64, outliner: fn(&str) -> Outline) -> io::Result<Self> {
        let limit = max_mib.saturating_mul(1 << 20);
        let mut bytes = Vec::new();
        if File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
            return Err(io::Error::other(format!("it is larger than the limit of {max_mib} MiB")));
        }
        let text = str::from_utf8(&bytes).map_err(|_| {
            io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")
        })?;
        Ok(Self::new(path.display().to_string(), text, outliner))
    }

    /// Hides the values of these markers too when a line is quoted. Only the first call counts.
    pub fn redact(&self, markers: &SecretMarkers) {
        self.0.markers.get_or_init(|| markers.clone());
    }

    /// The text to parse. Byte ranges refer to it.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The document as a whole.
    pub fn root(&self) -> Location {
        Location(Place::Value { source: self.clone(), pointer: String::new(), key: false })
    }

    /// A range of bytes, for a syntax error.
    pub fn span(&self, bytes: Range<usize>) -> Location {
        Location(Place::Bytes { source: self.clone(), bytes })
    }

    fn outline(&self) -> &Outline {
        self.0.outline.get_or_init(|| (self.0.outliner)(self.text()))
    }

    /// The keys and single values that reach into a range of bytes.
    pub(super) fn words_in(&self, bytes: Range<usize>) -> &[Word] {
        let words = self.0.words.get_or_init(|| {
            let each = self.outline().values.iter().flat_map(|(pointer, written)| {
                let value = written.scalar.then(|| (written.value.clone(), Some(pointer.clone())));
                written.key.clone().map(|key| (key, None)).into_iter().chain(value)
            });
            let mut words: Vec<Word> = each.collect();
            words.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
            words
        });
        let rest = &words[words.partition_point(|(word, _)| word.end <= bytes.start)..];
        &rest[..rest.partition_point(|(word, _)| word.start < bytes.end)]
    }

    pub(super) fn heading_in(&self, bytes: &Range<usize>) -> Option<Range<usize>> {
        self.outline().headings.iter().find(|heading| bytes.contains(&heading.start)).cloned()
    }

    pub(super) fn is_concealed(&self, pointer: &str) -> bool {
        let concealed = self.0.concealed.lock();
        ancestors(pointer).any(|ancestor| concealed.contains(ancestor))
    }

    /// The number of the line that holds a byte, and the byte at which that line starts.
    pub(super) fn line_of(&self, byte: usize) -> (usize, usize) {
        let starts = self.0.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text().match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let line = starts.partition_point(|start| *start <= byte);
        (line, starts[line - 1])
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.0.name).finish()
    }
}

fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0))
}

/// A place in a file, or in a product's code.
#[derive(Clone)]
pub struct Location(Place);

#[derive(Clone)]
enum Place {
    Value { source: Source, pointer: String, key: bool },
    Bytes { source: Source, bytes: Range<usize> },
    Code(&'static std::panic::Location<'static>),
}

impl Location {
    /// The line of Rust that calls this.
    #[track_caller]
    pub fn caller() -> Self {
        Self(Place::Code(std::panic::Location::caller()))
    }

    /// A member or element of this value. If the file lacks it, the nearest parent is shown.
    #[must_use]
    pub fn child(&self, step: impl fmt::Display) -> Self {
        self.join(&escaped(&step.to_string()))
    }

    /// What a JSON pointer names, starting from this value.
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        let Place::Value { source, pointer, .. } = &self.0 else { return self.clone() };
        Self(Place::Value {
            source: source.clone(),
            pointer: format!("{pointer}{relative}"),
            key: false,
        })
    }

    /// The key of this value, and not the value.
    #[must_use]
    pub fn key(mut self) -> Self {
        if let Place::Value { key, .. } = &mut self.0 {
            *key = true;
        }
        self
    }

    /// The name of the file.
    pub fn file(&self) -> &str {
        match &self.0 {
            Place::Value { source, .. } | Place::Bytes { source, .. } => &source.0.name,
            Place::Code(code) => code.file(),
        }
    }

    /// The line and the column, both counted from 1.
    pub fn line_and_column(&self) -> (usize, usize) {
        match (&self.0, self.bytes()) {
            (Place::Code(code), _) => (code.line() as usize, code.column() as usize),
            (_, Some((source, bytes))) => {
                let (line, start) = source.line_of(bytes.start);
                let before = &source.text()[start..bytes.start];
                let width = if source.0.is_ascii { before.len() } else { before.chars().count() };
                (line, width + 1)
            }
            (_, None) => (1, 1),
        }
    }

    /// The number that stands here, as it is written.
    #[doc(hidden)]
    pub fn written_number(&self) -> Option<&str> {
        let (source, bytes) = self.bytes()?;
        Some(&source.text()[bytes]).filter(|written| written.parse::<f64>().is_ok())
    }

    /// The path of keys as a person writes it, such as `mcp.exposed[2]`.
    pub fn path(&self) -> String {
        let Place::Value { pointer, .. } = &self.0 else { return String::new() };
        let written = steps(pointer).map(|step| match step.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{step}"),
        });
        written.collect::<String>().trim_start_matches('.').to_owned()
    }

    /// Never quote what is written here.
    #[doc(hidden)]
    pub fn conceal(&self) {
        if let Place::Value { source, pointer, .. } = &self.0 {
            source.0.concealed.lock().insert(pointer.clone());
        }
    }

    pub(crate) fn is_same_value(&self, other: &Self) -> bool {
        matches!((&self.0, &other.0), (
            Place::Value { source, pointer, .. },
            Place::Value { source: other_source, pointer: other_pointer, .. },
        ) if Arc::ptr_eq(&source.0, &other_source.0) && pointer == other_pointer)
    }

    /// Whether this is the value at `outer`, or a part of it.
    pub(crate) fn is_within(&self, outer: &Self) -> bool {
        matches!((&self.0, &outer.0), (
        Place::Value { source, pointer, .. },
        Place::Value { source: outer_source, pointer: outer_pointer, .. },
    ) if Arc::ptr_eq(&source.0, &outer_source.0) && ancestors(pointer).any(|one| one == outer_pointer))
    }

    pub(super) fn is_syntax(&self) -> bool {
        matches!(self.0, Place::Bytes { .. })
    }

    pub(super) fn bytes(&self) -> Option<(&Source, Range<usize>)> {
        let (source, bytes) = match &self.0 {
            Place::Code(_) => return None,
            Place::Bytes { source, bytes } => (source, bytes.clone()),
            Place::Value { source, pointer, key } => {
                let outline = &source.outline().values;
                let written = ancestors(pointer).find_map(|pointer| outline.get(pointer))?;
                let key = written.key.clone().filter(|_| *key || !written.scalar);
                (source, key.unwrap_or(written.value.clone()))
            }
        };
        let start = source.text().floor_char_boundary(bytes.start);
        Some((source, start..source.text().floor_char_boundary(bytes.end).max(start)))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.line_and_column();
        write!(f, "{}:{line}:{column}", self.file())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
