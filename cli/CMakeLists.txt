# The programs drive engines through the public API alone, and share only the library's text and file plumbing.
# Little here is hot, and CLI11 and JSON are slow to optimise.
add_compile_options(-O0)
set_source_files_properties(compare/deviation.cpp session.cpp timing.cpp PROPERTIES COMPILE_OPTIONS -O2)

set(plumbing format.cpp os.cpp suggest.cpp)
list(TRANSFORM plumbing PREPEND ${PROJECT_SOURCE_DIR}/src/base/)
add_library(cli_common STATIC console.cpp options.cpp session.cpp timing.cpp ${plumbing})
target_include_directories(cli_common PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cli_common PUBLIC tenon Threads::Threads ${CMAKE_DL_LIBS})

foreach(part html css js)
  file(READ page/page.${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${part})
endforeach()
string(CONFIGURE "${html}" html @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@html@)page\"\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS compare/*.cpp page/*.cpp)
add_executable(tenon_cli bench.cpp build.cpp doctor.cpp inspect.cpp main.cpp run.cpp ${sources})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_include_directories(tenon_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tenon_cli PRIVATE cli_common)

file(GLOB sources CONFIGURE_DEPENDS trtexec/*.cpp)
add_executable(tenon-trtexec ${sources})
target_link_libraries(tenon-trtexec PRIVATE cli_common)
