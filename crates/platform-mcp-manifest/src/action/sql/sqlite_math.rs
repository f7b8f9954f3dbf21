//! SQLite's mathematical functions.
//!
//! Its shell and most systems' libraries have them. The bundled library has them only if whoever builds the
//! program sets a variable, which a crate cannot do for those who depend on it.

use std::f64::consts::PI;

use rusqlite::{
    Connection,
    functions::{Context, FunctionFlags},
    types::{Value, ValueRef},
};

type OfOne = fn(f64) -> f64;
type OfTwo = fn(f64, f64) -> f64;

/// Each gives NaN outside its domain, which SQLite makes null.
const OF_ONE: [(&str, OfOne); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];
const OF_TWO: [(&str, OfTwo); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];
/// These leave an integer one.
const ROUNDING: [(&str, OfOne); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

pub(super) fn add_to(connection: &Connection) -> rusqlite::Result<()> {
    // So that views, indexes and generated columns may use them.
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))?;
    for (name, function) in OF_ONE {
        connection
            .create_scalar_function(name, 1, flags, move |call| Ok(real(call, 0).map(function)))?;
    }
    for (name, function) in OF_TWO {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(real(call, 0).zip(real(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    for (name, function) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |call| {
            Ok(match number(call, 0) {
                Value::Real(real) => Value::Real(function(real)),
                other => other,
            })
        })?;
    }
    Ok(())
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn real(call: &Context<'_>, index: usize) -> Option<f64> {
    match number(call, index) {
        Value::Integer(whole) => Some(whole as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}

/// Text counts if all of it is a number. All else is null.
fn number(call: &Context<'_>, index: usize) -> Value {
    let text = match call.get_raw(index) {
        ValueRef::Integer(whole) => return Value::Integer(whole),
        ValueRef::Real(real) => return Value::Real(real),
        other => other.as_str().unwrap_or_default().trim_ascii(),
    };
    if let Ok(whole) = text.parse() {
        return Value::Integer(whole);
    }
    match text.parse() {
        // Rust also reads `inf` and `nan`.
        Ok(real) if text.contains(|c: char| c.is_ascii_digit()) => Value::Real(real),
        _ => Value::Null,
    }
}
