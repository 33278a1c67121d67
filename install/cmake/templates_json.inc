// The same, for the folders that use nlohmann/json.
template class nlohmann::basic_json<>;
namespace nlohmann::detail {
template type_error type_error::create(int, const std::string&, json*);
template type_error type_error::create(int, const std::string&, const json*);
template out_of_range out_of_range::create(int, const std::string&, const json*);
template invalid_iterator invalid_iterator::create(int, const std::string&, const json*);
}
