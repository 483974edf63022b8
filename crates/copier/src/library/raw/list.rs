//! A list that needs no allocator.

use core::ops::{Deref, DerefMut};
use core::slice;

use super::calls;
use crate::library::failure::Failure;

/// Pages that are never touched cost nothing.
const CAPACITY: usize = 1 << 14;

pub struct List<T: Copy> {
    start: *mut T,
    length: usize,
    things: &'static str,
}

impl<T: Copy> List<T> {
    const BYTES: usize = CAPACITY * size_of::<T>();

    pub fn new(things: &'static str) -> Result<Self, Failure> {
        Ok(Self {
            start: calls::allocate(Self::BYTES)? as *mut T,
            length: 0,
            things,
        })
    }

    pub fn push(&mut self, item: T) -> Result<(), Failure> {
        if self.length == CAPACITY {
            return Err(Failure::TooMany(self.things));
        }
        // SAFETY: that place is within the mapping.
        unsafe { self.start.add(self.length).write(item) };
        self.length += 1;
        Ok(())
    }
}

impl<T: Copy> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `push` has written that many.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }
}

impl<T: Copy> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl<T: Copy> Drop for List<T> {
    fn drop(&mut self) {
        calls::free(self.start as usize, Self::BYTES);
    }
}
