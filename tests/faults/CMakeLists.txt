# A program of its own, since it replaces the allocator.
add_executable(faults_tests faults_test.cpp failing_allocator.cpp ../api/harness.cpp)
target_compile_options(faults_tests PRIVATE -O0)
target_link_libraries(faults_tests PRIVATE native_harness GTest::gtest_main)
target_link_options(faults_tests PRIVATE LINKER:--wrap=aligned_alloc,--wrap=free)
add_test(NAME faults COMMAND faults_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
