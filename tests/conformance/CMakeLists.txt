add_executable(conformance check.cpp difference.cpp main.cpp workers.cpp)
target_compile_options(conformance PRIVATE -O0)
# The shared library is what is tested; tenon_base adds only formatting and file mapping.
target_link_libraries(conformance PRIVATE tenon tenon_base)

function(conformance_test name)
  add_test(NAME conformance.${name} COMMAND conformance ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(conformance.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

execute_process(
  COMMAND ${TENON_PYTHON} -c "import importlib.util as u; print(*u.find_spec('onnx').submodule_search_locations)"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT onnx_package)
  message(STATUS "${TENON_PYTHON} has no onnx package: the tests that need its data will fail")
endif()

foreach(backend cpu cuda)
  conformance_test(${backend}.fp32 --backend ${backend} tests/data/models tests/data/cases)
  conformance_test(${backend}.refittable --backend ${backend} --refittable tests/data/models)
  # The detector's outputs are selections, which rounding changes.
  conformance_test(${backend}.fp16 --backend ${backend} --precision fp16 --except detector tests/data/models)
  conformance_test(${backend}.fp16-cases --backend ${backend} --precision fp16 --only half- tests/data/cases)
  # Bernoulli's expected outputs are unseeded draws from NumPy.
  foreach(set node pytorch-converted pytorch-operator simple)
    conformance_test(${backend}.onnx-${set} --backend ${backend} --onnx-tolerance --min-passed 0.95
      --except test_bernoulli ${onnx_package}/backend/test/data/${set})
  endforeach()
endforeach()
