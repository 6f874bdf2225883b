"""Converts between VGF files and JSON through whichever `vgfpy` is installed: Scoria's or Arm's.

vgf_json.py read FILE...    prints a list of models
vgf_json.py write FILE...   takes such a list on standard input
"""

import json
import sys
from pathlib import Path

import vgfpy as vgf

DYNAMIC = -(2**63)
TYPES = {"compute": vgf.ModuleType.Compute, "graph": vgf.ModuleType.Graph}
SOURCES = {"glsl": vgf.ShaderType.Glsl, "hlsl": vgf.ShaderType.Hlsl}
CATEGORIES = {
    name: getattr(vgf.ResourceCategory, name.title()) for name in ("input", "output", "intermediate", "constant")
}
SAMPLER = ("minFilter", "magFilter", "addressModeU", "addressModeV", "borderColor")


def add_module(encoder, module):
    head, code = (TYPES[module["type"]], module["name"], module["entryPoint"]), module["code"]
    if code["language"] == "spirv":
        return encoder.AddModule(*head, code.get("words", []))
    return encoder.AddModule(*head, SOURCES[code["language"]], code.get("source", ""))


def add_resource(encoder, entry):
    tensor = entry["format"], [DYNAMIC if extent < 0 else extent for extent in entry["shape"]], entry["strides"]
    if entry["category"] == "constant":
        return encoder.AddConstantResource(*tensor)
    add = getattr(encoder, f"Add{entry['category'].title()}Resource")
    resource = add(entry["descriptorType"], *tensor, entry.get("aliasGroup"))
    if "sampler" in entry:
        encoder.AddSamplerConfig(resource, *(entry["sampler"][field] for field in SAMPLER))
    return resource


def write(model, path):
    encoder = vgf.CreateEncoder(model["vulkanHeaderVersion"])
    modules = [add_module(encoder, module) for module in model["modules"]]
    resources = [add_resource(encoder, resource) for resource in model["resources"]]
    constants = [
        encoder.AddConstant(resources[entry["resource"]], bytes.fromhex(entry["data"]), entry.get("sparseAxis", -1))
        for entry in model["constants"]
    ]

    def slots(bindings):
        return [encoder.AddBindingSlot(entry["binding"], resources[entry["resource"]]) for entry in bindings]

    def ports(entries):
        return slots(entries), [entry["name"] for entry in entries if "name" in entry]

    def descriptor_set(entry):
        return encoder.AddDescriptorSetInfo(slots(entry["bindings"]), *([entry["index"]] if "index" in entry else []))

    for segment in model["segments"]:
        encoder.AddSegmentInfo(
            modules[segment["module"]],
            segment["name"],
            [descriptor_set(entry) for entry in segment["descriptorSets"]],
            slots(segment["inputs"]),
            slots(segment["outputs"]),
            [vgf.GraphConstantBindingRef(entry["id"], constants[entry["constant"]]) for entry in segment["constants"]],
            segment["dispatchShape"],
            [encoder.AddPushConstRange(r["stageFlags"], r["offset"], r["size"]) for r in segment["pushConstantRanges"]],
        )
    encoder.AddModelSequenceInputsOutputs(*ports(model["inputs"]), *ports(model["outputs"]))
    encoder.Finish()
    with open(path, "wb") as file:
        assert encoder.WriteTo(file)


def present(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def name_of(names, value):
    return next(name for name, candidate in names.items() if candidate == value)


def listed(view):
    return [] if view is None else view.tolist()


def read_module(modules, index):
    if modules.isSPIRV(index):
        words = listed(modules.getSPIRVModuleCode(index)) if modules.hasSPIRVCode(index) else None
        code = present(language="spirv", words=words)
    elif modules.isGLSL(index):
        code = present(language="glsl", source=modules.getGLSLModuleCode(index) if modules.hasGLSLCode(index) else None)
    else:
        assert modules.isHLSL(index)
        code = present(language="hlsl", source=modules.getHLSLModuleCode(index) if modules.hasHLSLCode(index) else None)
    return {
        "type": name_of(TYPES, modules.getModuleType(index)),
        "name": modules.getModuleName(index),
        "entryPoint": modules.getModuleEntryPoint(index),
        "code": code,
    }


def read_resource(resources, index):
    sampler = resources.getSamplerConfigHandle(index)
    getters = {field: getattr(resources, f"getSamplerConfig{field[0].upper()}{field[1:]}") for field in SAMPLER}
    return present(
        category=name_of(CATEGORIES, resources.getCategory(index)),
        descriptorType=resources.getDescriptorType(index),
        format=resources.getVkFormat(index),
        shape=[-1 if extent == DYNAMIC else extent for extent in listed(resources.getTensorShape(index))],
        strides=listed(resources.getTensorStride(index)),
        sampler=sampler and {field: get(sampler) for field, get in getters.items()},
        aliasGroup=resources.getAliasGroupId(index),
    )


def read_constant(constants, index):
    return present(
        resource=constants.getConstantMrtIndex(index),
        sparseAxis=constants.getConstantSparsityDimension(index) if constants.isSparseConstant(index) else None,
        data=bytes(constants.getConstant(index) or b"").hex(),
    )


def read_slots(sequence, slots):
    return [
        {"binding": sequence.getBindingSlotBinding(slots, i), "resource": sequence.getBindingSlotMrtIndex(slots, i)}
        for i in range(sequence.getBindingsSize(slots))
    ]


def read_ports(sequence, slots, names):
    ports = read_slots(sequence, slots)
    for index in range(sequence.getNamesSize(names)):
        ports[index]["name"] = sequence.getName(names, index)
    return ports


def read_segment(sequence, index):
    ranges = sequence.getSegmentPushConstRange(index)
    return {
        "type": name_of(TYPES, sequence.getSegmentType(index)),
        "name": sequence.getSegmentName(index),
        "module": sequence.getSegmentModuleIndex(index),
        "descriptorSets": [
            {
                "index": sequence.getSegmentDescriptorSetIndex(index, position),
                "bindings": read_slots(sequence, sequence.getDescriptorBindingSlotsHandle(index, position)),
            }
            for position in range(sequence.getSegmentDescriptorSetInfosSize(index))
        ],
        "inputs": read_slots(sequence, sequence.getSegmentInputBindingSlotsHandle(index)),
        "outputs": read_slots(sequence, sequence.getSegmentOutputBindingSlotsHandle(index)),
        "constants": [
            {"id": entry.graphConstantId, "constant": entry.constantIndex}
            for entry in sequence.getSegmentConstantBindings(index)
        ],
        "dispatchShape": listed(sequence.getSegmentDispatchShape(index)),
        "pushConstantRanges": [
            {
                "stageFlags": sequence.getPushConstRangeStageFlags(ranges, i),
                "offset": sequence.getPushConstRangeOffset(ranges, i),
                "size": sequence.getPushConstRangeSize(ranges, i),
            }
            for i in range(sequence.getPushConstRangesSize(ranges))
        ],
    }


def read(path):
    data = memoryview(Path(path).read_bytes())
    header = vgf.CreateHeaderDecoder(data, vgf.HeaderSize(), len(data))
    assert header.IsValid() and header.CheckVersion()

    def section(create, name):
        return create(data[getattr(header, f"Get{name}Offset")() :], getattr(header, f"Get{name}Size")())

    modules = section(vgf.CreateModuleTableDecoder, "ModuleTable")
    sequence = section(vgf.CreateModelSequenceTableDecoder, "ModelSequenceTable")
    resources = section(vgf.CreateModelResourceTableDecoder, "ModelResourceTable")
    constants = section(vgf.CreateConstantDecoder, "Constants")
    return {
        "vulkanHeaderVersion": header.GetEncoderVulkanHeadersVersion(),
        "modules": [read_module(modules, index) for index in range(modules.size())],
        "resources": [read_resource(resources, index) for index in range(resources.size())],
        "constants": [read_constant(constants, index) for index in range(constants.size())],
        "segments": [read_segment(sequence, index) for index in range(sequence.modelSequenceTableSize())],
        "inputs": read_ports(
            sequence, sequence.getModelSequenceInputBindingSlotsHandle(), sequence.getModelSequenceInputNamesHandle()
        ),
        "outputs": read_ports(
            sequence, sequence.getModelSequenceOutputBindingSlotsHandle(), sequence.getModelSequenceOutputNamesHandle()
        ),
    }


if __name__ == "__main__":
    verb, *paths = sys.argv[1:]
    if verb == "read":
        json.dump([read(path) for path in paths], sys.stdout)
    else:
        for model, path in zip(json.load(sys.stdin), paths, strict=True):
            write(model, path)
