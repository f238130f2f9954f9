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
use regex_automata::nfa::thompson::{self, NFA, State};
use regex_automata::util::primitives::StateID;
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
    walker: Option<Option<Walker>>,
}

enum Walker {
    Dfa(Box<(DFA, Cache)>, DeadEnds<(usize, LazyStateID)>),
    /// Slower, but a DFA cannot find Unicode word boundaries.
    Nfa(NFA, DeadEnds<Vec<StateID>>),
}

/// Offsets, and states there from which no match follows within a span.
struct DeadEnds<S> {
    known: BTreeSet<(usize, S)>,
    span_end: usize,
}

/// What an automaton knows at an offset.
struct Step {
    ends_a_match: bool,
    is_dead: bool,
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
    fn new(hir: &Hir) -> Option<Self> {
        let config = thompson::Config::new().utf8(false);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(hir).ok()?;
        let config = DFA::config().cache_capacity(32 << 20);
        Some(match DFA::builder().configure(config).build_from_nfa(nfa.clone()) {
            Ok(dfa) => Self::Dfa(Box::new((dfa.clone(), dfa.create_cache())), DeadEnds::new()),
            Err(_) => Self::Nfa(nfa, DeadEnds::new()),
        })
    }

    fn find(&mut self, bytes: &[u8], span: Range<usize>) -> Option<usize> {
        match self {
            Self::Dfa(automaton, dead_ends) => {
                let (dfa, cache) = &mut **automaton;
                let start = dfa.start_state_forward(cache, &Input::new(bytes).range(span.clone()));
                // Clearing the cache gives its ids new meanings.
                let start = (cache.clear_count(), start.ok()?);
                dead_ends.walk(span, start, |(generation, state), at| {
                    let next = match bytes.get(at) {
                        Some(&byte) => dfa.next_state(cache, *state, byte),
                        None => dfa.next_eoi_state(cache, *state),
                    };
                    (*generation, *state) = (cache.clear_count(), next.expect("it never gives up"));
                    Step { ends_a_match: state.is_match(), is_dead: state.is_dead() }
                })
            }
            Self::Nfa(nfa, dead_ends) => {
                let mut seen_at = vec![usize::MAX; nfa.states().len()];
                dead_ends.walk(span, vec![nfa.start_unanchored()], |threads, at| {
                    advance(nfa, threads, &mut seen_at, bytes, at)
                })
            }
        }
    }
}

/// Moves each thread past the byte at `at`. They are in order of priority, so a match ends the rest.
fn advance(
    nfa: &NFA,
    threads: &mut Vec<StateID>,
    seen_at: &mut [usize],
    bytes: &[u8],
    at: usize,
) -> Step {
    let mut pending = Vec::from_iter(threads.drain(..).rev());
    while let Some(id) = pending.pop() {
        match nfa.state(id) {
            _ if std::mem::replace(&mut seen_at[id.as_usize()], at) == at => {}
            State::ByteRange { trans } => {
                threads.extend(trans.matches(bytes, at).then_some(trans.next))
            }
            State::Sparse(transitions) => threads.extend(transitions.matches(bytes, at)),
            State::Dense(transitions) => threads.extend(transitions.matches(bytes, at)),
            State::Look { look, next } => {
                pending.extend(nfa.look_matcher().matches(*look, bytes, at).then_some(next));
            }
            State::Union { alternates } => pending.extend(alternates.iter().rev()),
            State::BinaryUnion { alt1, alt2 } => pending.extend([alt2, alt1]),
            State::Capture { next, .. } => pending.push(*next),
            State::Fail => {}
            State::Match { .. } => return Step { ends_a_match: true, is_dead: threads.is_empty() },
        }
    }
    Step { ends_a_match: false, is_dead: threads.is_empty() }
}

impl<S: Clone + Ord> DeadEnds<S> {
    fn new() -> Self {
        Self { known: BTreeSet::new(), span_end: 0 }
    }

    /// Where the first match in `span` ends.
    fn walk(
        &mut self,
        span: Range<usize>,
        mut state: S,
        mut step: impl FnMut(&mut S, usize) -> Step,
    ) -> Option<usize> {
        if std::mem::replace(&mut self.span_end, span.end) != span.end {
            self.known.clear();
        }
        let (mut end, mut since_match) = (None, Vec::new());
        for at in span.start..=span.end {
            if at % STRIDE == 0 {
                let here = (at, state.clone());
                if self.known.contains(&here) {
                    break;
                }
                since_match.push(here);
            }
            let Step { ends_a_match, is_dead } = step(&mut state, at);
            if ends_a_match {
                end = Some(at);
                since_match.clear();
            }
            if is_dead {
                break;
            }
        }
        self.known.extend(since_match);
        while self.known.first().is_some_and(|&(at, _)| Some(at) < end) {
            self.known.pop_first();
        }
        end
    }
}
