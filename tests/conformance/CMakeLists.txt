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
set(onnx_data ${onnx_package}/backend/test/data)
# Bernoulli's files hold unseeded draws. QLinearMatMul's wrap -236 around to 20, where the operator saturates.
set(unreachable test_bernoulli,test_qlinearmatmul_2D_int8,test_qlinearmatmul_3D_int8)
# These files hold rounding noise of 1.9e-7 in place of zeros, which is more than ONNX's own tolerance.
set(noisy test_dft_inverse)

foreach(backend cpu cuda)
  conformance_test(${backend}.fp32 --backend ${backend} tests/data/models tests/data/cases)
  conformance_test(${backend}.refittable --backend ${backend} --refittable tests/data/models)
  # The detector's outputs are selections, which rounding changes.
  conformance_test(${backend}.fp16 --backend ${backend} --precision fp16 --except detector tests/data/models)
  conformance_test(${backend}.fp16-cases --backend ${backend} --precision fp16 --only half- tests/data/cases)
  conformance_test(${backend}.onnx-node --backend ${backend} --onnx-tolerance --min-passed 0.95
    --except ${unreachable},${noisy} ${onnx_data}/node)
  conformance_test(${backend}.onnx-noisy --backend ${backend} --only ${noisy} ${onnx_data}/node)
  conformance_test(${backend}.onnx-models --backend ${backend} --onnx-tolerance --min-passed 0.95
    ${onnx_data}/pytorch-converted ${onnx_data}/pytorch-operator ${onnx_data}/simple)
endforeach()
