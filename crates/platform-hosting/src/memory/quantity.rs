use std::{
    fmt,
    iter::Sum,
    ops::{Add, Sub},
};

use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const PLACES: u32 = 9;
const UNIT: u128 = 10_u128.pow(PLACES);
/// With its places, this fits the 28 digits of a decimal.
const CEILING: u64 = 1_000_000_000_000_000_000;

/// An exact decimal that is not negative. It is kept in billionths, since each call adds many up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Quantity(u128);

impl Quantity {
    /// What a counted call costs.
    pub const ONE: Self = Self(UNIT);

    /// The amount of a call, unless it is negative or no number. Beyond nine places it is rounded up,
    /// and from 10¹⁸ on it is above every limit.
    #[doc(hidden)]
    pub fn of_amount(value: &Value) -> Option<Self> {
        if let Some(whole) = value.as_u64() {
            return Some(Self(u128::from(whole.min(CEILING)) * UNIT));
        }
        let number = value.as_f64().filter(|number| *number >= 0.0)?;
        if number == 0.0 {
            return Some(Self::default());
        }
        // A double is printed with the digits that its sender wrote.
        number.clamp(1e-9, CEILING as f64).to_string().try_into().ok()
    }

    /// A limit, if it is a number from 0 to below 10¹⁸, with nine places at most.
    #[doc(hidden)]
    pub fn of_limit(value: &Value) -> Option<Self> {
        Self::of_amount(value).filter(|limit| {
            limit.0 < u128::from(CEILING) * UNIT && limit.to_string().parse().ok() == value.as_f64()
        })
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// It stops at zero.
impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / UNIT, self.0 % UNIT) {
            (whole, 0) => write!(f, "{whole}"),
            (whole, part) => write!(f, "{whole}.{}", format!("{part:09}").trim_end_matches('0')),
        }
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        quantity.to_string()
    }
}

/// Beyond nine places it is rounded up.
impl TryFrom<String> for Quantity {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let exact: Decimal = text.parse().map_err(|_| "it is no decimal")?;
        let rounded = exact.round_dp_with_strategy(PLACES, RoundingStrategy::AwayFromZero);
        let digits = u128::try_from(rounded.mantissa()).map_err(|_| "it is negative")?;
        Ok(Self(digits * 10_u128.pow(PLACES - rounded.scale())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(json: &str) -> Option<Quantity> {
        Quantity::of_amount(&json.parse().unwrap())
    }

    #[test]
    fn an_amount_is_exact_or_else_rounded_up() {
        assert_eq!(amount("0.1").unwrap() + amount("0.2").unwrap(), amount("0.3").unwrap());
        for (written, charged) in [
            ("19.99", "19.99"),
            ("2e3", "2000"),
            ("-0.0", "0"),
            ("0.30000000000000004", "0.300000001"),
            ("1e-300", "0.000000001"),
            ("1e300", "1000000000000000000"),
            ("18446744073709551615", "1000000000000000000"),
        ] {
            assert_eq!(amount(written).unwrap().to_string(), charged);
        }
        for refused in ["-1", "-1e-300", "\"5\"", "null", "[1]"] {
            assert_eq!(amount(refused), None, "{refused}");
        }
    }

    #[test]
    fn a_limit_is_never_rounded() {
        for (written, is_taken) in
            [("0", true), ("99.95", true), ("1e18", false), ("1e-10", false), ("-1", false)]
        {
            assert_eq!(Quantity::of_limit(&written.parse().unwrap()).is_some(), is_taken);
        }
    }
}
