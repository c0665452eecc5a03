cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C CXX)

find_package(Tenon 0.1 REQUIRED)
add_executable(run_model ../../../examples/run_model.cpp)
target_link_libraries(run_model PRIVATE Tenon::tenon)
add_executable(run_model_c ../../../examples/run_model.c)
target_compile_options(run_model_c PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
target_link_libraries(run_model_c PRIVATE Tenon::tenon)
