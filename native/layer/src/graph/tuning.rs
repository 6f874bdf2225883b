//! The user's tuning table for the device. One that cannot be used costs only speed, so it is reported and left out.

use super::GraphDevice;
use crate::{log::Topic, settings::Settings, table::lock};
use std::io::ErrorKind;
use std::path::PathBuf;

fn path(device: &GraphDevice, settings: &Settings) -> Option<PathBuf> {
    let properties = &device.capabilities.properties;
    let name = format!("{:04x}-{:04x}.json", properties.vendor_id, properties.device_id);
    Some(settings.path_or_default("SCORIA_TUNING", "tuning")?.join(name))
}

pub fn read(device: &GraphDevice, settings: &Settings) -> Option<String> {
    let text = std::fs::read_to_string(path(device, settings)?);
    match &text {
        Err(error) if error.kind() == ErrorKind::InvalidData => report(device, settings, "it is not saved as UTF-8"),
        // Without a table, there may well be no usable folder for one.
        Err(error) if path(device, settings)?.exists() => report(device, settings, &error.to_string()),
        _ => {}
    }
    text.ok()
}

pub fn report(device: &GraphDevice, settings: &Settings, fault: &str) {
    let message =
        format!("ignoring the tuning table {}: {fault}", path(device, settings).unwrap_or_default().display());
    if lock(&device.tuning_faults).insert(message.clone()) {
        Topic::Graph.notice(message);
    }
}
