//! Extensions that `VK_ARM_data_graph` depends on, for drivers that lack them.

pub mod deferred;
pub mod maintenance5;
