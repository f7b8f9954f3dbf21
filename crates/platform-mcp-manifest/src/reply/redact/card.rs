//! Finds payment card numbers, and spares the ids, times and hashes that look like one.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

const FEWEST_DIGITS: usize = 13;
const MOST_DIGITS: usize = 19;
/// That of an MD5 sum.
const SHORTEST_HASH: usize = 32;

static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("it is valid"));

/// Every card number in `text`. Some may overlap.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let starts = DIGITS.find_iter(text).map(|digits| digits.start());
    starts.filter_map(|start| Some(start..end_of_card(text, start)?)).collect()
}

/// Tries one group of digits after another, since an expiry date may follow the number.
fn end_of_card(text: &str, start: usize) -> Option<usize> {
    // The payment networks' numbers begin with 2 to 6. Times in milliseconds begin with 1.
    if !matches!(text.as_bytes()[start], b'2'..=b'6') || is_fraction(&text[..start]) {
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
        let shortest_group = if digits.is_empty() { 4 } else { 3 };
        digits.extend(rest.bytes().take(group).map(|digit| u32::from(digit - b'0')));
        rest = &rest[group..];
        if digits.len() >= FEWEST_DIGITS && passes_luhn(&digits) {
            longest = Some(text.len() - rest.len());
        }
        // Only the last group of a card is ever shorter, and a row of small numbers is no card.
        match rest.strip_prefix([' ', '-', '\u{a0}']) {
            Some(next) if group >= shortest_group => rest = next,
            _ => break,
        }
    }
    longest.filter(|end| !is_in_hash(text, start..*end))
}

fn is_fraction(before: &str) -> bool {
    matches!(before.as_bytes(), [.., b'0'..=b'9', b'.'])
}

fn is_in_hash(text: &str, digits: Range<usize>) -> bool {
    let before = text[..digits.start].bytes().rev().take(SHORTEST_HASH);
    let after = text[digits.start..].bytes().take(SHORTEST_HASH);
    before.take_while(u8::is_ascii_hexdigit).count()
        + after.take_while(u8::is_ascii_hexdigit).count()
        >= SHORTEST_HASH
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
