foreach(name run_model why_not_enqueue find_nan swap_weights)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE Tenon::tenon)
endforeach()
