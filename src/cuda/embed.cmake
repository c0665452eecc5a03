# Writes OUTPUT, a C++ file that holds the text of SOURCES for NVRTC.
set(entries)
foreach(source ${SOURCES})
  cmake_path(GET source STEM name)
  file(READ ${source} text)
  string(REPLACE "#pragma once" "" text "${text}")
  string(APPEND entries "  if (name == \"${name}\") return R\"source(${text})source\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include <stdexcept>
#include <string_view>

namespace tenon::cuda {
std::string_view embedded_source(std::string_view name) {
${entries}  throw std::logic_error(\"no such device source\");
}
}
")
