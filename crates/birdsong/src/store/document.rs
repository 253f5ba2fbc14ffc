//! A model as a file holds it: a JSON manifest, and the arrays that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use safetensors::Dtype;
use serde_json::{Map, Value};

use crate::error::ModelFault;

/// The version of the format that is written.
pub(super) const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Document {
    pub manifest: Value,
    pub arrays: BTreeMap<String, Array>,
}

/// Little-endian numbers, with the last index running fastest.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Array {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// A number that arrays can hold.
pub(super) trait Element: Copy {
    const DTYPE: Dtype;
    fn to_bytes(values: &[Self]) -> Vec<u8>;
    fn from_bytes(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn to_bytes(values: &[Self]) -> Vec<u8> {
                values.iter().flat_map(|value| value.to_le_bytes()).collect()
            }

            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&bytes| Self::from_le_bytes(bytes)).collect()
            }
        }
    )*};
}
elements!(f32 => F32, f64 => F64, u32 => U32);

/// A type that can be written to the manifest and read back. `read` is the only place where a
/// loaded value is checked, and it must make the same checks as the type's constructor.
pub(super) trait Stored {
    fn write(&self, out: &mut Writer) -> Value;

    fn read(from: Reader<'_>) -> Read<Self>
    where
        Self: Sized;
}

pub(super) type Read<T> = Result<T, ReadError>;

/// Why a value cannot be read. As it propagates, each enclosing field adds its name to the error's
/// path.
#[derive(Debug)]
pub(super) struct ReadError(pub ModelFault);

impl ReadError {
    pub fn new(cause: impl Display) -> Self {
        Self(ModelFault::Invalid {
            place: String::new(),
            cause: cause.to_string(),
        })
    }

    fn within(mut self, name: impl Display) -> Self {
        if let ModelFault::Invalid { place, .. } = &mut self.0 {
            *place = if place.is_empty() {
                name.to_string()
            } else {
                format!("{name}.{place}")
            };
        }
        self
    }
}

impl<E: std::error::Error> From<E> for ReadError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Collects arrays, each named by its place in the manifest.
#[derive(Debug, Default)]
pub(super) struct Writer {
    place: Vec<String>,
    pub arrays: BTreeMap<String, Array>,
    /// Whether a value was found that the format cannot store.
    pub is_incomplete: bool,
}

impl Writer {
    pub fn object(&mut self, fields: &[(&str, &dyn Stored)]) -> Value {
        let each = fields
            .iter()
            .map(|&(name, value)| (name.to_owned(), self.at(name, value)));
        Value::Object(Map::from_iter(each))
    }

    pub fn list<'a>(&mut self, items: impl IntoIterator<Item = &'a dyn Stored>) -> Value {
        items
            .into_iter()
            .enumerate()
            .map(|(index, item)| self.at(index, item))
            .collect()
    }

    pub fn tuple(&mut self, items: &[&dyn Stored]) -> Value {
        self.list(items.iter().copied())
    }

    /// Stores the array, and returns its name for the manifest.
    pub fn array<T: Element>(&mut self, shape: &[usize], values: &[T]) -> Value {
        let (name, shape) = (self.place.join("."), shape.to_vec());
        self.arrays.insert(
            name.clone(),
            Array {
                dtype: T::DTYPE,
                shape,
                bytes: T::to_bytes(values),
            },
        );
        name.into()
    }

    /// Records that a value cannot be stored. It is for the variants of non-exhaustive enums that
    /// no model holds.
    pub fn unsupported(&mut self) -> Value {
        self.is_incomplete = true;
        Value::Null
    }

    fn at(&mut self, name: impl Display, value: &dyn Stored) -> Value {
        self.place.push(name.to_string());
        let written = value.write(self);
        self.place.pop();
        written
    }
}

/// One value of a manifest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reader<'a> {
    pub value: &'a Value,
    pub arrays: &'a RefCell<BTreeMap<String, Array>>,
}

impl Reader<'_> {
    /// The field of an object, or the item of a list.
    pub fn get<T: Stored>(self, key: impl serde_json::value::Index + Display) -> Read<T> {
        let value = self
            .value
            .get(&key)
            .ok_or_else(|| ReadError::new("is missing"));
        value
            .and_then(|value| T::read(Self { value, ..self }))
            .map_err(|refusal| refusal.within(key))
    }

    /// A field that may be left out.
    pub fn optional<T: Stored>(self, key: &str) -> Read<Option<T>> {
        self.value.get(key).map_or(Ok(None), |_| self.get(key))
    }

    /// Takes the array that this value names. Each array can be taken only once, so a small file
    /// cannot fill the memory by naming one many times.
    pub fn array<T: Element, const AXES: usize>(self) -> Read<([usize; AXES], Vec<T>)> {
        let array = self
            .value
            .as_str()
            .and_then(|name| self.arrays.borrow_mut().remove(name));
        let array = array.ok_or_else(|| ReadError::new("names no array of its own"))?;
        match array.shape.try_into() {
            Ok(shape) if array.dtype == T::DTYPE => Ok((shape, T::from_bytes(&array.bytes))),
            _ => Err(ReadError::new(format!(
                "must be an array of {} with {AXES} axes",
                T::DTYPE
            ))),
        }
    }

    /// Returns an error unless this object is the given version of the given part.
    pub fn expect_part(self, name: &str, version: u32) -> Read<()> {
        if self.get::<String>("part")? == name && self.get::<u32>("version")? == version {
            return Ok(());
        }
        Err(self.unknown_part()?)
    }

    pub fn unknown_part(self) -> Read<ReadError> {
        let (name, version) = (self.get("part")?, self.get("version")?);
        Ok(ReadError(ModelFault::UnknownPart { name, version }))
    }
}

/// Implements [`Stored`] for a struct, as a JSON object with the listed fields.
///
/// The list is the schema. If the struct gains, loses or renames a field it stops compiling, so the
/// format cannot change by accident. `as` gives a part's name and version, `optional` the fields
/// that take their default when missing, and `=>` the check that is run on loading.
macro_rules! record {
    ($type:ty $(as $part:literal $version:literal)? { $($field:ident),* $(,)? } $(optional { $($optional:ident),* })? $(=> $check:expr)?) => {
        impl $crate::store::document::Stored for $type {
            fn write(&self, out: &mut $crate::store::document::Writer) -> serde_json::Value {
                out.object(&[
                    $(("part", &String::from($part)), ("version", &($version as u32)),)?
                    $((stringify!($field), &self.$field),)*
                    $($((stringify!($optional), &self.$optional),)*)?
                ])
            }

            fn read(from: $crate::store::document::Reader<'_>) -> $crate::store::document::Read<Self> {
                $(from.expect_part($part, $version)?;)?
                let value = Self {
                    $($field: from.get(stringify!($field))?,)*
                    $($($optional: from.optional(stringify!($optional))?.unwrap_or_default(),)*)?
                };
                $($check(&value)?;)?
                Ok(value)
            }
        }
    };
}
pub(super) use record;

/// Implements [`Stored`] for an enum without data, as one string for each variant.
macro_rules! names {
    ($type:ty { $($variant:ident => $name:literal),* $(,)? }) => {
        impl $crate::store::document::Stored for $type {
            fn write(&self, _: &mut $crate::store::document::Writer) -> serde_json::Value {
                match self {
                    $(Self::$variant => $name.into()),*
                }
            }

            fn read(from: $crate::store::document::Reader<'_>) -> $crate::store::document::Read<Self> {
                match from.value.as_str() {
                    $(Some($name) => Ok(Self::$variant),)*
                    _ => Err($crate::store::document::ReadError::new(format!("must be one of {:?}", [$($name),*]))),
                }
            }
        }
    };
}
pub(super) use names;
