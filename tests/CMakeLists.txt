find_package(GTest REQUIRED)
set(TENON_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "A Python with requirements.txt")

# Runs graphs on the CPU and on a stand-in for a GPU.
file(GLOB harness_sources CONFIGURE_DEPENDS native/*.cpp)
list(FILTER harness_sources EXCLUDE REGEX "_test\\.cpp$")
add_library(native_harness STATIC ${harness_sources})
target_compile_options(native_harness PUBLIC -O0)
target_include_directories(native_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(native_harness PUBLIC tenon_api GTest::gtest)

# Each folder of tests/ that is named after a component becomes the program NAME_tests.
foreach(name base ir onnx passes cpu native api c)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(REMOVE_ITEM sources ${harness_sources})
  if(sources)
    add_executable(${name}_tests ${sources})
    target_compile_options(${name}_tests PRIVATE -O0)
    target_include_directories(${name}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${name}_tests PRIVATE $<IF:$<STREQUAL:${name},c>,tenon_c,tenon_api> GTest::gtest_main)
    if(name MATCHES "passes|native|api")
      target_link_libraries(${name}_tests PRIVATE native_harness)
    endif()
    add_test(NAME ${name} COMMAND ${name}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()

# The variable caps the instruction set of Tenon's own kernels too.
foreach(isa AVX2 SSE41)
  add_test(NAME cpu.${isa} COMMAND cpu_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cpu.${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

# FOLDER/test_NAME.py becomes the test FOLDER.NAME, with the label FOLDER.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${script})
  cmake_path(GET script PARENT_PATH folder)
  add_test(NAME ${name} COMMAND ${TENON_PYTHON} -m pytest --quiet tests/${script}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${folder}
    ENVIRONMENT "TENON_BUILD=${PROJECT_BINARY_DIR};TENON=$<TARGET_FILE:tenon_cli>;ORT_DISABLE_TELEMETRY=1")
endforeach()

add_subdirectory(api)
add_subdirectory(conformance)
add_subdirectory(cuda)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(tensorrt)
