//! Memory pools. Memory is never reused here, so a pool is only a handle and its settings.

use std::collections::HashMap;

use super::calls::calls;
use super::{Answer, Call, Error, Runtime};
use crate::base::number::from_bytes;

const DEFAULT_POOL: u64 = 0x100;
/// The attributes up to this one are flags of 32 bits, which start as 1. Later ones have 64 bits.
const LAST_FLAG: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;
/// The bytes that are reserved and in use now. The attribute after each is its highest value.
const CURRENT: [u32; 2] = [5, 7];
const LAST_ATTRIBUTE: u32 = 8;

#[derive(Default)]
struct Pool {
    attributes: HashMap<u32, u64>,
}

pub struct Pools {
    all: HashMap<u64, Pool>,
    /// The one that `cudaMallocAsync` uses.
    pub current: u64,
}

impl Pools {
    pub fn new() -> Self {
        Self { all: [(DEFAULT_POOL, Pool::default())].into(), current: DEFAULT_POOL }
    }

    fn pool(&mut self, handle: u64) -> Answer<&mut Pool> {
        self.all.get_mut(&handle).ok_or(Error::INVALID_VALUE)
    }

    pub fn has(&self, handle: u64) -> bool {
        self.all.contains_key(&handle)
    }

    pub fn is_in_use(&self) -> bool {
        self.all.values().any(|it| it.attributes.get(&CURRENT[1]).is_some_and(|&bytes| bytes > 0))
    }

    /// Takes note of bytes that are allocated, or with a minus sign freed.
    pub fn count(&mut self, handle: u64, bytes: i64) {
        let Ok(Pool { attributes }) = self.pool(handle) else { return };
        for number in CURRENT {
            let now = attributes.get(&number).unwrap_or(&0).saturating_add_signed(bytes);
            attributes.insert(number, now);
            attributes.entry(number + 1).and_modify(|most| *most = now.max(*most)).or_insert(now);
        }
    }
}

calls! {
    enum PoolCall {
        "cudaDeviceGetDefaultMemPool" => Default { result: u64, device: u32 },
        "cudaDeviceGetMemPool" => Current { result: u64, device: u32 },
        "cudaDeviceSetMemPool" => Choose { device: u32, pool: u64 },
        "cudaMemPoolCreate" => Create { result: u64 },
        "cudaMemPoolDestroy" => Destroy { pool: u64 },
        "cudaMemPoolTrimTo" | "cudaMemPoolSetAccess" => Hint { pool: u64 },
        "cudaMemPoolGetAttribute" => Get { pool: u64, number: u32, result: u64 },
        "cudaMemPoolSetAttribute" => Set { pool: u64, number: u32, value: u64 },
    }
}

impl Runtime<'_> {
    pub(super) fn pool_call(&mut self, call: &Call) -> Option<Answer> {
        PoolCall::decode(&call.name, &call.words).map(|it| self.answer_of_pool(it))
    }

    fn answer_of_pool(&mut self, decoded: PoolCall) -> Answer {
        use PoolCall::*;
        match decoded {
            Default { device: 1.., .. }
            | Current { device: 1.., .. }
            | Choose { device: 1.., .. } => {
                return Err(Error::INVALID_DEVICE);
            }
            Default { result, .. } => self.put(result, DEFAULT_POOL)?,
            Current { result, .. } => self.put(result, self.pools.current)?,
            Choose { pool, .. } => self.pools.current = self.pools.pool(pool).map(|_| pool)?,
            Create { result } => {
                let handle = self.streams.new_handle();
                self.put(result, handle)?;
                self.pools.all.insert(handle, Pool::default());
            }
            Destroy { pool: DEFAULT_POOL } => return Err(Error::INVALID_VALUE),
            Destroy { pool } => {
                self.pools.all.remove(&pool).ok_or(Error::INVALID_VALUE)?;
                if self.pools.current == pool {
                    self.pools.current = DEFAULT_POOL;
                }
            }
            Hint { pool } => _ = self.pools.pool(pool)?,
            Get { pool, number: number @ 1..=LAST_ATTRIBUTE, result } => {
                match self.pools.pool(pool)?.attributes.get(&number).copied() {
                    value if number <= LAST_FLAG => self.put(result, value.unwrap_or(1) as u32)?,
                    value => self.put(result, value.unwrap_or(0))?,
                }
            }
            Set { pool, number: number @ 1..=LAST_ATTRIBUTE, value }
                if !CURRENT.contains(&number) =>
            {
                let bytes = self.read_host(value, if number <= LAST_FLAG { 4 } else { 8 });
                let value = from_bytes(&bytes.ok_or(Error::INVALID_VALUE)?);
                // A highest value can only be reset.
                (number <= RELEASE_THRESHOLD || value == 0)
                    .then_some(())
                    .ok_or(Error::INVALID_VALUE)?;
                self.pools.pool(pool)?.attributes.insert(number, value);
            }
            Get { .. } | Set { .. } => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }
}
