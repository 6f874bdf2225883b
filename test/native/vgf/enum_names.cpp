// Prints what the enum helpers know, one fact a line.
#define VGFLIB_VK_HELPERS
#include <vgf/vulkan_helpers.generated.hpp>

#include <cstdio>

using namespace mlsdk::vgflib;

#define PRINT(Type)                                                                                                    \
    if (ValidateDecoded##Type(value))                                                                                  \
    std::printf("%s %d\n", Type##ToName(value).c_str(), NameTo##Type(Type##ToName(value)))

static void print(int32_t value) {
    PRINT(FormatType);
    PRINT(DescriptorType);
    PRINT(FilterType);
    PRINT(SamplerAddressModeType);
    PRINT(BorderColorType);
    if (blockSize(value) > 0 && !componentNumericFormat(value).empty())
        std::printf("%s %d %s\n", FormatTypeToName(value).c_str(), blockSize(value),
                    componentNumericFormat(value).c_str());
}

int main() {
    for (int32_t value = 0; value < 200; value++) print(value);
    for (int32_t extension = 0; extension < 700; extension++)
        for (int32_t offset = 0; offset < 40; offset++) print(1000000000 + extension * 1000 + offset);
    std::printf("%s %d\n", FormatTypeToName(7000).c_str(), NameToFormatType("none"));
}
