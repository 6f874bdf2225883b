//! Where a tensor's elements lie.

use crate::error::{Error, Fallible, require};
use crate::ffi::{self, vk, vk::Format};
use std::borrow::Cow;

pub const MAX_RANK: usize = 6;

/// `TENSOR_ALIGNMENT` of `src/compiler/plan/view-record.ts`.
pub const ALIGNMENT: u64 = 16;

/// The formats that no image or buffer can have.
pub fn is_tensor_only(format: Format) -> bool {
    (Format::R8_BOOL_ARM..=Format::R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM).contains(&format)
}

fn is_normalized(format: Format) -> bool {
    matches!(format, Format::R8_UNORM | Format::R8_SNORM | Format::R16_UNORM | Format::R16_SNORM)
}

/// Whether shaders and graphs have a type for the format. The others can only be copied and aliased.
pub fn is_computable(format: Format) -> bool {
    element_bytes(format).is_some() && !is_normalized(format)
}

pub fn element_bytes(format: Format) -> Option<u64> {
    Some(match format {
        Format::R16_UINT | Format::R16_SINT | Format::R16_SFLOAT | Format::R16_UNORM | Format::R16_SNORM => 2,
        Format::R16_SFLOAT_FPENCODING_BFLOAT16_ARM => 2,
        Format::R32_UINT | Format::R32_SINT | Format::R32_SFLOAT => 4,
        Format::R64_UINT | Format::R64_SINT | Format::R64_SFLOAT => 8,
        Format::R8_UINT | Format::R8_SINT => 1,
        _ if is_tensor_only(format) || is_normalized(format) => 1,
        _ => return None,
    })
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub element_bytes: u64,
    /// Both start at the outermost axis. Strides are in bytes.
    pub extents: Vec<u64>,
    pub strides: Vec<u64>,
}

impl Layout {
    pub unsafe fn parse(description: &vk::TensorDescriptionARM, max_bytes: u64) -> Fallible<Self> {
        let (format, rank) = (description.format, description.dimension_count as usize);
        let element_bytes =
            element_bytes(format).ok_or_else(|| Error::invalid(format!("VK_FORMAT_{format:?} is no tensor format")))?;
        require!(rank <= MAX_RANK, "a tensor has {rank} dimensions; the limit is {MAX_RANK}");
        let (shape, given) = (ffi::slice(description.dimensions, rank), ffi::slice(description.strides, rank));
        require!(shape.len() == rank, "a tensor's pDimensions is null");
        require!(shape.iter().all(|&extent| extent > 0), "the tensor shape {shape:?} has an extent below 1");

        let extents: Vec<_> = shape.iter().map(|&extent| extent as u64).collect();
        let mut strides = vec![0; rank];
        let mut inner_bytes = element_bytes;
        for axis in (0..rank).rev() {
            // An axis of one element never steps, so its stride cannot be wrong.
            let stride =
                given.get(axis).filter(|_| extents[axis] > 1).map_or(inner_bytes, |&stride| stride.max(0) as u64);
            let fits = if axis + 1 == rank { stride == element_bytes } else { stride >= inner_bytes };
            require!(
                fits && stride.is_multiple_of(element_bytes),
                "the strides {given:?} do not suit shape {shape:?} with elements of {element_bytes} bytes"
            );
            // The outermost stride still decides the memory requirement.
            let outermost = given.first().filter(|_| axis == 0 && rank > 1).map_or(0, |&stride| stride.max(0) as u64);
            strides[axis] = stride.max(outermost);
            inner_bytes = strides[axis].saturating_mul(extents[axis]);
            require!(inner_bytes <= max_bytes, "a tensor of shape {shape:?} exceeds the limit of {max_bytes} bytes");
        }
        Ok(Self { element_bytes, extents, strides })
    }

    pub fn packed_bytes(&self) -> u64 {
        self.extents.iter().product::<u64>() * self.element_bytes
    }

    /// From the first element to the end of the last.
    pub fn span(&self) -> u64 {
        self.extents.iter().zip(&self.strides).map(|(extent, stride)| (extent - 1) * stride).sum::<u64>()
            + self.element_bytes
    }

    /// The span, and the padding that the strides leave after it.
    pub fn bytes(&self) -> u64 {
        self.extents.iter().zip(&self.strides).map(|(extent, stride)| extent * stride).fold(self.span(), u64::max)
    }

    pub fn is_packed(&self) -> bool {
        self.span() == self.packed_bytes()
    }

    pub fn packed(&self) -> Self {
        let stride = |axis: usize| self.extents[axis + 1..].iter().product::<u64>() * self.element_bytes;
        Self { strides: (0..self.extents.len()).map(stride).collect(), ..self.clone() }
    }

    /// The elements of `data`, with nothing between them.
    pub fn pack<'a>(&self, data: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_packed() {
            return Cow::Borrowed(data);
        }
        let transfer = Transfer::between(self, &self.packed());
        let runs = transfer.runs().map(|(from, _)| &data[from as usize..][..transfer.run_bytes as usize]);
        Cow::Owned(runs.flatten().copied().collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub extent: u64,
    pub source_stride: u64,
    pub target_stride: u64,
}

/// A copy between two layouts of one shape, as the fewest and longest runs of contiguous bytes.
#[derive(Debug, PartialEq)]
pub struct Transfer {
    pub run_bytes: u64,
    /// The axes around a run, innermost first.
    pub axes: Vec<Axis>,
}

impl Transfer {
    pub fn between(source: &Layout, target: &Layout) -> Self {
        let mut axes = vec![Axis { extent: source.element_bytes, source_stride: 1, target_stride: 1 }];
        for (index, &extent) in source.extents.iter().enumerate().rev().filter(|(_, extent)| **extent > 1) {
            let axis = Axis { extent, source_stride: source.strides[index], target_stride: target.strides[index] };
            match axes.last_mut() {
                Some(inner)
                    if inner.extent * inner.source_stride == axis.source_stride
                        && inner.extent * inner.target_stride == axis.target_stride =>
                {
                    inner.extent *= extent;
                }
                _ => axes.push(axis),
            }
        }
        Self { run_bytes: axes.remove(0).extent, axes }
    }

    pub fn run_count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The source and target offset of each run.
    pub fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.run_count()).map(|mut index| {
            self.axes.iter().fold((0, 0), |(from, to), axis| {
                let position = index % axis.extent;
                index /= axis.extent;
                (from + position * axis.source_stride, to + position * axis.target_stride)
            })
        })
    }
}
