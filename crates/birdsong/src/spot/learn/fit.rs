//! Trains the scorers of one class on examples.

use super::calls::MarkedCalls;
use super::outline::Outline;
use super::searched::{Found, Truth};
use crate::error::Result;
use crate::sample::even_sample;
use crate::sort::ranking;
use crate::sound::bands::Bands;
use crate::spot::patch::patch_bands;
use crate::spot::scorers::kernel::KernelScorer;
use crate::spot::scorers::network::NetworkScorer;
use crate::spot::scorers::traits::{Exemplar, TraitScorer};
use crate::spot::scorers::{CallScorer, Description, Examples};
use crate::spot::templates::Templates;

/// The most pasted calls whose traits are kept. Together they weigh as much as the marked ones.
const MAX_PASTED: usize = 150;
/// The most recorded sounds, and again generated ones, whose traits are kept: those most like the calls.
const MAX_OTHERS: usize = 200;
/// The weight of each of these kinds, against 1 for the density of all birds. Were it to grow with
/// their number, a long absent recording would drown the calls that are least like the marked ones.
const OTHERS_WEIGHT: f32 = 0.2;

/// Holds everything that a class's scorers can learn from.
#[derive(Debug)]
pub(super) struct ScorerTrainer<'a> {
    pub outline: &'a Outline,
    pub marked: &'a MarkedCalls,
    pub bands: &'a Bands,
    pub recorded: Vec<&'a Found>,
    pub simulated: Vec<&'a Found>,
    /// Unreviewed sounds that are taken to be no calls.
    pub presumed: Vec<&'a Description>,
    pub network_steps: usize,
}

impl ScorerTrainer<'_> {
    /// The scorers, from all that does not come from the calls of the fold `without`.
    pub fn scorers(&self, without: Option<usize>) -> Result<Vec<CallScorer>> {
        let (marked, mut heard) = calls_and_others(&self.recorded, self.marked, without);
        let (pasted, generated) = calls_and_others(&self.simulated, self.marked, without);
        heard.extend(&self.presumed);
        let examples = Examples {
            marked,
            pasted,
            heard,
            generated,
        };
        let seen = patch_bands(&self.outline.finder.weights);
        Ok(vec![
            CallScorer::Traits(trait_scorer(&examples)),
            CallScorer::Templates(templates(self.outline, self.marked, without)?),
            CallScorer::Kernel(KernelScorer::train(&examples, seen.clone())?),
            CallScorer::Network(NetworkScorer::train(
                &examples,
                seen,
                self.bands,
                self.network_steps,
            )),
        ])
    }
}

pub(super) fn templates(
    outline: &Outline,
    marked: &MarkedCalls,
    without: Option<usize>,
) -> Result<Templates> {
    let calls = marked
        .calls
        .iter()
        .filter(|call| Some(call.fold) != without);
    let calls = Vec::from_iter(calls.map(|call| &call.template));
    Templates::choose(&outline.grid, &calls)
}

/// The calls, and the sounds that are not.
fn calls_and_others<'a>(
    found: &[&'a Found],
    marked: &MarkedCalls,
    without: Option<usize>,
) -> (Vec<&'a Description>, Vec<&'a Description>) {
    let is_kept = |call: usize| Some(marked.calls[call].fold) != without;
    let (mut calls, mut others) = (Vec::new(), Vec::new());
    for Found { description, truth } in found {
        match *truth {
            Truth::Call(call) if is_kept(call) => calls.push(description),
            Truth::Derived(call) if is_kept(call) => others.push(description),
            Truth::Rejected { fold } if Some(fold) != without => others.push(description),
            Truth::Other => others.push(description),
            _ => {}
        }
    }
    (calls, others)
}

fn trait_scorer(examples: &Examples<'_>) -> TraitScorer {
    let weighed = |sounds: Vec<&&Description>, total: f32| {
        let weight = total / sounds.len() as f32;
        Vec::from_iter(sounds.into_iter().map(|sound| Exemplar {
            traits: sound.traits,
            weight,
        }))
    };
    let mut calls = weighed(even_sample(&examples.marked, MAX_PASTED).collect(), 1.0);
    calls.extend(weighed(
        even_sample(&examples.pasted, MAX_PASTED).collect(),
        1.0,
    ));
    let (plain, mut others) = (TraitScorer::new(calls.clone(), Vec::new()), Vec::new());
    for sounds in [&examples.heard, &examples.generated] {
        let scores = Vec::from_iter(sounds.iter().map(|sound| plain.score(&sound.traits)));
        let nearest = ranking(&scores).into_iter().take(MAX_OTHERS);
        let nearest = Vec::from_iter(nearest.map(|index| &sounds[index]));
        let share = nearest.len() as f32 / MAX_OTHERS as f32;
        others.extend(weighed(nearest, OTHERS_WEIGHT * share.sqrt()));
    }
    TraitScorer::new(calls, others)
}
