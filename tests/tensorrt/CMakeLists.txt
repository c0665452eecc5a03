file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensorrt_tests ${sources} ../api/harness.cpp ../conformance/check.cpp ../conformance/difference.cpp)
target_link_libraries(tensorrt_tests PRIVATE native_harness tenon_tensorrt_common GTest::gtest_main)
# The double runs models with this program's copy of the API.
set_target_properties(tensorrt_tests PROPERTIES ENABLE_EXPORTS ON)

function(tensorrt_test name filter)
  add_test(NAME ${name} COMMAND tensorrt_tests --gtest_filter=${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS tensorrt SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")
endfunction()

tensorrt_test(tensorrt -Double*:Library*)
tensorrt_test(tensorrt.library Library*)

file(GLOB double_sources CONFIGURE_DEPENDS double/*.cpp)
foreach(line tensorrt8 tensorrt10 tensorrt11 tensorrt_rtx)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${line})
  # Without the line's headers there is no module, and so the test is skipped.
  tensorrt_test(tensorrt.double.${line} Double*)
  set_tests_properties(tensorrt.double.${line} PROPERTIES ENVIRONMENT "TENON_TEST_DOUBLE=${folder};TENON_TENSORRT_LINE=${line};LD_LIBRARY_PATH=${folder}")
  if(NOT TARGET tenon_${line})
    continue()
  endif()

  get_target_property(headers tenon_${line} HEADERS_FOLDER)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/stubs.h
    COMMAND ${TENON_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/double/write_stubs.py ${headers} ${folder}/stubs.h
    DEPENDS double/write_stubs.py ${headers}/NvInferImpl.h
    VERBATIM)
  add_library(${line}_double MODULE ${double_sources} ${folder}/stubs.h)
  target_compile_options(${line}_double PRIVATE -O0)
  target_include_directories(${line}_double PRIVATE .. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${line}_double SYSTEM PRIVATE ${folder})
  target_link_libraries(${line}_double PRIVATE ${line}_headers)
  set_target_properties(${line}_double PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(tensorrt_tests ${line}_double tenon_${line})

  # One file stands in for all of the line's libraries.
  string(REPLACE tensorrt .so. suffix ${line})
  set(names libnvinfer${suffix} libnvonnxparser${suffix} libnvinfer_plugin${suffix})
  if(line STREQUAL tensorrt_rtx)
    set(names libtensorrt_rtx.so.1 libtensorrt_onnxparser_rtx.so.1)
  endif()
  foreach(name ${names})
    file(CREATE_LINK lib${line}_double.so ${folder}/${name} SYMBOLIC)
  endforeach()
endforeach()
