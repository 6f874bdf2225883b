#include "json.hpp"

#include <cmath>
#include <limits>
#include <locale>
#include <sstream>

namespace scoria {

Json::Json(const std::filesystem::path &path) {
    const auto utf8 = path.u8string();
    text = quoted(std::string(utf8.begin(), utf8.end()));
}

Json Json::object(const Members &members) {
    Json json;
    json.text = "{";
    for (const auto &[name, value] : members)
        json.text += (json.text.size() > 1 ? "," : "") + quoted(name) + ":" + value.text;
    json.text += "}";
    return json;
}

// The application's locale may have a decimal comma. JSON has no infinity or NaN, so those become null and are refused.
std::string Json::decimal(double value) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream.precision(std::numeric_limits<double>::max_digits10);
    stream << value;
    return std::isfinite(value) ? stream.str() : "null";
}

std::string Json::quoted(std::string_view value) {
    constexpr const char *digits = "0123456789abcdef";
    std::string text = "\"";
    for (const unsigned char byte : value) {
        if (byte >= ' ' && byte != '"' && byte != '\\')
            text += static_cast<char>(byte);
        else
            text += {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    }
    return text + "\"";
}

} // namespace scoria
