//! Keeping a search for every match linear.
//!
//! To find where a match of `token(.*;)?` ends, a regex engine reads on to the end of the line in
//! case a `;` comes. It does so for each match, which on one long line takes quadratic time. So there
//! we walk the automaton ourselves, and remember the states from which reading on was in vain
//! (Reps, "Maximal-munch tokenization in linear time", 1998).

use std::collections::BTreeSet;
use std::ops::Range;

use regex_automata::Input;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_syntax::hir::Hir;

/// States are remembered at offsets that are multiples of this.
const STRIDE: usize = 256;

/// The regex engine is faster, so it has the first searches on each line to itself.
const UNAIDED: usize = 16;

pub(super) struct MatchEnds<'a> {
    hir: &'a Hir,
    spans_lines: bool,
    /// How far the latest search could read, and how many have shared that limit.
    crowd: (usize, usize),
    /// Built when first needed. The inner `None` is for a pattern that is too large.
    walker: Option<Option<Box<Walker>>>,
}

struct Walker {
    dfa: DFA,
    cache: Cache,
    /// Offsets, and states there from which no match follows.
    dead_ends: BTreeSet<(usize, LazyStateID)>,
    /// The end of the span, and the generation of states, for which that holds.
    valid_for: (usize, usize),
}

impl<'a> MatchEnds<'a> {
    pub fn new(hir: &'a Hir, spans_lines: bool) -> Self {
        Self { hir, spans_lines, crowd: (0, 0), walker: None }
    }

    /// Where the first match in `span` ends, if it is worth finding that out here. Spans must come
    /// in order.
    pub fn find(&mut self, bytes: &[u8], span: Range<usize>) -> Option<usize> {
        let (limit, searches) = &mut self.crowd;
        if span.start >= *limit {
            let newline = (!self.spans_lines).then(|| memchr::memchr(b'\n', &bytes[span.clone()]));
            (*limit, *searches) = (newline.flatten().map_or(span.end, |at| span.start + at), 0);
        }
        *searches += 1;
        if *searches <= UNAIDED || *limit - span.start < STRIDE {
            return None;
        }
        let span = span.start..span.end.min(*limit);
        self.walker.get_or_insert_with(|| Walker::new(self.hir)).as_mut()?.find(bytes, span)
    }
}

impl Walker {
    fn new(hir: &Hir) -> Option<Box<Self>> {
        let config = thompson::Config::new().utf8(false);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(hir).ok()?;
        let config = DFA::config().unicode_word_boundary(true).cache_capacity(32 << 20);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        let (cache, dead_ends) = (dfa.create_cache(), BTreeSet::new());
        Some(Box::new(Self { dfa, cache, dead_ends, valid_for: (0, 0) }))
    }

    fn find(&mut self, bytes: &[u8], span: Range<usize>) -> Option<usize> {
        let Self { dfa, cache, dead_ends, valid_for } = self;
        let mut state =
            dfa.start_state_forward(cache, &Input::new(bytes).range(span.clone())).ok()?;
        if std::mem::replace(valid_for, (span.end, cache.clear_count())) != *valid_for {
            dead_ends.clear();
        }
        let (mut end, mut since_match) = (None, Vec::new());
        // The automaton reports a match one byte late.
        for at in span.start..=span.end {
            if at % STRIDE == 0 && cache.clear_count() == valid_for.1 {
                if dead_ends.contains(&(at, state)) {
                    break;
                }
                since_match.push((at, state));
            }
            state = match bytes.get(at) {
                Some(&byte) => dfa.next_state(cache, state, byte),
                None => dfa.next_eoi_state(cache, state),
            }
            .ok()
            .filter(|state| !state.is_quit())?;
            if state.is_match() {
                end = Some(at);
                since_match.clear();
            } else if state.is_dead() {
                break;
            }
        }
        dead_ends.extend(since_match);
        while dead_ends.first().is_some_and(|&(at, _)| Some(at) < end) {
            dead_ends.pop_first();
        }
        end
    }
}
