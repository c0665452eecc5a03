foreach(name install pretrained examples conformance_runner)
  add_test(NAME package.${name}
    COMMAND ${TENON_PYTHON} -m pytest --quiet tests/package/test_${name}.py
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(package.${name} PROPERTIES LABELS package ENVIRONMENT TENON_BUILD=${PROJECT_BINARY_DIR})
endforeach()
