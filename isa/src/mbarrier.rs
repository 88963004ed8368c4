//! An mbarrier: 64 bits of shared memory that count arrivals and bytes, a phase at a time.
//!
//! A phase ends when no arrival is pending and no byte is awaited. PTX keeps the layout to itself.

/// The most arrivals in a phase, and the most bytes that it can await.
const MOST: u64 = (1 << 20) - 1;
/// In bits 61 and 62, it tells an mbarrier from other data, most of the time.
const MARK: u64 = 0b10;

/// An operation on an mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mbarrier {
    /// Sets it up for as many arrivals in each phase as the operand says.
    Init,
    /// Ends its life.
    Invalidate,
    /// Arrives as many times as the operand says, or once. The result names the phase.
    Arrive {
        /// Whether later phases expect that many arrivals fewer.
        drops: bool,
        /// Whether the operand is instead a number of bytes to await.
        expects_bytes: bool,
    },
    /// Ties the phase to the thread's `cp.async` copies so far.
    ArriveAfterCopies {
        /// Whether that counts as one of the expected arrivals.
        counts: bool,
    },
    /// Has the phase await more bytes.
    ExpectBytes,
    /// Tells it that bytes have come.
    CompleteBytes,
    /// The result is whether a phase has ended.
    Test {
        /// Whether the operand is that phase's parity, and not the result of an arrival.
        by_parity: bool,
    },
}

#[derive(Clone, Copy)]
struct State {
    parity: u64,
    expected: u64,
    pending: u64,
    /// Bytes may come before they are expected.
    bytes: i64,
}

impl State {
    fn of(word: u64) -> Self {
        let bytes = (word << 3) as i64 >> 43;
        Self { parity: word >> 63, expected: word & MOST, pending: word >> 20 & MOST, bytes }
    }

    fn word(self) -> u64 {
        let bytes = (self.bytes as u64) << 43 >> 3;
        self.parity << 63 | MARK << 61 | bytes | self.pending << 20 | self.expected
    }

    fn arrive(&mut self, count: u64) -> Result<(), &'static str> {
        let left = self.pending.checked_sub(count);
        self.pending = left.ok_or("there are more arrivals than the mbarrier's phase expects")?;
        Ok(())
    }

    fn expect(&mut self, bytes: i64) -> Result<(), &'static str> {
        self.bytes += bytes;
        let fits = self.bytes.unsigned_abs() <= MOST;
        fits.then_some(()).ok_or("an mbarrier's phase awaits less than 1 MiB")
    }
}

impl Mbarrier {
    /// Whether the phase under way is an even (0) or an odd (1) one.
    pub fn parity(word: u64) -> u64 {
        State::of(word).parity
    }

    pub(crate) fn pending_count(word: u64) -> u64 {
        State::of(word).pending
    }

    /// The mbarrier's new contents and the result, or else why the operation is not allowed.
    pub fn apply(self, word: u64, operand: Option<u64>) -> Result<(u64, u64), &'static str> {
        let number = operand.unwrap_or(1);
        let mut state = State::of(word);
        match self {
            Self::Init if !(1..=MOST).contains(&number) => {
                return Err("an mbarrier expects 1 to 1048575 arrivals");
            }
            Self::Init => state = State { parity: 0, expected: number, pending: number, bytes: 0 },
            Self::Invalidate => return Ok((0, 0)),
            _ if word >> 61 & 0b11 != MARK => return Err("this mbarrier is not initialised"),
            Self::Test { by_parity } => {
                let awaited = if by_parity { number & 1 } else { Self::parity(number) };
                return Ok((word, (awaited != state.parity).into()));
            }
            Self::Arrive { drops, expects_bytes } => {
                let (count, bytes) = if expects_bytes { (1, number) } else { (number, 0) };
                state.expect(bytes as i64)?;
                state.arrive(count)?;
                state.expected = state.expected.saturating_sub(if drops { count } else { 0 });
            }
            Self::ArriveAfterCopies { counts } => state.arrive(counts.into())?,
            Self::ExpectBytes => state.expect(number as i64)?,
            Self::CompleteBytes => state.expect(-(number as i64))?,
        }
        if state.pending == 0 && state.bytes == 0 {
            state.parity ^= 1;
            state.pending = state.expected;
        }
        Ok((state.word(), word))
    }
}
