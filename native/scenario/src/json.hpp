// Writes the JSON of requests. A structure joins in with a `toJson` function in its own namespace.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace scoria {

class Json {
  public:
    using Members = std::vector<std::pair<const char *, Json>>;

    Json() = default;

    template <typename Value> Json(const Value &value) {
        if constexpr (std::is_same_v<Value, bool>)
            text = value ? "true" : "false";
        else if constexpr (std::is_enum_v<Value>)
            text = std::to_string(static_cast<std::underlying_type_t<Value>>(value));
        else if constexpr (std::is_integral_v<Value>)
            text = std::to_string(value);
        else if constexpr (std::is_floating_point_v<Value>)
            text = decimal(value);
        else if constexpr (std::is_convertible_v<Value, std::string_view>)
            text = quoted(value);
        else
            *this = toJson(value);
    }

    Json(const std::filesystem::path &path);
    template <typename Value> Json(const std::optional<Value> &value) : Json(value ? Json(*value) : Json()) {}
    template <typename Value> Json(const std::vector<Value> &values) : text(listed(values)) {}
    template <typename Value, std::size_t count> Json(const std::array<Value, count> &values) : text(listed(values)) {}
    template <typename... Values> Json(const std::variant<Values...> &value) {
        std::visit([this](const auto &held) { *this = Json(held); }, value);
    }

    static Json object(const Members &members);

    // Stands for the byte string that is sent with the request.
    static Json bytes() { return object({{"$bytes", 0}}); }

    std::string text = "null";

  private:
    static std::string decimal(double value);
    static std::string quoted(std::string_view value);

    template <typename Values> static std::string listed(const Values &values) {
        std::string items;
        for (const auto &value : values) items += (items.empty() ? "" : ",") + Json(value).text;
        return "[" + items + "]";
    }
};

} // namespace scoria
