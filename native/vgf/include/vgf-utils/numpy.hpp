// Reads a mapped .npy file in place, and writes one. Arrays are row-major. Failures throw std::runtime_error.
#pragma once

#include "memory_map.hpp"

#include <charconv>
#include <cstdint>
#include <fstream>
#include <functional>
#include <string_view>
#include <vector>

namespace mlsdk::vgfutils::numpy {

struct DType {
    DType() = default;
    DType(char code, uint64_t bytes, char order) : byteorder(order), kind(code), itemsize(bytes) {}
    DType(char code, uint64_t bytes) : DType(code, bytes, bytes == 1 ? '|' : '<') {}

    char byteorder = 0;
    // NumPy's letter: b, i, u, f or V.
    char kind = 0;
    uint64_t itemsize = 0;
};

struct DataPtr {
    DataPtr() = default;
    DataPtr(const char *data, const std::vector<int64_t> &extents, const DType &type)
        : ptr(data), shape(extents), dtype(type) {}

    // In bytes.
    uint64_t size() const {
        uint64_t bytes = dtype.itemsize;
        for (const int64_t extent : shape) {
            const auto count = static_cast<uint64_t>(extent);
            if (extent < 0 || (count > 0 && bytes > UINT64_MAX / count))
                throw std::runtime_error("an array's shape is negative or too large");
            bytes *= count;
        }
        return bytes;
    }

    const char *ptr = nullptr;
    std::vector<int64_t> shape;
    DType dtype;
};

// NumPy's letter for a result of vgflib::componentNumericFormat.
inline char numpyTypeEncoding(std::string_view numeric) {
    static constexpr std::pair<std::string_view, char> kinds[] = {
        {"BOOL", 'b'},   {"SINT", 'i'},   {"SNORM", 'i'},    {"UINT", 'u'},       {"UNORM", 'u'},
        {"SFLOAT", 'f'}, {"UFLOAT", 'f'}, {"BFLOAT16", 'V'}, {"FLOAT8E4M3", 'V'}, {"FLOAT8E5M2", 'V'}};
    for (const auto &[name, kind] : kinds)
        if (name == numeric) return kind;
    throw std::runtime_error("NumPy has no type for " + std::string(numeric));
}

// The smallest power of two that holds a texel.
inline uint32_t elementSizeFromBlockSize(uint32_t blockSize) {
    uint32_t size = 1;
    while (size < blockSize && size < 1u << 31) size *= 2;
    return size;
}

namespace detail {

inline constexpr std::string_view magic = "\x93NUMPY";

inline void require(bool sound, const char *fault) {
    if (!sound) throw std::runtime_error(std::string("cannot read the .npy file: ") + fault);
}

// Drops `token`, and the spaces before it, from the front of `text` if it is there.
inline bool take(std::string_view &text, std::string_view token) {
    while (!text.empty() && text.front() == ' ') text.remove_prefix(1);
    if (text.substr(0, token.size()) != token) return false;
    text.remove_prefix(token.size());
    return true;
}

template <typename Number> Number takeNumber(std::string_view &text) {
    Number number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    require(error == std::errc(), "its header has a bad number");
    text.remove_prefix(static_cast<size_t>(end - text.data()));
    return number;
}

// What follows a quoted key and its colon in the header's dictionary.
inline std::string_view valueOf(std::string_view header, std::string_view key) {
    const size_t at = header.find(key);
    require(at != header.npos, "its header lacks a field");
    header.remove_prefix(at + key.size());
    require((take(header, "'") || take(header, "\"")) && take(header, ":"), "its header is no dictionary");
    return header;
}

inline DType readType(std::string_view text) {
    require((take(text, "'") || take(text, "\"")) && text.size() > 2, "its type is not a plain one");
    const char order = text[0], kind = text[1];
    require(std::string_view("biufV").find(kind) != text.npos, "its type is not a plain one");
    text.remove_prefix(2);
    const auto bytes = takeNumber<uint64_t>(text);
    require(order != '>' || bytes == 1, "it is big-endian");
    return {kind, bytes, order};
}

inline std::vector<int64_t> readShape(std::string_view text) {
    require(take(text, "("), "its shape is no tuple");
    std::vector<int64_t> shape;
    while (!take(text, ")")) {
        shape.push_back(takeNumber<int64_t>(text));
        take(text, ",");
    }
    return shape;
}

} // namespace detail

// The result points into `mapped`.
inline DataPtr parse(const MemoryMap &mapped) {
    using namespace detail;
    std::string_view file(static_cast<const char *>(mapped.ptr()), mapped.size());
    require(file.size() >= 12 && file.substr(0, magic.size()) == magic, "it does not begin as one");
    require(file[6] >= 1 && file[6] <= 3, "its version is unknown");
    const size_t start = file[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t at = start; at-- > 8;) length = length << 8 | static_cast<uint8_t>(file[at]);
    require(length <= file.size() - start, "its header is cut short");
    const std::string_view header = file.substr(start, length);
    file.remove_prefix(start + length);

    std::string_view order = valueOf(header, "fortran_order");
    require(take(order, "False"), "it is in Fortran order");
    DataPtr array(file.data(), readShape(valueOf(header, "shape")), readType(valueOf(header, "descr")));
    require(array.size() <= file.size(), "its data is cut short");
    return array;
}

// `writeData` writes the elements, and returns how many bytes they took.
inline void write(const std::string &path, const std::vector<int64_t> &shape, const DType &dtype,
                  const std::function<uint64_t(std::ostream &)> &writeData) {
    const uint64_t bytes = DataPtr(nullptr, shape, dtype).size();
    std::string header = std::string("{'descr': '") + dtype.byteorder + dtype.kind + std::to_string(dtype.itemsize) +
                         "', 'fortran_order': False, 'shape': (";
    for (size_t axis = 0; axis < shape.size(); axis++) header += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
    header += shape.size() == 1 ? ",), }" : "), }";
    // With the 10 bytes before it and its newline, the header fills a multiple of 64.
    header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
    if (header.size() > UINT16_MAX) throw std::runtime_error("the shape of " + path + " has too many axes");

    std::ofstream file(path, std::ios::binary);
    file << detail::magic << '\1' << '\0' << static_cast<char>(header.size()) << static_cast<char>(header.size() >> 8);
    if (!(file << header)) throw std::runtime_error("cannot write " + path);
    if (writeData(file) != bytes) throw std::runtime_error("the data of " + path + " does not match its shape");
    if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

inline void write(const std::string &path, const DataPtr &array) {
    write(path, array.shape, array.dtype, [&](std::ostream &file) {
        file.write(array.ptr, static_cast<std::streamsize>(array.size()));
        return array.size();
    });
}

inline void write(const std::string &path, const char *data, const std::vector<int64_t> &shape, char kind,
                  uint64_t itemsize) {
    write(path, DataPtr(data, shape, DType(kind, itemsize)));
}

} // namespace mlsdk::vgfutils::numpy
