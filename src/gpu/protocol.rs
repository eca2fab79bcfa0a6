//! What a harness program says: lines of a token and a JSON record, amid its probes' own output.
//! The writing side is probes/harness/records.h.

use memchr::{memchr, memmem::Finder};
use serde::Deserialize;

use crate::results::Metric;

/// A longer line is no record, and waiting for its end would take unbounded memory.
const LONGEST_RECORD: usize = 64 << 10;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub enum Record {
    Begin {
        name: String,
    },
    /// The samples that follow are this timing's.
    Timing {
        name: String,
        bytes: Option<f64>,
        flops: Option<f64>,
    },
    Sample {
        us: f64,
    },
    Metric(Metric),
    Digest {
        name: String,
        hash: String,
    },
    End {
        verdict: Verdict,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Skipped,
    Wrong,
    CudaError,
    Unchecked,
    Exception,
}

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Record(Record),
}

/// Splits a stream into text and records, however it is cut into chunks.
pub struct Splitter {
    token: Finder<'static>,
    /// Bytes that may turn out to begin a record.
    undecided: Vec<u8>,
}

impl Splitter {
    pub fn new(token: &str) -> Self {
        Self { token: Finder::new(token).into_owned(), undecided: Vec::new() }
    }

    pub fn push(&mut self, chunk: &[u8], mut take: impl FnMut(Piece)) {
        self.undecided.extend_from_slice(chunk);
        let token_length = self.token.needle().len();
        let mut rest = &self.undecided[..];
        loop {
            let start = self.token.find(rest);
            let text_length = start.unwrap_or(rest.len().saturating_sub(token_length - 1));
            let (text, marked) = rest.split_at(text_length);
            take(Piece::Text(text));
            rest = marked;
            let Some(line) = start.map(|_| &marked[token_length..]) else { break };
            let end = match memchr(b'\n', line) {
                Some(newline) => newline + 1,
                None if line.len() > LONGEST_RECORD => line.len(),
                None => break,
            };
            let record = serde_json::from_str(&String::from_utf8_lossy(&line[..end]));
            take(record.map_or(Piece::Text(&line[..end]), Piece::Record));
            rest = &line[end..];
        }
        let decided = self.undecided.len() - rest.len();
        self.undecided.drain(..decided);
    }

    /// The text at the end of the stream.
    pub fn finish(self) -> Vec<u8> {
        self.undecided
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    const TOKEN: &str = "@0123456789abcdef";

    fn split(stream: &[u8], chunk_length: usize) -> (Vec<u8>, Vec<Record>) {
        let (mut text, mut records, mut splitter) = (Vec::new(), Vec::new(), Splitter::new(TOKEN));
        for chunk in stream.chunks(chunk_length) {
            splitter.push(chunk, |piece| match piece {
                Piece::Text(bytes) => text.extend_from_slice(bytes),
                Piece::Record(record) => records.push(record),
            });
            assert!(splitter.undecided.len() <= LONGEST_RECORD + TOKEN.len());
        }
        text.extend(splitter.finish());
        (text, records)
    }

    fn noise() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            vec(any::<u8>(), 0..40),
            Just(b"@0123456789abcde".to_vec()),
            Just(b"\n{\"record\":\"end\",\"verdict\":\"passed\",\"message\":\"\"}\n".to_vec()),
        ]
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn text_and_records_come_apart_however_they_are_cut(
            parts in vec((noise(), ".{0,12}", noise()), 0..6),
            chunk_length in 1..200_usize,
        ) {
            let (mut stream, mut text, mut records) = (Vec::new(), Vec::new(), Vec::new());
            for (before, entry, after) in parts {
                let record = serde_json::json!({"record": "begin", "name": entry});
                stream.extend([&before, format!("{TOKEN}{record}\n").as_bytes(), &after].concat());
                text.extend([before, after].concat());
                records.push(Record::Begin { name: entry });
            }
            prop_assert_eq!(split(&stream, chunk_length), (text, records));
        }
    }

    #[test]
    fn a_damaged_or_endless_record_is_text() {
        let damaged = split(format!("{TOKEN}{{\"record\":\"end\"\n").as_bytes(), 7);
        assert_eq!(damaged, (b"{\"record\":\"end\"\n".to_vec(), Vec::new()));
        let endless = vec![b'x'; 3 * LONGEST_RECORD];
        assert_eq!(split(&[TOKEN.as_bytes(), &endless].concat(), 4096), (endless, Vec::new()));
    }
}
