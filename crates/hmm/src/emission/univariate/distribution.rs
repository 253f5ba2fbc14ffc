//! The macro that defines families of univariate distributions, and the ranges and roles of their
//! parameters.

use std::f64::consts::TAU;

use super::Distribution;
use crate::parameters::Kind;
use crate::{ParameterMap, Parameters, Result, check};

/// The largest count. Beyond it `f64` no longer holds every whole number.
pub(super) const MAX_COUNT: f64 = 1e15;
/// The range of a shape, a size, a concentration or degrees of freedom.
pub(super) const MIN_SHAPE: f64 = 1e-6;
pub(super) const MAX_SHAPE: f64 = 1e10;

/// The role of a parameter, which decides which options hold it fixed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Mean,
    Scale,
    Shape,
    Mass,
    /// It is given, and never estimated.
    Known,
}

/// The values that a parameter may have.
#[derive(Clone, Copy)]
pub(super) enum Range {
    Real,
    Rate,
    Whole,
    Positive,
    Probability,
    /// A probability that is neither 0 nor 1.
    Share,
    Correlation,
    Shape,
    Concentration,
}

/// The values that a family can emit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Support {
    Counts,
    Binary,
    Amounts,
    AmountsOrZero,
    Shares,
    Reals,
    Angles,
}

impl Support {
    /// A description for error messages, and a test of whether a value is in the support.
    pub fn test(self) -> (&'static str, fn(f64) -> bool) {
        match self {
            Self::Counts => ("a whole number from 0 to 1e15", |x| {
                (0.0..=MAX_COUNT).contains(&x) && x.fract() == 0.0
            }),
            Self::Binary => ("0 or 1", |x| x == 0.0 || x == 1.0),
            Self::Amounts => (
                "a number above 0, up to 1e100 (the zero-inflated gamma allows 0)",
                |x| x > 0.0 && x <= 1e100,
            ),
            Self::AmountsOrZero => ("a number from 0 to 1e100", |x| (0.0..=1e100).contains(&x)),
            Self::Shares => ("a number above 0 and below 1", |x| x > 0.0 && x < 1.0),
            Self::Reals => ("a finite number within ±1e100", |x| x.abs() <= 1e100),
            Self::Angles => ("an angle in radians, within ±2π", |x| {
                x.abs() <= TAU + 1e-4
            }),
        }
    }
}

/// One parameter, by name.
pub(super) struct Field<'a> {
    pub name: &'static str,
    pub value: &'a mut f64,
    pub role: Role,
    pub range: Range,
}

/// Makes [`Family`](super::Family) and [`Distribution`] from a definition of each family. The
/// log-density is a constant, which is worked out once, plus a function of the value. The tails are
/// P(X ≤ x) and P(X > x).
macro_rules! families {
    ($(
        $(#[$about:meta])*
        $name:ident over $support:ident {
            $($(#[$doc:meta])* $field:ident = $standard:expr, $role:ident, $range:ident;)*
        }
        mean: $mean:expr;
        log_density: $constant:expr, |$x:ident| $kernel:expr;
        tails: |$at:ident| $tails:expr;
        draw: |$rng:ident| $draw:expr;
    )*) => {
        /// A family of distributions of one value. Its parameters are described at [`Distribution`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Family {
            $($(#[$about])* $name,)*
        }

        /// A distribution of one value, with its parameters.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum Distribution {
            $($(#[$about])* $name { $($(#[$doc])* $field: f64,)* },)*
        }

        impl Family {
            /// A member to start from.
            pub(super) fn standard(self) -> Distribution {
                match self { $(Self::$name => Distribution::$name { $($field: $standard,)* },)* }
            }

            pub(super) fn support(self) -> Support {
                match self { $(Self::$name => Support::$support,)* }
            }
        }

        #[allow(unused_variables)]
        impl Distribution {
            /// The family that this belongs to.
            pub fn family(&self) -> Family {
                match self { $(Self::$name { .. } => Family::$name,)* }
            }

            /// The expected value: for Student's t its location, and for angles the mean direction.
            pub fn mean(&self) -> f64 {
                match *self { $(Self::$name { $($field,)* } => $mean,)* }
            }

            /// The log-density of a checked distribution, as a function of a value in its support.
            #[doc(hidden)]
            pub fn log_density(self) -> impl Fn(f64) -> f64 {
                let constant = match self { $(Self::$name { $($field,)* } => $constant,)* };
                move |x| constant + match self {
                    $(Self::$name { $($field,)* } => { let $x = x; $kernel })*
                }
            }

            /// P(X ≤ x) and P(X > x) of a checked distribution. Angles run from −π.
            #[doc(hidden)]
            pub fn tails(&self, x: f64) -> [f64; 2] {
                if x < 0.0 && !matches!(self.family().support(), Support::Reals | Support::Angles) {
                    return [0.0, 1.0];
                }
                match *self { $(Self::$name { $($field,)* } => { let $at = x; $tails })* }
            }

            pub(super) fn sample(&self, rng: &mut dyn Rng) -> f64 {
                match *self { $(Self::$name { $($field,)* } => { let $rng = rng; $draw })* }
            }

            /// Calls `visit` with each parameter in turn.
            pub(super) fn fields(&mut self, mut visit: impl FnMut(Field<'_>)) {
                match self { $(Self::$name { $($field,)* } => {$(
                    let (role, range) = (Role::$role, Range::$range);
                    visit(Field { name: stringify!($field), value: $field, role, range });
                )*})* }
            }
        }
    };
}

pub(super) use families;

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
