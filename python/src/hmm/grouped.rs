//! The components of mixtures in a separate set for each state.
//!
//! hmmlearn's "tied" mixtures share a covariance within each state, and not among the states. A set
//! of tied Gaussians for each state gives that.

use birdsong::hmm::rand::Rng;
use birdsong::hmm::{
    Cdf, Either, Emissions, Error, Factor, Frames, ParameterMap, Parameters, Product, Result,
    Sample, Sortable, Trainable, Update, UpdateReport,
};
use serde::{Deserialize, Serialize};

pub type Unmixed = Either<Factor, Product>;

/// Sets of one size, numbered through one after another.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Unmixed>")]
pub struct Grouped(Vec<Unmixed>);

impl TryFrom<Vec<Unmixed>> for Grouped {
    type Error = Error;

    fn try_from(groups: Vec<Unmixed>) -> Result<Self> {
        let shape = |group: &Unmixed| (group.count(), group.dimensions());
        let first = groups.first().map(shape).ok_or(Error::Empty("states"))?;
        match groups.iter().all(|group| shape(group) == first) {
            true => Ok(Self(groups)),
            false => Err(Error::Unsupported("the states' mixtures differ in size")),
        }
    }
}

impl Grouped {
    pub fn groups(&self) -> &[Unmixed] {
        &self.0
    }

    fn size(&self) -> usize {
        self.0[0].count()
    }

    /// An emission's set, and its number there.
    fn place(&self, emission: usize) -> (&Unmixed, usize) {
        (&self.0[emission / self.size()], emission % self.size())
    }
}

impl Emissions for Grouped {
    fn count(&self) -> usize {
        self.0.len() * self.size()
    }

    fn dimensions(&self) -> usize {
        self.0[0].dimensions()
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        self.0[0].check(frames)
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let (size, mut own) = (self.size(), vec![0.0; self.size() * frames.ncols()]);
        for (index, group) in self.0.iter().enumerate() {
            group.score(frames, &mut own);
            let places = out.chunks_exact_mut(size).skip(index).step_by(self.0.len());
            (places.zip(own.chunks_exact(size))).for_each(|(out, own)| out.copy_from_slice(own));
        }
    }
}

impl Trainable for Grouped {
    type Accumulator = Vec<<Unmixed as Trainable>::Accumulator>;

    fn accumulator(&self) -> Self::Accumulator {
        self.0.iter().map(Trainable::accumulator).collect()
    }

    fn accumulate(&self, sums: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        for (index, (group, sums)) in self.0.iter().zip(sums).enumerate() {
            let own = weights
                .chunks_exact(self.size())
                .skip(index)
                .step_by(self.0.len());
            group.accumulate(sums, frames, &Vec::from_iter(own.flatten().copied()));
        }
    }

    fn expected_log_likelihood(&self, sums: &Self::Accumulator) -> Option<f64> {
        let groups = self.0.iter().zip(sums);
        groups
            .map(|(group, sums)| group.expected_log_likelihood(sums))
            .sum()
    }

    fn merge(&self, sums: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()> {
        let mut groups = self.0.iter().zip(sums).zip(other);
        groups.try_for_each(|((group, sums), other)| group.merge(sums, other))
    }

    fn update(&mut self, sums: &Self::Accumulator, options: &Update) -> Result<UpdateReport> {
        let (size, mut groups, mut all) = (self.size(), self.0.clone(), UpdateReport::default());
        for (index, (group, sums)) in groups.iter_mut().zip(sums).enumerate() {
            let frozen = options.frozen.iter().filter(|&one| one / size == index);
            let frozen = frozen.map(|one| one % size).collect();
            let own = group.update(
                sums,
                &Update {
                    frozen,
                    ..options.clone()
                },
            )?;
            (all.starved).extend(own.starved.iter().map(|one| index * size + one));
            (all.floored).extend(own.floored.iter().map(|one| index * size + one));
        }
        self.0 = groups;
        Ok(all)
    }
}

impl Sample for Grouped {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        let (group, own) = self.place(emission);
        group.sample(own, rng, frame);
    }
}

impl Cdf for Grouped {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        let (group, own) = self.place(emission);
        group.tails(own, frame, row)
    }
}

impl Sortable for Grouped {
    fn mean_of(&self, emission: usize) -> f64 {
        let (group, own) = self.place(emission);
        group.mean_of(own)
    }

    /// Mixtures only ever select all the components of a set together.
    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let firsts = emissions.iter().step_by(self.size());
        Self::try_from(Vec::from_iter(
            firsts.map(|&first| self.place(first).0.clone()),
        ))
    }
}

impl Parameters for Grouped {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let groups = self.0.iter().enumerate();
        let groups = groups.map(|(index, group)| map.nested(format_args!("state[{index}]"), group));
        Ok(Self(groups.collect::<Result<_>>()?))
    }
}
