//! The parameters of a duration, by name.

use birdsong_hmm::{ParameterMap, Parameters, Result};

use super::{Duration, Shape, parametric};

/// The number of states of plain CSDM counts as a parameter, since it sets the variance. The number
/// of states of a stack does not.
impl Parameters for Duration {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let mut shape = self.0.clone();
        match &mut shape {
            Shape::SelfLoop { self_loop } => {
                *self_loop = map.fraction(format_args!("self_loop"), *self_loop)
            }
            Shape::Ferguson { weights, tail_loop } => {
                if *tail_loop > 0.0 {
                    *tail_loop = map.fraction(format_args!("tail_loop"), *tail_loop);
                }
                *weights = map.probabilities(&|frames| format!("weight[{frames}]"), weights);
            }
            Shape::Gaussian { centre, spread, .. } => {
                *centre = map.value(format_args!("centre"), *centre);
                *spread = map.positive(format_args!("spread"), *spread);
            }
            Shape::Csdm { states, self_loop } => {
                *self_loop = map.fraction(format_args!("self_loop"), *self_loop);
                map.discrete(format_args!("states"), *states as f64);
            }
            Shape::ExtendedCsdm {
                self_loop, enter, ..
            } => {
                *self_loop = map.fraction(format_args!("self_loop"), *self_loop);
                *enter = map.fraction(format_args!("enter"), *enter);
            }
            Shape::Parametric {
                distribution,
                states,
            } => return parametric::map_parameters(distribution, *states, map),
        }
        Self::new(shape)
    }
}
