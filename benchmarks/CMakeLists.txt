add_library(tenon_benchmark MODULE session.cpp)
target_link_libraries(tenon_benchmark PRIVATE tenon)

add_executable(calls calls/calls.cpp)
target_link_libraries(calls PRIVATE tenon)
