cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

find_package(Tenon 0.1 REQUIRED)
add_executable(run_model ../../../examples/run_model.cpp)
target_link_libraries(run_model PRIVATE Tenon::tenon)
