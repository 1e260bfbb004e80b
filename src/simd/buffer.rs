//! Numbers that start on a cache line, so that no vector load straddles two.

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; 8]);

pub struct Buffer {
    storage: Storage,
    len: usize,
}

enum Storage {
    Heap(Vec<Line>),
    /// On huge pages, without which a sweep over a large mesh waits for address translation.
    Mapped(MmapMut),
}

const HUGE_PAGE: usize = 2 << 20;

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        if 8 * len >= HUGE_PAGE
            && let Ok(bytes) = MmapMut::map_anon((8 * len).next_multiple_of(HUGE_PAGE))
        {
            #[cfg(target_os = "linux")]
            bytes.advise(memmap2::Advice::HugePage).ok();
            return Self { storage: Storage::Mapped(bytes), len };
        }
        Self { storage: Storage::Heap(vec![Line([0.0; 8]); len.div_ceil(8)]), len }
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self { storage: Storage::Heap(Vec::new()), len: 0 }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::from(&self[..])
    }
}

impl From<&[f64]> for Buffer {
    fn from(values: &[f64]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl std::ops::Deref for Buffer {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match &self.storage {
            Storage::Heap(lines) => &bytemuck::cast_slice(lines)[..self.len],
            Storage::Mapped(bytes) => bytemuck::cast_slice(&bytes[..8 * self.len]),
        }
    }
}

impl std::ops::DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        match &mut self.storage {
            Storage::Heap(lines) => &mut bytemuck::cast_slice_mut(lines)[..self.len],
            Storage::Mapped(bytes) => bytemuck::cast_slice_mut(&mut bytes[..8 * self.len]),
        }
    }
}

impl serde::Serialize for Buffer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self[..].serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Buffer {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<f64>::deserialize(deserializer).map(|values| Self::from(&values[..]))
    }
}
