use std::fmt;

use crate::Result;
use crate::error::require;

/// The most symbols in an n-gram.
pub const MAX_ORDER: usize = 6;

/// The largest symbol. Every `char` fits.
pub const MAX_SYMBOL: u32 = (1 << BITS) - 2;

const BITS: usize = 21;

/// A short sequence of symbols. Shorter n-grams sort first, and equally long ones by symbol.
///
/// ```
/// let ngram = birdsong_ngram::Ngram::new(&[7u8, 0, 3])?;
/// assert_eq!((ngram.order(), ngram.to_string()), (3, "7 0 3".to_owned()));
/// # Ok::<(), birdsong_ngram::Error>(())
/// ```
// Each symbol takes `BITS` bits, with the last symbol lowest. One is added to it, so that zero
// means no symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Vec<u32>", into = "Vec<u32>")
)]
pub struct Ngram(u128);

impl Ngram {
    /// The history before any symbol.
    pub(crate) const EMPTY: Self = Self(0);

    /// The n-gram of these symbols.
    ///
    /// # Errors
    ///
    /// If there are none or more than [`MAX_ORDER`], or one is above [`MAX_SYMBOL`].
    pub fn new<S: Copy + Into<u32>>(symbols: &[S]) -> Result<Self> {
        check_order(symbols.len())?;
        symbols.iter().try_fold(Self::EMPTY, |ngram, &symbol| {
            check_symbol(symbol.into())?;
            Ok(ngram.then(symbol.into()))
        })
    }

    /// How many symbols it has.
    pub fn order(self) -> usize {
        ((u128::BITS - self.0.leading_zeros()) as usize).div_ceil(BITS)
    }

    /// Its symbols, first to last.
    pub fn symbols(self) -> impl Iterator<Item = u32> {
        (0..self.order())
            .rev()
            .map(move |place| (self.0 >> (place * BITS)) as u32 % (1 << BITS) - 1)
    }

    /// Appends a checked symbol to an n-gram that has room for it.
    pub(crate) fn then(self, symbol: u32) -> Self {
        Self(self.0 << BITS | u128::from(symbol + 1))
    }
}

pub(crate) fn check_order(order: usize) -> Result<()> {
    require(
        (1..=MAX_ORDER).contains(&order),
        "the n-gram order",
        order as f64,
        "from 1 to 6",
    )
}

pub(crate) fn check_symbol(symbol: u32) -> Result<()> {
    require(
        symbol <= MAX_SYMBOL,
        "a symbol",
        symbol.into(),
        "at most 2097150",
    )
}

impl fmt::Display for Ngram {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbols: Vec<String> = self.symbols().map(|symbol| symbol.to_string()).collect();
        formatter.pad(&symbols.join(" "))
    }
}

impl fmt::Debug for Ngram {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Ngram({self})")
    }
}

impl TryFrom<Vec<u32>> for Ngram {
    type Error = crate::Error;

    fn try_from(symbols: Vec<u32>) -> Result<Self> {
        Self::new(&symbols)
    }
}

impl From<Ngram> for Vec<u32> {
    fn from(ngram: Ngram) -> Self {
        ngram.symbols().collect()
    }
}
