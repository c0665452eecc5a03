#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::cli::trtexec {

/// A command line in trtexec's syntax. Flags go by their present spelling, without the dashes.
class Flags {
 public:
  /// Throws for a flag that is unknown, or that would change results and cannot be followed.
  explicit Flags(std::span<char* const> words);

  bool has(const std::string& name) const { return values_.contains(name); }
  /// The last value given, or else "".
  std::string text(const std::string& name) const;
  double number(const std::string& name, double fallback, double least) const;
  int integer(const std::string& name, int fallback, int least) const;
  /// The last value, which must be one of `choices`, or else the first of them.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const;
  /// The comma-separated items of every use of the flag.
  std::vector<std::string> items(const std::string& name) const;
  /// Items of the form NAME:VALUE.
  std::map<std::string, std::string> named_items(const std::string& name) const;

  /// The flags given that only a build can follow.
  std::vector<std::string> build_flags;
  /// One for each flag that is accepted but has no effect.
  std::vector<std::string> notices;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

double parse_number(const std::string& flag, const std::string& text, double least, double most);
/// A name in a flag may hold one `*`, which stands for any text.
bool matches(const std::string& pattern, const std::string& name);
std::string help_text();

}  // namespace tenon::cli::trtexec
