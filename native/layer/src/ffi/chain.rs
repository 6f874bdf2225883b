//! `pNext` chains. An application's input structures may be read-only or shared between threads, so a `Chain` edits
//! copies: it copies up to the last structure that changes, and shares the rest.

use super::{sizes, vk};
use crate::log::Topic;
pub use scoria_common::chain::*;
use std::ffi::c_void;
use std::ptr;

type Header = vk::BaseOutStructure;

/// Storage for one structure, aligned for any member.
struct Duplicate(Vec<u64>);

impl Duplicate {
    unsafe fn of(source: *const c_void, size: usize) -> Self {
        let mut words = vec![0u64; size.div_ceil(8)];
        ptr::copy_nonoverlapping(source.cast::<u8>(), words.as_mut_ptr().cast(), size);
        Self(words)
    }

    fn header(&mut self) -> *mut Header {
        self.0.as_mut_ptr().cast()
    }
}

enum Node {
    Shared(*mut Header),
    Removed,
    Copied(vk::StructureType, Duplicate),
}

pub struct Chain(Vec<Node>);

impl Chain {
    pub unsafe fn new(next: *const c_void) -> Self {
        Self(walk(next).map(Node::Shared).collect())
    }

    unsafe fn position<T: Default>(&self) -> Option<usize> {
        self.0.iter().position(|node| match node {
            Node::Shared(header) => (**header).s_type == kind_of::<T>(),
            Node::Copied(kind, _) => *kind == kind_of::<T>(),
            Node::Removed => false,
        })
    }

    /// Takes the application's `T` out of the chain.
    pub unsafe fn remove<'a, T: Default>(&mut self) -> Option<&'a T> {
        let index = self.position::<T>()?;
        let Node::Shared(header) = self.0[index] else { return None };
        self.0[index] = Node::Removed;
        Some(&*header.cast())
    }

    pub unsafe fn edit<T: Default>(&mut self) -> Option<&mut T> {
        let index = self.position::<T>()?;
        if let Node::Shared(header) = self.0[index] {
            self.0[index] = Node::Copied(kind_of::<T>(), Duplicate::of(header.cast(), size_of::<T>()));
        }
        let Node::Copied(_, copy) = &mut self.0[index] else { return None };
        Some(&mut *copy.header().cast())
    }

    pub unsafe fn edit_or_add<T: Default>(&mut self) -> &mut T {
        if self.position::<T>().is_none() {
            let copy = Duplicate::of(ptr::from_ref(&T::default()).cast(), size_of::<T>());
            self.0.insert(0, Node::Copied(kind_of::<T>(), copy));
        }
        self.edit().expect("the structure is in the chain")
    }

    /// The new `pNext`, which is valid while `self` lives, wherever it moves.
    pub unsafe fn link(&mut self) -> *const c_void {
        let must_copy = self.0.iter().rposition(|node| matches!(node, Node::Copied(..))).map_or(0, |last| last + 1);
        let mut next: *mut Header = ptr::null_mut();
        let mut shares_tail = true;
        for (index, node) in self.0.iter_mut().enumerate().rev() {
            if let Node::Shared(header) = *node {
                let kind = (*header).s_type;
                if shares_tail {
                    next = header;
                } else if let Some(size) = sizes::size_of_structure(kind) {
                    *node = Node::Copied(kind, Duplicate::of(header.cast(), size));
                } else if index >= must_copy {
                    // Only removals follow, and drivers skip what they do not know.
                    Topic::Common
                        .warning(format_args!("the chain after unknown structure type {kind:?} is kept whole"));
                    (next, shares_tail) = (header, true);
                } else {
                    Topic::Common.error(format_args!(
                        "structure type {kind:?} is unknown to the layer and is left out; put it last in its pNext chain"
                    ));
                }
            }
            match node {
                Node::Shared(_) => {}
                Node::Removed => shares_tail = false,
                Node::Copied(_, copy) => {
                    (*copy.header()).next = next;
                    (next, shares_tail) = (copy.header(), false);
                }
            }
        }
        next.cast()
    }
}
