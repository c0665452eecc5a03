# fmt, protozero, nlohmann/json, xxHash and CLI11 are used as headers from the system.
set(TENON_DEPENDENCIES ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "The folder that scripts/bundle-dependencies filled")
find_package(Threads REQUIRED)

if(SKBUILD)
  # pip has no set-up step before this one.
  execute_process(COMMAND ${Python_EXECUTABLE} scripts/bundle-dependencies ${TENON_DEPENDENCIES}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()
file(GLOB TENON_BUNDLED_LIBRARIES ${TENON_DEPENDENCIES}/lib/libtenon_*.so)
if(NOT TENON_BUNDLED_LIBRARIES)
  message(FATAL_ERROR "No oneDNN in ${TENON_DEPENDENCIES}: run scripts/bundle-dependencies ${TENON_DEPENDENCIES}")
endif()
# Beside our own libraries, so that the build folder is relocatable too.
file(COPY ${TENON_BUNDLED_LIBRARIES} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
foreach(name dnnl miniz)
  add_library(bundled::${name} SHARED IMPORTED)
  set_target_properties(bundled::${name} PROPERTIES
    IMPORTED_LOCATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libtenon_${name}.so
    INTERFACE_INCLUDE_DIRECTORIES ${TENON_DEPENDENCIES}/include)
endforeach()
