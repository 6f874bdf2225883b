//! Physical devices: what the layer adds to the driver's answers.

pub mod features;
pub mod formats;
pub mod queues;
