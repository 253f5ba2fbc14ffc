//! The parameters of a duration, by name.

use birdsong_hmm::{ParameterMap, Parameters, Result};

use super::{Duration, Shape, parametric};

/// The number of states of plain CSDM counts as a parameter, since it sets the variance. Where a
/// stack is cut does not.
impl Parameters for Duration {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let mut shape = self.0.clone();
        let mut vary =
            |name: &str, value: &mut f64| *value = map.value(format_args!("{name}"), *value);
        match &mut shape {
            Shape::SelfLoop { self_loop } => vary("self_loop", self_loop),
            Shape::Ferguson { weights, tail_loop } => {
                if *tail_loop > 0.0 {
                    vary("tail_loop", tail_loop);
                }
                *weights = map.probabilities(&|frames| format!("weight[{frames}]"), weights);
            }
            Shape::Gaussian { centre, spread, .. } => {
                vary("centre", centre);
                vary("spread", spread);
            }
            Shape::Csdm { states, self_loop } => {
                vary("self_loop", self_loop);
                map.discrete(format_args!("states"), *states as f64);
            }
            Shape::ExtendedCsdm {
                self_loop, enter, ..
            } => {
                vary("self_loop", self_loop);
                vary("enter", enter);
            }
            Shape::Parametric {
                distribution,
                states,
            } => {
                *distribution = parametric::map_parameters(distribution, *states, map)?;
            }
        }
        Self::new(shape)
    }
}
