//! The serialised forms of a model, whose fields are named for its dynamics.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Hmm, Model, SemiMarkov};
use crate::{Dynamics, Emissions, PerSequence, Topology, Transitions, Varying, VaryingHmm};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hmm")]
struct Plain<D, E> {
    topology: D,
    emissions: E,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hsmm")]
struct Segments<D, E> {
    model: D,
    emissions: E,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "VaryingHmm")]
struct Covariates<I, T, E> {
    initial: I,
    transitions: T,
    emissions: E,
}

impl<E: Serialize> Serialize for Hmm<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (topology, emissions) = (&self.dynamics, &self.emissions);
        Plain {
            topology,
            emissions,
        }
        .serialize(serializer)
    }
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for Hmm<E> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let stored = Plain::<Topology, E>::deserialize(deserializer)?;
        Self::joined(stored.topology, stored.emissions).map_err(S::Error::custom)
    }
}

impl<D: SemiMarkov + Serialize, E: Serialize> Serialize for Model<D, E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (model, emissions) = (&self.dynamics, &self.emissions);
        Segments { model, emissions }.serialize(serializer)
    }
}

impl<'de, D, E> Deserialize<'de> for Model<D, E>
where
    D: SemiMarkov + Deserialize<'de>,
    E: Emissions + Deserialize<'de>,
{
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let stored = Segments::deserialize(deserializer)?;
        Self::joined(stored.model, stored.emissions).map_err(S::Error::custom)
    }
}

impl<E: Serialize> Serialize for VaryingHmm<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Covariates {
            initial: &self.dynamics.initial,
            transitions: &self.dynamics.transitions,
            emissions: &self.emissions,
        };
        stored.serialize(serializer)
    }
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for VaryingHmm<E> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let stored = Covariates::<Vec<f64>, Transitions, E>::deserialize(deserializer)?;
        Varying::try_from((stored.initial, stored.transitions))
            .and_then(|dynamics| Self::joined(dynamics, stored.emissions))
            .map_err(S::Error::custom)
    }
}

impl<D: Serialize, E: Serialize> Serialize for Model<PerSequence<D>, E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.dynamics, &self.emissions).serialize(serializer)
    }
}

impl<'de, D, E> Deserialize<'de> for Model<PerSequence<D>, E>
where
    D: Dynamics + Deserialize<'de>,
    E: Emissions + Deserialize<'de>,
{
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let (dynamics, emissions) = Deserialize::deserialize(deserializer)?;
        Self::joined(dynamics, emissions).map_err(S::Error::custom)
    }
}
