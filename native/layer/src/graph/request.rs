//! Restates a `VkDataGraphPipelineCreateInfoARM` as a request to the compiler.

use super::{GraphDevice, tuning};
use crate::compiler::Constants;
use crate::descriptor::layout::PipelineLayout;
use crate::error::{Error, Fallible, require};
use crate::ffi::{self, chain, vk, vk::Handle};
use crate::settings::Settings;
use crate::shader;
use crate::tensor::layout::Layout;
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Request<'a> {
    pub fields: Value,
    pub module: Arc<[u32]>,
    pub constants: Constants<'a>,
}

fn about(subject: String) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.code, format!("{subject}: {}", error.message))
}

fn describe_tensor(format: vk::Format, layout: &Layout) -> Value {
    let mut tensor = json!({ "format": format.as_raw(), "shape": layout.extents });
    if !layout.is_packed() {
        tensor["strides"] = json!(layout.strides);
    }
    tensor
}

unsafe fn describe_resource(
    device: &GraphDevice,
    layout: &PipelineLayout,
    info: &vk::DataGraphPipelineResourceInfoARM,
) -> Fallible<Value> {
    let (set, number, element) = (info.descriptor_set, info.binding, info.array_element);
    let place = format!("the resource at set {set}, binding {number}, element {element}");
    let binding = layout.set(set).and_then(|set| set.bindings.iter().find(|binding| binding.number == number));
    let Some(binding) = binding.filter(|binding| element < binding.count) else {
        return Err(Error::invalid(format!("{place} is not in the pipeline layout")));
    };
    let mut resource =
        json!({ "set": set, "binding": number, "arrayElement": element, "descriptorType": binding.kind.as_raw() });
    if binding.kind == vk::DescriptorType::TENSOR_ARM {
        let description = chain::find::<vk::TensorDescriptionARM>(info.next);
        let description =
            description.ok_or_else(|| Error::invalid(format!("{place} has no VkTensorDescriptionARM")))?;
        let tensor = Layout::parse(description, device.capabilities.max_tensor_bytes()).map_err(about(place))?;
        resource["tensor"] = describe_tensor(description.format, &tensor);
    }
    Ok(resource)
}

unsafe fn describe_specialization(info: *const vk::SpecializationInfo) -> Fallible<Vec<Value>> {
    let Some(info) = info.as_ref() else { return Ok(Vec::new()) };
    let data = ffi::slice(info.data.cast::<u8>(), info.data_size);
    let describe = |entry: &vk::SpecializationMapEntry| {
        let (id, bytes) =
            (entry.constant_id, data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size)));
        require!(bytes.is_some(), "specialization constant {id} lies outside the {} bytes of its data", data.len());
        Ok(json!({ "id": id, "bytes": bytes }))
    };
    ffi::slice(info.map_entries, info.map_entry_count).iter().map(describe).collect()
}

impl Request<'_> {
    pub unsafe fn new(
        device: &GraphDevice,
        settings: &Settings,
        layout: &PipelineLayout,
        info: &vk::DataGraphPipelineCreateInfoARM,
    ) -> Fallible<Self> {
        let resources = ffi::slice(info.resource_infos, info.resource_info_count).iter();
        let resources: Vec<_> =
            resources.map(|resource| describe_resource(device, layout, resource)).collect::<Fallible<_>>()?;
        let mut request = match (chain::find(info.next), chain::find(info.next)) {
            (Some(graph), None) => Self::for_graph(device, settings, graph, chain::find(info.next))?,
            (None, Some(node)) => Self::for_flow(node, chain::find(info.next))?,
            _ => {
                return Err(Error::invalid(
                    "a pipeline needs exactly one of a shader module, a single node and an identifier",
                ));
            }
        };
        request.fields["resources"] = resources.into();
        Ok(request)
    }

    unsafe fn for_graph(
        device: &GraphDevice,
        settings: &Settings,
        graph: &vk::DataGraphPipelineShaderModuleCreateInfoARM,
        inline: Option<&vk::ShaderModuleCreateInfo>,
    ) -> Fallible<Self> {
        let module = match inline.or_else(|| chain::find(graph.next)) {
            Some(inline) if graph.module.is_null() => Some(shader::code_of(inline).into()),
            _ => device.graph_modules.get(graph.module),
        };
        let module =
            module.ok_or_else(|| Error::invalid("the shader module is missing, or lacks the GraphARM capability"))?;

        let (mut constants, mut descriptions) = (Constants::new(), Vec::new());
        for &vk::DataGraphPipelineConstantARM { next, id, constant_data, .. } in
            ffi::slice(graph.constants, graph.constant_count)
        {
            let description = chain::find::<vk::TensorDescriptionARM>(next).filter(|_| !constant_data.is_null());
            let description =
                description.ok_or_else(|| Error::invalid(format!("constant {id} lacks its description or data")))?;
            let layout = Layout::parse(description, device.capabilities.max_tensor_bytes())
                .map_err(about(format!("constant {id}")))?;
            let bytes = layout.pack(ffi::slice(constant_data.cast(), layout.span()));
            require!(constants.insert(id, bytes).is_none(), "two constants have the id {id}");
            descriptions.push(json!({ "id": id, "tensor": describe_tensor(description.format, &layout.packed()) }));
        }
        let mut fields = json!({
            "kind": "graph",
            "entryPoint": ffi::text(graph.name),
            "specialization": describe_specialization(graph.specialization_info)?,
            "constants": descriptions,
        });
        if let Some(table) = tuning::read(device, settings) {
            fields["tuning"] = table.into();
        }
        Ok(Self { fields, module, constants })
    }

    unsafe fn for_flow(
        node: &vk::DataGraphPipelineSingleNodeCreateInfoARM,
        flow: Option<&vk::DataGraphPipelineOpticalFlowCreateInfoARM>,
    ) -> Fallible<Self> {
        require!(node.node_type == vk::NODE_TYPE_OPTICAL_FLOW, "node type {} is unknown", node.node_type);
        let flow =
            flow.ok_or_else(|| Error::invalid("the node lacks its VkDataGraphPipelineOpticalFlowCreateInfoARM"))?;
        let connections = ffi::slice(node.connections, node.connection_count).iter();
        let connections: Vec<_> = connections
            .map(|link| json!({ "connection": link.connection, "set": link.set, "binding": link.binding }))
            .collect();
        let fields = json!({
            "kind": "flow",
            "width": flow.width,
            "height": flow.height,
            "imageFormat": flow.image_format.as_raw(),
            "flowVectorFormat": flow.flow_vector_format.as_raw(),
            "costFormat": flow.cost_format.as_raw(),
            "outputGridSize": flow.output_grid_size,
            "hintGridSize": flow.hint_grid_size,
            "performanceLevel": flow.performance_level,
            "flags": flow.flags,
            "connections": connections,
        });
        Ok(Self { fields, module: Arc::new([]), constants: Constants::new() })
    }
}
