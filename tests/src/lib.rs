#![doc = include_str!("../README.md")]

/// Compiles the example in the repository's README.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct RootReadme;
