file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# It drives engines through the public API alone, and shares only the library's text and file plumbing.
add_executable(tenon_cli ${sources} ${PROJECT_SOURCE_DIR}/src/base/format.cpp ${PROJECT_SOURCE_DIR}/src/base/os.cpp)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_include_directories(tenon_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tenon_cli PRIVATE tenon ${CMAKE_DL_LIBS})
# Nothing here is hot, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
