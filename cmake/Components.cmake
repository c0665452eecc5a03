# Makes src/NAME the static library tenon_NAME, which may use the components that follow its name.
# The shared library takes all their objects; tests and modules link only what they use.
function(tenon_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(tenon_${name} STATIC ${sources})
  target_include_directories(tenon_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM ARGN PREPEND tenon_)
  target_link_libraries(tenon_${name} PUBLIC ${ARGN})
  set(TENON_COMPONENT_OBJECTS ${TENON_COMPONENT_OBJECTS} $<TARGET_OBJECTS:tenon_${name}> PARENT_SCOPE)
endfunction()
