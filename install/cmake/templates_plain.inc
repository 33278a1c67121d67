// What nearly every folder would otherwise compile for itself; see precompiled.cmake.
namespace std {
template class basic_string<char>;
template class vector<string>;
template void vector<string>::_M_realloc_insert(iterator, const string&);
template string& vector<string>::emplace_back(string&&);
template string operator+(const char*, const string&);
template string operator+(const string&, const char*);
template string operator+(const string&, const string&);
template string operator+(string&&, string&&);
template string operator+(string&&, const char*);
template string operator+(const char*, string&&);
template string operator+(string&&, const string&);
template class _Rb_tree<string, string, _Identity<string>, less<string>>;
template class _Rb_tree<string, pair<const string, string>, _Select1st<pair<const string, string>>, less<string>>;
template class _Rb_tree<string, pair<const string, string>, _Select1st<pair<const string, string>>, less<>>;
}
