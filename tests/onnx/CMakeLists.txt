foreach(name operators microsoft_operators control_flow node_variants quantized_products random_graphs)
  add_test(NAME onnx.${name}
    COMMAND ${TENON_PYTHON} -m pytest --quiet -p no:cacheprovider tests/onnx/test_${name}.py
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(onnx.${name} PROPERTIES ENVIRONMENT TENON_BUILD=${PROJECT_BINARY_DIR})
endforeach()
