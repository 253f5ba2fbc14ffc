//! The serialised forms of a model, whose fields are named for its dynamics.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::Error as _};

use super::{Constraints, Model, SemiMarkov};
use crate::{Dynamics, Emissions, PerSequence, Topology, Transitions, Varying, VaryingHmm, check};

/// Constraints, as a last field that is left out if there are none.
///
/// A binary format may not name its fields, so a reader could not tell whether this one is there.
/// It is therefore never read from one, and writing it to one is an error.
#[derive(Default)]
struct StoredConstraints(Constraints);

impl StoredConstraints {
    fn of<D, E>(model: &Model<D, E>) -> Self {
        Self(model.constraints.clone())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks the loaded parts, and joins them.
    fn model<D: Dynamics, E: Emissions>(
        self,
        dynamics: D,
        emissions: E,
    ) -> crate::Result<Model<D, E>> {
        let constraints = self.0;
        check::limit(
            "parameters of the dynamics",
            constraints.of_dynamics,
            constraints.parameters,
        )?;
        for tie in &constraints.ties {
            check::some("parameters in a constraint", tie.members.len())?;
            (tie.members.iter())
                .try_for_each(|&at| check::index("parameter", at, constraints.parameters))?;
        }
        Ok(Model {
            constraints,
            ..Model::joined(dynamics, emissions)?
        })
    }
}

impl Serialize for StoredConstraints {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Err(S::Error::custom(
                "only a text format such as JSON keeps constraints; use one, or save `without_constraints`",
            ));
        }
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StoredConstraints {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        match deserializer.is_human_readable() {
            true => Constraints::deserialize(deserializer).map(Self),
            false => Ok(Self::default()),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hmm")]
struct Plain<D, E> {
    topology: D,
    emissions: E,
    #[serde(default, skip_serializing_if = "StoredConstraints::is_empty")]
    constraints: StoredConstraints,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hsmm")]
struct Nested<D, E> {
    model: D,
    emissions: E,
    #[serde(default, skip_serializing_if = "StoredConstraints::is_empty")]
    constraints: StoredConstraints,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "VaryingHmm")]
struct Covariates<I, T, E> {
    initial: I,
    transitions: T,
    emissions: E,
    #[serde(default, skip_serializing_if = "StoredConstraints::is_empty")]
    constraints: StoredConstraints,
}

/// Saves and loads models through `$form`, whose field `$field` holds the dynamics. `$generic` is
/// the type parameter of those, if they have one, with its bound.
macro_rules! stored_as {
    ($form:ident.$field:ident, $dynamics:ty $(, $generic:ident: $bound:ident)?) => {
        impl<$($generic: $bound + Serialize,)? E: Serialize> Serialize for Model<$dynamics, E> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let stored = $form {
                    $field: &self.dynamics,
                    emissions: &self.emissions,
                    constraints: StoredConstraints::of(self),
                };
                stored.serialize(serializer)
            }
        }

        impl<'de, $($generic: $bound + Deserialize<'de>,)? E: Emissions + Deserialize<'de>>
            Deserialize<'de> for Model<$dynamics, E>
        {
            fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
                let stored = $form::deserialize(deserializer)?;
                let model = stored.constraints.model(stored.$field, stored.emissions);
                model.map_err(S::Error::custom)
            }
        }
    };
}

stored_as!(Plain.topology, Topology);
stored_as!(Nested.model, D, D: SemiMarkov);
stored_as!(Nested.model, PerSequence<D>, D: Dynamics);

impl<E: Serialize> Serialize for VaryingHmm<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Covariates {
            initial: &self.dynamics.initial,
            transitions: &self.dynamics.transitions,
            emissions: &self.emissions,
            constraints: StoredConstraints::of(self),
        };
        stored.serialize(serializer)
    }
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for VaryingHmm<E> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let stored = Covariates::<Vec<f64>, Transitions, E>::deserialize(deserializer)?;
        Varying::try_from((stored.initial, stored.transitions))
            .and_then(|dynamics| stored.constraints.model(dynamics, stored.emissions))
            .map_err(S::Error::custom)
    }
}
