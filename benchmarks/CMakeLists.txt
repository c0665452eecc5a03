add_library(tenon_benchmark MODULE session.cpp)
target_link_libraries(tenon_benchmark PRIVATE tenon)
