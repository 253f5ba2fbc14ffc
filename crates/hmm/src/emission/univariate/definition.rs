//! The macro that defines families of univariate distributions, and the ranges and roles of their
//! parameters.

use std::f64::consts::TAU;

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

/// Makes [`Family`](super::Family) and [`Distribution`](super::Distribution) from a definition of each family. The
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
