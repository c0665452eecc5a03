find_package(GTest REQUIRED)

# Each folder of tests/ that is named after a component becomes the program NAME_tests.
foreach(name base ir onnx passes cpu native api)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(sources)
    add_executable(${name}_tests ${sources})
    target_compile_options(${name}_tests PRIVATE -O0)
    target_include_directories(${name}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${name}_tests PRIVATE tenon_api GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()

# The variable caps the instruction set of Tenon's own kernels too.
if(TARGET cpu_tests)
  foreach(isa AVX2 SSE41)
    add_test(NAME cpu.${isa} COMMAND cpu_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(cpu.${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
  endforeach()
endif()

set(TENON_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "A Python with requirements.txt")

add_test(NAME cli COMMAND ${TENON_PYTHON} -m pytest --quiet tests/cli WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES ENVIRONMENT TENON=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tenon)

add_subdirectory(conformance)
add_subdirectory(package)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cuda/CMakeLists.txt)
  add_subdirectory(cuda)
endif()
