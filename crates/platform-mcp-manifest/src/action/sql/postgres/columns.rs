//! Values in PostgreSQL's binary form, as JSON. Unlike their text, that form depends on no setting.

use bytes::Buf;
use jiff::{SignedDuration, civil::DateTime};

use super::types::Type;
use crate::action::sql::statement::{write_bytes, write_float, write_text};

const EPOCH: DateTime = DateTime::constant(2000, 1, 1, 0, 0, 0, 0);
const MICROS_A_DAY: i64 = 86_400_000_000;

/// The types that can be shown.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shown {
    Void,
    Boolean,
    Integer,
    Oid,
    Float,
    Numeric,
    Text,
    Json,
    Jsonb,
    Bytes,
    Uuid,
    Date,
    Time,
    Timestamp { is_utc: bool },
    Interval,
    Array(Box<Shown>),
}

impl Shown {
    pub(super) fn of(column: &Type) -> Option<Self> {
        let name = match column {
            Type::Array(item) => return Some(Self::Array(Box::new(Self::of(item)?))),
            Type::Enum => return Some(Self::Text),
            Type::Composite(_) => return None,
            Type::Named(name) => name.as_str(),
        };
        Some(match name {
            "text" | "varchar" | "bpchar" | "name" | "citext" => Self::Text,
            "void" => Self::Void,
            "bool" => Self::Boolean,
            "int2" | "int4" | "int8" => Self::Integer,
            "oid" => Self::Oid,
            "float4" | "float8" => Self::Float,
            "numeric" => Self::Numeric,
            "json" => Self::Json,
            "jsonb" => Self::Jsonb,
            "bytea" => Self::Bytes,
            "uuid" => Self::Uuid,
            "date" => Self::Date,
            "time" | "timetz" => Self::Time,
            "timestamp" => Self::Timestamp { is_utc: false },
            "timestamptz" => Self::Timestamp { is_utc: true },
            "interval" => Self::Interval,
            _ => return None,
        })
    }

    /// What to select in place of a column that cannot be shown.
    pub(super) fn cast_for(column: &str, its_type: &Type) -> String {
        match (its_type, its_type.name().as_str()) {
            (Type::Composite(_), _) | (_, "record") => format!("to_jsonb({column}) AS {column}"),
            (Type::Array(_), _) => format!("{column}::text[]"),
            (_, "money") => format!("{column}::numeric"),
            _ => format!("{column}::text"),
        }
    }

    /// An expression for the size of `column`, if that can be large.
    pub(super) fn length_of(&self, column: &str) -> Option<String> {
        match self {
            Self::Bytes => Some(format!("pg_catalog.octet_length({column})")),
            Self::Text | Self::Json | Self::Jsonb | Self::Array(_) => {
                Some(format!("pg_catalog.octet_length({column}::text)"))
            }
            _ => None,
        }
    }

    /// `None` if the value has no form here, as a date after the year 9999.
    pub(super) fn write(&self, mut bytes: &[u8], json: &mut String) -> Option<()> {
        match self {
            Self::Void => *json += "null",
            Self::Boolean => *json += if bytes == [1] { "true" } else { "false" },
            Self::Integer => *json += &bytes.try_get_int(bytes.len()).ok()?.to_string(),
            Self::Oid => *json += &bytes.try_get_u32().ok()?.to_string(),
            // Through its shortest text, so that 0.1 stays that.
            Self::Float if bytes.len() == 4 => {
                write_float(json, bytes.get_f32().to_string().parse().ok()?)
            }
            Self::Float => write_float(json, bytes.try_get_f64().ok()?),
            Self::Numeric => write_numeric(bytes, json)?,
            Self::Text => write_text(json, &String::from_utf8_lossy(bytes)),
            Self::Json => *json += str::from_utf8(bytes).ok()?,
            Self::Jsonb => *json += str::from_utf8(bytes.strip_prefix(&[1])?).ok()?,
            Self::Bytes => write_bytes(json, bytes),
            Self::Uuid => write_text(json, &uuid::Uuid::from_slice(bytes).ok()?.to_string()),
            Self::Date => write_text(json, &date(bytes.try_get_i32().ok()?)?),
            Self::Time => write_text(json, &time(bytes)?),
            Self::Timestamp { is_utc } => {
                write_text(json, &timestamp(bytes.try_get_i64().ok()?, *is_utc)?)
            }
            Self::Interval => write_text(json, &interval(bytes)?),
            Self::Array(item) => item.write_array(bytes, json)?,
        }
        Some(())
    }

    fn write_array(&self, mut bytes: &[u8], json: &mut String) -> Option<()> {
        let dimensions = bytes.try_get_u32().ok()?;
        let _flags_and_type = bytes.try_get_u64().ok()?;
        let mut lengths = Vec::new();
        for _ in 0..dimensions {
            lengths.push(bytes.try_get_u32().ok()?);
            let _lower_bound = bytes.try_get_i32().ok()?;
        }
        self.write_items(if lengths.is_empty() { &[0] } else { &lengths }, &mut bytes, json)
    }

    fn write_items(&self, lengths: &[u32], bytes: &mut &[u8], json: &mut String) -> Option<()> {
        let Some((length, inner)) = lengths.split_first() else {
            return match usize::try_from(bytes.try_get_i32().ok()?) {
                Ok(size) => self.write(bytes.split_off(..size)?, json),
                Err(_) => Self::Void.write(&[], json),
            };
        };
        json.push('[');
        for index in 0..*length {
            json.extend((index > 0).then_some(','));
            self.write_items(inner, bytes, json)?;
        }
        json.push(']');
        Some(())
    }
}

/// Its digits come in groups of four. The first group is worth 10,000 to the power of `weight`.
fn write_numeric(mut bytes: &[u8], json: &mut String) -> Option<()> {
    let _count = bytes.try_get_u16().ok()?;
    let weight = i32::from(bytes.try_get_i16().ok()?);
    let sign = bytes.try_get_u16().ok()?;
    let scale = bytes.try_get_u16().ok()?;
    let not_finite = match sign {
        0xc000 => Some(f64::NAN),
        0xd000 => Some(f64::INFINITY),
        0xf000 => Some(f64::NEG_INFINITY),
        _ => None,
    };
    if let Some(float) = not_finite {
        write_float(json, float);
        return Some(());
    }
    let group = |power: i32| {
        let at = usize::try_from(weight - power)
            .ok()
            .and_then(|index| bytes.get(2 * index..2 * index + 2));
        format!("{:04}", at.map_or(0, |mut group| group.get_u16()))
    };
    let whole = String::from_iter((0..=weight).rev().map(group));
    let whole = whole.trim_start_matches('0');
    json.extend((sign == 0x4000).then_some('-'));
    *json += if whole.is_empty() { "0" } else { whole };
    if scale > 0 {
        let fraction =
            String::from_iter((1..=scale.div_ceil(4)).map(|place| group(-i32::from(place))));
        json.push('.');
        *json += &fraction[..scale.into()];
    }
    Some(())
}

fn after_epoch(micros: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(micros)).ok()
}

fn date(days: i32) -> Option<String> {
    Some(match days {
        i32::MAX => "infinity".to_owned(),
        i32::MIN => "-infinity".to_owned(),
        _ => after_epoch(i64::from(days).checked_mul(MICROS_A_DAY)?)?.date().to_string(),
    })
}

fn timestamp(micros: i64, is_utc: bool) -> Option<String> {
    Some(match micros {
        i64::MAX => "infinity".to_owned(),
        i64::MIN => "-infinity".to_owned(),
        _ => format!("{}{}", after_epoch(micros)?, if is_utc { "Z" } else { "" }),
    })
}

/// One with a zone is followed by its seconds west of Greenwich.
fn time(mut bytes: &[u8]) -> Option<String> {
    let time = match bytes.try_get_i64().ok()? {
        MICROS_A_DAY => "24:00:00".to_owned(),
        micros => after_epoch(micros)?.time().to_string(),
    };
    let Ok(west) = bytes.try_get_i32() else { return Some(time) };
    let sign = if west > 0 { '-' } else { '+' };
    let (minutes, seconds) = (west.unsigned_abs() / 60, west.unsigned_abs() % 60);
    let seconds = if seconds == 0 { String::new() } else { format!(":{seconds:02}") };
    Some(format!("{time}{sign}{:02}:{:02}{seconds}", minutes / 60, minutes % 60))
}

/// In the form of ISO 8601, with a sign on each part, as PostgreSQL reads it.
fn interval(mut bytes: &[u8]) -> Option<String> {
    let micros = bytes.try_get_i64().ok()?;
    let days = bytes.try_get_i32().ok()?;
    let months = bytes.try_get_i32().ok()?;
    let part = |amount: i64, unit: &str| {
        if amount == 0 { String::new() } else { format!("{amount}{unit}") }
    };
    let date = part((months / 12).into(), "Y")
        + &part((months % 12).into(), "M")
        + &part(days.into(), "D");
    let mut time = part(micros / 3_600_000_000, "H") + &part(micros / 60_000_000 % 60, "M");
    let seconds = (micros % 60_000_000) as f64 / 1e6;
    if seconds != 0.0 || date.is_empty() && time.is_empty() {
        time += &format!("{seconds}S");
    }
    Some(format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" }))
}
