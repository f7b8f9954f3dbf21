//! Finds tools by a few words, with BM25 over fields of different weight.

mod offered;
mod words;

use std::collections::HashMap;

use serde_json::Value;

use crate::{ToolCatalogue, ToolDefinition};
pub(crate) use offered::{CALL_TOOL, FIND_TOOLS, OFFERED, Query, inner_call};
use words::{Term, initials, stems};

/// Of a word in a tool's name or title, in its description, and in its parameters.
const WEIGHTS: [f32; FIELDS] = [3.0, 1.5, 0.3];
const FIELDS: usize = 3;
/// BM25's `k1` and `b`: how soon a repeated word adds nothing, and how much a long field thins its words.
const SATURATION: f32 = 1.2;
const THINNING: f32 = 0.75;
/// So many words of a field count.
const MAX_WORDS: usize = 400;
/// Parameters count down to this depth.
const MAX_DEPTH: usize = 3;

/// The words of every exposed tool. It holds nothing about all of them together, since a ranking must
/// not depend on tools that are hidden from its caller.
#[derive(Debug)]
pub(crate) struct Index {
    /// In the order of the catalogue's tools.
    documents: Vec<Document>,
    /// The number of each stem.
    vocabulary: HashMap<String, usize>,
}

#[derive(Debug, Default)]
struct Document {
    /// How often each field has a stem, by its number.
    counts: Vec<(usize, [f32; FIELDS])>,
    lengths: [f32; FIELDS],
}

impl Index {
    pub(crate) fn of(catalogue: &ToolCatalogue) -> Self {
        let mut index = Self { documents: Vec::new(), vocabulary: HashMap::new() };
        for tool in catalogue.iter() {
            index.add(tool);
        }
        index
    }

    fn add(&mut self, tool: &ToolDefinition) {
        let mut of_parameters = String::new();
        describe_parameters(tool.input_schema(), MAX_DEPTH, &mut of_parameters);
        let name = format!("{} {}", tool.name(), tool.title().unwrap_or_default());
        let mut counts = HashMap::<usize, [f32; FIELDS]>::new();
        let mut lengths = [0.0; FIELDS];
        for (field, text) in [&name, tool.description(), &of_parameters].into_iter().enumerate() {
            let words = Vec::from_iter(stems(text).take(MAX_WORDS));
            lengths[field] = words.len() as f32;
            // Among the parameters, most would match by chance.
            let short = Vec::from_iter(initials(&words).filter(|_| field < FIELDS - 1));
            for stem in words.into_iter().chain(short) {
                let next = self.vocabulary.len();
                counts.entry(*self.vocabulary.entry(stem).or_insert(next)).or_default()[field] +=
                    1.0;
            }
        }
        self.documents.push(Document { counts: counts.into_iter().collect(), lengths });
    }

    /// The places of those `among` the catalogue's tools that match, best first.
    pub(crate) fn rank(&self, query: &str, among: &[usize]) -> Vec<usize> {
        let documents = Vec::from_iter(among.iter().map(|place| &self.documents[*place]));
        let count = documents.len() as f32;
        let average = std::array::from_fn(|field| {
            (documents.iter().map(|document| document.lengths[field]).sum::<f32>() / count).max(1.0)
        });
        let mut scores = vec![0.0; documents.len()];
        for term in Term::all_in(query) {
            let mut likeness = vec![0.0; self.vocabulary.len()];
            for (stem, number) in &self.vocabulary {
                likeness[*number] = term.likeness_to(stem);
            }
            let strengths = Vec::from_iter(
                documents.iter().map(|document| document.strength(&likeness, &average)),
            );
            let holders = strengths.iter().filter(|strength| **strength > 0.0).count() as f32;
            let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
            for (score, strength) in scores.iter_mut().zip(strengths) {
                *score += rarity * strength;
            }
        }
        let mut matches =
            Vec::from_iter(among.iter().zip(scores).filter(|(_, score)| *score > 0.0));
        matches.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        matches.into_iter().map(|(place, _)| *place).collect()
    }
}

impl Document {
    /// Between 0 and 1: how much it is about one word of a query, by the stem that says most.
    fn strength(&self, likeness: &[f32], average: &[f32; FIELDS]) -> f32 {
        let mut best = 0.0_f32;
        for (stem, counts) in self.counts.iter().filter(|(stem, _)| likeness[*stem] > 0.0) {
            let thinned =
                |field: usize| 1.0 - THINNING + THINNING * self.lengths[field] / average[field];
            let weighed: f32 =
                (0..FIELDS).map(|field| WEIGHTS[field] * counts[field] / thinned(field)).sum();
            best = best.max(likeness[*stem] * weighed / (weighed + SATURATION));
        }
        best
    }
}

fn describe_parameters(schema: &Value, depth: usize, text: &mut String) {
    for (name, parameter) in
        schema["properties"].as_object().into_iter().flatten().filter(|_| depth > 0)
    {
        text.extend([name, " ", parameter["description"].as_str().unwrap_or_default(), " "]);
        describe_parameters(parameter, depth - 1, text);
    }
}
