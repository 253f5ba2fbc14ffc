//! Checking and naming the parameters of a univariate distribution.

use super::Distribution;
use super::definition::{Field, MAX_COUNT, MAX_SHAPE, MIN_SHAPE, Range, Role, Support};
use crate::parameters::Kind;
use crate::{ParameterMap, Parameters, Result, check};

impl Field<'_> {
    pub fn kind(&self) -> Kind {
        match self.range {
            Range::Real => Kind::Real,
            Range::Probability | Range::Share | Range::Correlation => Kind::Fraction,
            _ => Kind::Positive,
        }
    }

    fn check(&self) -> Result<()> {
        let (range, allowed) = match self.range {
            Range::Real => (-2e100..=2e100, "finite and within ±1e100"),
            Range::Rate => (0.0..=2.0 * MAX_COUNT, "from 0 to 1e15"),
            Range::Whole => (
                self.value.ceil().max(1.0)..=MAX_COUNT,
                "a whole number from 1 to 1e15",
            ),
            Range::Positive => (0.5e-100..=2e100, "from 1e-100 to 1e100"),
            Range::Probability => (0.0..=1.0, "from 0 to 1"),
            Range::Share => (1e-100..=1.0 - f64::EPSILON, "above 0 and below 1"),
            Range::Correlation => (0.0..=1.0 - 1.0 / MAX_SHAPE, "from 0 to just under 1"),
            Range::Shape => (MIN_SHAPE..=MAX_SHAPE, "from 1e-6 to 1e10"),
            Range::Concentration => (0.0..=MAX_SHAPE, "from 0 to 1e10"),
        };
        check::range(self.name, *self.value, range.contains(self.value), allowed)
    }
}

impl Distribution {
    /// Whether every parameter is in its range.
    pub fn check(mut self) -> Result<()> {
        let mut checked = Ok(());
        self.fields(|field| {
            if checked.is_ok() {
                checked = field.check();
            }
        });
        checked
    }

    /// The two tails, each with half of any probability at `x` itself.
    pub(super) fn mid_tails(&self, x: f64) -> [f64; 2] {
        let has_mass = match self.family().support() {
            Support::Counts | Support::Binary => true,
            support => support == Support::AmountsOrZero && x == 0.0,
        };
        let at = self.tails(x);
        let before = if has_mass { self.tails(x - 1.0) } else { at };
        [0, 1].map(|side| (at[side] + before[side]) / 2.0)
    }

    /// Passes the parameters whose roles are free through `map`. Their names end with `index`, if
    /// it is given.
    pub(super) fn map_roles(
        &mut self,
        map: &mut ParameterMap<'_>,
        index: Option<usize>,
        is_free: &dyn Fn(Role) -> bool,
    ) {
        self.fields(|field| {
            let (name, value, kind) = (field.name, *field.value, field.kind());
            *field.value = match index {
                _ if field.role == Role::Known || !is_free(field.role) => value,
                Some(index) => map.pass(format_args!("{name}[{index}]"), value, kind),
                None => map.pass(format_args!("{name}"), value, kind),
            };
        });
    }
}

impl Parameters for Distribution {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let mut distribution = *self;
        distribution.map_roles(map, None, &|_| true);
        distribution.check().map(|()| distribution)
    }
}
