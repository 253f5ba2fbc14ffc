//! Reads format version 1, and gives the same model in version 2.
//!
//! This module must not change. It uses none of the types that run a model, and it spells out the
//! constants that version 1 kept in the code. So no change elsewhere can alter an old model.
//!
//! After `BIRDSONG` come the version (`u32`), the task (`u8`), and the body's length (`u64`) and
//! CRC-32 (`u32`), all little-endian. The body is in the postcard encoding, which has no names: each
//! function reads its fields in the order in which they stand in it.

mod events;
mod identifier;

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Document, Element, FORMAT_VERSION, Stored, Writer};
use super::schema::values::Ragged;
use crate::error::ModelFault;

pub(super) const MAGIC: &[u8] = b"BIRDSONG";

type Migrated<T = Value> = Result<T, ModelFault>;

fn damaged(cause: &str) -> ModelFault {
    ModelFault::Damaged(cause.to_owned())
}

pub(super) fn migrate(file: &[u8]) -> Migrated<Document> {
    fn take<const N: usize>(bytes: &mut &[u8]) -> Migrated<[u8; N]> {
        let (field, rest) = bytes
            .split_first_chunk()
            .ok_or_else(|| damaged("it is cut short"))?;
        *bytes = rest;
        Ok(*field)
    }
    let mut bytes = &file[MAGIC.len()..];
    let found = u32::from_le_bytes(take(&mut bytes)?);
    if found != 1 {
        return Err(ModelFault::Version {
            found,
            supported: FORMAT_VERSION,
        });
    }
    let [task] = take(&mut bytes)?;
    let (length, checksum) = (
        u64::from_le_bytes(take(&mut bytes)?),
        u32::from_le_bytes(take(&mut bytes)?),
    );
    if bytes.len() as u64 != length {
        return Err(damaged("it is cut short, or longer than it says"));
    }
    if crc32fast::hash(bytes) != checksum {
        return Err(damaged("its checksum is wrong"));
    }
    let mut body = Body {
        bytes,
        out: Writer::default(),
        band: (0.0, 0.0),
        sample_rate: 0,
    };
    let manifest = match task {
        0 => json!({ "task": "identify", "model": body.identifier()? }),
        1 => json!({ "task": "transcribe", "model": body.transcriber()? }),
        2 => json!({ "task": "spot", "model": body.spotter()? }),
        _ => return Err(damaged("it names no known task")),
    };
    if !body.bytes.is_empty() {
        return Err(damaged("more follows its model"));
    }
    Ok(Document {
        manifest,
        arrays: body.out.arrays,
    })
}

/// The bytes that are left to read, and the front end, which is read first and needed by later
/// parts.
struct Body<'a> {
    bytes: &'a [u8],
    out: Writer,
    band: (f64, f64),
    sample_rate: u32,
}

impl<'a> Body<'a> {
    fn next<T: Deserialize<'a>>(&mut self) -> Migrated<T> {
        let unreadable = |error| {
            damaged(&format!(
                "{} bytes before its end: {error}",
                self.bytes.len()
            ))
        };
        let (value, rest) = postcard::take_from_bytes(self.bytes).map_err(unreadable)?;
        self.bytes = rest;
        Ok(value)
    }

    fn count(&mut self) -> Migrated<u64> {
        self.next()
    }

    fn single(&mut self) -> Migrated<f32> {
        self.next()
    }

    fn double(&mut self) -> Migrated<f64> {
        self.next()
    }

    fn flag(&mut self) -> Migrated<bool> {
        self.next()
    }

    fn text(&mut self) -> Migrated<String> {
        self.next()
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Migrated) -> Migrated {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    fn option(&mut self, item: impl Fn(&mut Self) -> Migrated) -> Migrated {
        if self.flag()? {
            item(self)
        } else {
            Ok(Value::Null)
        }
    }

    fn variant(&mut self, names: &[&'static str]) -> Migrated<&'static str> {
        let name = names.get(self.next::<usize>()?).copied();
        name.ok_or_else(|| damaged(&format!("a choice is none of {names:?}")))
    }

    /// Writes a value that holds arrays. Their names need only be unique.
    fn with_arrays(&mut self, value: &dyn Stored) -> Value {
        let name = self.out.arrays.len().to_string();
        self.out.object(&[(&name, value)])[&name].take()
    }

    fn matrix<T: Element + Deserialize<'a> + nalgebra::Scalar>(&mut self) -> Migrated
    where
        nalgebra::DMatrix<T>: Stored,
    {
        let columns: Vec<Vec<T>> = self.next()?;
        let rows = columns.first().map_or(0, Vec::len);
        if columns.iter().any(|column| column.len() != rows) {
            return Err(damaged("a matrix is ragged"));
        }
        Ok(self.with_arrays(&nalgebra::DMatrix::from_vec(
            rows,
            columns.len(),
            columns.concat(),
        )))
    }

    fn ragged<T: Element + Deserialize<'a>>(&mut self) -> Migrated {
        let lists = Ragged::<T>(self.next()?);
        Ok(self.with_arrays(&lists))
    }

    fn front_end(&mut self) -> Migrated {
        (self.band, self.sample_rate) = self.next()?;
        Ok(
            json!({ "low_hz": self.band.0, "high_hz": self.band.1, "sample_rate": self.sample_rate }),
        )
    }

    fn band(&self) -> Value {
        json!({ "low_hz": self.band.0, "high_hz": self.band.1 })
    }

    fn gaussians(&mut self) -> Migrated {
        Ok(json!({ "means": self.matrix::<f64>()?, "variances": self.matrix::<f64>()? }))
    }

    fn mixtures(&mut self) -> Migrated {
        Ok(json!({ "components": self.gaussians()?, "weights": self.next::<Vec<Vec<f64>>>()? }))
    }

    fn duration(&mut self) -> Migrated {
        let name = self.variant(&["self_loop", "ferguson", "gaussian", "csdm", "extended_csdm"])?;
        Ok(match name {
            "self_loop" => json!([name, self.double()?]),
            "ferguson" => json!([name, self.next::<Vec<f64>>()?, self.double()?]),
            "gaussian" => json!([name, self.double()?, self.double()?, self.count()?]),
            "csdm" => json!([name, self.count()?, self.double()?]),
            _ => json!([
                name,
                self.count()?,
                self.double()?,
                self.double()?,
                self.flag()?
            ]),
        })
    }

    /// An emission and its duration.
    fn segment(&mut self) -> Migrated {
        Ok(json!([self.count()?, self.duration()?]))
    }
}
