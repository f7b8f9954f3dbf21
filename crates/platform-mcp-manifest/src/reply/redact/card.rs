//! Finds payment card numbers, and spares the ids, times and hashes that look like one.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

const FEWEST_DIGITS: usize = 13;
const MOST_DIGITS: usize = 19;

/// A UUID or a hash, which is passed over whole, or else digits.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "H{8}(?:-H{4}){3}-H{12}|H{32,}|[0-9]+".replace('H', "[[:xdigit:]]");
    Regex::new(&pattern).expect("it is valid")
});

/// Every card number in `text`. Some may overlap.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let short = NUMBER.find_iter(text).filter(|number| number.len() <= MOST_DIGITS);
    let starts = short.filter(|digits| begins_a_card(digits.as_str())).map(|digits| digits.start());
    starts.filter_map(|start| Some(start..end_of_card(text, start)?)).collect()
}

/// The payment networks' numbers are in these ranges. Years and times in milliseconds are not.
fn begins_a_card(digits: &str) -> bool {
    matches!(digits.get(..4).map(str::parse), Some(Ok(2200..=2720 | 3000..=6999_u16)))
}

/// Tries one group of digits after another, since an expiry date may follow the number.
fn end_of_card(text: &str, start: usize) -> Option<usize> {
    if is_fraction(&text[..start]) {
        return None;
    }
    let mut digits = Vec::new();
    let mut longest = None;
    let mut rest = &text[start..];
    loop {
        let group = rest.bytes().take_while(u8::is_ascii_digit).count();
        if group == 0 || digits.len() + group > MOST_DIGITS {
            break;
        }
        digits.extend(rest.bytes().take(group).map(|digit| u32::from(digit - b'0')));
        rest = &rest[group..];
        if digits.len() >= FEWEST_DIGITS && passes_luhn(&digits) {
            longest = Some(text.len() - rest.len());
        }
        // Only the last group of a card is ever shorter, and a row of small numbers is no card.
        match rest.strip_prefix([' ', '-', '+', '\u{a0}', '\u{202f}']) {
            Some(next) if group >= 3 => rest = next,
            _ => break,
        }
    }
    longest
}

fn is_fraction(before: &str) -> bool {
    matches!(before.as_bytes(), [.., b'0'..=b'9', b'.'])
}

/// Every second digit from the right is doubled, and the digits of it all add up to a multiple of ten.
fn passes_luhn(digits: &[u32]) -> bool {
    let mut sum = 0;
    for (place, digit) in digits.iter().rev().enumerate() {
        let weighed = if place % 2 == 1 { digit * 2 } else { *digit };
        sum += weighed / 10 + weighed % 10;
    }
    sum % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::find;

    fn cards(text: &str) -> Vec<&str> {
        find(text).into_iter().map(|found| &text[found]).collect()
    }

    #[test]
    fn a_card_is_found_however_it_is_grouped_and_whatever_is_beside_it() {
        for card in [
            "4111111111111111",
            "4111 1111 1111 1111",
            "5555-5555-5555-4444",
            "3782 822463 10005",
            "4111+1111+1111+1111",
            "2223\u{a0}0031\u{a0}2200\u{a0}3222",
            "4222222222222",
            "6205500000000000004",
        ] {
            for (before, after) in [("", ""), ("card", "."), ("no. 17 ", " 12/29"), ("é", "é")] {
                assert_eq!(cards(&format!("{before}{card}{after}")), [card]);
            }
        }
    }

    #[test]
    fn what_only_looks_like_one_is_spared() {
        for spared in [
            "4111111111111112",
            "1700000000004",
            "20240115123042",
            "b18c8632-4111-1111-1111-1111dbc38a39",
            "0.4111111111111111",
            "94111111111111111",
            "41111111111111110000",
            "41 11 11 11 11 11 11 11",
            "da39a3ee5e6b4111111111111111fef95601890a",
        ] {
            assert_eq!(cards(spared), [""; 0], "{spared}");
        }
    }
}
