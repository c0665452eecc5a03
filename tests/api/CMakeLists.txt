if(NOT TARGET tenon_cuda)
  return()
endif()

target_sources(api_tests PRIVATE cuda/caller_test.cpp)
target_include_directories(api_tests SYSTEM PRIVATE ${TENON_cuda_runtime_api.h_DIRECTORY})
target_link_libraries(api_tests PRIVATE ${TENON_cudart_static_LIBRARY} rt)
