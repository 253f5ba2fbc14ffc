//! How numbers, text, lists and matrices are stored.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde_json::Value;

use crate::store::document::{Element, Read, ReadError, Reader, Stored, Writer, record};

/// The limit on the values of an `f32` matrix. It is far above any trained value, and small enough
/// that products stay finite.
const MAX_SINGLE: f32 = 1e9;

/// Implements [`Stored`] for the types that JSON holds directly.
macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            fn write(&self, _: &mut Writer) -> Value {
                serde_json::json!(self)
            }

            fn read(from: Reader<'_>) -> Read<Self> {
                Ok(serde::Deserialize::deserialize(from.value)?)
            }
        }
    )*};
}
plain!(bool, u8, u32, u64, usize, String, Value);

/// JSON has no infinity, so that is the text `inf` or `-inf`.
pub(in crate::store) fn number(value: f64) -> Value {
    if value.is_finite() {
        value.into()
    } else {
        value.to_string().into()
    }
}

impl Stored for f64 {
    fn write(&self, _: &mut Writer) -> Value {
        number(*self)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        match from.value.as_str() {
            Some("inf") => Ok(Self::INFINITY),
            Some("-inf") => Ok(Self::NEG_INFINITY),
            _ => from
                .value
                .as_f64()
                .ok_or_else(|| ReadError::new("must be a number")),
        }
    }
}

impl Stored for f32 {
    fn write(&self, _: &mut Writer) -> Value {
        number(f64::from(*self))
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(f64::read(from)? as f32)
    }
}

record!(Range<f64> { start, end });
record!(Range<usize> { start, end });

impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Writer) -> Value {
        self.as_ref().map_or(Value::Null, |value| value.write(out))
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        (!from.value.is_null()).then(|| T::read(from)).transpose()
    }
}

fn list<T: Stored>(items: &[T], out: &mut Writer) -> Value {
    out.list(items.iter().map(|item| item as &dyn Stored))
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, out: &mut Writer) -> Value {
        list(self, out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let items = from
            .value
            .as_array()
            .ok_or_else(|| ReadError::new("must be a list"))?;
        (0..items.len()).map(|index| from.get(index)).collect()
    }
}

impl<T: Stored> Stored for Arc<T> {
    fn write(&self, out: &mut Writer) -> Value {
        self.as_ref().write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        T::read(from).map(Self::new)
    }
}

impl<T: Stored> Stored for Arc<[T]> {
    fn write(&self, out: &mut Writer) -> Value {
        list(self, out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Vec::read(from)?.into())
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn write(&self, out: &mut Writer) -> Value {
        list(self, out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Vec::read(from)?
            .try_into()
            .map_err(|_| ReadError::new(format!("must have {N} items")))
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Writer) -> Value {
        out.tuple(&[&self.0, &self.1])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok((from.get(0)?, from.get(1)?))
    }
}

/// A matrix is an array of its columns: a frame or a component is a row of the array.
fn matrix<T: Element + nalgebra::Scalar>(from: Reader<'_>) -> Read<DMatrix<T>> {
    let ([columns, rows], values) = from.array()?;
    if values.is_empty() {
        return Err(ReadError::new("is empty"));
    }
    Ok(DMatrix::from_vec(rows, columns, values))
}

impl Stored for DMatrix<f64> {
    fn write(&self, out: &mut Writer) -> Value {
        out.array(&[self.ncols(), self.nrows()], self.as_slice())
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        matrix(from)
    }
}

impl Stored for DMatrix<f32> {
    fn write(&self, out: &mut Writer) -> Value {
        out.array(&[self.ncols(), self.nrows()], self.as_slice())
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let matrix: Self = matrix(from)?;
        if !matrix.iter().all(|value| value.abs() <= MAX_SINGLE) {
            return Err(ReadError::new(format!(
                "must hold numbers within ±{MAX_SINGLE:e}"
            )));
        }
        Ok(matrix)
    }
}

/// A long list of numbers, which is stored as an array outside the manifest.
pub(super) struct Flat<T>(pub Vec<T>);

impl<T: Element> Stored for Flat<T> {
    fn write(&self, out: &mut Writer) -> Value {
        out.array(&[self.0.len()], &self.0)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let ([_], values) = from.array()?;
        Ok(Self(values))
    }
}

/// Lists of unequal length: one array of their `lengths`, and one of all their `values`.
pub(in crate::store) struct Ragged<T>(pub Vec<Vec<T>>);

impl<T: Element> Stored for Ragged<T> {
    fn write(&self, out: &mut Writer) -> Value {
        let lengths = Flat(self.0.iter().map(|list| list.len() as u32).collect());
        out.object(&[("lengths", &lengths), ("values", &Flat(self.0.concat()))])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let (Flat::<u32>(lengths), Flat::<T>(values)) = (from.get("lengths")?, from.get("values")?);
        if lengths.iter().copied().map(u64::from).sum::<u64>() != values.len() as u64 {
            return Err(ReadError::new("its lengths do not add up to its values"));
        }
        let mut values = values.into_iter();
        Ok(Self(
            lengths
                .iter()
                .map(|&length| values.by_ref().take(length as usize).collect())
                .collect(),
        ))
    }
}
